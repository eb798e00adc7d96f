//! The same hit in a large store and in a small one.

use std::fs;

use anyhow::Result;

use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, probe};
use crate::process::Run;

const ROUNDS: Rounds = Rounds {
    warm_up: 20,
    timed: 301,
};
const ENTRY_BYTES: u64 = 100;

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let root = bench.scratch.root("project")?;
    fs::write(
        root.join("input"),
        "a small step, so that the look-up shows\n",
    )?;
    let stores = [bench.store("large"), bench.store("small")];
    probe::fill(bench, &stores[0], 100_000, ENTRY_BYTES)?;
    probe::fill(bench, &stores[1], 1_000, ENTRY_BYTES)?;
    let [mut large, mut small] = stores.each_ref().map(|store| {
        let mut command = store.autocache(&root);
        command.args(["run", "--in", "input", "--out", "output"]);
        command.args(["--", "cp", "input", "output"]);
        command
    });

    let output = root.join("output");
    for step in [&mut large, &mut small] {
        measure::discard(&output)?;
        step.read()?;
    }
    let [large_before, small_before] = stores
        .each_ref()
        .map(|store| store.stats(["hits", "misses"]));
    measure::settle(FENCE_AGE)?;
    let [large, small] = measure::interleave(
        ROUNDS,
        [
            &mut || measure::time_making(&output, &mut large),
            &mut || measure::time_making(&output, &mut small),
        ],
    )?;
    for (store, [hits, misses]) in stores.iter().zip([large_before?, small_before?]) {
        store.expect(hits + ROUNDS.total(), misses)?;
    }
    Ok(vec![Row::time(
        "A look-up among 100,000 entries",
        large,
        ("among 1,000", small),
        Target::AtMost(1.2),
    )])
}
