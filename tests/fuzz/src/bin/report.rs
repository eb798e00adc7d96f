//! Any lines in a build's log add up to a report, in which every step that ran has one cause.

#![no_main]

use autocache_core::report::{Outcome, Summary};

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let lines = log.split(|&byte| byte == b'\n');
    let summary = Summary::of(lines.filter_map(|line| serde_json::from_slice(line).ok()));
    let explained: usize = summary.causes.iter().map(|cause| cause.members.len()).sum();
    assert_eq!(explained + summary.count(Outcome::Hit), summary.steps.len());
    assert!(summary.time_in_steps() >= 0 && summary.time_in_commands() >= 0);
    summary.time_saved();
});
