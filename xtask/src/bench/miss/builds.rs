//! Real builds and commands with an empty cache, beside the same work with no cache and with a rival's empty one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xtask::{debian, projects};

use crate::bench::Bench;
use crate::bench::builder::{Builder, Side};
use crate::bench::measure::{self, FENCE_AGE, PEER_AGE, Rounds};
use crate::bench::table::{Row, Target};
use crate::bench::workloads::{self, NOTHING, RUN, Workload};
use crate::process::Run;

const CONFIGURE: Workload = Workload {
    name: "libffi's `configure` under `autocache run`",
    commands: &[&projects::LIBFFI_CONFIGURE],
    subcommand: RUN,
    rival: None,
    ..workloads::LIBFFI
};

const FIND: Workload = Workload {
    name: "`find /usr/include /usr/share` under `autocache run`",
    commands: &[&["find", "/usr/include", "/usr/share"]],
    subcommand: RUN,
    ..NOTHING
};

/// gnulib's tests of `getcwd` make folders that are nested thousands deep.
const GETCWD: Workload = Workload {
    name: "tar's `configure`, with gnulib's `getcwd` tests",
    programs: workloads::LIBFFI.programs,
    lay_out: |_, root| debian::TAR.checkout(root),
    commands: &[&["./configure"]],
    // Without this, it refuses to run as root.
    variables: &[("FORCE_UNSAFE_CONFIGURE", "1")],
    product: Some("config.h"),
    ..NOTHING
};

pub fn libffi_rows(bench: &Bench) -> Result<Vec<Row>> {
    Cold::new(bench, workloads::LIBFFI, Clock::Wall)?.beside_both(timed(3), 1.2, Target::None)
}

pub fn configure_rows(bench: &Bench) -> Result<Vec<Row>> {
    Cold::new(bench, CONFIGURE, Clock::Wall)?.beside_bare(timed(3), 1.15)
}

pub fn find_rows(bench: &Bench) -> Result<Vec<Row>> {
    let rounds = Rounds {
        warm_up: 1,
        timed: 7,
    };
    Cold::new(bench, FIND, Clock::Processor)?.beside_bare(rounds, 2.0)
}

pub fn lua_rows(bench: &Bench) -> Result<Vec<Row>> {
    Cold::new(bench, workloads::LUA, Clock::Wall)?.beside_both(timed(5), 1.04, NO_SLOWER)
}

pub fn cjson_rows(bench: &Bench) -> Result<Vec<Row>> {
    Cold::new(bench, workloads::CJSON, Clock::Wall)?.beside_both(timed(5), 1.04, NO_SLOWER)
}

pub fn rust_rows(bench: &Bench) -> Result<Vec<Row>> {
    Cold::new(bench, workloads::RUST, Clock::Wall)?.beside_both(timed(3), 1.04, NO_SLOWER)
}

pub fn busybox_rows(bench: &Bench) -> Result<Vec<Row>> {
    Cold::new(bench, workloads::BUSYBOX, Clock::Processor)?.beside_bare(timed(3), 1.2)
}

pub fn getcwd_rows(bench: &Bench) -> Result<Vec<Row>> {
    Cold::new(bench, GETCWD, Clock::Wall)?.beside_bare(timed(1), 1.3)
}

const NO_SLOWER: Target = Target::AtMost(1.0);

/// A long build gets no warm-up. The median leaves out a slow first round.
const fn timed(timed: u64) -> Rounds {
    Rounds { warm_up: 0, timed }
}

#[derive(Clone, Copy)]
enum Clock {
    Wall,
    Processor,
}

struct Cold<'a> {
    builder: Builder<'a>,
    clock: Clock,
    pristine: PathBuf,
    root: PathBuf,
}

impl<'a> Cold<'a> {
    fn new(bench: &'a Bench<'a>, workload: Workload, clock: Clock) -> Result<Self> {
        let builder = Builder::new(bench, workload)?;
        let pristine = bench.scratch.root("pristine")?;
        (workload.lay_out)(bench, &pristine)?;
        Ok(Self {
            builder,
            clock,
            pristine,
            root: bench.scratch.path("project"),
        })
    }

    fn beside_bare(&self, rounds: Rounds, limit: f64) -> Result<Vec<Row>> {
        let side = |side| move || self.time(side);
        let [ours, bare] =
            measure::interleave(rounds, [&mut side(Side::Ours), &mut side(Side::Bare)])?;
        Ok(vec![self.row(ours, ("bare", bare), Target::AtMost(limit))])
    }

    /// `limit` is against the bare build, and `target` against the rival.
    fn beside_both(&self, rounds: Rounds, limit: f64, target: Target) -> Result<Vec<Row>> {
        let rival = self.builder.workload.rival.context("there is no rival")?;
        let [mut ours, mut bare, mut theirs] =
            [Side::Ours, Side::Bare, Side::Rival].map(|side| move || self.time(side));
        let [ours, bare, theirs] =
            measure::interleave(rounds, [&mut ours, &mut bare, &mut theirs])?;
        Ok(vec![
            self.row(ours, ("bare", bare), Target::AtMost(limit)),
            self.row(ours, (rival.name(), theirs), target),
        ])
    }

    fn row(&self, ours: Duration, peer: (&str, Duration), target: Target) -> Row {
        let clock = match self.clock {
            Clock::Wall => "",
            Clock::Processor => ", processor time",
        };
        let work = format!("{}: cold{clock}", self.builder.workload.name);
        Row::time(&work, ours, peer, target)
    }

    /// Builds a fresh copy with an empty cache.
    fn time(&self, side: Side) -> Result<Duration> {
        let workload = &self.builder.workload;
        self.builder.empty_cache(side)?;
        measure::discard(&self.root)?;
        let mut copy = Command::new("cp");
        copy.arg("-a").args([&self.pristine, &self.root]).run()?;
        measure::settle(match side {
            Side::Rival => PEER_AGE,
            Side::Bare | Side::Ours => FENCE_AGE,
        })?;
        let (usage, counts) = self.builder.build(side, &self.root, &|_| {})?;
        if side == Side::Ours && workload.subcommand == RUN {
            self.builder.store.expect(0, 1)?;
        } else if side != Side::Bare {
            // A build can repeat a step, as `configure` does with some tests, and so have a few hits of its own making.
            let objects = count_files(&self.root, workload.object)?
                - count_files(&self.pristine, workload.object)?;
            ensure!(
                counts.misses > counts.hits + counts.bypasses
                    && counts.misses + counts.hits >= objects,
                "a cold build made {objects} objects, but its cache has {counts:?}"
            );
        }
        Ok(match self.clock {
            Clock::Wall => usage.wall,
            Clock::Processor => usage.processor,
        })
    }
}

fn count_files(folder: &Path, extension: &str) -> Result<u64> {
    let mut count = 0;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        count += match kind.is_dir() {
            true => count_files(&path, extension)?,
            false => u64::from(kind.is_file() && path.extension() == Some(extension.as_ref())),
        };
    }
    Ok(count)
}
