//! The store on disk. `docs/format.md` describes its files.
//!
//! Records and blobs are the truth, and a hit needs nothing else. The index only catalogues them, from the journal.

mod blobs;
mod catalogue;
#[cfg(feature = "command")]
mod claims;
mod collect;
mod compressed;
mod detach;
mod entries;
mod index;
mod journal;
pub(crate) mod layout;
pub(crate) mod locks;
mod named;
mod notes;
mod queries;
mod restore;
mod sweep;
mod tally;
mod verify;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use autocache_core::gc::{GcPolicy, Recent};
use autocache_core::{Core, Linked};

pub use blobs::{BlobWriter, Blobs, Content, StagedBlob};
#[cfg(feature = "command")]
pub use claims::Claim;
pub use collect::{Collected, Collection};
pub use compressed::MAX_WINDOW_LOG;
pub use detach::Suspect;
pub use entries::{Draft, Upkeep};
pub use index::Answer;
pub use journal::{Counted, Outcome, Run, cut};
pub(crate) use layout::{is_store, unique_name};
pub use locks::StepLock;
pub use named::{Named, PLAIN_FILE, Stored, named_key};
pub use notes::Note;
pub use queries::{Entry, Filter, LatestRun, Statistics, Totals};
pub use restore::{LinkMode, Restore, RestoreError};
pub use verify::{Depth, Repair, Verified};

use crate::error::{CacheError, Result};
use crate::remote::Remote;

/// 10 GB.
pub const DEFAULT_MAX_SIZE: u64 = 10_000_000_000;

/// Hears how far a long operation has come: what it is doing, the units done and their total.
pub type Progress<'a> = &'a (dyn Fn(&'static str, u64, u64) + Sync);

/// For a caller that shows no progress.
pub const QUIET: Progress<'static> = &|_, _, _| {};

/// Where the store is by default.
pub fn home_store() -> Result<PathBuf> {
    let home = std::env::home_dir()
        .ok_or_else(|| CacheError::Invalid("there is no home folder; set AUTO_CACHE_DIR".into()))?;
    Ok(home.join(".auto").join("cache"))
}

/// A handle on a store. It holds no connection, so it is cheap to clone and to share.
#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    appender: Arc<journal::Appender>,
    pub blobs: Blobs,
    pub core: Arc<dyn Core>,
    pub max_size: u64,
    pub recent: Recent,
    /// `None` is least recently used.
    pub policy: Option<Arc<dyn GcPolicy>>,
    /// Whether steps' outputs are kept compressed.
    pub compress: bool,
    pub remote: Option<Remote>,
}

impl Store {
    /// Opens the store in `folder`, and makes one if the folder is missing or empty.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = layout::adopt(folder)?;
        Ok(Self {
            blobs: Blobs::new(&folder),
            folder,
            appender: Arc::default(),
            core: Arc::new(Linked),
            max_size: DEFAULT_MAX_SIZE,
            recent: Recent::Yield,
            policy: None,
            compress: false,
            remote: None,
        })
    }

    /// Absolute, with no link in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store")
            .field("folder", &self.folder)
            .field("max_size", &self.max_size)
            .finish_non_exhaustive()
    }
}
