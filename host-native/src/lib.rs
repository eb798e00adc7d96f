//! A build cache that every project on a machine shares.

mod clock;
mod copy;
#[cfg(feature = "command")]
mod digest;
mod disk;
mod error;
mod platform;
#[cfg(feature = "command")]
mod run;
#[cfg(feature = "command")]
mod settings;
#[cfg(feature = "command")]
mod step;
mod store;

pub use error::CacheError;

/// What AutoCache's own programs are built from. They pin this crate's exact version; nothing here is stable.
#[doc(hidden)]
#[cfg(feature = "command")]
pub mod internal {
    pub use autocache_core as core;

    pub use crate::clock::now;
    pub use crate::digest::digest_path;
    pub use crate::disk::{Disk, core_path, native_path};
    pub use crate::platform::{open_regular, stdin_state, streams, umask, write_stream};
    pub use crate::run::*;
    pub use crate::settings::*;
    pub use crate::step::*;
    pub use crate::store::*;
}
