use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

/// Why a plugin did not run to its end. A failure of the cache is never one of these errors: the plugin
/// then runs uncached.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PluginError {
    /// The plugin's file could not be read.
    #[error("cannot read the plugin `{}`: {source}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The file is not a WASI command that the sandbox can start.
    #[error("cannot run `{}`: {why}", path.display())]
    #[non_exhaustive]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A folder could not be granted.
    #[error("cannot grant `{}`: {why}", path.display())]
    #[non_exhaustive]
    Grant {
        /// The folder, as the caller named it.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The plugin trapped.
    #[error("the plugin trapped: {0}")]
    Trap(String),
    /// The plugin ran for too long.
    #[error("the plugin ran past its time limit of {0:?}; raise it with --timeout")]
    TimeLimit(Duration),
    /// The plugin asked for too much memory.
    #[error("the plugin went past its memory limit of {}; raise it with --max-memory", ByteSize(*.0).display().si())]
    MemoryLimit(u64),
    /// The plugin wrote or printed too much.
    #[error("the plugin went past its output limit of {}; raise it with --max-output", ByteSize(*.0).display().si())]
    OutputLimit(u64),
    /// What the plugin wrote could not be put in the real folders.
    #[error("the plugin's output was not written: {0}")]
    Commit(String),
    /// A signal came while the outputs were being put in place, or what the plugin printed could not be passed on.
    #[error("the step was cut short: {0}")]
    Interrupted(String),
    /// A setting in the environment or in an `autocache.toml` is wrong.
    #[error(transparent)]
    Settings(#[from] autocache::CacheError),
    /// The plugin made something that may not be written.
    #[error("the plugin's output `{path}` is refused: {why}")]
    #[non_exhaustive]
    Refused {
        /// Its path, as the plugin sees it.
        path: String,
        /// What is wrong with it.
        why: &'static str,
    },
    /// WebAssembly cannot be run on this machine.
    #[error("cannot start the WebAssembly runtime: {0}")]
    Runtime(String),
}

impl PluginError {
    pub(crate) fn grant(path: impl Into<PathBuf>, why: impl ToString) -> Self {
        let (path, why) = (path.into(), why.to_string());
        Self::Grant { path, why }
    }
}
