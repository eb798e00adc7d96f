//! sccache, and its server.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;
use xtask::cargo;
use xtask::guests::tools_folder;

use super::{Bench, measure};
use crate::process::Run;

/// The latest release, built from its source with only the storage that is measured. Packaged ones are often years older.
pub fn program(bench: &Bench) -> Result<PathBuf> {
    let prefix = tools_folder()?.join("peers/sccache-latest");
    if !prefix.join("bin/sccache").exists() {
        cargo::command(&["install", "sccache", "--locked", "--no-default-features"])
            .args(["--features=s3", "--root"])
            .arg(&prefix)
            .run_aloud()?;
    }
    bench.peers.note_version(prefix.join("bin/sccache"))
}

/// What the server has counted, for all languages together. `command` runs sccache with the settings that find the server.
pub fn hits_and_misses(mut command: Command) -> Result<[u64; 2]> {
    let printed = command
        .args(["--show-stats", "--stats-format=json"])
        .read()?;
    let report: Value = serde_json::from_str(&printed)?;
    Ok(["cache_hits", "cache_misses"].map(|name| {
        let counts = report["stats"][name]["counts"].as_object().into_iter();
        counts
            .flatten()
            .filter_map(|(_, count)| count.as_u64())
            .sum()
    }))
}

/// It runs until this is dropped.
pub struct Server(Child);

impl Server {
    /// `command` runs sccache with the settings that make it listen at `socket`.
    pub fn start(mut command: Command, socket: &Path) -> Result<Self> {
        measure::discard(socket)?;
        command
            .env("SCCACHE_START_SERVER", "1")
            .env("SCCACHE_NO_DAEMON", "1");
        let server = Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?);
        let start = Instant::now();
        while !socket.exists() {
            ensure!(
                start.elapsed() < Duration::from_secs(30),
                "sccache's server did not start"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
