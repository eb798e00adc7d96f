//! Which of a crate's files can be hard links into the store.

use crate::base::Path;
use crate::record::{Record, StepKind};

/// Whether the output at `path` may be a hard link to its blob, and so older than the restore. rustc never writes into a library,
/// and cargo takes a crate's time from the newest of its files, which is then the metadata.
pub fn can_share_space(record: &Record, path: &Path) -> bool {
    let mut outputs = record.trees.iter().map(|tree| tree.named.name());
    StepKind::of(&record.step) == Some(StepKind::Rustc)
        && path.name().ends_with(b".rlib")
        && outputs.any(|name| name.ends_with(b".rmeta"))
}
