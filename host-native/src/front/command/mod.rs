//! What the front ends share whose step is a native command.

mod failure;
mod search_path;
mod step;
mod traced;

pub(crate) use search_path::folders_holding;
pub use step::Finish;
pub(crate) use step::as_bytes;
pub(crate) use step::{Call, CommandStep};
pub(crate) use traced::Captured;
