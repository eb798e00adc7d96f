//! What Linux and macOS share.

pub(crate) mod files;
#[cfg(feature = "command")]
pub(crate) mod inherited;
#[cfg(feature = "command")]
pub(crate) mod mapping;
#[cfg(feature = "command")]
pub(crate) mod process;
#[cfg(feature = "command")]
pub(super) mod signals;
#[cfg(feature = "command")]
mod stdin;
#[cfg(feature = "command")]
mod streams;
