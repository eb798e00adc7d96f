//! Which program each thread of a step is running.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use autocache_core::base::{Digest, Files, Path};
use autocache_core::tools::Handling;

use super::caller::Caller;
use super::nesting::{Nesting, Standing};
use super::tracee::Tracee;
use crate::platform::path_to_bytes;

/// The tracer does not see threads end, and the system reuses their ids. It cannot go through all ids in this time.
const FORGET_AFTER: Duration = Duration::from_millis(250);

/// An executable with one command line.
pub(super) struct Program {
    pub file: Path,
    /// Its name and its arguments, with a NUL between them.
    pub line: Vec<u8>,
    pub handling: Handling,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ProgramId(usize);

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Thread {
    /// There is none for one of our own.
    pub program: Option<ProgramId>,
    pub standing: Standing,
}

/// How a program came to run.
pub(super) struct Start {
    /// The thread as it was before.
    pub by: Thread,
    /// The file that it interprets, with no link in its path.
    pub script: Option<PathBuf>,
}

pub(super) struct Processes {
    known: HashMap<u32, Thread>,
    since: Instant,
    /// The threads that are about to run another program, each as it was and with the time.
    starting: HashMap<u32, (Thread, Instant)>,
    programs: Vec<Program>,
    program_ids: HashMap<Digest, ProgramId>,
    /// An entry in the log names its thread by a position here.
    numbered: Vec<Thread>,
    numbers: HashMap<Thread, usize>,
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
            programs: Vec::new(),
            program_ids: HashMap::new(),
            numbered: Vec::new(),
            numbers: HashMap::new(),
            us: std::env::current_exe().unwrap_or_default(),
            nesting: Nesting::default(),
        }
    }

    pub(super) fn known(&mut self, Tracee(id): Tracee) -> Option<Thread> {
        if self.since.elapsed() > FORGET_AFTER {
            self.known.clear();
            self.since = Instant::now();
        }
        self.known.get(&id).copied()
    }

    /// Reads what a thread is from `/proc`.
    pub(super) fn look_into(&mut self, tracee: Tracee) -> (Thread, Option<Start>) {
        // This fails only for a thread that has gone, or one whose memory cannot be read either.
        let (file, line) = (tracee.executable(), tracee.command_line());
        let words: Vec<&[u8]> = line.split(|&byte| byte == 0).collect();
        let before = self.starting.remove(&tracee.0);
        let step = match before {
            Some((before, time)) if time.elapsed() < FORGET_AFTER => before.standing.step,
            _ => (self.nesting).step_of(tracee, |id| Some(self.known.get(&id)?.standing.step)),
        };
        let standing = self.nesting.place(tracee, &file, &words, (step, &self.us));
        let is_ours = file == self.us || self.nesting.has_program(&file);
        let program = (!is_ours && !line.is_empty())
            .then(|| self.program_id(Path::new(path_to_bytes(&file)), &line, &words));
        let thread = Thread { program, standing };
        self.known.insert(tracee.0, thread);
        // If the program is the same, the attempt to run another has most likely failed.
        let before = before.filter(|(before, _)| before.program != program);
        let start = before.zip(self.program_of(thread)).map(|((by, _), it)| {
            let script = it.handling.script.map(|at| tracee.resolve(words[at]));
            let script = script.and_then(|script| script.canonicalize().ok());
            let script = script.filter(|script| script.is_file());
            Start { by, script }
        });
        (thread, start)
    }

    fn program_id(&mut self, file: Path, line: &[u8], words: &[&[u8]]) -> ProgramId {
        let name = Digest::of([file.as_bytes(), line].join(&0));
        *self.program_ids.entry(name).or_insert_with(|| {
            self.programs.push(Program {
                handling: Handling::of(&file, words),
                line: line.into(),
                file,
            });
            ProgramId(self.programs.len() - 1)
        })
    }

    pub(super) fn program_of(&self, thread: Thread) -> Option<&Program> {
        thread.program.map(|ProgramId(at)| &self.programs[at])
    }

    pub(super) fn is_shell(&mut self, tracee: Tracee) -> bool {
        let thread = (self.known(tracee)).unwrap_or_else(|| self.look_into(tracee).0);
        (self.program_of(thread)).is_some_and(|program| program.handling.is_shell)
    }

    pub(super) fn caller<'a>(
        &'a self,
        files: &'a dyn Files,
        tracee: Tracee,
        thread: Thread,
    ) -> Caller<'a> {
        Caller {
            files,
            tracee,
            thread,
            program: self.program_of(thread),
            logged: None,
            names: Default::default(),
        }
    }

    pub(super) fn number(&mut self, thread: Thread) -> usize {
        *self.numbers.entry(thread).or_insert_with(|| {
            self.numbered.push(thread);
            self.numbered.len() - 1
        })
    }

    pub(super) fn numbered(&self, number: usize) -> Option<Thread> {
        self.numbered.get(number).copied()
    }

    /// Takes a thread's own word for what it is.
    pub(super) fn identify(&mut self, Tracee(id): Tracee, thread: Thread) {
        self.starting.remove(&id);
        self.known.insert(id, thread);
    }

    /// Call it when a thread is about to run another program.
    pub(super) fn expect_start(&mut self, tracee: Tracee, thread: Thread) {
        self.starting.insert(tracee.0, (thread, Instant::now()));
        self.forget(tracee);
    }

    pub(super) fn forget(&mut self, Tracee(id): Tracee) {
        self.known.remove(&id);
    }
}
