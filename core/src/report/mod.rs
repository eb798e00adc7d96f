//! What the cache did for one build, and what would make it do more.

mod advice;
mod chains;
mod log;
mod summary;

pub use log::{Command, Line, Noun, Outcome, Span, Start, Step};
pub use summary::{Group, Summary, Timed};
