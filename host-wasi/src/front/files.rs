//! The granted folders as the core's file capability, used to check a record's observations.

use std::io;
use std::path::PathBuf;

use autocache::internal::View;
use autocache_core::base::{Digest, FileError, FileResult, Files, Kind, Links, Path, Stat};
use autocache_core::front::plugin::listed_name;

use crate::sandbox::{Grants, Listing};

/// Never follows a link, even when asked to. The sandbox follows links itself and observes each one, so
/// a link where a record has a file or a folder must count as a change.
pub(super) struct GuestFiles<'a>(pub &'a Grants);

impl View for GuestFiles<'_> {
    /// Returns an empty path unless `path` is an output folder, so nothing can be restored anywhere else.
    fn resolve(&self, path: &Path) -> PathBuf {
        let found = self.0.outputs().find(|(at, _)| *at == path.as_bytes());
        found
            .map(|(_, mount)| mount.real.clone())
            .unwrap_or_default()
    }
}

/// The names to hash for a listing.
pub(super) fn names(listing: &Listing) -> Vec<Vec<u8>> {
    let entries = listing.iter();
    entries
        .map(|(name, &kind)| listed_name(name, kind))
        .collect()
}

fn each<T>(paths: &[&Path], mut call: impl FnMut(&[u8]) -> io::Result<T>) -> Vec<FileResult<T>> {
    let answer = |path: &&Path| {
        if !path.is_plain() {
            return Err(FileError::Other("it is not a path of the sandbox".into()));
        }
        call(path.as_bytes()).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FileError::Absent,
            _ => FileError::Other(error.to_string()),
        })
    };
    paths.iter().map(answer).collect()
}

impl Files for GuestFiles<'_> {
    fn stat(&self, paths: &[&Path], _: Links) -> Vec<FileResult<Stat>> {
        let mut reader = self.0.stat_reader();
        each(paths, |path| {
            let stat = reader.stat(path)?.ok_or(io::ErrorKind::NotFound)?;
            Ok(self.0.judge(stat, path))
        })
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        each(paths, |path| Ok(names(&self.0.list(path)?)))
    }

    fn list_kinds(&self, folder: &Path) -> FileResult<Vec<(Vec<u8>, Kind)>> {
        each(&[folder], |path| Ok(Vec::from_iter(self.0.list(path)?))).remove(0)
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        each(paths, |path| {
            let hash = blake3::Hasher::new()
                .update_reader(self.0.open_file(path)?.0)?
                .finalize();
            Ok(Digest::from_bytes(hash.into()))
        })
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        each(paths, |path| self.0.read_link(path))
    }
}
