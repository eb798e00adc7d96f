//! The real projects that several groups build, and the commands that build them.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use xtask::{debian, lua, projects};

use super::Bench;
use super::peers::CC;
use super::rival::Rival;
use crate::process::Run;
use crate::setup::programs::{BISON, CMAKE, MAKE, MESON, NINJA, Program};

/// What makes the whole of a command one step.
pub const RUN: &[&str] = &["run", "--"];
const MAKE_ALL: &[&str] = &["make", "-j2"];

#[derive(Clone, Copy)]
pub struct Workload {
    /// How a row names the work.
    pub name: &'static str,
    pub programs: &'static [Program],
    /// Puts the project into a folder that exists.
    pub lay_out: fn(&Bench, &Path) -> Result<()>,
    /// A bare build runs these in turn.
    pub commands: &'static [&'static [&'static str]],
    pub variables: &'static [(&'static str, &'static str)],
    /// What stands between `autocache` and each command.
    pub subcommand: &'static [&'static str],
    /// A file that a build has to make.
    pub product: Option<&'static str>,
    /// The extension of the files of which each takes one compile to make.
    pub object: &'static str,
    pub rival: Option<Rival>,
}

/// What the others start from.
pub const NOTHING: Workload = Workload {
    name: "",
    programs: &[],
    lay_out: |_, _| Ok(()),
    commands: &[],
    variables: &[],
    subcommand: &[],
    product: None,
    object: "o",
    rival: None,
};

pub const LIBFFI: Workload = Workload {
    name: "libffi, `configure` and `make -j2`",
    programs: &[CC, MAKE],
    lay_out: |_, root| projects::LIBFFI.checkout(root),
    commands: &[&projects::LIBFFI_CONFIGURE, MAKE_ALL],
    rival: Some(Rival::Ccache),
    ..NOTHING
};

pub const LUA: Workload = Workload {
    name: "Lua, `make -j2`",
    programs: &[CC, MAKE],
    lay_out: |_, root| lua::checkout(root).map(drop),
    commands: &[MAKE_ALL],
    product: Some(lua::PROGRAM),
    rival: Some(Rival::Ccache),
    ..NOTHING
};

pub const CJSON: Workload = Workload {
    name: "cJSON, configured and built with CMake",
    programs: &[CC, CMAKE, MAKE],
    lay_out: |_, root| debian::CJSON.checkout(root),
    commands: &[
        &["cmake", "-S", ".", "-B", "build"],
        &["cmake", "--build", "build", "-j2"],
    ],
    product: Some("build/cJSON_test"),
    rival: Some(Rival::CcacheInCmake),
    ..NOTHING
};

pub const XKBCOMMON: Workload = Workload {
    name: "libxkbcommon, configured and built with Meson",
    programs: &[CC, MESON, NINJA, BISON],
    lay_out: |_, root| debian::XKBCOMMON.checkout(root),
    commands: &[&XKBCOMMON_SETUP, &["ninja", "-C", "build", "-j2"]],
    // Unless the compiler is named, Meson uses any ccache that it finds.
    variables: &[("CC", "gcc"), ("CXX", "g++")],
    product: Some("build/libxkbcommon.so"),
    rival: Some(Rival::Ccache),
    ..NOTHING
};

/// It leaves out the parts that need other libraries.
const XKBCOMMON_SETUP: [&str; 7] = [
    "meson",
    "setup",
    "build",
    "-Denable-wayland=false",
    "-Denable-x11=false",
    "-Denable-docs=false",
    "-Denable-xkbregistry=false",
];

pub const REDIS: Workload = Workload {
    name: "Redis, `make -j2 redis-cli`",
    programs: &[CC, MAKE],
    lay_out: |_, root| debian::REDIS.checkout(root),
    commands: &[&["make", "-j2", "MALLOC=libc", "redis-cli"]],
    product: Some("src/redis-cli"),
    rival: Some(Rival::Ccache),
    ..NOTHING
};

pub const RUST: Workload = Workload {
    name: "`cargo build` with serde, clap, regex and SQLite",
    programs: &[CC],
    lay_out: |_, root| projects::write_rust_project(root),
    commands: &[&["cargo", "build"]],
    variables: &[("CARGO_NET_OFFLINE", "true")],
    product: Some("target/debug/app"),
    object: "rlib",
    rival: Some(Rival::Sccache),
    ..NOTHING
};

pub const BUSYBOX: Workload = Workload {
    name: "busybox, a few applets at `-O0`",
    programs: &[CC, MAKE],
    lay_out: configured_busybox,
    commands: &[MAKE_ALL],
    product: Some("busybox"),
    ..NOTHING
};

pub const WHOLE_BUSYBOX: Workload = Workload {
    name: "busybox with `defconfig`",
    lay_out: |bench, root| {
        debian::BUSYBOX.checkout(root)?;
        let make = bench.peers.program(MAKE)?;
        let mut make = bench.scratch.command(&make, root);
        make.arg("defconfig").read().map(drop)
    },
    ..BUSYBOX
};

/// The two debugging options make it compile with `-O0`. The others are applets.
const BUSYBOX_OPTIONS: [&str; 8] = [
    "DEBUG",
    "DEBUG_PESSIMIZE",
    "CAT",
    "CP",
    "ECHO",
    "GREP",
    "LS",
    "SED",
];

fn configured_busybox(bench: &Bench, root: &Path) -> Result<()> {
    debian::BUSYBOX.checkout(root)?;
    let make = bench.peers.program(MAKE)?;
    let make = |goal| bench.scratch.command(&make, root).arg(goal).read();
    make("allnoconfig")?;
    let mut settings = fs::read_to_string(root.join(".config"))?;
    for option in BUSYBOX_OPTIONS {
        let unset = format!("# CONFIG_{option} is not set");
        ensure!(settings.contains(&unset), "busybox has no option {option}");
        settings = settings.replace(&unset, &format!("CONFIG_{option}=y"));
    }
    fs::write(root.join(".config"), settings)?;
    make("oldconfig").map(drop)
}
