//! The files that a record's paths refer to.

use std::path::PathBuf;

use autocache_core::base::{
    Access, Cause, Condition, Digest, FileResult, Files, Ignored, Kind, Links, Path, Reason, Stat,
};

use crate::disk::Disk;

/// The file capability, and where its paths are on the disk.
pub trait View: Files {
    fn resolve(&self, path: &Path) -> PathBuf;
}

impl View for Disk {
    fn resolve(&self, path: &Path) -> PathBuf {
        Disk::resolve(self, path)
    }
}

/// Gives meaning to a record's conditions, and to its paths that no real file can have.
pub(crate) trait Virtual {
    /// The digest of a condition that is not a fact about the machine.
    fn answer(&self, condition: &Condition) -> Option<Digest>;

    /// As [`Files::marked_digest`].
    fn marked_digest(&self, _path: &Path) -> Option<Digest> {
        None
    }

    /// As [`Files::changed_variables`].
    fn changed_variables(
        &self,
        _seen: &[u8],
        _inputs: &mut dyn Iterator<Item = (&Path, Digest)>,
    ) -> Vec<Reason> {
        vec![Cause::Damaged.reason()]
    }

    /// The real path that a placeholder stands for in this call.
    fn real_path(&self, _path: &Path) -> Option<Path> {
        None
    }

    /// How a record writes `mode`, which the file at `path` has.
    fn recorded_mode(&self, _path: &Path, mode: u32) -> u32 {
        mode
    }
}

/// The disk, with virtual paths over it.
pub(crate) struct Overlay<'a, V>(pub &'a Disk, pub V);

impl<V: Virtual> Overlay<'_, V> {
    fn with_real_paths<T>(&self, paths: &[&Path], call: impl FnOnce(&[&Path]) -> T) -> T {
        let real: Vec<Option<Path>> = paths.iter().map(|path| self.1.real_path(path)).collect();
        let pairs = paths.iter().zip(&real);
        call(&Vec::from_iter(
            pairs.map(|(path, real)| real.as_ref().unwrap_or(path)),
        ))
    }
}

impl<V: Virtual> View for Overlay<'_, V> {
    fn resolve(&self, path: &Path) -> PathBuf {
        self.0
            .resolve(self.1.real_path(path).as_ref().unwrap_or(path))
    }
}

impl<V: Virtual> Files for Overlay<'_, V> {
    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        self.with_real_paths(paths, |paths| self.0.digest(paths))
    }

    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        let mut stats = self.with_real_paths(paths, |paths| self.0.stat(paths, links));
        for (path, stat) in paths.iter().zip(&mut stats) {
            if let Ok(stat) = stat {
                stat.mode = self.1.recorded_mode(path, stat.mode);
            }
        }
        stats
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.with_real_paths(paths, |paths| self.0.list(paths))
    }

    fn list_kinds(&self, folder: &Path) -> FileResult<Vec<(Vec<u8>, Kind)>> {
        self.with_real_paths(&[folder], |paths| self.0.list_kinds(paths[0]))
    }

    fn answer(&self, condition: &Condition) -> Option<Digest> {
        match condition.is_of_machine() {
            true => self.0.answer(condition),
            false => self.1.answer(condition),
        }
    }

    fn marked_digest(&self, path: &Path) -> Option<Digest> {
        self.1.marked_digest(path)
    }

    fn changed_variables(
        &self,
        seen: &[u8],
        inputs: &mut dyn Iterator<Item = (&Path, Digest)>,
    ) -> Vec<Reason> {
        self.1.changed_variables(seen, inputs)
    }

    fn owner(&self, path: &Path) -> Option<(u32, u32)> {
        self.with_real_paths(&[path], |paths| self.0.owner(paths[0]))
    }

    fn utc_offset(&self) -> i32 {
        self.0.utc_offset()
    }

    fn umask(&self) -> Option<u32> {
        self.0.umask()
    }

    fn ignored(&self) -> Option<&Ignored> {
        self.0.ignored()
    }

    fn permits(&self, path: &Path, access: Access) -> bool {
        self.with_real_paths(&[path], |paths| self.0.permits(paths[0], access))
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.with_real_paths(paths, |paths| self.0.read_link(paths))
    }
}
