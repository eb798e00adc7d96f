//! Peak memory while 1 GB is stored and restored, and while a step with many inputs is traced.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::table::Row;
use super::{Bench, measure, peak};

const BYTES: u64 = 1_000_000_000;
const LIMIT: u64 = 32_000_000;
const PATHS: usize = 100_000;
const TRACER_LIMIT: u64 = 100_000_000;

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let root = bench.scratch.root("project")?;
    fs::write(root.join("input"), "")?;
    let output = root.join("output");
    let peak_of = |command: &Command| {
        measure::discard(&output)?;
        let peak = peak::measure(command)?;
        let made = peak.stdout_bytes + fs::metadata(&output).map_or(0, |file| file.len());
        ensure!(made == BYTES, "the step left {made} bytes, not {BYTES}");
        Ok(peak.bytes)
    };

    let mut rows = Vec::new();
    for (what, options, redirection) in [
        ("a 1 GB output", &["--out", "output"][..], "> output"),
        ("1 GB of stdout", &[], ""),
    ] {
        let script = format!("head -c {BYTES} /dev/zero {redirection}");
        let alone = peak_of(bench.scratch.command("sh", &root).args(["-c", &script]))?;
        let store = bench.store("store");
        let mut step = store.autocache(&root);
        step.args(["run", "--in", "input"])
            .args(options)
            .args(["--", "sh", "-c", &script]);
        for (outcome, hits) in [("a miss", 0), ("a hit", 1)] {
            let ours = peak_of(&step)?;
            store.expect(hits, 1)?;
            // A figure that the step alone reaches may be the step's or the launcher's.
            let bound = if ours > alone { "" } else { " (upper bound)" };
            let work = format!("Peak memory, {outcome} with {what}{bound}");
            rows.push(Row::memory(&work, ours, ("the step alone", alone), LIMIT));
        }
        measure::discard(&store.folder)?;
    }
    Ok(rows)
}

pub fn tracer_rows(bench: &Bench) -> Result<Vec<Row>> {
    let root = bench.scratch.root("project")?;
    for number in 0..PATHS {
        let folder = root.join(format!("node_modules/package-{}/lib", number / 100));
        fs::create_dir_all(&folder)?;
        fs::write(
            folder.join(format!("module-{number}.js")),
            number.to_string(),
        )?;
    }
    measure::settle(measure::FENCE_AGE)?;
    let read_all = ["grep", "-rc", "1", "node_modules"];
    let alone = peak::measure(
        bench
            .scratch
            .command(read_all[0], &root)
            .args(&read_all[1..]),
    )?;
    let store = bench.store("store");
    let mut step = store.autocache(&root);
    step.args(["run", "--"]).args(read_all);
    let mut rows = Vec::new();
    for (outcome, hits) in [("a miss", 0), ("a hit", 1)] {
        let ours = peak::measure(&step)?.bytes;
        store.expect(hits, 1)?;
        let work = format!("Peak memory, {outcome} of a traced step that reads 100,000 files");
        rows.push(Row::memory(
            &work,
            ours,
            ("the step alone", alone.bytes),
            TRACER_LIMIT,
        ));
    }
    Ok(rows)
}
