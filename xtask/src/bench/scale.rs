//! A very large store beside a small one, and very large steps beside ones a tenth their size.
//!
//! The large store is filled through the library, with a record and a blob of its own for each
//! entry. That takes minutes, two million inodes and about 9 GB of the temporary folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};

use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peak, probe};
use crate::store::Store;

const ENTRIES: [u64; 2] = [1_000_000, 1_000];
const ENTRY_BYTES: u64 = 100;
const SMALL: &str = "among 1,000";
const QUICK: Rounds = Rounds {
    warm_up: 20,
    timed: 301,
};
const SLOW: Rounds = Rounds {
    warm_up: 1,
    timed: 7,
};
const FILES_PER_FOLDER: usize = 100;

/// A step that has a checkout to itself, and makes `output` there.
struct Step {
    root: PathBuf,
    command: Command,
}

impl Step {
    fn new(root: PathBuf, store: &Store, options: &str, command: &str) -> Self {
        let mut run = store.autocache(&root);
        run.arg("run").args(options.split_whitespace());
        run.args(["--out", "output", "--"]).args(command.split(' '));
        Self { root, command: run }
    }

    fn time(&mut self) -> Result<Duration> {
        measure::time_making(&self.root.join("output"), &mut self.command)
    }
}

pub fn store_rows(bench: &Bench) -> Result<Vec<Row>> {
    let stores = [bench.store("large"), bench.store("small")];
    let step = |side: usize| -> Result<Step> {
        probe::fill(bench, &stores[side], ENTRIES[side], ENTRY_BYTES)?;
        age_journal(&stores[side])?;
        let root = bench.scratch.root(&format!("project-{side}"))?;
        fs::write(root.join("input"), "small, so that the look-up shows\n")?;
        let mut step = Step::new(root, &stores[side], "--in input", "cp input output");
        step.time().map(|_| step)
    };
    let mut steps = [step(0)?, step(1)?];
    measure::settle(FENCE_AGE)?;

    let [large, small] = &mut steps;
    let [large, small] = measure::interleave(QUICK, [&mut || large.time(), &mut || small.time()])?;
    let work = "A hit among 1,000,000 entries";
    let mut rows = vec![Row::time(work, large, (SMALL, small), Target::AtMost(1.2))];

    for (report, lines) in [("stats", 8), ("list --limit 20", 21)] {
        let time = |store: &Store| {
            let mut command = store.autocache(&bench.scratch.path(""));
            let (time, text) = measure::time_and_read(command.args(report.split(' ')))?;
            ensure!(text.lines().count() >= lines, "`{report}` printed:\n{text}");
            Ok(time)
        };
        let [large, small] =
            measure::interleave(QUICK, [&mut || time(&stores[0]), &mut || time(&stores[1])])?;
        let work = format!("`{report}` among 1,000,000 entries");
        rows.push(Row::time(&work, large, (SMALL, small), Target::AtMost(2.0)));
    }
    rows.extend(gc_rows(bench, &stores, &mut steps)?);
    Ok(rows)
}

/// A store keeps the folded files of its journal for two minutes. This spares the wait.
fn age_journal(store: &Store) -> Result<()> {
    let earlier = SystemTime::now() - Duration::from_secs(60 * 60);
    for file in fs::read_dir(store.folder.join("journal"))? {
        File::open(file?.path())?.set_modified(earlier)?;
    }
    Ok(())
}

