//! A folder's listing as a traced step sees it: each name with its kind.

use crate::base::{Digest, Fields, FileResult, Files, Ignored, Kind, Path, STAGED_PREFIX, sorted};

/// A folder's names in order, each with its kind: `find -type f` learns both from one listing.
pub(super) type Entries = Vec<(Vec<u8>, Kind)>;

pub(super) fn entries(
    files: &dyn Files,
    ignored: Option<&Ignored>,
    folder: &Path,
    is_left_out: impl Fn(&[u8]) -> bool,
) -> FileResult<Entries> {
    let mut entries = files.list_kinds(folder)?;
    let is_ignored = |name: &[u8]| ignored.is_some_and(|all| all.covers(&folder.join(name)));
    let is_staged = |name: &[u8]| name.starts_with(STAGED_PREFIX.as_bytes());
    entries.retain(|(name, _)| !(is_staged(name) || is_left_out(name) || is_ignored(name)));
    Ok(sorted(entries))
}

pub(super) fn digest_of<'a>(entries: impl IntoIterator<Item = &'a (Vec<u8>, Kind)>) -> Digest {
    let mut fields = Fields::default();
    for (name, kind) in entries {
        fields.push(name).push([*kind as u8]);
    }
    fields.digest("autocache 1 entries")
}

pub(super) fn folder_of(path: &Path) -> &[u8] {
    let bytes = path.as_bytes();
    &bytes[..memchr::memrchr(b'/', bytes).map_or(0, |slash| slash.max(1))]
}
