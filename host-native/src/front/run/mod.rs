//! `autocache run`: caches any command by its inputs and outputs, declared or traced.

mod command;
mod front_end;
mod hidden;
mod lookups;
mod miss;

pub(crate) use front_end::{Found, perform};
pub use front_end::{RunRequest, run};
