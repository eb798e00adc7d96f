//! Where the known tools keep their own caches and logs.

use self::CacheKind::*;
use self::Owner::*;
use super::asks::Ask;

/// How far a cache can be trusted not to change an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheKind {
    /// Logs and scratch files. One that the step reads and leaves alone is an input.
    Log,
    /// It cannot change an answer: each entry is found by a hash of all that it came from, or holds nothing of the sources.
    ByContent,
    /// Python's bytecode, with one file for each source, which is in the folder above.
    Bytecode,
    /// It may change an answer, as when the tool trusts a source's size and time, or misses what a source imports.
    Fallible,
    /// The same, for a folder that any tool may use. A file there that the step leaves alone is an input.
    Shared,
    /// With this state the tool does not look at some sources at all, so a run that found it is not stored.
    Incremental,
}

/// The programs whose cache it is. To any other program it is ordinary files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Python,
    Ruff,
    Uv,
    Node,
    Jvm,
    Go,
    Rustc,
    /// Every program that may keep a cache at all.
    AnyTool,
}

#[derive(Debug)]
pub(crate) struct Cache {
    pub(super) owner: Owner,
    /// Patterns for a file or folder. One starts with `**` for any folder, `~` for the home folder, `$NAME` for a variable,
    /// or `/`. `$TMPDIR` is `/tmp` unless it is set.
    pub places: &'static [&'static str],
    pub kind: CacheKind,
    /// If a script asks for this, the files are ordinary, since they are the step's subject.
    pub unless: Option<Ask>,
}

const fn cache(owner: Owner, places: &'static [&'static str], kind: CacheKind) -> Cache {
    Cache {
        owner,
        places,
        kind,
        unless: None,
    }
}

/// The first row that fits a path applies.
#[rustfmt::skip]
pub(crate) const CACHES: &[Cache] = &[
    Cache { unless: Some(Ask::Bytecode), ..cache(Python, &["**/__pycache__"], Bytecode) },
    Cache { unless: Some(Ask::Bytecode), ..cache(Python, &["$PYTHONPYCACHEPREFIX"], Fallible) },
    Cache { unless: Some(Ask::LastRun), ..cache(Python, &["**/.pytest_cache", "**/.hypothesis"], ByContent) },
    cache(Python, &["$TMPDIR/pytest-of-*"], Log),
    cache(Python, &["**/.mypy_cache", "$MYPY_CACHE_DIR"], Fallible),
    // uv notes there what it has asked each Python, and asks again once that program's file has changed.
    cache(Uv, &["~/.cache/uv/interpreter-v*", "$XDG_CACHE_HOME/uv/interpreter-v*", "$UV_CACHE_DIR/interpreter-v*"], ByContent),
    cache(Ruff, &["**/.ruff_cache", "$RUFF_CACHE_DIR"], Fallible),
    cache(Node, &["~/.npm/_logs", "$npm_config_cache/_logs", "$NPM_CONFIG_CACHE/_logs", "$npm_config_logs_dir", "$TMPDIR/yarn--*", "**/node_modules/.vite-temp"], Log),
    cache(Node, &["~/.npm/_update-notifier-last-checked", "$npm_config_cache/_update-notifier-last-checked", "$NPM_CONFIG_CACHE/_update-notifier-last-checked"], ByContent),
    cache(Node, &["$TMPDIR/{node-compile-cache,v8-compile-cache,v8-compile-cache-[0-9]*,tsx-[0-9]*,node-jiti,jiti}", "$NODE_COMPILE_CACHE"], ByContent),
    cache(Node, &["$TMPDIR/jest_{?,??,???,????,?????,??????}", "**/.eslintcache", "**/.stylelintcache"], Fallible),
    cache(Node, &["**/node_modules/.vite", "**/.parcel-cache", "**/.next/cache", "**/.angular/cache"], Shared),
    cache(Jvm, &["/tmp/hsperfdata_*"], ByContent),
    cache(Go, &["~/.config/go/telemetry", "$XDG_CONFIG_HOME/go/telemetry"], ByContent),
    cache(Go, &["~/.cache/go-build", "$XDG_CACHE_HOME/go-build", "$GOCACHE"], Fallible),
    cache(Rustc, &["**/dep-graph.bin"], Incremental),
    Cache { unless: Some(Ask::CacheFolder), ..cache(AnyTool, &["~/.cache/*", "$XDG_CACHE_HOME/*", "**/node_modules/.cache/*"], Shared) },
];
