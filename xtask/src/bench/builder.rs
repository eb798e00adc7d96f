//! One build of a workload: bare, with AutoCache in front, or through its rival.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Bench;
use super::measure::{self, Usage};
use super::rival::{Counts, Rival};
use super::workloads::Workload;
use crate::setup::programs;
use crate::store::Store;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Bare,
    Ours,
    Rival,
}

/// Changes the environment of each command of a build, before the caches' own variables are set.
pub type Adjust<'a> = &'a dyn Fn(&mut Command);

pub struct Builder<'a> {
    bench: &'a Bench<'a>,
    pub workload: Workload,
    pub store: Store<'a>,
    /// The PATH on which the workload's programs are found.
    pub path: OsString,
    rival: Option<(Rival, PathBuf)>,
}

impl<'a> Builder<'a> {
    /// Installs whichever of the workload's programs are missing.
    pub fn new(bench: &'a Bench<'a>, workload: Workload) -> Result<Self> {
        for &program in workload.programs {
            bench.peers.program(program)?;
        }
        let rival = (workload.rival)
            .map(|rival| rival.program(bench).map(|program| (rival, program)))
            .transpose()?;
        // rustup's own `cargo` and `rustc` only start the real ones, which they look for under HOME.
        let toolchain = Path::new(env!("CARGO")).parent().map(PathBuf::from);
        let others = programs::search_path()?;
        Ok(Self {
            bench,
            workload,
            store: bench.store("store"),
            path: env::join_paths(toolchain.into_iter().chain(env::split_paths(&others)))?,
            rival,
        })
    }

    pub fn empty_cache(&self, side: Side) -> Result<()> {
        match side {
            Side::Bare => {}
            Side::Ours => measure::discard(&self.store.folder)?,
            Side::Rival => measure::discard(&self.rival()?.0.folder(self.bench))?,
        }
        Ok(())
    }

    /// Builds the checkout at `root`. Returns what its commands took together, and what the side's cache counted.
    pub fn build(&self, side: Side, root: &Path, adjust: Adjust) -> Result<(Usage, Counts)> {
        let command = |program: &OsStr| {
            let mut command = self.bench.scratch.command(program, root);
            command.env("PATH", &self.path);
            command.envs(env::var_os("CARGO_HOME").map(|home| ("CARGO_HOME", home)));
            adjust(&mut command);
            command.envs(self.workload.variables.iter().copied());
            command
        };
        let built = match side {
            Side::Bare => {
                let usage = self.run(|program| command(program.as_ref()))?;
                (usage, Counts::default())
            }
            Side::Ours => self.build_ours(&command)?,
            Side::Rival => self.build_through_rival(&command)?,
        };
        if let Some(product) = self.workload.product {
            ensure!(root.join(product).exists(), "{product} was not made");
        }
        Ok(built)
    }

    fn build_ours(&self, command: &dyn Fn(&OsStr) -> Command) -> Result<(Usage, Counts)> {
        // Making the store is part of a cold build, so `stats` must not do it.
        let totals = || match self.store.folder.exists() {
            true => self.store.stats(["hits", "misses", "bypasses"]),
            false => Ok([0; 3]),
        };
        let before = totals()?;
        let usage = self.run(|program| {
            let mut ours = command(self.bench.autocache.as_ref());
            ours.env("AUTO_CACHE_DIR", &self.store.folder)
                .args(self.workload.subcommand)
                .arg(program);
            ours
        })?;
        let after = totals()?;
        let [hits, misses, bypasses] = std::array::from_fn(|index| after[index] - before[index]);
        let counts = Counts {
            hits,
            misses,
            bypasses,
        };
        Ok((usage, counts))
    }

    fn build_through_rival(&self, command: &dyn Fn(&OsStr) -> Command) -> Result<(Usage, Counts)> {
        let (rival, itself) = self.rival()?;
        let configured = |program: &OsStr| {
            let mut command = command(program);
            rival.configure(self.bench, itself, &mut command);
            command
        };
        let _server = rival.start(self.bench, configured(itself.as_ref()))?;
        let usage = self.run(|program| match rival {
            Rival::Turborepo => configured(itself.as_ref()),
            _ => configured(program.as_ref()),
        })?;
        let counts = rival.counts(configured(itself.as_ref()), &usage.printed)?;
        Ok((usage, counts))
    }

    /// Runs the workload's commands. `start` turns the first word of each into a command that takes the others.
    fn run(&self, start: impl Fn(&str) -> Command) -> Result<Usage> {
        let mut total = Usage::default();
        for words in self.workload.commands {
            total += measure::usage(start(words[0]).args(&words[1..]))?;
        }
        Ok(total)
    }

    fn rival(&self) -> Result<&(Rival, PathBuf)> {
        self.rival.as_ref().context("this workload has no rival")
    }
}
