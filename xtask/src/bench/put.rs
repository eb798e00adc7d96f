//! Storing a 10 MB file, beside copying it and hashing the copy.

use std::fs;

use anyhow::{Result, ensure};

use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peers};
use crate::process::Run;

const ROUNDS: Rounds = Rounds {
    warm_up: 2,
    timed: 21,
};
const FILE_BYTES: usize = 10_000_000;

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let b3sum = bench.peers.program(peers::B3SUM)?;
    let cp = which::which("cp")?;
    let root = bench.scratch.root("files")?;
    let store = bench.store("store");

    // Every turn has a file of its own: no blob is there already, and neither side warms the
    // processor's caches for the other.
    let mut content = vec![0; FILE_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut content);
    for turn in 0..ROUNDS.total() {
        for side in ["ours", "peer"] {
            let name = format!("{side}-{turn}");
            content[..name.len()].copy_from_slice(name.as_bytes());
            fs::write(root.join(name), &content)?;
        }
    }
    measure::settle(FENCE_AGE)?;

    let (mut our_turn, mut peer_turn) = (0, 0);
    let [ours, peer] = measure::interleave(
        ROUNDS,
        [
            &mut || {
                let name = format!("ours-{our_turn}");
                our_turn += 1;
                measure::time(store.autocache(&root).args(["put", &name, &name]))
            },
            &mut || {
                let [name, copy] = ["peer", "copy"].map(|start| format!("{start}-{peer_turn}"));
                peer_turn += 1;
                let copying =
                    measure::time(bench.scratch.command(&cp, &root).args([&name, &copy]))?;
                Ok(copying + measure::time(bench.scratch.command(&b3sum, &root).arg(&copy))?)
            },
        ],
    )?;

    let [entries, size] = store.stats(["entries", "size_bytes"])?;
    ensure!(
        entries == ROUNDS.total() && size >= entries * FILE_BYTES as u64,
        "{} files were put, but the store has {entries} entries of {size} bytes in all",
        ROUNDS.total()
    );
    store
        .autocache(&root)
        .args(["get", "ours-0", "back"])
        .read()?;
    ensure!(
        fs::read(root.join("back"))? == fs::read(root.join("ours-0"))?,
        "a file came back changed"
    );
    Ok(vec![Row::time(
        "Storing a 10 MB file",
        ours,
        ("`cp`, then `b3sum`", peer),
        Target::AtMost(1.2),
    )])
}
