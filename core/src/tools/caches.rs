//! Where the known tools keep their own caches and logs. `docs/reference/tracing.md` lists them for users.

use self::CacheKind::*;
use super::call::Call;
use super::languages::{NODE, PYTHON, SHELLS, Sign};
use crate::base::pattern::matches_any;

/// How far a cache can be trusted not to hide an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheKind {
    /// Logs and scratch files. One that the step reads and leaves alone is an input.
    Log,
    /// It cannot hide a source: the tool reads one before it uses what it has kept of it, or keeps nothing of its sources there.
    ByContent,
    /// The tool trusts what it has kept while a source's size and time are the same.
    ByTime,
    /// The same, with one file for each source, which is in the folder above.
    Bytecode,
    /// A folder that any tool may use. It is taken to work by times, and a file that the step leaves alone is an input.
    Shared,
    /// With this state the tool does not look at some sources at all, so a run that found it is not stored.
    Incremental,
}

#[derive(Debug)]
pub(crate) struct Cache {
    /// Patterns for the programs or scripts whose cache it is. To any other program it is ordinary files.
    owners: &'static [&'static str],
    /// Patterns for a file or folder. One starts with `**` for any folder, `~` for the home folder, `$NAME` for a variable,
    /// or `/`. `$TMPDIR` is `/tmp` unless it is set.
    pub places: &'static [&'static str],
    pub kind: CacheKind,
    /// With this sign the files are ordinary, since they are the step's subject.
    pub unless: Option<Sign>,
}

const fn cache(
    owners: &'static [&'static str],
    places: &'static [&'static str],
    kind: CacheKind,
) -> Cache {
    Cache {
        owners,
        places,
        kind,
        unless: None,
    }
}

pub(super) const JVM: &str =
    "{java,javac,javadoc,javap,jar,jarsigner,jdeps,jlink,jmod,jpackage,jshell,keytool}";

/// The owners of a [`Shared`] folder: every program except [`FILE_UTILITIES`].
const ANY_TOOL: &[&str] = &["*"];

/// These keep no cache, so they were asked for whatever they do in a cache folder.
const FILE_UTILITIES: &[&str] = &[
    SHELLS,
    "{cat,cp,dd,du,find,grep,gzip,install,ln,ls,mkdir,mktemp,mv,rm,rmdir,rsync,sed,sort,tar,tee,touch,unzip,zip}",
    "{awk,gawk,mawk,chmod,git,make,gmake,ninja,cmake}",
];

/// The first row that fits a path applies.
#[rustfmt::skip]
pub(crate) const CACHES: &[Cache] = &[
    // Python.
    Cache { unless: Some(Sign::MakesBytecode), ..cache(&[PYTHON], &["**/__pycache__"], Bytecode) },
    Cache { unless: Some(Sign::MakesBytecode), ..cache(&[PYTHON], &["$PYTHONPYCACHEPREFIX"], ByTime) },
    Cache { unless: Some(Sign::UsesLastRun), ..cache(&[PYTHON], &["**/.pytest_cache", "**/.hypothesis"], ByContent) },
    cache(&[PYTHON], &["$TMPDIR/pytest-of-*"], Log),
    cache(&[PYTHON], &["**/.mypy_cache", "$MYPY_CACHE_DIR"], ByTime),
    cache(&[PYTHON, "ruff"], &["**/.ruff_cache", "$RUFF_CACHE_DIR"], ByTime),
    // Node.
    cache(&[NODE], &["~/.npm/_logs", "$npm_config_cache/_logs", "$NPM_CONFIG_CACHE/_logs", "$npm_config_logs_dir", "$TMPDIR/yarn--*", "**/node_modules/.vite-temp"], Log),
    cache(&[NODE], &["~/.npm/_update-notifier-last-checked", "$npm_config_cache/_update-notifier-last-checked", "$NPM_CONFIG_CACHE/_update-notifier-last-checked"], ByContent),
    cache(&[NODE], &["$TMPDIR/{node-compile-cache,v8-compile-cache,v8-compile-cache-[0-9]*,tsx-[0-9]*,node-jiti,jiti}", "$NODE_COMPILE_CACHE"], ByContent),
    cache(&[NODE], &["$TMPDIR/jest_{?,??,???,????,?????,??????}", "**/.eslintcache", "**/.stylelintcache"], ByTime),
    cache(&[NODE], &["**/node_modules/.vite", "**/.parcel-cache", "**/.next/cache", "**/.angular/cache"], Shared),
    // Java, Go and Rust.
    cache(&[JVM], &["/tmp/hsperfdata_*"], ByContent),
    cache(&["{go,gofmt,gopls,asm,cgo,compile,link,vet,cover}"], &["~/.config/go/telemetry", "$XDG_CONFIG_HOME/go/telemetry"], ByContent),
    cache(&["{go,asm,buildid,cgo,compile,link,pack,vet,cover}"], &["~/.cache/go-build", "$XDG_CACHE_HOME/go-build", "$GOCACHE"], ByTime),
    cache(&["{rustc,clippy-driver}"], &["**/dep-graph.bin"], Incremental),
    // The folders that tools use by convention.
    Cache { unless: Some(Sign::NamesCacheFolder), ..cache(ANY_TOOL, &["~/.cache/*", "$XDG_CACHE_HOME/*", "**/node_modules/.cache/*"], Shared) },
];

/// A set of rows of [`CACHES`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct CacheSet(u32);

impl CacheSet {
    /// The caches that are not a process's own.
    pub(super) fn foreign_to(calls: &[Call]) -> Self {
        let is_in = |names| calls.iter().any(|call| matches_any(names, call.name));
        let rows = CACHES.iter().enumerate();
        let foreign = rows.filter(|(_, row)| {
            !is_in(row.owners)
                || (row.owners == ANY_TOOL && matches_any(FILE_UTILITIES, calls[0].name))
        });
        Self(foreign.fold(0, |all, (index, _)| all | 1 << index))
    }

    pub(crate) const fn all() -> Self {
        Self((1 << CACHES.len()) - 1)
    }

    pub(crate) fn has(self, row: usize) -> bool {
        self.0 & 1 << row != 0
    }

    pub(crate) fn add(&mut self, others: Self) {
        self.0 |= others.0;
    }
}
