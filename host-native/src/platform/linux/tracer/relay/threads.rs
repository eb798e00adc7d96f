//! What the relay does at each kind of stop, so that a thread behaves as if nothing were attached to it.

use std::collections::HashMap;
use std::ffi::{c_int, c_long};
use std::io;
use std::os::unix::fs::FileTypeExt;

use libc::*;

use super::super::filter::ARCH;
use super::super::tracee::Tracee;
use super::debuggers::Debugged;
use super::ptrace::{self, AT_CALL, Pace, Stage};
use super::registers::{Registers, skip_call, undo_waking};
use super::start::{FOR_RELAY, FOR_TRACER};
use super::waits::{News, Wait};

/// A call at which a thread has stopped until the tracer answers.
pub(super) struct Call {
    pub thread: pid_t,
    pub data: seccomp_data,
    /// The status of the stop.
    status: c_int,
}

#[derive(Default)]
pub(super) struct Thread {
    /// A listener above us ranks higher than our filter, so the calls that it takes show only at their entry. Stopping at every entry
    /// is slow, so it starts once the process has made a socket.
    stops_at_entries: bool,
    pub debugged: Option<Debugged>,
    /// The `wait` that the thread was last seen to enter.
    pub wait: Option<Wait>,
}

impl Thread {
    /// Whether a thread that it starts may have to take after it.
    fn has_legacy(&self) -> bool {
        self.stops_at_entries || self.debugged.is_some()
    }
}

pub(super) struct Threads {
    pub all: HashMap<pid_t, Thread>,
    /// What the step's debuggers have not yet waited for.
    pub news: Vec<News>,
    /// New threads, with their first stop, whose maker has not yet reported them.
    unclaimed: HashMap<pid_t, c_int>,
    hidden: Vec<c_long>,
}

impl Threads {
    pub(super) fn new(first: pid_t, hidden: Vec<c_long>) -> Self {
        Self {
            all: HashMap::from([(first, Thread::default())]),
            news: Vec::new(),
            unclaimed: HashMap::new(),
            hidden,
        }
    }

    /// Deals with what `wait` reported. Returns the call, if it is one that the tracer has to see.
    pub(super) fn change(&mut self, id: pid_t, status: c_int) -> Option<Call> {
        if !WIFSTOPPED(status) {
            self.end(id, status);
            return None;
        }
        if status >> 16 == PTRACE_EVENT_STOP
            && !self.all.contains_key(&id)
            && self.all.values().any(Thread::has_legacy)
        {
            self.unclaimed.insert(id, status);
            return None;
        }
        let wait = self.all.entry(id).or_default().wait.take();
        match (status >> 16, WSTOPSIG(status)) {
            (PTRACE_EVENT_SECCOMP, _) | (0, AT_CALL) => return self.at_call(id, status, wait),
            (PTRACE_EVENT_FORK | PTRACE_EVENT_VFORK | PTRACE_EVENT_CLONE, _) => {
                self.claim_child(id, status >> 16);
            }
            (PTRACE_EVENT_EXEC, _) => {
                // A thread that runs a program takes the id of its process.
                let former = ptrace::other_thread(id).and_then(|former| self.all.remove(&former));
                let thread = self.all.entry(id).insert_entry(former.unwrap_or_default());
                let stops = &mut thread.into_mut().stops_at_entries;
                *stops = *stops && has_socket(id);
            }
            (0, _) | (PTRACE_EVENT_STOP, SIGTRAP) => drop(undo_waking(id)),
            _ => {}
        }
        self.leave_stop(id, status);
        None
    }

    fn at_call(&mut self, thread: pid_t, status: c_int, wait: Option<Wait>) -> Option<Call> {
        let call = |data| {
            Some(Call {
                thread,
                data,
                status,
            })
        };
        match (ptrace::stage(thread)?, wait) {
            // The filter also sees a call that was skipped at its entry.
            (Stage::Filter(data, _), _) if data.nr == -1 => self.resume(thread, 0),
            (Stage::Filter(data, FOR_TRACER), _) => return call(data),
            (Stage::Filter(data, FOR_RELAY), _) => self.enter_wait(thread, &data),
            (Stage::Filter(..), _) => {
                // One of the step's own filters asks for a ptracer, and without one the call fails.
                if !self.show(thread, status) {
                    self.reply(thread, -i64::from(ENOSYS));
                }
            }
            (Stage::Entry(data), _)
                if data.arch == ARCH && self.hidden.contains(&data.nr.into()) =>
            {
                return call(data);
            }
            (Stage::Exit(result), Some(wait)) if result == -i64::from(ECHILD) => {
                if !self.prolong_wait(thread, wait) {
                    self.leave_stop(thread, status);
                }
            }
            _ => self.leave_stop(thread, status),
        }
        None
    }

