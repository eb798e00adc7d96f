//! Which program each thread of a step is running.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use autocache_core::base::Path;
use autocache_core::tools::Program;
use autocache_core::trace::AccessLog;

use super::nesting::{Nesting, Standing};
use super::tracee::Tracee;

/// The tracer does not see threads end, and the system reuses their ids. It cannot go through all ids in this time.
const FORGET_AFTER: Duration = Duration::from_millis(250);

/// How many bytes of command lines are kept with what they are.
const REMEMBERED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Thread {
    pub program: Program,
    pub standing: Standing,
}

pub(super) struct Processes {
    known: HashMap<u32, Thread>,
    since: Instant,
    /// By executable and command line. Recognising one is slow, and a script starts the same few over and over.
    programs: HashMap<(PathBuf, Vec<u8>), Program>,
    remembered_bytes: usize,
    /// Our own executable, which a step's first process has until it becomes the step.
    us: PathBuf,
    pub nesting: Nesting,
}

impl Processes {
    pub(super) fn new() -> Self {
        Self {
            known: HashMap::new(),
            since: Instant::now(),
            programs: HashMap::new(),
            remembered_bytes: 0,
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
        // This fails only for a thread that has gone, or one whose memory cannot be read either.
        let line = fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
        let command @ (file, line) = &(tracee.executable(), line);
        let line = line.strip_suffix(&[0]).unwrap_or(line);
        let words: Vec<&[u8]> = line.split(|&byte| byte == 0).collect();
        let mut program = self.programs.get(command).copied().unwrap_or_else(|| {
            let program = Program::of(file.as_os_str().as_bytes(), &words);
            log.meet(program, &words);
            self.remember(command.clone(), program);
            program
        });
        let standing_of = |process| Some(self.known.get(&process)?.standing);
        let standing = self.nesting.place(tracee, file, &words, standing_of);
        if standing.cache.is_some() {
            program = Program::of_inner_cache();
        } else if *file != self.us {
            log.meet_executable(Path::new(file.as_os_str().as_bytes()), program);
        }
        let thread = Thread { program, standing };
        self.known.insert(id, thread);
        (thread, true)
    }

    fn remember(&mut self, command: (PathBuf, Vec<u8>), program: Program) {
        if self.remembered_bytes > REMEMBERED_BYTES {
            self.programs.clear();
            self.remembered_bytes = 0;
        }
        self.remembered_bytes += command.0.as_os_str().len() + command.1.len();
        self.programs.insert(command, program);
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
