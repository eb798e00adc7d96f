//! A build cache that every project on a machine shares, for compilers and build tools to embed.
//!
//! | To cache | Use |
//! | --- | --- |
//! | a module's C, Rust or bytecode | [`CTranspilationCache`], [`RustTranspilationCache`], [`BytecodeCache`] |
//! | any other artifact of a module | [`AutoManCache`] |
//! | a file under a key of your own | [`AutoCache`] |
//! | the result of a slow check of files | [`VerificationCache`] |
//!
//! A module is looked up by its [`Fingerprint`]: its whole source, its [`CompilationTarget`] and its dependencies.
//! What is stored here, the `autocache` command lists, explains, verifies and prunes.
//!
//! ```
//! use autocache::{BytecodeCache, CompilationTarget, Fingerprint, ToolIdentity, TranspilationLang};
//!
//! # let folder = tempfile::tempdir()?;
//! let cache = BytecodeCache::new(folder.path(), "calculator")?;
//! let target = CompilationTarget::transpilation(TranspilationLang::Bytecode, ToolIdentity::new("calc", "1.0"));
//! let build = |source: &str| {
//!     let fingerprint = Fingerprint::compute(source, &target, &[]);
//!     cache.get_or_compile("main", &fingerprint, || Ok::<_, std::io::Error>(source.bytes().rev().collect()))
//! };
//!
//! assert!(!build("1 + 2")?.hit);
//! assert!(build("1 + 2")?.hit);
//! assert_eq!(build("1 + 3")?.reasons[0].to_string(), "the source changed");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Without the feature only the library is public. With it, the parts that serve only the command are in use.
#![cfg_attr(not(feature = "command"), warn(missing_docs))]
#![cfg_attr(not(feature = "command"), allow(dead_code, unused_imports))]

mod clock;
mod copy;
#[cfg(feature = "command")]
mod digest;
mod disk;
mod error;
mod library;
#[doc(hidden)]
#[cfg(feature = "command")]
pub mod message;
mod platform;
mod remote;
#[cfg(feature = "command")]
mod run;
mod settings;
#[cfg(feature = "command")]
mod step;
mod store;

pub use autocache_core::digest::{ContentHash, Digest, InterfaceHash, Key, ParseHashError};
pub use autocache_core::fence::FenceKind;
pub use autocache_core::gc::{GcEntry, GcPolicy, LeastRecentlyUsed};
pub use autocache_core::reason::Reason;
pub use error::CacheError;
pub use library::*;

/// What AutoCache's own programs are built from. They pin this crate's exact version; nothing here is stable.
#[doc(hidden)]
#[cfg(feature = "command")]
pub mod internal {
    pub use autocache_core as core;

    pub use crate::clock::now;
    pub use crate::digest::digest_path;
    pub use crate::disk::{Disk, core_path, native_path};
    pub use crate::message;
    pub use crate::platform::{
        become_command, open_regular, stdin_state, streams, survive_file_limit, umask,
        uninterrupted, write_stream,
    };
    pub use crate::run::*;
    pub use crate::settings::*;
    pub use crate::step::*;
    pub use crate::store::*;

    pub mod remote {
        pub use crate::remote::*;
    }
}
