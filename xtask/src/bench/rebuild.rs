//! A clean rebuild in the same folder, of projects whose builds do much besides compiling.

use anyhow::{Result, ensure};

use super::Bench;
use super::builder::{Builder, Side};
use super::measure::{self, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::workloads::{self, Workload};
use crate::process::Run;
use crate::setup::programs::MAKE;

pub fn redis_rows(bench: &Bench) -> Result<Vec<Row>> {
    rows(
        bench,
        workloads::REDIS,
        "distclean",
        (Side::Rival, "ccache"),
        0.3,
    )
}

pub fn busybox_rows(bench: &Bench) -> Result<Vec<Row>> {
    rows(
        bench,
        workloads::WHOLE_BUSYBOX,
        "clean",
        (Side::Bare, "bare"),
        0.15,
    )
}

/// `cleaning` is the goal with which make removes what it built.
fn rows(
    bench: &Bench,
    workload: Workload,
    cleaning: &str,
    peer: (Side, &str),
    limit: f64,
) -> Result<Vec<Row>> {
    let builder = Builder::new(bench, workload)?;
    let make = bench.peers.program(MAKE)?;
    let root_of = |side| {
        bench
            .scratch
            .path(if side == Side::Ours { "ours" } else { "theirs" })
    };
    for side in [Side::Ours, peer.0] {
        std::fs::create_dir(root_of(side))?;
        (workload.lay_out)(bench, &root_of(side))?;
    }
    let hits = std::cell::Cell::new([0; 2]);
    let time = |side| {
        let root = root_of(side);
        bench.scratch.command(&make, &root).arg(cleaning).read()?;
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
