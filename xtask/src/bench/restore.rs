//! A hit that restores 500 MB in 300 files, beside copying them.

use std::fs;

use anyhow::Result;

use super::Bench;
use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};
use crate::process::Run;

const ROUNDS: Rounds = Rounds {
    warm_up: 2,
    timed: 15,
};
const FILES: usize = 300;
const BYTES: usize = 500_000_000;
const COPY: [&str; 4] = ["cp", "-r", "source", "copy"];

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let (root, store) = (bench.scratch.root("files")?, bench.store("store"));
    fs::create_dir(root.join("source"))?;
    let (mut random, mut content) = (fastrand::Rng::with_seed(0), vec![0; BYTES / FILES]);
    for number in 0..FILES {
        random.fill(&mut content);
        fs::write(root.join(format!("source/{number}")), &content)?;
    }
    let mut ours = store.autocache(&root);
    ours.args(["run", "--in", "source", "--out", "copy", "--"])
        .args(COPY);
    let mut cp = bench.scratch.command(COPY[0], &root);
    cp.args(&COPY[1..]);
    measure::settle(FENCE_AGE)?;
    ours.read()?;
    measure::settle(FENCE_AGE)?;

    let copy = root.join("copy");
    let [ours, cp] = measure::interleave(
        ROUNDS,
        [&mut || measure::time_making(&copy, &mut ours), &mut || {
            measure::time_making(&copy, &mut cp)
        }],
    )?;
    store.expect(ROUNDS.total(), 1)?;
    Ok(vec![Row::time(
        "Restoring 500 MB in 300 files",
        ours,
        ("`cp -r`", cp),
        Target::AtMost(1.0),
    )])
}
