//! `autocache PROGRAM`: which of a build's programs are steps, and what its processes pass on to each other.

mod context;
mod link;
mod noun;
mod probe;
mod sharing;
mod tool;

pub use context::Context;
pub use link::{LinkEnvironment, LinkReview};
pub use noun::Noun;
pub use probe::is_probe_folder;
pub use sharing::{asks_for_own_path, keeps_moved_names};
pub use tool::{Role, StdinUse, Tool};
