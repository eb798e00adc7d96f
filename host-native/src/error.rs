//! The one error type.

use std::io;
use std::path::{Path, PathBuf};

/// Why a call on the cache failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CacheError {
    /// A file could not be read or written.
    #[error("cannot {action} `{}`: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was being done, such as "read".
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The folder holds other files, so it was left alone.
    #[error("`{}` is not empty and is not an AutoCache store; choose an empty folder with AUTO_CACHE_DIR", .0.display())]
    NotAStore(PathBuf),
    /// A later release wrote the store.
    #[error("the store `{}` has a newer format than this release reads; upgrade AutoCache, or choose another folder with AUTO_CACHE_DIR", .0.display())]
    NewerFormat(PathBuf),
    /// Another process held a lock for longer than this call waits.
    #[error("`{}` is locked by another process; try again", .0.display())]
    Locked(PathBuf),
    /// The index could be neither used nor rebuilt.
    #[error("cannot use the index `{}`: {message}", path.display())]
    #[non_exhaustive]
    Index {
        /// The database file.
        path: PathBuf,
        /// What SQLite said.
        message: String,
    },
    /// An entry would not fit even in an empty store.
    #[error(
        "an entry of {size} bytes is larger than the cache's limit of {limit} bytes; raise AUTO_CACHE_MAX_SIZE"
    )]
    #[non_exhaustive]
    TooLarge {
        /// The entry's size in bytes.
        size: u64,
        /// The store's limit in bytes.
        limit: u64,
    },
    /// An argument or a setting is wrong. The text says which, and why.
    #[error("{0}")]
    Invalid(String),
}

pub(crate) type Result<T, E = CacheError> = std::result::Result<T, E>;

/// Names the operation and the object of an I/O error.
pub(crate) trait Doing<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| CacheError::Io {
            action,
            path: path.as_ref().into(),
            source,
        })
    }
}

/// Turns a "not found" error into `None`.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
