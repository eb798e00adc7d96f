//! `autocache PROGRAM`: runs a program, and caches it or the steps that it starts.

mod keeper;
pub(crate) mod library;
mod log;
mod log_file;
mod prefix;

pub use log::{Member, last_build};
pub use prefix::{Done, Prefixed, prefix, program_name};
