//! Reads declared inputs and outputs through the file capability, and compares them with records.

mod declared;
mod fence;
mod glob;
pub mod inputs;
mod observations;
pub mod outputs;
pub mod snapshot;
pub mod summary;

pub use declared::{Declared, ScanError};
pub use fence::{Fence, FenceKind, Reader};
pub use inputs::Scan;
pub(crate) use observations::{broken, broken_by};
pub use snapshot::{Snapshot, SnapshotEntry};
