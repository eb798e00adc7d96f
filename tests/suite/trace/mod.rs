//! `autocache run` with nothing declared.

mod ambient;
mod checkouts;
mod inputs;
mod limits;
mod outputs;
mod processes;
mod tools;
mod watched;

pub use watched::Watched;
