//! A whole Lua build into an empty store, beside the same build without the cache.

use anyhow::Result;
use xtask::lua;

use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peers};
use crate::setup::programs::MAKE;
use crate::store::MAKE_ARGUMENTS;

const ROUNDS: Rounds = Rounds {
    warm_up: 1,
    timed: 15,
};

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    bench.peers.program(peers::CC)?;
    let make = bench.peers.program(MAKE)?;
    let checkout = bench.scratch.path("lua");
    let steps = lua::checkout(&checkout)?;
    let build = checkout.join(lua::BUILD_FOLDER);
    let store = bench.store("store");
    let mut bare = bench.scratch.command(&make, &checkout);
    bare.args(MAKE_ARGUMENTS);

    measure::settle(FENCE_AGE)?;
    let [ours, bare] = measure::interleave(
        ROUNDS,
        [
            &mut || {
                measure::discard(&store.folder)?;
                let time = measure::time_making(&build, &mut store.make(&make, &checkout))?;
                store.expect(0, steps)?;
                Ok(time)
            },
            &mut || measure::time_making(&build, &mut bare),
        ],
    )?;
    Ok(vec![Row::time(
        "A cold Lua build, all misses",
        ours,
        ("the bare build", bare),
        Target::AtMost(1.05),
    )])
}
