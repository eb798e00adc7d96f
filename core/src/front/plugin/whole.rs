//! A granted folder that is in the key as one digest, so that a record need not name the files that were read in it.

use crate::base::{
    Cause, Digest, Fields, Files, Kind, Links, Path, Reason, check_path_count, unreadable,
};
use crate::check::Reader;

pub struct Whole {
    pub digest: Digest,
    /// The fences to keep for next time, if they changed.
    pub fences: Option<Vec<u8>>,
}

/// Hashes all that a guest can learn in `folder`: names, kinds, bytes and links' targets. It does not enter other `mounts`.
pub fn scan_whole(
    files: &dyn Files,
    folder: &Path,
    mounts: &[Path],
    fences: &[u8],
    now: i64,
) -> Result<Whole, Reason> {
    let mut reader = Reader::new(files, fences, now);
    let (mut fields, mut pending, mut count) = (Fields::default(), vec![folder.clone()], 0);
    while let Some(folder) = pending.pop() {
        let mut entries = files.list_kinds(&folder).map_err(unreadable(&folder))?;
        entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        count += entries.len();
        check_path_count(count)?;
        let paths = Vec::from_iter(entries.iter().map(|(name, _)| folder.join(name)));
        for (path, stat) in paths.iter().zip(files.stat_all(&paths, Links::Keep)) {
            let stat = stat.map_err(unreadable(path))?;
            let content = match stat.kind {
                Kind::File => (reader.digests(&[(path, &stat)]).pop())
                    .ok_or_else(|| Cause::Unreadable.about(path))?
                    .map(|digest| digest.as_bytes().to_vec()),
                Kind::Link => files.read_link_one(path),
                Kind::Folder | Kind::Special => Ok(Vec::new()),
            };
            let content = content.map_err(unreadable(path))?;
            fields.push(path).push([stat.kind as u8]).push(content);
            if stat.kind == Kind::Folder && !mounts.contains(path) {
                pending.push(path.clone());
            }
        }
    }
    Ok(Whole {
        digest: fields.digest("autocache 1 whole folder"),
        fences: reader.finish(),
    })
}
