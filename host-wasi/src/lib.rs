//! Runs WASI plugins in a sandbox, and caches each run by exactly what it read.
//!
//! Entries go to the same store as those of the `autocache` command. Keys, record checks, miss
//! reasons and eviction are decided by the core component, [`CORE_COMPONENT`].
//!
//! ```no_run
//! use autocache_wasi::{Plugin, PluginHost};
//!
//! let host = PluginHost::from_settings()?;
//! let run = host.run(Plugin::new("markdown.wasm").out("site").args(["docs", "site"]))?;
//! if !run.is_hit {
//!     run.reasons.iter().for_each(|reason| eprintln!("ran, because: {reason}"));
//! }
//! # Ok::<(), autocache_wasi::PluginError>(())
//! ```

#![warn(missing_docs)]

mod compiled;
mod component;
mod error;
mod front;
mod host;
mod plugin;
mod sandbox;

pub use autocache_core::base::Reason;
pub use component::CORE_COMPONENT;
#[doc(hidden)]
pub use component::ComponentCore;
pub use error::PluginError;
pub use host::{PluginHost, PluginRun};
pub use plugin::Plugin;
#[doc(hidden)]
pub use sandbox::engine as plugin_engine;
