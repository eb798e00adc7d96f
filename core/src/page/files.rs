//! A host's files, with a plugin's grants laid over them.

use crate::base::{Digest, FileError, FileResult, Files, Kind, Links, Path, Stat};
use crate::front::plugin;
use crate::record::Step;

pub(super) struct GuestView<'a> {
    files: &'a dyn Files,
    mounts: Vec<Path>,
}

impl<'a> GuestView<'a> {
    pub fn new(files: &'a dyn Files, step: &Step) -> Self {
        let mounts = plugin::mounts(step).collect();
        Self { files, mounts }
    }

    fn names(&self, folder: &Path) -> FileResult<Vec<Vec<u8>>> {
        let mut entries = match self.files.list_kinds(folder) {
            Err(FileError::Absent) if self.mounts.contains(folder) => Vec::new(),
            found => found?,
        };
        for mount in &self.mounts {
            if mount.parent().as_ref() == Some(folder) {
                entries.retain(|(name, _)| name != mount.name());
                entries.push((mount.name().to_vec(), Kind::Folder));
            }
        }
        let entries = entries.iter();
        Ok(Vec::from_iter(
            entries.map(|(name, kind)| plugin::listed_name(name, *kind)),
        ))
    }
}

impl Files for GuestView<'_> {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        let mut stats = self.files.stat(paths, links);
        for (path, stat) in paths.iter().zip(&mut stats) {
            if self.mounts.contains(path) {
                *stat = Ok(plugin::MOUNT_STAT);
            }
        }
        stats
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        paths.iter().map(|path| self.names(path)).collect()
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        self.files.digest(paths)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.files.read_link(paths)
    }
}
