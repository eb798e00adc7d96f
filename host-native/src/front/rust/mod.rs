//! Caches one run of rustc, or of a cargo build script.

mod front_end;
mod inputs;
mod miss;
mod places;
mod view;

pub(crate) use front_end::{compile, run_script};
