//! What the tracer costs two commands that do little but look at files.

use anyhow::Result;
use xtask::projects::{LIBFFI, LIBFFI_CONFIGURE};

use super::Bench;
use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};

const ROUNDS: Rounds = Rounds {
    warm_up: 1,
    timed: 5,
};
const FIND: [&str; 3] = ["find", "/usr/include", "/usr/share"];

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let store = bench.store("store");
    let fresh_root = || {
        measure::discard(&bench.scratch.path("libffi"))?;
        let root = bench.scratch.root("libffi")?;
        LIBFFI.checkout(&root)?;
        measure::settle(FENCE_AGE).map(|()| root)
    };
    let row = |words: &[&str], limit| {
        let mut traced = || {
            measure::discard(&store.folder)?;
            let mut run = store.autocache(&fresh_root()?);
            let time = measure::processor_time(run.args(["run", "--"]).args(words))?;
            store.expect(0, 1).map(|()| time)
        };
        let mut bare =
            || measure::processor_time(bench.scratch.command("env", &fresh_root()?).args(words));
        let [traced, bare] = measure::interleave(ROUNDS, [&mut traced, &mut bare])?;
        let work = format!("A traced miss of `{}`: processor time", words.join(" "));
        Ok(Row::time(
            &work,
            traced,
            ("bare", bare),
            Target::AtMost(limit),
        ))
    };
    [row(&LIBFFI_CONFIGURE, 1.15), row(&FIND, 4.0)]
        .into_iter()
        .collect()
}
