//! What the front ends share whose steps read and write real files and print: checks, restores and captures.

mod capture;
mod check;
mod large_files;
mod outputs;
mod restore;
mod view;
mod watched;

pub use capture::Capture;
pub(crate) use capture::Found;
pub use check::Workspace;
pub(crate) use large_files::{LargeFiles, hash_ahead};
pub(crate) use outputs::detach_outputs;
pub(crate) use restore::Rewritten;
pub use view::View;
pub(crate) use view::{Overlay, Virtual};
pub use watched::Watched;
