//! Makes `wait` report the threads that a step's [debugger](super::debuggers) has attached to, which the kernel takes for the relay's.

use std::ffi::{c_int, c_long};
use std::io;

use libc::*;
use rustix::process::{Pid, Signal, getpgid, getuid, kill_process};

use super::super::tracee::Tracee;
use super::ptrace::{self, relative};
use super::registers::Registers;
use super::threads::Threads;

/// The kernel's code for a call that starts again unless a handler without `SA_RESTART` runs.
const RESTART_IF_ASKED: i64 = -512;

/// A stop or an end that a debugger has not yet waited for.
pub(super) struct News {
    pub debugger: pid_t,
    pub thread: pid_t,
    status: c_int,
}

/// A call of `wait4` or `waitid`.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    /// As `wait4` takes it.
    whom: pid_t,
    flags: c_int,
    /// The caller's process, if it is a debugger of a thread that the call asks for.
    debugger: Option<pid_t>,
    /// The kernel found no child, and the relay keeps the caller stopped at the call's exit.
    is_held: bool,
}

impl Wait {
    pub(super) fn needs_exit(self) -> bool {
        self.debugger.is_some()
    }

    fn asks_for(self, caller: pid_t, thread: pid_t) -> bool {
        let group = |id| getpgid(Pid::from_raw(id)).map(Pid::as_raw_pid);
        match self.whom {
            -1 => true,
            0 => group(thread) == group(caller),
            ..0 => group(thread) == Ok(self.whom.wrapping_neg()),
            one => one == thread,
        }
    }
}

impl Threads {
    /// Tells a debugger that a thread has stopped or ended.
    pub(super) fn announce(&mut self, debugger: pid_t, thread: pid_t, status: c_int) {
        self.news.push(News {
            debugger,
            thread,
            status,
        });
        if let Some(debugger) = Pid::from_raw(debugger) {
            // If the debugger has gone, `wait` tells us next.
            let _ = kill_process(debugger, Signal::CHILD);
        }
        self.restart_waits(Some(debugger));
    }

    /// Answers a `wait` with news, or else leaves it to the kernel.
    pub(super) fn enter_wait(&mut self, caller: pid_t, call: &seccomp_data) {
        let [first, second, third, fourth, ..] = call.args.map(|word| word as c_int);
        let (whom, flags) = match (c_long::from(call.nr) == SYS_wait4, first as idtype_t) {
            (true, _) => (first, third),
            (_, P_ALL) => (-1, fourth),
            (_, P_PID) => (second, fourth),
            (_, P_PGID) => (second.wrapping_neg(), fourth),
            _ => {
                let process = Tracee(caller as u32).field(&format!("fdinfo/{second}"), "Pid");
                let process = process.and_then(|it| it.parse().ok()).filter(|&it| it > 0);
                (process.unwrap_or(pid_t::MAX), fourth)
            }
        };
        let mut wait = Wait {
            whom,
            flags,
            debugger: None,
            is_held: false,
        };
        if !self.news.is_empty() || self.all.values().any(|it| it.debugged.is_some()) {
            let process = relative(caller, "Tgid");
            if let Some(at) = self.news_for(process, caller, wait) {
                let result = deliver(Tracee(caller as u32), call, &self.news[at]);
                if flags & WNOWAIT == 0 {
                    self.news.remove(at);
                }
                return self.reply(caller, result.unwrap_or(-i64::from(EFAULT)));
            }
            wait.debugger = self.debugs_any(process, caller, wait).then_some(process);
        }
        self.all.entry(caller).or_default().wait = Some(wait);
        self.resume(caller, 0);
    }

    fn news_for(&self, debugger: pid_t, caller: pid_t, wait: Wait) -> Option<usize> {
        (self.news.iter())
            .position(|it| it.debugger == debugger && wait.asks_for(caller, it.thread))
    }

    fn debugs_any(&self, debugger: pid_t, caller: pid_t, wait: Wait) -> bool {
        self.all.iter().any(|(&id, thread)| {
            thread.debugged.is_some_and(|it| it.by == debugger) && wait.asks_for(caller, id)
        })
    }

    /// Call it when the kernel has found no child to wait for. Returns whether the caller has to go on waiting all the same.
    pub(super) fn prolong_wait(&mut self, caller: pid_t, mut wait: Wait) -> bool {
        let Some(debugger) = wait.debugger else {
            return false;
        };
        if self.news_for(debugger, caller, wait).is_some() {
            self.restart_wait(caller);
        } else if !self.debugs_any(debugger, caller, wait) {
            return false;
        } else if wait.flags & WNOHANG != 0 {
            set_result(caller, 0);
            return false;
        } else {
            wait.is_held = true;
            self.all.entry(caller).or_default().wait = Some(wait);
        }
        true
    }

    pub(super) fn holds_a_wait(&self) -> bool {
        self.all
            .values()
            .any(|it| it.wait.is_some_and(|wait| wait.is_held))
    }

    /// Makes each `wait` of a `debugger` start again, so that it finds the news. With `None` it does so for each that the relay holds,
    /// so that signals get through.
    pub(super) fn restart_waits(&mut self, debugger: Option<pid_t>) {
        let waits = self.all.iter().filter_map(|(&id, it)| Some((id, it.wait?)));
        for (id, wait) in Vec::from_iter(waits) {
            let process = || wait.debugger.unwrap_or_else(|| relative(id, "Tgid"));
            if wait.is_held && (debugger.is_none() || debugger == wait.debugger) {
                self.restart_wait(id);
            } else if debugger.is_some_and(|debugger| debugger == process()) {
                ptrace::interrupt(id);
            }
        }
    }

    /// For a thread that has stopped at the call's exit. The kernel acts on the code only if the thread has been interrupted.
    fn restart_wait(&mut self, caller: pid_t) {
        self.all.entry(caller).or_default().wait = None;
        set_result(caller, RESTART_IF_ASKED);
        ptrace::interrupt(caller);
        self.resume(caller, 0);
    }
}

fn set_result(thread: pid_t, result: i64) {
    // It fails only for a thread that has been killed.
    let _ = Registers::of(thread).and_then(|mut registers| {
        registers.set_result(result);
        registers.store(thread)
    });
}

/// Writes `news` where the call asks for it, and returns the call's result.
fn deliver(caller: Tracee, call: &seccomp_data, news: &News) -> io::Result<i64> {
    let (status, arguments) = (news.status, call.args);
    let write = |place, bytes: &[u8]| match place {
        0 => Ok(()),
        _ => caller.write(place, bytes),
    };
    let no_usage = [0; size_of::<rusage>()];
    if c_long::from(call.nr) == SYS_wait4 {
        write(arguments[1], &status.to_ne_bytes())?;
        write(arguments[3], &no_usage)?;
        return Ok(news.thread.into());
    }
    let (code, value) = match status {
        _ if WIFSTOPPED(status) => (CLD_TRAPPED, status >> 8),
        _ if WIFEXITED(status) => (CLD_EXITED, WEXITSTATUS(status)),
        _ if WCOREDUMP(status) => (CLD_DUMPED, WTERMSIG(status)),
        _ => (CLD_KILLED, WTERMSIG(status)),
    };
    // This is the start of a `siginfo_t`.
    let details = [
        SIGCHLD,
        0,
        code,
        0,
        news.thread,
        getuid().as_raw() as c_int,
        value,
    ];
    write(arguments[2], details.map(c_int::to_ne_bytes).as_flattened())?;
    write(arguments[4], &no_usage)?;
    Ok(0)
}
