//! A command that `autocache run` was given, or that a build runs as a step.

mod key;
mod markers;
mod relocation;
mod variables;

pub use key::{Command, Sharing, observes_variables};
pub use markers::Markers;
pub use relocation::{LARGEST_TEXT, Relocation, drop_bookkeeping, with_bookkeeping};
pub use variables::{Code, LARGEST_CODE, Variables};
