//! Which program each thread of a step is running.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use autocache_core::tools::Program;
use autocache_core::trace::AccessLog;

use super::tracee::Tracee;

/// The tracer does not see threads end, and the system reuses their ids. It cannot go through all ids in this time.
const FORGET_AFTER: Duration = Duration::from_millis(250);

pub(super) struct Processes {
    known: HashMap<u32, Program>,
    since: Instant,
}

impl Processes {
    pub(super) fn new() -> Self {
        Self {
            known: HashMap::new(),
            since: Instant::now(),
        }
    }

    /// Also says whether the answer was read just now, in which case the `log` has heard of it.
    pub(super) fn program(&mut self, Tracee(id): Tracee, log: &mut AccessLog) -> (Program, bool) {
        if self.since.elapsed() > FORGET_AFTER {
            *self = Self::new();
        }
        if let Some(&program) = self.known.get(&id) {
            return (program, false);
        }
        // These fail only for a thread that has gone, or one whose memory cannot be read either.
        let file = fs::read_link(format!("/proc/{id}/exe")).unwrap_or_default();
        let line = fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
        let line = line.strip_suffix(&[0]).unwrap_or(&line);
        let words: Vec<&[u8]> = line.split(|&byte| byte == 0).collect();
        let program = Program::of(file.as_os_str().as_bytes(), &words);
        log.meet(program, &words);
        self.known.insert(id, program);
        (program, true)
    }

    /// Call it when a thread is about to run another program.
    pub(super) fn forget(&mut self, Tracee(id): Tracee) {
        self.known.remove(&id);
    }
}
