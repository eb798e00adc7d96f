//! The library in process: `get` and `put` beside the `cacache` crate, and `get` from two threads.

use anyhow::Result;

use super::table::{Row, Target};
use super::{Bench, probe};

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let row = |task: &str, work: &str, peer_name: &str, target: Target| {
        let (ours, peer) = probe::pair(
            probe::command(bench)?
                .arg(task)
                .arg(bench.scratch.path(task)),
        )?;
        Ok(Row::time(work, ours, (peer_name, peer), target))
    };
    [
        row(
            "get",
            "`get` of 10 KB among 1,000 entries",
            "cacache",
            Target::AtMost(1.0),
        ),
        row(
            "put",
            "`put` of 10 KB among 1,000 entries",
            "cacache",
            Target::AtMost(1.0),
        ),
        row(
            "threads",
            "10,000 `get`s from two threads",
            "one thread",
            Target::TimesAsFast(1.7),
        ),
    ]
    .into_iter()
    .collect()
}
