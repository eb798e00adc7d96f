//! `autocache PROGRAM`: which of a build's programs are steps, and what its processes pass on to each other.

mod context;
mod link;
mod sharing;
mod tool;

pub use context::Context;
pub use link::{LinkEnvironment, LinkReview};
pub use tool::{Role, Tool};
