//! Tells from `/proc` whether other processes are working.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use crate::platform::Activity;

/// The fields of a `stat` file from the state on. The program's name before them is in brackets, and may hold anything.
fn status(folder: &str) -> Option<Vec<String>> {
    let text = fs::read(format!("{folder}/stat")).ok()?;
    let rest = str::from_utf8(&text[memchr::memrchr(b')', &text)? + 1..]).ok()?;
    Some(rest.split_whitespace().map(String::from).collect())
}

pub(in crate::platform) fn parent_of(pid: u32) -> Option<u32> {
    status(&format!("/proc/{pid}"))?.get(1)?.parse().ok()
}

fn is_stopped(pid: u32) -> bool {
    status(&format!("/proc/{pid}"))
        .is_some_and(|fields| fields.first().is_some_and(|state| state == "T"))
}

/// What the process `pid` and its descendants are doing.
pub(crate) fn activity(pid: u32) -> Option<Activity> {
    /// The processor time of a process and of the children that it has waited for.
    const TIMES: std::ops::Range<usize> = 11..15;
    if is_stopped(pid) {
        return Some(Activity::Stopped);
    }
    status(&format!("/proc/{pid}"))?;
    let (mut pending, mut ticks) = (vec![pid], 0);
    while let Some(pid) = pending.pop() {
        let fields = status(&format!("/proc/{pid}")).unwrap_or_default();
        let times = fields.get(TIMES).into_iter().flatten();
        ticks += times
            .filter_map(|time| time.parse::<u64>().ok())
            .sum::<u64>();
        let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter();
        for thread in threads.flatten().flatten() {
            let folder = thread.path().display().to_string();
            let read = |name| fs::read_to_string(format!("{folder}/{name}")).unwrap_or_default();
            let state = status(&folder).and_then(|fields| fields.into_iter().next());
            // A thread that sleeps for a set time will go on by itself.
            if matches!(state.as_deref(), Some("R" | "D")) || read("wchan").contains("nanosleep") {
                return Some(Activity::Working);
            }
            let children = read("children");
            pending.extend(
                children
                    .split(' ')
                    .filter_map(|child| child.parse::<u32>().ok()),
            );
        }
    }
    Some(Activity::Blocked { ticks })
}

/// Whether a process that is stopped, as by Ctrl-Z, has a lock on `file`.
pub(crate) fn is_locked_by_stopped_process(file: &File) -> bool {
    let (Ok(file), Ok(locks)) = (file.metadata(), fs::read_to_string("/proc/locks")) else {
        return false;
    };
    // A line is like `1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF`. Its device may not be the one that `stat` gives.
    let inode = format!(":{}", file.ino());
    locks
        .lines()
        .any(|line| match Vec::from_iter(line.split_whitespace())[..] {
            [_, "FLOCK", _, _, pid, id, ..] => {
                id.ends_with(&inode) && pid.parse().is_ok_and(is_stopped)
            }
            _ => false,
        })
}
