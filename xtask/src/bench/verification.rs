//! A warm `VerificationCache` in a new process, beside a bare `stat` of every file and beside the deep check.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peak, probe};
use crate::process::Run;
use crate::setup::programs::Program;

const ENTRIES: usize = 6657;
const ROUNDS: Rounds = Rounds {
    warm_up: 2,
    timed: 41,
};
const COLD_ROUNDS: Rounds = Rounds {
    warm_up: 0,
    timed: 3,
};

/// Times a check, which has to print how many entries it read.
fn time(command: &mut Command, read: usize) -> Result<Duration> {
    let (time, printed) = measure::time_and_read(command)?;
    ensure!(
        printed.trim() == read.to_string(),
        "the check read {printed} entries, not {read}"
    );
    Ok(time)
}

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let program = probe::command(bench)?.get_program().to_owned();
    let probe = |how: &str, entries: usize| {
        let mut command = bench.scratch.command(&program, &bench.scratch.path(""));
        command
            .args(["check", how])
            .arg(bench.scratch.path(&entries.to_string()))
            .arg(entries.to_string());
        command
    };
    for entries in [ENTRIES, 10 * ENTRIES] {
        probe("lay-out", entries).read()?;
        measure::settle(FENCE_AGE)?;
        time(&mut probe("cached", entries), entries)?;
    }
    opens_only_the_document(
        &probe("cached", ENTRIES),
        &bench.scratch.path(&ENTRIES.to_string()),
    )?;

    let cached = || time(&mut probe("cached", ENTRIES), 0);
    let deep = || time(&mut probe("deep", ENTRIES), ENTRIES);
    let mut stat = || measure::time(&mut probe("stat", ENTRIES));
    let mut tenfold = || time(&mut probe("cached", 10 * ENTRIES), 0);
    let [warm, stat, deep_warm, tenfold] = measure::interleave(
        ROUNDS,
        [&mut { cached }, &mut stat, &mut { deep }, &mut tenfold],
    )?;
    let [memory, tenfold_memory] =
        [ENTRIES, 10 * ENTRIES].map(|entries| peak::measure(&probe("cached", entries)));

    let work = "A warm check of 6,657 entries of three files";
    let mut rows = vec![
        Row::time(
            work,
            warm,
            ("`stat` of every file", stat),
            Target::AtMost(1.3),
        ),
        Row::time(work, warm, ("the deep check", deep_warm), Target::None),
        Row::time(
            "The same with ten times the entries",
            tenfold,
            ("6,657", warm),
            Target::AtMost(11.0),
        ),
        Row::memory_ratio(
            "Its peak memory",
            tenfold_memory?.bytes,
            ("6,657", memory?.bytes),
            11.0,
        ),
    ];
    let drop_caches = || {
        std::fs::write("/proc/sys/vm/drop_caches", "3")
            .context("dropping the page cache needs root on Linux")
    };
    match drop_caches() {
        Ok(()) => {
            let sides: [measure::Side; 2] =
                [&mut || drop_caches().and_then(|()| cached()), &mut || {
                    drop_caches().and_then(|()| deep())
                }];
            let [cold, deep_cold] = measure::interleave(COLD_ROUNDS, sides)?;
            rows.push(Row::time(
                "That check with the page cache dropped",
                cold,
                ("the deep check", deep_cold),
                Target::None,
            ));
        }
        Err(error) => eprintln!("xtask: one row is left out: {error:#}"),
    }
    Ok(rows)
}

fn opens_only_the_document(check: &Command, root: &Path) -> Result<()> {
    let log = root.with_extension("strace");
    let mut traced = Command::new(Program::new("strace", "strace").conda("strace").provide()?);
    traced
        .args([
            "-fy",
            "--seccomp-bpf",
            "-e",
            "trace=open,openat,openat2",
            "-o",
        ])
        .arg(&log)
        .arg(check.get_program())
        .args(check.get_args())
        .read()?;
    let (log, root) = (std::fs::read_to_string(log)?, root.to_string_lossy());
    let opened: Vec<&str> = log
        .lines()
        .filter(|line| {
            line.contains(&*root) && line.contains("O_") && !line.contains("O_DIRECTORY")
        })
        .collect();
    ensure!(
        matches!(opened[..], [only] if only.contains(".checked")),
        "a warm check opened {opened:#?}"
    );
    Ok(())
}
