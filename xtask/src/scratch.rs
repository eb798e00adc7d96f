//! A temporary folder, and commands that the user's own settings do not reach.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// Starts of the variables that configure the programs under test, and of those that `cargo run`
/// adds. Its library path would slow the start of every dynamically linked program.
const HIDDEN_VARIABLES: &[&str] = &[
    "AUTOCACHE",
    "AUTO_CACHE_",
    "CARGO",
    "CCACHE_",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "GIT_",
    "KACHE_",
    "LD_LIBRARY_PATH",
    "MAKEFLAGS",
    "RUSTC_W",
    "SCCACHE_",
    "TURBO_",
];

/// Removed, with all it holds, when dropped.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = TempDir::with_prefix("autocache-").context("cannot make a scratch folder")?;
        Ok(Self(folder))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A new folder that is a root of its own, whatever lies above it.
    pub fn root(&self, name: &str) -> Result<PathBuf> {
        let root = self.path(name);
        fs::create_dir(&root)?;
        fs::write(root.join("autocache.toml"), "")?;
        Ok(root)
    }

    /// A command that starts in `folder` and finds no settings of the user's.
    pub fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if HIDDEN_VARIABLES.iter().any(|start| text.starts_with(start)) {
                command.env_remove(&name);
            }
        }
        command
            .current_dir(folder)
            .env("XDG_CONFIG_HOME", self.path("config"));
        command
    }
}
