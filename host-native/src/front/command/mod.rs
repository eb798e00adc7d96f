//! What the front ends share whose step is a native command.

mod step;
mod traced;

pub use step::Finish;
pub(crate) use step::as_bytes;
pub(crate) use step::{Call, CommandStep};
pub(crate) use traced::Captured;
