//! A folder's listing as a traced step sees it: each name with its kind.

use crate::base::{Digest, Fields, FileResult, Files, Kind, Links, Path};
use crate::record::sorted_names;

/// A folder's names in order, each with its kind: `find -type f` learns both from one listing.
pub(super) type Entries = Vec<(Vec<u8>, Kind)>;

pub(super) fn entries(
    files: &dyn Files,
    folder: &Path,
    is_left_out: impl Fn(&[u8]) -> bool,
) -> FileResult<Entries> {
    let mut names = sorted_names(files.list_one(folder)?);
    names.retain(|name| !is_left_out(name) && !files.is_ignored(&folder.join(name)));
    let paths: Vec<Path> = names.iter().map(|name| folder.join(name)).collect();
    let stats = files.stat_all(&paths, Links::Keep);
    names
        .into_iter()
        .zip(stats)
        .map(|(name, stat)| Ok((name, stat?.kind)))
        .collect()
}

pub(super) fn digest_of<'a>(entries: impl IntoIterator<Item = &'a (Vec<u8>, Kind)>) -> Digest {
    let mut fields = Fields::default();
    for (name, kind) in entries {
        fields.push(name).push([*kind as u8]);
    }
    fields.digest("autocache 1 entries")
}
