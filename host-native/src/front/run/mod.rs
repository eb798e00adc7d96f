//! `autocache run`: caches any command by its inputs and outputs, declared or traced.

mod ambient;
mod front_end;
mod miss;

pub use front_end::{RunRequest, run};
