//! The file capability over the real file system.

use std::io;
use std::path::PathBuf;

use autocache_core::digest::Digest;
use autocache_core::files::{FileError, FileResult, Files, Links, Stat};
use autocache_core::path::{FOLDER_MARKER, Path};
use rayon::prelude::*;

use crate::error::{Doing, Result};
use crate::{copy, platform};

/// Below these counts, starting threads costs more than it saves.
const THREADED_STATS: usize = 1500;
const THREADED_READS: usize = 64;

/// Files as a process sees them from one root. Links may lead anywhere, as they do for the step.
#[derive(Debug)]
pub struct Disk {
    root: platform::Anchor,
    root_path: PathBuf,
    folder: PathBuf,
}

/// A path as `core` spells it.
pub fn core_path(path: &std::path::Path) -> Path {
    Path::new(platform::path_to_bytes(path))
}

/// The reverse of [`core_path`].
pub fn native_path(path: &[u8]) -> PathBuf {
    platform::path_from_bytes(path)
}

impl Disk {
    /// `folder` is what the current folder's marker stands for.
    pub fn new(root: PathBuf, folder: PathBuf) -> Result<Self> {
        Ok(Self {
            root: platform::Anchor::open(&root).doing("open", &root)?,
            root_path: root,
            folder,
        })
    }

    /// Where `path` is.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let (start, rest) = match path.as_bytes().strip_prefix(FOLDER_MARKER) {
            Some(rest) => (&self.folder, rest.strip_prefix(b"/").unwrap_or(rest)),
            None => (&self.root_path, path.as_bytes()),
        };
        if rest.is_empty() {
            start.clone()
        } else {
            start.join(native_path(rest))
        }
    }
}

fn each<T: Send>(
    paths: &[&Path],
    threaded_from: usize,
    call: impl Fn(&Path) -> io::Result<T> + Sync,
) -> Vec<FileResult<T>> {
    let answer = |path: &&Path| {
        call(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FileError::Absent,
            _ => FileError::Other(error.to_string()),
        })
    };
    if paths.len() >= threaded_from && copy::has_threads() {
        paths.par_iter().map(answer).collect()
    } else {
        paths.iter().map(answer).collect()
    }
}

impl Files for Disk {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        each(paths, THREADED_STATS, |path| match path.as_bytes() {
            [] => self.root.stat(b".", links),
            marked if marked.starts_with(FOLDER_MARKER) => self
                .root
                .stat(core_path(&self.resolve(path)).as_bytes(), links),
            plain => self.root.stat(plain, links),
        })
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        each(paths, THREADED_READS, |path| {
            std::fs::read_dir(self.resolve(path))?
                .map(|entry| Ok(entry?.file_name().into_encoded_bytes()))
                .collect()
        })
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        each(paths, THREADED_READS, |path| {
            let (file, metadata) = platform::open_regular(&self.resolve(path))?;
            Ok(copy::hash(file, metadata.len(), |_| Ok(()))?.digest)
        })
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        each(paths, THREADED_STATS, |path| {
            Ok(platform::path_to_bytes(&std::fs::read_link(
                self.resolve(path),
            )?))
        })
    }
}
