//! Turns what a guest wrote into a record's output trees, and writes them to disk.

use std::collections::{BTreeMap, HashMap};

use autocache::internal::{
    LinkMode, Reporter, Restore, RestoreError, StagedBlob, Store, View, uninterrupted,
};
use autocache_core::base::{Cause, Digest, Path, Reason};
use autocache_core::record::{Blob, Deletion, Made, Output, OutputTree};

use crate::sandbox::{Change, Grants, Log};

/// A folder is made if it is missing, with the mode that the umask gives it.
const FOLDER: Made = Made::Folder { mode: None };

/// Sorted by path, so parents come before their children.
type Outputs = BTreeMap<Path, Made>;

pub(super) struct Written {
    /// One for each writable mount, parents first.
    pub trees: Vec<OutputTree>,
    /// The bytes for each digest, and the mode of one of the files that have those bytes.
    files: HashMap<Digest, (Vec<u8>, u32)>,
}

impl Written {
    pub fn new(grants: &Grants, changes: Vec<(Vec<u8>, Change)>, log: &Log, umask: u32) -> Self {
        let mut files = HashMap::new();
        let mut trees: BTreeMap<&[u8], (Vec<Deletion>, Outputs)> = BTreeMap::new();
        for (path, change) in changes {
            let (at, _, rest) = grants.locate(&path);
            let (deletions, outputs) = trees.entry(at).or_default();
            let path = Path::new(rest);
            outputs.insert(Path::default(), FOLDER);
            let made = match change {
                Change::Remove(kind) => {
                    deletions.push(Deletion { path, kind });
                    continue;
                }
                Change::Folder => FOLDER,
                Change::Link(target) => Made::Link(target),
                Change::File { bytes, source } => {
                    let mode = source.map_or(0o666 & !umask, |source| {
                        log.sources[&source].stat.mode & 0o777
                    });
                    let blob = Blob {
                        digest: Digest::of(&bytes),
                        size: bytes.len() as u64,
                    };
                    files.insert(blob.digest, (bytes, mode));
                    Made::File { blob, mode }
                }
            };
            outputs.extend(path.ancestors().map(|above| (above, FOLDER)));
            outputs.insert(path, made);
        }
        let tree = |(at, (deletions, outputs)): (&[u8], (_, Outputs))| OutputTree {
            named: Path::new(at),
            outputs: outputs
                .into_iter()
                .map(|(path, made)| Output::new(path, made))
                .collect(),
            deletions,
            ..OutputTree::default()
        };
        Self {
            trees: trees.into_iter().map(tree).collect(),
            files,
        }
    }

    /// Writes all the changes or none, as a hit would. Also returns any signal that was deferred meanwhile.
    pub fn commit(&self, files: &dyn View) -> (Result<(), String>, Option<i32>) {
        let commit = || -> Result<(), RestoreError> {
            let bytes = |digest| self.files.get(&digest).map(|(bytes, _)| &bytes[..]);
            let mut restore = Restore::from_sources(None, Some(&bytes));
            for tree in &self.trees {
                restore.stage(&files.resolve(&tree.named), &tree.replay(), LinkMode::Copy)?;
            }
            restore.commit()
        };
        uninterrupted(|| commit().map_err(|error| error.to_string()))
    }

    pub fn stage(&self, store: &Store, reporter: &Reporter) -> Result<Vec<StagedBlob>, Reason> {
        let sizes = self.files.values().map(|(bytes, _)| bytes.len() as u64);
        if sizes.sum::<u64>() > store.max_size() {
            return Err(Cause::TooLarge.reason());
        }
        let stage = |(bytes, mode): &(Vec<u8>, u32)| store.blobs().stage_bytes(bytes, *mode);
        let staged: Result<_, _> = self.files.values().map(stage).collect();
        staged.map_err(|error| reporter.trouble(error))
    }
}
