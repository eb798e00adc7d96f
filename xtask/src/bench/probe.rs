//! `autocache-probe`, which does the work that needs the library in process.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bench;
use crate::cargo;
use crate::process::Run;
use crate::store::Store;

pub fn command(bench: &Bench) -> Result<Command> {
    let program = cargo::build_release("autocache-probe", "autocache-probe")?;
    Ok(bench.scratch.command(program, &bench.scratch.path("")))
}

/// Runs a task of the probe that times two sides, and returns our median and the peer's.
pub fn pair(task: &mut Command) -> Result<(Duration, Duration)> {
    let times: Value = serde_json::from_str(&task.read()?)?;
    let time = |name: &str| {
        times[name]
            .as_u64()
            .map(Duration::from_nanos)
            .with_context(|| format!("the probe gave no {name}"))
    };
    Ok((time("ours_ns")?, time("peer_ns")?))
}

/// Gives a new store `count` distinct entries of `bytes` each.
pub fn fill(bench: &Bench, store: &Store, count: u64, bytes: u64) -> Result<()> {
    command(bench)?
        .arg("fill")
        .arg(&store.folder)
        .args([count.to_string(), bytes.to_string()])
        .read()?;
    let [entries] = store.stats(["entries"])?;
    ensure!(
        entries == count,
        "the store was given {count} entries, but holds {entries}"
    );
    Ok(())
}
