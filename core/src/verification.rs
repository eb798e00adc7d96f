//! Verification entries: the whole result of a deep check, with the fences of the files that it came from.

use serde::{Deserialize, Serialize};

use crate::base::{BATCH, Files, Links, Path, envelope};
use crate::check::{Fence, FenceKind};

/// The version changes when the rules change, not only the shape.
const DOCUMENT: &str = "autocache 1 verification";

/// Whose entries these are. A document with another owner holds none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The root, in the host's canonical form.
    pub root: Path,
    /// Identifies everything that a result depends on besides its files, such as the checker's version.
    pub identity: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    /// The caller's result, in the host's encoding.
    #[serde(with = "serde_bytes")]
    pub result: Vec<u8>,
    pub fences: Vec<FileFence>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFence {
    /// Relative to the root.
    pub path: Path,
    pub fence: Fence,
}

/// Leaves out entries with no fences, which could never be current.
pub fn encode(owner: &Owner, entries: &[Entry]) -> Vec<u8> {
    let fenced: Vec<&Entry> = entries
        .iter()
        .filter(|entry| !entry.fences.is_empty())
        .collect();
    envelope::seal(DOCUMENT, &(owner, fenced))
}

/// All the entries, or none if anything is wrong with the document or with one of them.
pub fn parse(owner: &Owner, document: &[u8]) -> Vec<Entry> {
    let is_sound = |entry: &Entry| {
        !entry.fences.is_empty() && entry.fences.iter().all(|fenced| fenced.path.is_plain())
    };
    let parsed: Option<(Owner, Vec<Entry>)> = envelope::open(DOCUMENT, document);
    parsed
        .filter(|(found, entries)| found == owner && entries.iter().all(is_sound))
        .map_or(Vec::new(), |(_, entries)| entries)
}

/// Fences for files that are about to be checked deeply: one for each, or none at all.
pub fn fence(files: &dyn Files, paths: &[Path], kind: FenceKind, now: i64) -> Vec<FileFence> {
    if !paths.iter().all(Path::is_plain) {
        return Vec::new();
    }
    let stats = files.stat_all(paths, Links::Follow);
    let fences = paths.iter().zip(stats).map(|(path, stat)| {
        Some(FileFence {
            path: path.clone(),
            fence: Fence::new(&stat.ok()?, kind, now)?,
        })
    });
    fences.collect::<Option<_>>().unwrap_or_default()
}

/// For each entry, whether all its fences hold, so that its result is still valid.
pub fn current(files: &dyn Files, entries: &[&[FileFence]]) -> Vec<bool> {
    let paths: Vec<&Path> = entries
        .iter()
        .copied()
        .flatten()
        .map(|fenced| &fenced.path)
        .collect();
    let mut stats = paths
        .chunks(BATCH)
        .flat_map(|batch| files.stat(batch, Links::Follow));
    let is_current = |fences: &&[FileFence]| {
        let holding = fences
            .iter()
            .zip(stats.by_ref())
            .filter(|(fenced, stat)| stat.as_ref().is_ok_and(|stat| fenced.fence.holds(stat)));
        !fences.is_empty() && holding.count() == fences.len()
    };
    entries.iter().map(is_current).collect()
}
