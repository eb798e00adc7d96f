//! Stands in for the kernel when one of a step's processes uses `ptrace` on another, as LeakSanitizer, gdb and strace do.
//!
//! A thread has only one ptracer, and without the relay its calls would fail. So the relay stays attached. It holds a thread at each
//! stop that the step's *debugger* would have seen, reports that through [`waits`](super::waits), and makes the debugger's requests for it.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};
use std::io;

use libc::*;

use super::super::tracee::Tracee;
use super::ptrace::request::*;
use super::ptrace::{self, AT_CALL, Pace, ask, relative};
use super::threads::Threads;

/// More than any set of registers takes.
const MOST_BYTES: u64 = 1 << 20;

/// What the kernel would know of a thread that a debugger has attached to.
#[derive(Clone, Copy, Default)]
pub(super) struct Debugged {
    /// The debugger's process.
    pub by: pid_t,
    options: c_int,
    is_seized: bool,
    /// The debugger is the parent, so the kernel tells it of the end.
    is_child: bool,
    pace: Pace,
    /// The status of the stop at which the thread is held.
    stop: Option<c_int>,
    /// The debugger expects a stop, since it asked for one or the thread is new.
    owes_stop: bool,
}

impl Debugged {
    fn new(thread: pid_t, by: pid_t, options: c_int, is_seized: bool) -> Self {
        Self {
            by,
            options,
            is_seized,
            is_child: relative(thread, "PPid") == by && relative(thread, "Tgid") == thread,
            ..Self::default()
        }
    }

    fn wants(&self, event: c_int) -> bool {
        self.options & 1 << event != 0
    }

    /// The state of a `child` that this thread has started, if the debugger follows it.
    pub(super) fn for_child(&self, child: pid_t, event: c_int) -> Option<Self> {
        self.wants(event).then(|| Self {
            owes_stop: true,
            ..Self::new(child, self.by, self.options, self.is_seized)
        })
    }

    /// Call it just before the thread resumes. Returns how far the debugger lets it run.
    pub(super) fn prepare_to_run(&self, thread: pid_t) -> Pace {
        let more = PTRACE_O_TRACEEXIT | PTRACE_O_TRACEVFORKDONE;
        ptrace::add_options(thread, self.options & more);
        // Any stop uses an interruption up, including one that the debugger did not see.
        if self.owes_stop {
            ptrace::interrupt(thread);
        }
        match self.pace {
            Pace::Listening => Pace::Freely,
            pace => pace,
        }
    }

    /// The status with which the debugger sees a stop, if it does.
    fn view(&self, status: c_int) -> Option<c_int> {
        let plain = |signal| Some(W_STOPCODE(signal));
        match (status >> 16, WSTOPSIG(status)) {
            (0, AT_CALL) if self.pace != Pace::ToCall => None,
            (0, AT_CALL) if self.options & PTRACE_O_TRACESYSGOOD == 0 => plain(SIGTRAP),
            (0, _) => Some(status),
            (PTRACE_EVENT_STOP, SIGTRAP) if !self.owes_stop && self.pace != Pace::Listening => None,
            (PTRACE_EVENT_STOP, _) if self.is_seized => Some(status),
            (PTRACE_EVENT_STOP, SIGTRAP) => plain(SIGSTOP),
            (PTRACE_EVENT_STOP, signal) => plain(signal),
            (event, _) => self.wants(event).then_some(status),
        }
    }
}

impl Threads {
    fn debugged(&mut self, thread: pid_t) -> Option<&mut Debugged> {
        self.all.get_mut(&thread)?.debugged.as_mut()
    }

    /// Holds a thread at its stop and tells its debugger. False if no debugger is to see this stop.
    pub(super) fn show(&mut self, thread: pid_t, status: c_int) -> bool {
        let Some(debugged) = self.debugged(thread) else {
            return false;
        };
        let Some(view) = debugged.view(status) else {
            if status >> 16 == PTRACE_EVENT_EXEC && !debugged.is_seized {
                ptrace::signal_thread(thread, SIGTRAP);
            }
            return false;
        };
        (debugged.stop, debugged.owes_stop) = (Some(status), false);
        let debugger = debugged.by;
        self.announce(debugger, thread, view);
        true
    }

    /// Call it when a thread has ended, which may have been a debugger or had one.
    pub(super) fn end_debugging(&mut self, ended: pid_t, its: Option<Debugged>, status: c_int) {
        self.news
            .retain(|news| news.thread != ended && news.debugger != ended);
        match its {
            Some(its) if its.is_child => self.restart_waits(Some(its.by)),
            Some(its) => self.announce(its.by, ended, status),
            None => {}
        }
        let theirs = (self.all.iter()).filter_map(|(&id, it)| Some((id, it.debugged?)));
        for (thread, debugged) in Vec::from_iter(theirs.filter(|(_, it)| it.by == ended)) {
            if debugged.options & PTRACE_O_EXITKILL != 0 {
                ptrace::signal_thread(thread, SIGKILL);
            }
            self.detach(thread, 0);
        }
    }

    /// Returns the result of a `ptrace` call, or `None` if the kernel is to give it, as for a process outside the step.
    pub(super) fn serve_debugger(&mut self, caller: pid_t, arguments: [u64; 6]) -> Option<i64> {
        let [what, target, address, data, ..] = arguments;
        let (what, target) = (what as c_uint, target as pid_t);
        let result = match what {
            TRACE_ME => self.attach(relative(caller, "PPid"), caller, None)?,
            ATTACH => (self.attach(caller, target, None)?)
                .inspect(|_| ptrace::signal_thread(target, SIGSTOP)),
            SEIZE => self.attach(caller, target, Some(data as c_int))?,
            _ if self.debugged(target)?.by != relative(caller, "Tgid") => return None,
            _ => self.control(Tracee(caller as u32), what, target, address, data)?,
        };
        Some(result.unwrap_or_else(|error| -i64::from(error.raw_os_error().unwrap_or(EIO))))
    }

