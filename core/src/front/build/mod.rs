//! `autocache PROGRAM`: which of a build's programs are steps, and what its processes pass on to each other.

mod context;
mod link;
mod sharing;
mod tool;

pub use context::Context;
pub(crate) use link::keyed_by_link;
pub use link::{LinkEnvironment, LinkReview};
pub use tool::{Role, Tool};
