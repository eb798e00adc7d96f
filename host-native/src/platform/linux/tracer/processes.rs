//! Which program each thread of a step is running.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use autocache_core::base::Path;
use autocache_core::tools::Program;
use autocache_core::trace::AccessLog;

use super::nesting::{Nesting, Standing};
use super::tracee::Tracee;

/// The tracer does not see threads end, and the system reuses their ids. It cannot go through all ids in this time.
const FORGET_AFTER: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub(super) struct Thread {
    pub program: Program,
    pub standing: Standing,
}

pub(super) struct Processes {
    known: HashMap<u32, Thread>,
    since: Instant,
    /// Our own executable, which a step's first process has until it becomes the step.
    us: std::path::PathBuf,
    pub nesting: Nesting,
}

impl Processes {
    pub(super) fn new() -> Self {
        Self {
            known: HashMap::new(),
            since: Instant::now(),
            us: std::env::current_exe().unwrap_or_default(),
            nesting: Nesting::default(),
        }
    }

    /// Also says whether the answer was read just now, in which case the `log` has heard of it.
    pub(super) fn thread(
        &mut self,
        tracee @ Tracee(id): Tracee,
        log: &mut AccessLog,
    ) -> (Thread, bool) {
        if self.since.elapsed() > FORGET_AFTER {
            self.forget_all();
        }
        if let Some(&thread) = self.known.get(&id) {
            return (thread, false);
        }
        let file = tracee.executable();
        // This fails only for a thread that has gone, or one whose memory cannot be read either.
        let line = fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
        let line = line.strip_suffix(&[0]).unwrap_or(&line);
        let words: Vec<&[u8]> = line.split(|&byte| byte == 0).collect();
        let mut program = Program::of(file.as_os_str().as_bytes(), &words);
        log.meet(program, &words);
        let standing = self.nesting.place(tracee, &file, &words);
        if standing.cache.is_some() {
            program = Program::of_inner_cache();
        } else if file != self.us {
            log.meet_executable(Path::new(file.as_os_str().as_bytes()), program);
        }
        let thread = Thread { program, standing };
        self.known.insert(id, thread);
        (thread, true)
    }

    /// Call it when a thread is about to run another program.
    pub(super) fn forget(&mut self, Tracee(id): Tracee) {
        self.known.remove(&id);
    }

    pub(super) fn forget_all(&mut self) {
        self.known.clear();
        self.since = Instant::now();
    }
}
