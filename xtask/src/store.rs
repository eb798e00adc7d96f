//! A scratch store, driven through the `autocache` program.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo;
use crate::process::Run;
use crate::scratch::Scratch;

/// Builds the `autocache` program for release.
pub fn build_program() -> Result<PathBuf> {
    cargo::build_release("autocache-cli", "autocache")
}

pub struct Store<'a> {
    program: &'a Path,
    scratch: &'a Scratch,
    pub folder: PathBuf,
}

impl<'a> Store<'a> {
    /// Names a store in the scratch folder. Its first use creates it.
    pub fn new(program: &'a Path, scratch: &'a Scratch, name: &str) -> Self {
        Self {
            program,
            scratch,
            folder: scratch.path(name),
        }
    }

    /// `autocache`, on this store, started in `folder`.
    pub fn autocache(&self, folder: &Path) -> Command {
        self.command(self.program, folder)
    }

    /// A build of a Lua checkout with every step going through this store.
    pub fn make(&self, make: &Path, checkout: &Path) -> Command {
        let mut command = self.command(make, checkout);
        command.args(MAKE_ARGUMENTS).env("AUTOCACHE", self.program);
        command
    }

    /// A program whose runs of `autocache` use this store.
    pub fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = self.scratch.command(program, folder);
        command.env("AUTO_CACHE_DIR", &self.folder);
        command
    }

    /// Integers of `stats --json`, by name.
    pub fn stats<const N: usize>(&self, names: [&str; N]) -> Result<[u64; N]> {
        let json = self
            .autocache(&self.scratch.path(""))
            .args(["stats", "--json"])
            .read()?;
        let stats: Value = serde_json::from_str(&json).context("`stats --json` printed no JSON")?;
        let mut values = [0; N];
        for (value, name) in values.iter_mut().zip(names) {
            *value = stats[name]
                .as_u64()
                .with_context(|| format!("`stats` has no {name}"))?;
        }
        Ok(values)
    }

    /// Fails unless the store has counted exactly these steps, and no bypass.
    pub fn expect(&self, hits: u64, misses: u64) -> Result<()> {
        let counted = self.stats(["hits", "misses", "bypasses"])?;
        ensure!(
            counted == [hits, misses, 0],
            "hits, misses and bypasses are {counted:?}, but should be [{hits}, {misses}, 0]"
        );
        Ok(())
    }
}

/// How every Lua build is started, with the cache or without.
pub const MAKE_ARGUMENTS: [&str; 2] = ["--silent", "-j2"];
