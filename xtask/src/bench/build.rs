//! The prefix in front of whole builds: libffi beside ccache, a build with nothing to do, and one of many steps.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Bench;
use super::builder::{Builder, Side};
use super::measure::{self, FENCE_AGE, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::workloads::LIBFFI;
use crate::process::Run;
use crate::setup::programs::MAKE;

const BUILDS: Rounds = Rounds {
    warm_up: 0,
    timed: 3,
};
const IDLE: Rounds = Rounds {
    warm_up: 5,
    timed: 101,
};
const IDLE_FILES: usize = 10_000;
const STEPS: [usize; 2] = [1000, 100];

/// What differs from the build that filled the caches.
#[derive(Clone, Copy, PartialEq)]
enum Case {
    Warm,
    Edited,
    OtherWorktree,
}

pub fn libffi_rows(bench: &Bench) -> Result<Vec<Row>> {
    let builder = Builder::new(bench, LIBFFI)?;
    let turn = std::cell::Cell::new(0);
    let build = |side: Side, case: Case, remaps: bool| {
        let turn = turn.replace(turn.get() + 1);
        let name = if case == Case::OtherWorktree {
            format!("worktree-{turn}")
        } else {
            "libffi".into()
        };
        let root = bench.scratch.path(&name);
        measure::discard(&root)?;
        (LIBFFI.lay_out)(bench, &root)?;
        if case == Case::Edited {
            let source = root.join("src/prep_cif.c");
            fs::write(
                &source,
                fs::read_to_string(&source)? + &format!("int edit_{turn};\n"),
            )?;
        }
        measure::settle(PEER_AGE)?;
        let (usage, _) = builder.build(side, &root, &|command| {
            if remaps {
                command
                    .env("AUTO_CACHE_REMAP_PATHS", "1")
                    .env("CCACHE_BASEDIR", bench.scratch.path(""))
                    .env("CCACHE_NOHASHDIR", "1");
            }
        })?;
        Ok(usage.wall)
    };

    let (store, mut rows) = (&builder.store, Vec::new());
    for (case, name, limit) in [
        (Case::Warm, "a fresh copy", 0.15),
        (Case::Edited, "a fresh copy with one source edited", 0.25),
        (Case::OtherWorktree, "a second worktree", 1.0),
    ] {
        let remaps = case == Case::OtherWorktree;
        // The edited copy uses the caches that were filled for the fresh one.
        if case != Case::Edited {
            for side in [Side::Ours, Side::Rival] {
                build(side, Case::Warm, remaps)?;
            }
        }
        let [misses] = store.stats(["misses"])?;
        let turn = |side| move || build(side, case, remaps);
        let [ours, ccache] =
            measure::interleave(BUILDS, [&mut turn(Side::Ours), &mut turn(Side::Rival)])?;
        ensure!(
            case != Case::Warm || store.stats(["misses"])? == [misses],
            "a fresh copy missed"
        );
        rows.push(Row::time(
            &format!("{}: {name}", LIBFFI.name),
            ours,
            ("ccache", ccache),
            Target::AtMost(limit),
        ));
    }
    Ok(rows)
}

pub fn size_rows(bench: &Bench) -> Result<Vec<Row>> {
    let (make, store) = (bench.peers.program(MAKE)?, bench.store("store"));
    let prefixed = |root: &Path| {
        let mut command = store.autocache(root);
        command.arg(&make).args(["-s", "-j2"]).stdin(Stdio::null());
        command
    };
    let lay_out = |name: &str, sources: usize, makefile: &str| -> Result<_> {
        let root = bench.scratch.root(name)?;
        fs::create_dir(root.join("src"))?;
        for number in 0..sources {
            fs::write(
                root.join(format!("src/{number}.c")),
                format!("int value_{number};\n"),
            )?;
        }
        fs::write(root.join("Makefile"), makefile)?;
        Ok(root)
    };

    let idle = lay_out(
        "idle",
        IDLE_FILES,
        "MAKEFLAGS += -r\ndone: $(wildcard src/*.c)\n\ttouch $@\n",
    )?;
    let (mut ours, mut bare) = (prefixed(&idle), bench.scratch.command(&make, &idle));
    bare.args(["-s", "-j2"]).run()?;
    let [ours, bare] = measure::interleave(
        IDLE,
        [&mut || measure::time(&mut ours), &mut || {
            measure::time(&mut bare)
        }],
    )?;
    let work = "A build with nothing to do, among 10,000 files";
    let mut rows = vec![Row::time(
        work,
        ours,
        ("the bare build", bare),
        Target::NoMoreThan(Duration::from_millis(5)),
    )];

    let makefile = "all: $(patsubst src/%.c,out/%.o,$(wildcard src/*.c))\nout/%.o: src/%.c\n\t$(CC) -c $< -o $@\n";
    let [many, few] = STEPS.map(|steps| lay_out(&steps.to_string(), steps, makefile));
    let roots = [many?, few?];
    let rebuild = |root: &Path| {
        measure::discard(&root.join("out"))?;
        fs::create_dir(root.join("out"))?;
        measure::time(&mut prefixed(root))
    };
    let report = |root: &Path| -> Command {
        let mut command = store.autocache(root);
        command
            .args(["report", "--json", "--html"])
            .arg(bench.scratch.path("report.html"));
        command
    };
    roots.iter().try_for_each(|root| rebuild(root).map(drop))?;
    measure::settle(FENCE_AGE)?;
    let [misses] = store.stats(["misses"])?;
    let builds = measure::interleave(
        Rounds {
            warm_up: 1,
            timed: 5,
        },
        [&mut || rebuild(&roots[0]), &mut || rebuild(&roots[1])],
    )?;
    ensure!(store.stats(["misses"])? == [misses], "a rebuild missed");
    let reports = measure::interleave(
        IDLE,
        [&mut || measure::time(&mut report(&roots[0])), &mut || {
            measure::time(&mut report(&roots[1]))
        }],
    )?;
    for (work, [many, few]) in [("A build of 1,000 hits", builds), ("Its report", reports)] {
        rows.push(Row::time(work, many, ("of 100", few), Target::AtMost(11.0)));
    }
    Ok(rows)
}
