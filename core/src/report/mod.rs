//! What the cache did for one build, and what would make it do more.

mod advice;
mod chains;
mod log;
mod summary;
mod work;

pub use crate::front::build::Noun;
pub use log::{Command, Line, Outcome, Span, Start, Step};
pub use summary::{Group, Summary, Timed};
pub use work::{JOB_VARIABLES, join};
