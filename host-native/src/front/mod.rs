//! The front ends, each an implementation of the engine's `FrontEnd` trait, and what several of them share.
//!
//! The plugin front end is in `autocache-wasi`.

#[cfg(feature = "command")]
pub(crate) mod build;
#[cfg(feature = "command")]
pub(crate) mod cc;
#[cfg(feature = "command")]
pub(crate) mod command;
pub(crate) mod entry;
#[cfg(feature = "command")]
pub(crate) mod run;
#[cfg(feature = "command")]
pub(crate) mod rust;
#[cfg(feature = "command")]
pub(crate) mod workspace;
