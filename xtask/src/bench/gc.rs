//! Evicting about 100 of 1,000 entries, beside `rm` of the same blobs.
//!
//! Filling a store with 2 GB for every turn would take too long, so each turn gets a clone of one.
//! The blobs that will go are real copies in it, since removing a second link frees nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::measure::{self, Rounds};
use super::table::{Row, Target};
use super::{Bench, probe};
use crate::process::Run;

const ROUNDS: Rounds = Rounds {
    warm_up: 1,
    timed: 7,
};
const ENTRIES: u64 = 1_000;
const EVICTED: u64 = 100;
const ENTRY_BYTES: u64 = 2_000_000;

/// How far under its limit GC takes a store whose entries were all used recently.
const LOW_WATER: f64 = 0.95;

/// Paths relative to a store.
type Blobs = BTreeSet<PathBuf>;

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let rm = which::which("rm")?;
    let (full, clone) = (bench.store("full"), bench.store("clone"));
    probe::fill(bench, &full, ENTRIES, ENTRY_BYTES)?;
    let all = blobs(&full.folder)?;
    let renew_clone = |linked: &Blobs| {
        measure::discard(&clone.folder)?;
        clone_folder(&full.folder, &clone.folder, Path::new(""), linked)?;
        measure::settle(Duration::ZERO)
    };

    // A few more go, since the limit also counts the index and the folders.
    let [size] = full.stats(["size_bytes"])?;
    let share_kept = (ENTRIES - EVICTED) as f64 / ENTRIES as f64;
    let limit = (size as f64 * share_kept / LOW_WATER) as u64;
    let mut prune = clone.autocache(&bench.scratch.path(""));
    prune.args(["prune", "--max-size", &limit.to_string()]);

    renew_clone(&all)?;
    prune.read()?;
    let kept = blobs(&clone.folder)?;
    let evicted = &all - &kept;
    ensure!(
        (evicted.len() as u64).abs_diff(EVICTED) <= EVICTED / 10,
        "GC removed {} blobs, not about {EVICTED}",
        evicted.len()
    );
    let mut rm = bench.scratch.command(rm, &clone.folder);
    rm.arg("-f").args(&evicted);

    let turn = |command: &mut Command| {
        renew_clone(&kept)?;
        let time = measure::time(command)?;
        ensure!(
            blobs(&clone.folder)? == kept,
            "a turn removed other blobs than the first"
        );
        Ok(time)
    };
    let [ours, rm] =
        measure::interleave(ROUNDS, [&mut || turn(&mut prune), &mut || turn(&mut rm)])?;
    Ok(vec![Row::time(
        "GC that evicts about 100 of 1,000 entries of 2 MB",
        ours,
        ("`rm` of those blobs", rm),
        Target::AtMost(2.0),
    )])
}

fn blobs(store: &Path) -> Result<Blobs> {
    let mut blobs = Blobs::new();
    for shard in fs::read_dir(store.join("blobs"))? {
        for blob in fs::read_dir(shard?.path())? {
            blobs.insert(blob?.path().strip_prefix(store)?.to_owned());
        }
    }
    Ok(blobs)
}

/// Copies `folder` from one store to another, but for the `linked` files, which get a hard link.
fn clone_folder(from: &Path, to: &Path, folder: &Path, linked: &Blobs) -> Result<()> {
    fs::create_dir(to.join(folder))?;
    fs::set_permissions(
        to.join(folder),
        fs::metadata(from.join(folder))?.permissions(),
    )?;
    for entry in fs::read_dir(from.join(folder))? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            clone_folder(from, to, &path, linked)?;
        } else if linked.contains(&path) {
            fs::hard_link(entry.path(), to.join(path))?;
        } else {
            fs::copy(entry.path(), to.join(path))?;
        }
    }
    Ok(())
}
