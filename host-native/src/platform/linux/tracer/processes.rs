//! Which command each thread of a step is running.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use autocache_core::base::Path;
use autocache_core::tools::Handling;
use autocache_core::trace::{CommandId, Recording};

use super::nesting::{Nesting, Standing};
use super::tracee::Tracee;
use crate::platform::{path_to_bytes, read_regular};

/// The tracer does not see threads end, and the system reuses their ids. It cannot go through all ids in this time.
const FORGET_AFTER: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub(super) struct Thread {
    pub command: CommandId,
    pub handling: Handling,
    pub standing: Standing,
}

pub(super) struct Processes {
    known: HashMap<u32, Thread>,
    since: Instant,
    /// The threads that are about to run another program, each with its command so far.
    starting: HashMap<u32, CommandId>,
    /// Working one out is slow, and a script starts the same few commands over and over.
    handlings: HashMap<CommandId, Handling>,
    /// Our own executable, which a step's first process has until it becomes the step.
    us: PathBuf,
    pub nesting: Nesting,
}

impl Processes {
    pub(super) fn new() -> Self {
        Self {
            known: HashMap::new(),
            since: Instant::now(),
            starting: HashMap::new(),
            handlings: HashMap::new(),
            us: std::env::current_exe().unwrap_or_default(),
            nesting: Nesting::default(),
        }
    }

    /// Also says whether the answer was read just now.
    pub(super) fn thread(
        &mut self,
        tracee @ Tracee(id): Tracee,
        recording: &mut Recording,
    ) -> (Thread, bool) {
        if self.since.elapsed() > FORGET_AFTER {
            self.forget_all();
        }
        if let Some(&thread) = self.known.get(&id) {
            return (thread, false);
        }
        // This fails only for a thread that has gone, or one whose memory cannot be read either.
        let line = fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
        let (file, line) = (
            tracee.executable(),
            line.strip_suffix(&[0]).unwrap_or(&line),
        );
        let words: Vec<&[u8]> = line.split(|&byte| byte == 0).collect();
        let standing_of = |process| Some(self.known.get(&process)?.standing);
        let mut thread = Thread {
            standing: self.nesting.place(tracee, &file, &words, standing_of),
            ..Thread::default()
        };
        let started_by = self.starting.remove(&id);
        if thread.standing.cache.is_some() {
            thread.command = CommandId::INNER_CACHE;
        } else if file != self.us && !line.is_empty() {
            let file = Path::new(path_to_bytes(&file));
            thread.command = recording.command(file.clone(), line);
            thread.handling = *self
                .handlings
                .entry(thread.command)
                .or_insert_with(|| Handling::of(&file, &words));
            // If the command is the same, the attempt to run another has most likely failed.
            if let Some(by) = started_by.filter(|&by| by != thread.command) {
                recording.start(thread.command, by);
                let script = (thread.handling.script)
                    .and_then(|at| tracee.resolve(words[at]).canonicalize().ok());
                if let Some(script) = script.filter(|script| script.is_file()) {
                    recording.start_script(
                        thread.command,
                        Path::new(path_to_bytes(&script)),
                        || read_regular(&script),
                    );
                }
            }
        }
        self.known.insert(id, thread);
        (thread, true)
    }

    /// Call it when a thread of `command` is about to run another program.
    pub(super) fn expect_start(&mut self, tracee: Tracee, command: CommandId) {
        self.starting.insert(tracee.0, command);
        self.forget(tracee);
    }

    pub(super) fn forget(&mut self, Tracee(id): Tracee) {
        self.known.remove(&id);
    }

    pub(super) fn forget_all(&mut self) {
        self.known.clear();
        self.since = Instant::now();
    }
}
