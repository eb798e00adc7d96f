//! Reads declared inputs and outputs through the file capability, and compares them with records.

mod declared;
mod fence;
mod file_system;
mod glob;
pub mod inputs;
mod observations;
pub mod outputs;
pub mod snapshot;
pub mod summary;
pub mod times;

pub use declared::{Declared, ScanError};
pub use fence::{Fence, FenceKind, Reader, merge_fences};
pub use file_system::{FileSystem, LINUX_NETWORK};
pub use inputs::Scan;
pub(crate) use observations::{broken, broken_by};
pub use snapshot::{Snapshot, SnapshotEntry};
