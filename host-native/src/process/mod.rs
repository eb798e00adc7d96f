//! The process that a step would be: what it inherits from its caller, and starting it.

mod caller;
mod launch;
mod stdin;

pub(crate) use caller::Caller;
pub use caller::Environment;
pub use launch::{Launch, end_process};
pub(crate) use launch::{Launcher, output_lost};
pub(crate) use stdin::read_whole_stdin;
