//! Gives each large file a fence of its own, which every step shares.
//!
//! A step's fences come from its own last run. Without these, each new step would hash the compiler's libraries, and each crate
//! the same dependencies.

use std::cell::Cell;
use std::sync::mpsc::{self, Sender};
use std::thread::{Builder, JoinHandle};

use autocache_core::base::{
    Access, Condition, Digest, Fields, FileResult, Files, Ignored, Kind, Links, Location, Path,
    Reason, Stat,
};
use autocache_core::check::Reader;

use crate::clock;
use crate::disk::Disk;
use crate::engine::{Attempt, Engine, Fences};
use crate::platform::OnInput;
use crate::store::{Hint, Store};

/// Hashing a smaller file costs little more than keeping its fence.
const LARGE: u64 = 512 << 10;

/// The name of a large file's fence.
fn name_of(path: &Path, stat: &Stat) -> Digest {
    let (mut name, inode) = (Fields::default(), stat.inode.unwrap_or_default());
    name.push(path).push(inode.to_le_bytes());
    name.digest("autocache 1 large file")
}

/// Hashes the large files that have no fence while their step still runs, so that it finds their fences when it ends.
pub(crate) fn hash_ahead(engine: &Engine, disk: &Disk, location: &Location) -> OnInput {
    let (store, disk, location) = (engine.store().clone(), disk.clone(), location.clone());
    let (uses_fences, mut hasher) = (engine.uses_fences(), None);
    Box::new(move |path, stat| {
        if !uses_fences || stat.size < LARGE || !stat.is_reliable {
            return;
        }
        let path = location.locate(path.as_bytes());
        if store
            .hints()
            .get(name_of(&path, stat), Hint::LargeFile)
            .is_none()
        {
            let start = || Hasher::start(store.clone(), disk.clone());
            hasher.get_or_insert_with(start).add(path, *stat);
        }
    })
}

/// A thread that makes fences. Dropping it waits for all the files that it was given, since the step needs them next.
struct Hasher(Option<(Sender<LargeFile>, JoinHandle<()>)>);

type LargeFile = (Path, Stat);

impl Hasher {
    fn start(store: Store, disk: Disk) -> Self {
        let (sender, files) = mpsc::channel::<(Path, Stat)>();
        let hash = move || {
            for (path, stat) in files {
                let name = name_of(&path, &stat);
                // A step beside this one may have been quicker.
                let known = store.hints().get(name, Hint::LargeFile).unwrap_or_default();
                let mut reader = Reader::new(&disk, &known, clock::now());
                reader.digests(&[(&path, &stat)]);
                // Without the fence, the step hashes the file itself.
                let keep = |fence: Vec<u8>| store.hints().set(name, Hint::LargeFile, &fence);
                let is_unchanged = (&disk as &dyn Files).stat_one(&path, Links::Keep) == Ok(stat);
                let _ = reader.finish().filter(|_| is_unchanged).map(keep);
            }
        };
        Self(
            Builder::new()
                .name("hasher".into())
                .spawn(hash)
                .ok()
                .map(|thread| (sender, thread)),
        )
    }

    fn add(&self, path: Path, stat: Stat) {
        if let Some((sender, _)) = &self.0 {
            // It fails only after a panic, which has been printed.
            let _ = sender.send((path, stat));
        }
    }
}

impl Drop for Hasher {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

pub(crate) struct LargeFiles<'a> {
    files: &'a dyn Files,
    attempt: &'a Attempt<'a>,
    count: Cell<usize>,
}

impl<'a> LargeFiles<'a> {
    pub(crate) fn new(files: &'a dyn Files, attempt: &'a Attempt<'a>) -> Self {
        Self {
            files,
            attempt,
            count: Cell::new(0),
        }
    }

    /// How many files of any size it was asked to digest.
    pub(super) fn count(&self) -> usize {
        self.count.get()
    }

    fn digest_large(&self, path: &Path, stat: &Stat, now: i64) -> FileResult<Digest> {
        let fences = Fences::load(self.attempt.engine, name_of(path, stat), Hint::LargeFile);
        let mut reader = Reader::new(self.files, &fences.document, now);
        let digest = reader.digests(&[(path, stat)]).remove(0);
        if let Some(learned) = reader.finish() {
            fences.save(&learned, self.attempt.reporter);
        }
        digest
    }
}

impl Files for LargeFiles<'_> {
    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        let now = clock::now();
        let stats = self.files.stat(paths, Links::Follow);
        self.count
            .update(|count| count + stats.iter().flatten().count());
        let stats = stats.into_iter();
        let large = Vec::from_iter(stats.map(|stat| stat.ok().filter(|stat| stat.size >= LARGE)));
        let small = paths.iter().zip(&large).filter(|(_, stat)| stat.is_none());
        let mut small = self
            .files
            .digest(&Vec::from_iter(small.map(|(path, _)| *path)))
            .into_iter();
        let answers = paths
            .iter()
            .zip(large)
            .filter_map(|(path, stat)| match stat {
                Some(stat) => Some(self.digest_large(path, &stat, now)),
                None => small.next(),
            });
        answers.collect()
    }

    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        self.files.stat(paths, links)
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.files.list(paths)
    }

    fn list_kinds(&self, folder: &Path) -> FileResult<Vec<(Vec<u8>, Kind)>> {
        self.files.list_kinds(folder)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.files.read_link(paths)
    }

    fn permits(&self, path: &Path, access: Access) -> bool {
        self.files.permits(path, access)
    }

    fn answer(&self, condition: &Condition) -> Option<Digest> {
        self.files.answer(condition)
    }

    fn marked_digest(&self, path: &Path) -> Option<Digest> {
        self.files.marked_digest(path)
    }

    fn changed_variables(
        &self,
        seen: &[u8],
        inputs: &mut dyn Iterator<Item = (&Path, Digest)>,
    ) -> Vec<Reason> {
        self.files.changed_variables(seen, inputs)
    }

    fn owner(&self, path: &Path) -> Option<(u32, u32)> {
        self.files.owner(path)
    }

    fn utc_offset(&self) -> i32 {
        self.files.utc_offset()
    }

    fn umask(&self) -> Option<u32> {
        self.files.umask()
    }

    fn ignored(&self) -> Option<&Ignored> {
        self.files.ignored()
    }
}
