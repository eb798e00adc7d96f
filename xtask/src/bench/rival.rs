//! How a whole build is put through another cache, and what that cache then counted.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Bench, ccache, peers, sccache};

/// The cache that a project's users would otherwise choose.
#[derive(Clone, Copy, PartialEq)]
pub enum Rival {
    /// ccache, named in `CC` and `CXX`.
    Ccache,
    /// ccache, as CMake's compiler launcher.
    CcacheInCmake,
    Sccache,
    /// Turborepo, which takes the place of npm in `npm run`.
    Turborepo,
}

/// What a cache says that it did in one build.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub hits: u64,
    pub misses: u64,
    /// The steps that AutoCache ran without looking them up.
    pub bypasses: u64,
}

impl Rival {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ccache | Self::CcacheInCmake => "ccache",
            Self::Sccache => "sccache",
            Self::Turborepo => "Turborepo",
        }
    }

    pub fn program(self, bench: &Bench) -> Result<PathBuf> {
        match self {
            Self::Ccache | Self::CcacheInCmake => bench.peers.ccache(),
            Self::Sccache => sccache::program(bench),
            Self::Turborepo => bench.peers.turbo(),
        }
    }

    /// The folder of its cache.
    pub fn folder(self, bench: &Bench) -> PathBuf {
        bench.scratch.path(self.name())
    }

    /// Sets the variables with which `command` uses this cache, whose program is `program`.
    pub fn configure(self, bench: &Bench, program: &Path, command: &mut Command) {
        let launched = |compiler: &str| [program.as_os_str(), compiler.as_ref()].join(" ".as_ref());
        match self {
            Self::Ccache => command
                .env("CCACHE_DIR", self.folder(bench))
                .env("CC", launched("gcc"))
                .env("CXX", launched("g++")),
            Self::CcacheInCmake => command
                .env("CCACHE_DIR", self.folder(bench))
                .env("CMAKE_C_COMPILER_LAUNCHER", program),
            Self::Sccache => command
                .env("SCCACHE_DIR", self.folder(bench))
                .env("SCCACHE_SERVER_UDS", socket(bench))
                .env("RUSTC_WRAPPER", program),
            Self::Turborepo => command
                .env("TURBO_CACHE_DIR", self.folder(bench))
                .env("TURBO_CACHE", "local:rw")
                .envs(peers::TURBO_OFFLINE),
        };
    }

    /// Adds its settings for sharing results between checkouts, for the one at `root`.
    pub fn share(self, root: &Path, command: &mut Command) {
        match self {
            Self::Ccache | Self::CcacheInCmake => command
                .env("CCACHE_BASEDIR", root)
                .env("CCACHE_NOHASHDIR", "1"),
            Self::Sccache => command.env("SCCACHE_BASEDIRS", root),
            Self::Turborepo => command,
        };
    }

    /// Starts a build's counts at zero. `itself` runs this cache's program. A server that is returned has to outlive the build.
    pub fn start(self, bench: &Bench, itself: Command) -> Result<Option<sccache::Server>> {
        match self {
            Self::Ccache | Self::CcacheInCmake => ccache::zero_counters(itself).map(|()| None),
            Self::Sccache => sccache::Server::start(itself, &socket(bench)).map(Some),
            Self::Turborepo => Ok(None),
        }
    }

    /// What it has counted since [`Rival::start`], in a build that `printed` this.
    pub fn counts(self, itself: Command, printed: &str) -> Result<Counts> {
        let [hits, misses] = match self {
            Self::Ccache | Self::CcacheInCmake => {
                let names = ["direct_cache_hit", "preprocessed_cache_hit", "cache_miss"];
                let [direct, preprocessed, misses] = ccache::counters(itself, names)?;
                [direct + preprocessed, misses]
            }
            Self::Sccache => sccache::hits_and_misses(itself)?,
            Self::Turborepo => turbo_counts(printed)
                .with_context(|| format!("Turborepo printed no counts:\n{printed}"))?,
        };
        Ok(Counts {
            hits,
            misses,
            bypasses: 0,
        })
    }
}

/// The hits and misses in a line such as `Cached:    3 cached, 5 total`.
fn turbo_counts(printed: &str) -> Option<[u64; 2]> {
    let line = printed
        .lines()
        .find_map(|line| line.trim().strip_prefix("Cached:"))?;
    let mut numbers = line.split_whitespace().filter_map(|word| word.parse().ok());
    let (hits, total): (u64, u64) = (numbers.next()?, numbers.next()?);
    Some([hits, total - hits])
}

fn socket(bench: &Bench) -> PathBuf {
    bench.scratch.path("sccache.socket")
}