    /// `options` are those of `PTRACE_SEIZE`.
    fn attach(
        &mut self,
        debugger: pid_t,
        target: pid_t,
        options: Option<c_int>,
    ) -> Option<io::Result<i64>> {
        let by = relative(debugger, "Tgid");
        let is_in_step = self.all.contains_key(&debugger);
        let thread = self.all.get_mut(&target)?;
        if thread.debugged.is_some()
            || by == relative(target, "Tgid")
            || !are_peers(debugger, target)
        {
            return Some(Err(io::Error::from_raw_os_error(EPERM)));
        }
        // The parent of the step's first process is `autocache`, which would never resume it.
        if is_in_step {
            thread.debugged = Some(Debugged::new(
                target,
                by,
                options.unwrap_or(0),
                options.is_some(),
            ));
        }
        Some(Ok(0))
    }

    fn control(
        &mut self,
        debugger: Tracee,
        what: c_uint,
        thread: pid_t,
        address: u64,
        data: u64,
    ) -> Option<io::Result<i64>> {
        let fail = |number| Some(Err(io::Error::from_raw_os_error(number)));
        let debugged = self.debugged(thread)?;
        match what {
            KILL => ptrace::signal_thread(thread, SIGKILL),
            INTERRUPT | LISTEN if !debugged.is_seized => return fail(EIO),
            INTERRUPT => {
                debugged.owes_stop = true;
                ptrace::interrupt(thread);
            }
            _ if debugged.stop.is_none() => return fail(ESRCH),
            SET_OPTIONS => debugged.options = data as c_int,
            CONTINUE | TO_CALL | STEP | DETACH if data > 64 => return fail(EIO),
            DETACH => self.detach(thread, data as c_int),
            LISTEN => {
                (debugged.stop, debugged.pace) = (None, Pace::Listening);
                ptrace::resume(thread, Pace::Listening, 0);
            }
            CONTINUE | TO_CALL | STEP => {
                debugged.stop = None;
                debugged.pace = match what {
                    CONTINUE => Pace::Freely,
                    TO_CALL => Pace::ToCall,
                    _ => Pace::OneInstruction,
                };
                self.news.retain(|news| news.thread != thread);
                self.resume(thread, data as c_int);
            }
            // This is how a debugger that has not seized a thread tells a stop by job control from a signal.
            GET_SIGNAL if !debugged.is_seized && debugged.stop.is_some_and(is_job_control) => {
                return fail(EINVAL);
            }
            _ => return Some(pass_through(debugger, what, thread, address, data)),
        }
        Some(Ok(0))
    }

    fn detach(&mut self, thread: pid_t, signal: c_int) {
        self.news.retain(|news| news.thread != thread);
        let debugged = self.all.get_mut(&thread).and_then(|it| it.debugged.take());
        match debugged.and_then(|it| it.stop) {
            Some(status) if is_job_control(status) => ptrace::resume(thread, Pace::Listening, 0),
            Some(_) => self.resume(thread, signal),
            None => {}
        }
    }
}

fn is_job_control(status: c_int) -> bool {
    status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP
}

/// A process that has given up a right must not get it back by having the relay control another for it.
fn are_peers(debugger: pid_t, target: pid_t) -> bool {
    let standing = |thread: pid_t| {
        let fields =
            ["Uid", "Gid", "CapPrm"].map(|name| Tracee(thread as u32).field("status", name));
        let spaces = ["user", "pid"]
            .map(|name| std::fs::read_link(format!("/proc/{thread}/ns/{name}")).ok());
        (fields, spaces)
    };
    standing(debugger) == standing(target)
}

/// Makes a request that reads or changes a held thread, and copies its data from and to the debugger's memory.
fn pass_through(
    debugger: Tracee,
    what: c_uint,
    thread: pid_t,
    address: u64,
    data: u64,
) -> io::Result<i64> {
    let is_x86 = cfg!(target_arch = "x86_64");
    let (place, length) = match what {
        // SAFETY: these requests use none of our memory.
        POKE_TEXT..=POKE_USER => return unsafe { ask(what, thread, address, data) },
        PEEK_TEXT..=PEEK_USER | GET_MESSAGE => (data, 8),
        GET_REGISTERS | SET_REGISTERS if is_x86 => (data, size_of::<user_regs_struct>() as u64),
        GET_FLOATS | SET_FLOATS if is_x86 => (data, 512),
        GET_SIGNAL | SET_SIGNAL => (data, size_of::<siginfo_t>() as u64),
        GET_MASK | SET_MASK | GET_CALL => (data, address),
        GET_SET | SET_SET => debugger.read_words::<2>(data)?.into(),
        _ => return Err(io::Error::from_raw_os_error(EIO)),
    };
    let mut bytes = vec![0; length.min(MOST_BYTES) as usize];
    debugger.read(place, &mut bytes)?;
    let before = bytes.clone();
    let mut vector = [bytes.as_mut_ptr() as u64, bytes.len() as u64];
    let is_set = matches!(what, GET_SET | SET_SET);
    let ours = if is_set {
        &raw mut vector as u64
    } else {
        vector[0]
    };
    // SAFETY: `bytes` is as long as the request's data, and `vector` is an `iovec` for it.
    let result = unsafe { ask(what, thread, address, ours) }?;
    if bytes != before {
        debugger.write(place, &bytes)?;
    }
    if is_set {
        debugger.write(data + 8, vector[1].to_ne_bytes())?;
    }
    Ok(result)
}
