//! `autocache PROGRAM`: runs a program, and caches it or the steps that it starts.

mod history;
mod keeper;
pub(crate) mod library;
mod log;
mod log_file;
mod prefix;

pub use history::{Coverage, Logged, logged};
pub use log::Member;
pub use prefix::{Done, Prefixed, prefix};
