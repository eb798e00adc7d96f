//! A clean rebuild in the same folder, of projects whose builds do much besides compiling.

use std::process::Command;

use anyhow::{Result, ensure};

use super::Bench;
use super::builder::{Builder, Side};
use super::measure::{self, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::workloads::{self, Workload};
use crate::process::Run;

pub fn redis_rows(bench: &Bench) -> Result<Vec<Row>> {
    rows(bench, workloads::REDIS, (Side::Rival, "ccache"), 0.3)
}

pub fn busybox_rows(bench: &Bench) -> Result<Vec<Row>> {
    rows(bench, workloads::WHOLE_BUSYBOX, (Side::Bare, "bare"), 0.15)
}

fn rows(bench: &Bench, workload: Workload, peer: (Side, &str), limit: f64) -> Result<Vec<Row>> {
    let builder = Builder::new(bench, workload)?;
    let (pristine, root) = (
        bench.scratch.root("pristine")?,
        bench.scratch.path("project"),
    );
    (workload.lay_out)(bench, &pristine)?;
    let hits = std::cell::Cell::new([0; 2]);
    let time = |side| {
        measure::discard(&root)?;
        Command::new("cp")
            .arg("-a")
            .args([&pristine, &root])
            .run()?;
        measure::settle(PEER_AGE)?;
        let (usage, counts) = builder.build(side, &root, &|_| {})?;
        if side == Side::Ours {
            hits.set([counts.hits, counts.misses + counts.bypasses]);
        }
        Ok(usage.wall)
    };
    // The first round fills the caches.
    let rounds = Rounds {
        warm_up: 1,
        timed: if peer.0 == Side::Bare { 1 } else { 3 },
    };
    let [ours, theirs] =
        measure::interleave(rounds, [&mut || time(Side::Ours), &mut || time(peer.0)])?;
    let [hits, others] = hits.get();
    ensure!(hits > 0, "nothing hit");
    let work = format!(
        "{}: a clean rebuild, {hits} hit, {others} ran",
        workload.name
    );
    Ok(vec![Row::time(
        &work,
        ours,
        (peer.1, theirs),
        Target::AtMost(limit),
    )])
}