/// GC of a store that has just passed its limit, while its hits take turns with those of the other
/// store. Both then compete with it for the processors, but only one side for anything else.
fn gc_rows(bench: &Bench, stores: &[Store; 2], steps: &mut [Step; 2]) -> Result<Vec<Row>> {
    let prune = |store: &Store| -> Result<Command> {
        let [size] = store.stats(["size_bytes"])?;
        let mut prune = store.autocache(&bench.scratch.path(""));
        prune.args(["prune", "--max-size", &(size - 1).to_string()]);
        Ok(prune)
    };
    let small_peak = peak::measure(&prune(&stores[1])?)?;
    let prune = prune(&stores[0])?;
    let collector = thread::spawn(move || peak::measure(&prune));
    let mut times = [Vec::new(), Vec::new()];
    while !collector.is_finished() {
        for (step, times) in steps.iter_mut().zip(&mut times) {
            times.push(step.time()?);
        }
    }
    let peak = collector.join().map_err(|_| anyhow!("GC panicked"))??;

    let hits = times[0].len();
    ensure!(hits > 0, "GC ended before the first hit");
    for (store, filled) in stores.iter().zip(ENTRIES) {
        store.expect(QUICK.total() + hits as u64, 1)?;
        let [left] = store.stats(["entries"])?;
        ensure!(left < filled * 96 / 100, "GC left {left} of {filled}");
    }
    times.iter_mut().for_each(|times| times.sort_unstable());
    let row = |work: &str, rank: usize, target| {
        let peer = ("in another store meanwhile", times[1][rank]);
        Row::time(work, times[0][rank], peer, target)
    };
    Ok(vec![
        Row::memory(
            "GC among 1,000,000 entries",
            peak.bytes,
            (SMALL, small_peak.bytes),
            256_000_000,
        ),
        row("A hit during that GC", hits / 2, Target::AtMost(1.2)),
        row("Its 99th percentile", hits * 99 / 100, Target::None),
        row("The slowest of them", hits - 1, Target::None),
    ])
}

pub fn step_rows(bench: &Bench) -> Result<Vec<Row>> {
    // An edit of `tree/version` makes each of them miss.
    let shapes = [
        (
            "100,000 inputs",
            100_000,
            "--in tree",
            "cp tree/version output",
        ),
        (
            "10,000 outputs",
            10_000,
            "--in tree/version",
            "cp -r tree output",
        ),
        ("10,000 outputs, traced", 10_000, "", "cp -r tree output"),
    ];
    let mut rows = Vec::new();
    for (size, files, options, command) in shapes {
        let stores = ["large", "small"].map(|side| bench.store(&format!("{side} store, {size}")));
        let step = |side: usize, files: usize| -> Result<Step> {
            let root = bench.scratch.root(&format!("project {side}, {size}"))?;
            lay_out(&root.join("tree"), files)?;
            Ok(Step::new(root, &stores[side], options, command))
        };
        let [large, small] = &mut [step(0, files)?, step(1, files / 10)?];
        let time = |step: &mut Step| {
            measure::discard(&step.root.join("output"))?;
            measure::settle(FENCE_AGE)?;
            step.time()
        };
        let edit = |step: &mut Step| {
            let version = format!("{:?}", SystemTime::now());
            fs::write(step.root.join("tree/version"), version)?;
            time(step)
        };
        let misses = measure::interleave(SLOW, [&mut || edit(large), &mut || edit(small)])?;
        let hits = measure::interleave(SLOW, [&mut || time(large), &mut || time(small)])?;
        for store in &stores {
            store.expect(SLOW.total(), SLOW.total())?;
        }
        for (outcome, [large, small]) in [("hit", hits), ("miss", misses)] {
            let (work, peer) = (
                format!("A {outcome} with {size}"),
                ("a tenth of them", small),
            );
            rows.push(Row::time(&work, large, peer, Target::AtMost(11.0)));
        }
    }
    Ok(rows)
}

/// Small files that all differ.
fn lay_out(tree: &Path, files: usize) -> Result<()> {
    for file in 0..files {
        let folder = tree.join((file / FILES_PER_FOLDER).to_string());
        if file % FILES_PER_FOLDER == 0 {
            fs::create_dir_all(&folder)?;
        }
        fs::write(folder.join(file.to_string()), format!("file {file}\n"))?;
    }
    Ok(())
}
