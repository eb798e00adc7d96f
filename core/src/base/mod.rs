//! Types that every other module uses: hashes, paths, the file capability, a step's location and miss reasons.

mod condition;
mod digest;
pub(crate) mod envelope;
mod files;
mod ignored;
mod location;
mod path;
pub mod pattern;
mod reason;
mod search;
mod sort;

pub use condition::{Condition, Endpoint};
pub(crate) use digest::hash_as;
pub use digest::{ContentHash, Digest, Fields, InterfaceHash, Key, ParseHashError, RecordId};
pub use files::{Access, FileError, FileResult, Files, Kind, Links, Stat};
pub(crate) use files::{BATCH, MAX_LINKS, present};
pub use ignored::Ignored;
pub use location::Location;
pub(crate) use location::mark_paths;
pub use path::{FOLDER_MARKER, Path, ROOT_MARKER, STAGED_PREFIX, show};
pub(crate) use path::{RUST_MARKERS, file_name};
pub use reason::{Cause, MAX_PATHS, Reason};
pub(crate) use reason::{REMAP_SETTING, check_path_count, unreadable};
pub use search::Search;
pub(crate) use sort::sorted;
