//! Misses of steps that do nothing, so that all their cost is ours.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::bench::Bench;
use crate::bench::measure::{self, FENCE_AGE, Rounds};
use crate::bench::table::{Row, Target};
use crate::bench::workloads::RUN;
use crate::store::Store;

/// The warm-up makes the store.
const TRIVIAL: Rounds = Rounds {
    warm_up: 20,
    timed: 301,
};
const NESTED: Rounds = Rounds {
    warm_up: 1,
    timed: 11,
};
const DEEP: u64 = 30;
const SHALLOW: u64 = 3;

pub fn trivial_rows(bench: &Bench) -> Result<Vec<Row>> {
    let steps = Steps::new(bench)?;
    let mut bare = bench.scratch.command(which::which("true")?, &steps.root);
    let processor_time = |command: &mut Command| Ok(measure::usage(command)?.processor);
    let [ours, bare] = measure::interleave(
        TRIVIAL,
        [&mut || processor_time(&mut steps.nested(1)), &mut || {
            processor_time(&mut bare)
        }],
    )?;
    steps.store.expect(0, TRIVIAL.total())?;
    Ok(vec![Row::time(
        "A miss of `autocache run -- true`, processor time",
        ours,
        ("bare", bare),
        Target::NoMoreThan(Duration::from_millis(2)),
    )])
}

pub fn nested_rows(bench: &Bench) -> Result<Vec<Row>> {
    let steps = &Steps::new(bench)?;
    let side = |depth| move || measure::time(&mut steps.nested(depth));
    let [deep, shallow] = measure::interleave(NESTED, [&mut side(DEEP), &mut side(SHALLOW)])?;
    steps.store.expect(0, (DEEP + SHALLOW) * NESTED.total())?;
    Ok(vec![Row::time(
        &format!("Misses of `autocache run`, nested {DEEP} deep"),
        deep,
        (&format!("{SHALLOW} deep"), shallow),
        Target::AtMost(10.0),
    )])
}

struct Steps<'a> {
    bench: &'a Bench<'a>,
    store: Store<'a>,
    root: PathBuf,
    turn: Cell<u64>,
}

impl<'a> Steps<'a> {
    fn new(bench: &'a Bench<'a>) -> Result<Self> {
        let root = bench.scratch.root("project")?;
        measure::settle(FENCE_AGE)?;
        Ok(Self {
            bench,
            store: bench.store("store"),
            root,
            turn: Cell::new(0),
        })
    }

    /// `true` inside `depth` steps, with an argument that gives each of them a new key.
    fn nested(&self, depth: u64) -> Command {
        let mut command = self.store.autocache(&self.root);
        for _ in 1..depth {
            command.args(RUN).arg(self.bench.autocache);
        }
        let turn = self.turn.replace(self.turn.get() + 1);
        command.args(RUN).arg("true").arg(turn.to_string());
        command
    }
}