    /// Lets a call take its course.
    #[allow(non_upper_case_globals)]
    pub(super) fn carry_out(
        &mut self,
        &Call {
            thread,
            data,
            status,
        }: &Call,
    ) {
        if status >> 16 != PTRACE_EVENT_SECCOMP {
            return self.leave_stop(thread, status);
        }
        match c_long::from(data.nr) {
            _ if data.arch != ARCH => {}
            SYS_ptrace => {
                if let Some(result) = self.serve_debugger(thread, data.args) {
                    return self.reply(thread, result);
                }
            }
            // If it fails, the thread has been killed or the kernel will refuse the call.
            SYS_clone | SYS_clone3 => drop(keep_child_traced(thread, &data)),
            SYS_socket if !self.hidden.is_empty() => self.stop_at_entries(thread),
            _ => {}
        }
        self.resume(thread, 0);
    }

    /// Gives a call a `result` without carrying it out.
    pub(super) fn reply(&mut self, thread: pid_t, result: i64) {
        if skip_call(thread, result).is_ok() {
            self.resume(thread, 0);
        }
    }

    /// Hands a stop to the thread's debugger, or else ends it.
    fn leave_stop(&mut self, id: pid_t, status: c_int) {
        if self.show(id, status) {
            return;
        }
        match (status >> 16, WSTOPSIG(status)) {
            (0, AT_CALL) | (PTRACE_EVENT_STOP, SIGTRAP) => self.resume(id, 0),
            (0, signal) => self.resume(id, signal),
            // Job control stopped the process, and it stays so until `SIGCONT`.
            (PTRACE_EVENT_STOP, _) => ptrace::resume(id, Pace::Listening, 0),
            _ => self.resume(id, 0),
        }
    }

    pub(super) fn resume(&mut self, id: pid_t, signal: c_int) {
        let Some(thread) = self.all.get(&id) else {
            return;
        };
        let debugged = thread.debugged.as_ref();
        let needs_calls = thread.stops_at_entries || thread.wait.is_some_and(Wait::needs_exit);
        let pace = match debugged.map_or(Pace::Freely, |it| it.prepare_to_run(id)) {
            Pace::Freely if needs_calls => Pace::ToCall,
            pace => pace,
        };
        ptrace::resume(id, pace, signal);
    }

    fn claim_child(&mut self, maker: pid_t, event: c_int) {
        let Some((child, maker)) = ptrace::other_thread(maker).zip(self.all.get(&maker)) else {
            return;
        };
        if maker.has_legacy() {
            let thread = Thread {
                stops_at_entries: maker.stops_at_entries,
                debugged: (maker.debugged.as_ref()).and_then(|it| it.for_child(child, event)),
                wait: None,
            };
            self.all.insert(child, thread);
        } else {
            self.all.entry(child).or_default();
        }
        if let Some(status) = self.unclaimed.remove(&child) {
            self.leave_stop(child, status);
        }
    }

    fn end(&mut self, id: pid_t, status: c_int) {
        self.unclaimed.remove(&id);
        let debugged = self.all.remove(&id).and_then(|thread| thread.debugged);
        self.end_debugging(id, debugged, status);
        // A thread that is killed as it starts another never reports it.
        if WIFSIGNALED(status) || !self.all.values().any(Thread::has_legacy) {
            for (child, status) in std::mem::take(&mut self.unclaimed) {
                self.all.entry(child).or_default();
                self.leave_stop(child, status);
            }
        }
    }

    /// Makes every thread in the process of `caller` stop at the entry of each call.
    fn stop_at_entries(&mut self, caller: pid_t) {
        if self.all.get(&caller).is_some_and(|it| it.stops_at_entries) {
            return;
        }
        let entries = std::fs::read_dir(format!("/proc/{caller}/task"));
        let entries = entries.into_iter().flatten().flatten();
        for id in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            self.all.entry(id).or_default().stops_at_entries = true;
            if id != caller {
                ptrace::interrupt(id);
            }
        }
    }
}

fn has_socket(process: pid_t) -> bool {
    let entries = std::fs::read_dir(format!("/proc/{process}/fd"));
    let mut entries = entries.into_iter().flatten().flatten();
    entries.any(|entry| {
        entry
            .path()
            .metadata()
            .is_ok_and(|it| it.file_type().is_socket())
    })
}

/// Takes `CLONE_UNTRACED` from a call's flags, since the calls of a child without a ptracer would fail. LeakSanitizer uses it.
fn keep_child_traced(thread: pid_t, call: &seccomp_data) -> io::Result<()> {
    const UNTRACED: u64 = CLONE_UNTRACED as u64;
    let (memory, first) = (Tracee(thread as u32), call.args[0]);
    if c_long::from(call.nr) == SYS_clone {
        let mut registers = Registers::of(thread)?;
        registers.set_arguments(&[first & !UNTRACED]);
        return registers.store(thread);
    }
    match memory.read_words::<1>(first)? {
        [flags] if flags & UNTRACED != 0 => memory.write(first, (flags & !UNTRACED).to_ne_bytes()),
        _ => Ok(()),
    }
}
