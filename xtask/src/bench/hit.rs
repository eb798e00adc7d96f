//! A hit on one compile, beside ccache's in direct mode.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::lua;

use super::measure::{self, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peers};
use crate::process::Run;
use crate::store::Store;

const ROUNDS: Rounds = Rounds {
    warm_up: 20,
    timed: 301,
};
const SOURCE: &str = "src/lvm.c";
const COMPILE: [&str; 7] = ["cc", "-DLUA_USE_POSIX", "-O2", "-Wall", "-c", SOURCE, "-o"];

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    bench.peers.program(peers::CC)?;
    let ccache = bench.peers.ccache()?;
    let checkout = bench.scratch.path("lua");
    lua::checkout(&checkout)?;
    let store = bench.store("store");
    let ccache = || {
        let mut command = bench.scratch.command(&ccache, &checkout);
        command
            .env("CCACHE_DIR", bench.scratch.path("ccache"))
            .env("CCACHE_CONFIGPATH", bench.scratch.path("ccache.conf"));
        command
    };
    let mut ours = compile(&store, &checkout, "ours.o")?;
    let mut peer = ccache();
    peer.args(COMPILE).arg("peer.o");

    measure::settle(PEER_AGE)?;
    ours.read()?;
    peer.read()?;
    measure::settle(measure::FENCE_AGE)?;
    let [our_object, peer_object] = ["ours.o", "peer.o"].map(|name| checkout.join(name));
    let [ours, peer] = measure::interleave(
        ROUNDS,
        [
            &mut || measure::time_making(&our_object, &mut ours),
            &mut || measure::time_making(&peer_object, &mut peer),
        ],
    )?;

    store.expect(ROUNDS.total(), 1)?;
    let counters = ccache().arg("--print-stats").read()?;
    let all_direct = format!("direct_cache_hit\t{}", ROUNDS.total());
    ensure!(
        counters.lines().any(|line| line == all_direct),
        "ccache did not hit in direct mode every time:\n{counters}"
    );
    ensure!(
        fs::read(our_object)? == fs::read(peer_object)?,
        "the two objects differ"
    );
    Ok(vec![Row::time(
        "A hit: one Lua file and its headers",
        ours,
        ("ccache", peer),
        Target::AtMost(0.6),
    )])
}

/// The step as the Makefile declares it: the source and every header of Lua are inputs.
fn compile(store: &Store, checkout: &Path, object: &str) -> Result<Command> {
    let mut headers = Vec::new();
    for entry in fs::read_dir(checkout.join("src"))? {
        let path = Path::new("src").join(entry?.file_name());
        if path.extension().is_some_and(|end| end == "h") {
            headers.push(path);
        }
    }
    headers.sort();

    let mut command = store.autocache(checkout);
    command.args(["run", "--relocatable", "--in", SOURCE]);
    for header in headers {
        command.arg("--in").arg(header);
    }
    command
        .args(["--out", object, "--"])
        .args(COMPILE)
        .arg(object);
    Ok(command)
}
