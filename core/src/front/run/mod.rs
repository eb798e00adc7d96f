//! A command that `autocache run` was given, or that a build runs as a step.

mod derived;
mod idle_parts;
mod key;
mod markers;
mod relocation;
mod variables;

pub use idle_parts::{drop_idle_parts, with_idle_parts};
pub use key::{Command, Sharing, observes_variables};
pub use markers::Markers;
pub use relocation::Relocation;
pub use variables::{Code, LARGEST_CODE, Variables};
