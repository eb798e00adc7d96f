//! The files that a build closure reads, noted as it reads them.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use autocache_core::base::Digest;
use autocache_core::record::{Observation, State, listing};

use crate::disk::core_path;
use crate::error::{CacheError, Result};
use crate::platform::open_regular;

/// Reads files for [`AutoManCache::get_or_generate`](crate::AutoManCache::get_or_generate). The result is reused while all that
/// was read here, or sought in vain, is unchanged. Threads can share it.
///
/// A relative path starts at the call's `root`. Paths under the root are stored relative to it, so other checkouts share the result.
#[derive(Debug)]
pub struct Inputs {
    root: PathBuf,
    /// Each path with what was found there, or with the error that hid it.
    found: Mutex<Vec<(PathBuf, Result<State, String>)>>,
}

impl Inputs {
    pub(super) fn new(root: &Path) -> Self {
        Self {
            root: std::path::absolute(root).unwrap_or_else(|_| root.into()),
            found: Mutex::default(),
        }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// A regular file's bytes. Build from these, since the file may change meanwhile.
    ///
    /// After an error that is not about a missing file, the result is not stored.
    pub fn read(&self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        self.observe(path.as_ref(), |path| {
            let mut bytes = Vec::new();
            open_regular(path)?.0.read_to_end(&mut bytes)?;
            Ok((State::bytes(Digest::of(&bytes)), bytes))
        })
    }

    /// The sorted names in a folder.
    pub fn list(&self, folder: impl AsRef<Path>) -> io::Result<Vec<OsString>> {
        self.observe(folder.as_ref(), |folder| {
            let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort();
            let bytes = names.iter().map(|name| name.as_encoded_bytes().to_vec());
            Ok((State::Listing(listing(bytes.collect())), names))
        })
    }

    fn observe<T>(
        &self,
        path: &Path,
        look: impl FnOnce(&Path) -> io::Result<(State, T)>,
    ) -> io::Result<T> {
        let path = self.root.join(path);
        let found = look(&path);
        let state = match &found {
            Ok((state, _)) => Ok(state.clone()),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(State::Absent)
            }
            Err(error) => Err(error.to_string()),
        };
        (self.found.lock().unwrap_or_else(PoisonError::into_inner)).push((path, state));
        found.map(|(_, value)| value)
    }

    /// A path that was read twice with different results has both, so the entry never applies.
    pub(super) fn observations(&self) -> Result<Vec<Observation>> {
        let mut observations = Vec::new();
        for (path, state) in &*self.found.lock().unwrap_or_else(PoisonError::into_inner) {
            let unreadable =
                |why| CacheError::Invalid(format!("cannot read `{}`: {why}", path.display()));
            observations.push(Observation {
                path: core_path(path.strip_prefix(&self.root).unwrap_or(path)),
                state: state.clone().map_err(unreadable)?,
            });
        }
        observations.sort_by(|one, other| one.path.cmp(&other.path));
        observations.dedup();
        Ok(observations)
    }
}
