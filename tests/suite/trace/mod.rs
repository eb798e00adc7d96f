//! `autocache run` with nothing declared.

mod ambient;
mod checkouts;
mod differential;
mod images;
mod inputs;
mod limits;
mod outputs;
mod permissions;
mod processes;
mod signals;
mod times;
mod tools;
mod watched;

pub use watched::Watched;
