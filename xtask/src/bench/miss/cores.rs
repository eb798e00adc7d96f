//! How many cores one recorder can keep busy.
//!
//! The recorder is the thread of the outermost `autocache` process that answers every process of the build. If it works for 10 ms in each
//! second of the build's processor time, then a build on 100 cores keeps it busy all the time. That assumes that a call costs it the same
//! on any number of cores.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use xtask::lua;

use crate::bench::measure::{self, FENCE_AGE, Rounds};
use crate::bench::table::{Row, Target};
use crate::bench::{Bench, peers};
use crate::process::Run;
use crate::setup::programs::MAKE;
use crate::store::MAKE_ARGUMENTS;

const ROUNDS: Rounds = Rounds {
    warm_up: 0,
    timed: 3,
};
const THREAD: &str = "recorder";
const CORES: u64 = 64;

/// Becomes `autocache`, which so has the process id that is passed to the step.
const LAUNCHER: &str = r#"step=$1; shift; exec "$0" run -- sh -c "$step" $$ "$@""#;

/// Runs the build. Then, while the recorder still lives, it prints the build's times, and each thread's name and nanoseconds.
const STEP: &str = r#"
"$@" >&2 || exit
times
for thread in /proc/"$0"/task/*; do
    read -r name <"$thread/comm" && read -r time rest <"$thread/schedstat" && echo "$name $time"
done
true
"#;

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    bench.peers.program(peers::CC)?;
    let make = bench.peers.program(MAKE)?;
    let (root, store) = (bench.scratch.path("lua"), bench.store("store"));
    let steps = lua::checkout(&root)?;
    measure::settle(FENCE_AGE)?;
    let share = |build: &[&Path], inner_steps: u64| {
        measure::discard(&store.folder)?;
        measure::discard(&root.join(lua::BUILD_FOLDER))?;
        let printed = (store.command("sh", &root).args(["-c", LAUNCHER]))
            .arg(bench.autocache)
            .arg(STEP)
            .args(build)
            .args(MAKE_ARGUMENTS)
            .read()?;
        // The outer step reads another process's files, so it may count as a bypass.
        let [hits, misses, bypasses] = store.stats(["hits", "misses", "bypasses"])?;
        ensure!(
            hits == 0 && bypasses <= 1 && misses + bypasses == inner_steps + 1,
            "{inner_steps} steps in one gave {hits} hits, {misses} misses and {bypasses} bypasses"
        );
        recorder_time_per_second(&printed)
    };
    let [plain, prefixed] = measure::interleave(
        ROUNDS,
        [&mut || share(&[&make], 0), &mut || {
            share(&[bench.autocache, &make], steps)
        }],
    )?;

    let (mut rows, second) = (Vec::new(), Duration::from_secs(1));
    for (build, time) in [("make -j2", plain), ("autocache make -j2", prefixed)] {
        let work = |what| format!("Lua, `autocache run -- {build}`: {what}");
        let cores = second.div_duration_f64(time) as u64;
        rows.extend([
            Row::time(
                &work("the recorder's processor time"),
                time,
                ("the build's", second),
                Target::None,
            ),
            Row::count(&work("cores that one recorder can serve"), cores).at_least(CORES),
        ]);
    }
    Ok(rows)
}

/// The recorder's processor time for each second of the build's, from what [`STEP`] printed.
fn recorder_time_per_second(printed: &str) -> Result<Duration> {
    // The second line of `times` has the user and system times of the shell's children, such as `0m8.25s 0m0.75s`.
    let seconds = |time: &str| {
        let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
        Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.replace(',', ".").parse::<f64>().ok()?)
    };
    let build = (printed.lines().nth(1))
        .and_then(|times| times.split_whitespace().map(seconds).sum::<Option<f64>>())
        .filter(|&build| build > 0.0)
        .with_context(|| format!("the build's time is missing from:\n{printed}"))?;
    let threads = Vec::from_iter(printed.lines().skip(2));
    let recorders = (threads.iter())
        .filter_map(|line| line.strip_prefix(THREAD)?.strip_prefix(' ')?.parse().ok());
    let [nanoseconds] = Vec::from_iter(recorders)[..] else {
        bail!("`autocache run` should have one thread named `{THREAD}`, but has {threads:?}");
    };
    ensure!(nanoseconds > 0, "this kernel does not time threads");
    Ok(Duration::from_nanos(nanoseconds).div_f64(build))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recorder_counts_and_it_has_to_be_there() -> Result<()> {
        let printed = "0m0.01s 0m0.00s\n1m30.00s 0m10.00s\nautocache 7000\n";
        assert!(recorder_time_per_second(printed).is_err());
        let time = recorder_time_per_second(&format!("{printed}recorder 2000000000\n"))?;
        assert_eq!(time, Duration::from_millis(20));
        Ok(())
    }
}
