//! The result of one deep check, and the files that it came from.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use autocache_core::check::FenceKind;
use autocache_core::verification::{Entry, FileFence};
use autocache_core::{Core, Linked};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::clock;
use crate::disk::{Disk, core_path};

/// Entries by name.
pub type States<T> = HashMap<String, VerifiedState<T>>;

/// The whole result of a deep check, with the fences of the files that it read. Only a deep check makes one.
#[derive(Debug, Clone, PartialEq)]
pub struct VerifiedState<T> {
    pub(super) result: T,
    pub(super) fences: Vec<FileFence>,
}

impl<T> VerifiedState<T> {
    /// What the check returned.
    pub fn result(&self) -> &T {
        &self.result
    }
}

impl<T: Serialize + DeserializeOwned + PartialEq> VerifiedState<T> {
    /// `None` for a result that would not read back the same, such as a NaN. Deleting the document must never change an answer.
    pub(super) fn to_entry(&self, name: &str) -> Option<Entry> {
        let result = serde_json::to_vec(&self.result).ok()?;
        let survives = serde_json::from_slice::<T>(&result).is_ok_and(|read| read == self.result);
        survives.then(|| Entry {
            name: name.into(),
            result,
            fences: self.fences.clone(),
        })
    }

    pub(super) fn from_entry(entry: Entry) -> Option<(String, Self)> {
        let (result, fences) = (serde_json::from_slice(&entry.result).ok()?, entry.fences);
        Some((entry.name, Self { result, fences }))
    }
}

/// Given to a deep check, which names every file through it before reading that file.
#[derive(Debug)]
pub struct Sources<'a> {
    pub(super) root: &'a Path,
    /// `None` once some file has no fence: then the result is checked deeply again next time.
    pub(super) fencing: Option<(&'a Disk, FenceKind)>,
    pub(super) fences: Vec<FileFence>,
}

impl Sources<'_> {
    /// Records that the result depends on `file`, and returns its full path. `file` is relative to the root, or an absolute path under it.
    ///
    /// A result is never reused if it depends on a folder, a missing file, one outside the root, or one that was just written.
    pub fn path(&mut self, file: impl AsRef<Path>) -> PathBuf {
        let path = self.root.join(file);
        if let Some((disk, kind)) = self.fencing {
            let parts = path.strip_prefix(self.root).unwrap_or(&path).components();
            let relative: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
            let fence = Linked.fence(disk, &[core_path(&relative)], kind, clock::now());
            self.fencing = self.fencing.filter(|_| !fence.is_empty());
            self.fences.extend(fence);
        }
        path
    }

    /// Reads `file`, after recording it as [`Self::path`] does.
    pub fn read(&mut self, file: impl AsRef<Path>) -> std::io::Result<Vec<u8>> {
        std::fs::read(self.path(file))
    }

    pub(super) fn finish<T>(self, result: T) -> VerifiedState<T> {
        let fences = self.fencing.map(|_| self.fences).unwrap_or_default();
        VerifiedState { result, fences }
    }
}
