//! The store on disk. `docs/format.md` describes its files.
//!
//! Records and blobs are authoritative, and a hit needs nothing else. The index only lists them, and is updated from the journal.

mod blobs;
mod claims;
mod compressed;
mod detach;
mod foreign;
mod hints;
mod index;
mod journal;
pub(crate) mod layout;
mod locks;
mod marker;
mod meter;
mod network;
#[cfg(feature = "command")]
mod preload;
mod records;
mod restore;
mod step_locks;

#[cfg(feature = "command")]
pub(crate) use blobs::BlobWriter;
pub use blobs::{Blobs, Content, StagedBlob};
pub use claims::Claim;
pub use compressed::{Compression, MAX_WINDOW_LOG};
pub use detach::Detach;
pub use hints::Hint;
pub use index::{
    Answer, Collected, Collection, Depth, Entry, Filter, Index, LatestRun, Progress, QUIET, Repair,
    Statistics, Totals, Verified,
};
pub(crate) use journal::{CountedStep, Run, cut};
pub use journal::{Maintenance, Outcome};
pub(crate) use locks::{Access, Lock};
pub(crate) use marker::is_store;
pub use records::{NewEntry, Store, StoreOptions};
pub use restore::{LinkMode, Restore, RestoreError, restore_artifacts};
