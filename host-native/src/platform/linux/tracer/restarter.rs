//! Restarts a call that a signal interrupted while it waited for the tracer.
//!
//! It attaches with `ptrace` to the few processes that need it, and to their children until those run another program.
//! They stop only when they get a signal or start a process. At a signal, the interrupted call's result is changed from
//! "restart if the handler asks for it" to "always restart". Other calls are interrupted as they would be untraced.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::collections::HashSet;
use std::ffi::{c_int, c_uint};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use libc::*;

use super::tracee::Tracee;

enum Message {
    Attach(Tracee, Sender<bool>),
    /// A thread, and its status from `wait`.
    Stopped(pid_t, c_int),
    Quit,
}

/// Only the thread that attached may control a tracee, but the thread that waits for the step is told of its stops.
static INBOX: Mutex<Option<Sender<Message>>> = Mutex::new(None);

fn send(message: Message) -> bool {
    let inbox = INBOX.lock().unwrap_or_else(PoisonError::into_inner);
    inbox
        .as_ref()
        .is_some_and(|inbox| inbox.send(message).is_ok())
}

/// Passes on a stop that `wait` reported.
pub(crate) fn child_stopped(thread: pid_t, status: c_int) {
    send(Message::Stopped(thread, status));
}

#[derive(Default)]
pub(super) struct Restarter {
    thread: Option<JoinHandle<()>>,
    has_stopped: bool,
}

impl Restarter {
    /// Attaches to every thread of a process. False if that is refused, as under a debugger.
    pub(super) fn attach(&mut self, tracee: Tracee) -> bool {
        // On AArch64 the kernel has decided the call's fate before a tracer can change it.
        if self.has_stopped || !cfg!(target_arch = "x86_64") {
            return false;
        }
        if self.thread.is_none() {
            let (inbox, messages) = channel();
            self.thread = std::thread::Builder::new().spawn(|| serve(messages)).ok();
            *INBOX.lock().unwrap_or_else(PoisonError::into_inner) = Some(inbox);
        }
        let (reply, answer) = channel();
        send(Message::Attach(tracee, reply)) && answer.recv() == Ok(true)
    }

    /// The kernel detaches a thread's tracees when the thread ends.
    pub(super) fn stop(&mut self) {
        self.has_stopped = true;
        if let Some(thread) = self.thread.take() {
            send(Message::Quit);
            // A panic there has been printed, and has ended the thread all the same.
            let _ = thread.join();
        }
    }
}

impl Drop for Restarter {
    fn drop(&mut self) {
        self.stop();
    }
}

fn serve(messages: Receiver<Message>) {
    for message in messages {
        match message {
            Message::Attach(tracee, reply) => drop(reply.send(attach(tracee))),
            Message::Stopped(thread, status) => resume(thread, status),
            Message::Quit => break,
        }
    }
}

/// False if the request failed, which for an attached thread means that it has been killed.
fn request(what: c_uint, thread: pid_t, data: usize) -> bool {
    // SAFETY: `data` is a plain number, or for the requests on registers points at a `user_regs_struct`.
    unsafe { ptrace(what as _, thread, 0usize, data) == 0 }
}

fn attach(Tracee(id): Tracee) -> bool {
    let options =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    let (us, mut seen) = (
        rustix::thread::gettid().as_raw_nonzero().to_string(),
        HashSet::new(),
    );
    // A thread that is not attached yet may start another meanwhile.
    loop {
        let entries = std::fs::read_dir(format!("/proc/{id}/task"))
            .into_iter()
            .flatten()
            .flatten();
        let mut threads =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        let Some(thread) = threads.find(|&thread| seen.insert(thread)) else {
            return true;
        };
        let is_ours_or_gone = || {
            let field = |name| Tracee(thread).field("status", name);
            field("TracerPid").is_none_or(|tracer| tracer == us)
                || field("State").is_none_or(|state| state.starts_with(['Z', 'X']))
        };
        if !request(PTRACE_SEIZE as _, thread as pid_t, options as usize) && !is_ours_or_gone() {
            return false;
        }
    }
}

fn resume(thread: pid_t, status: c_int) {
    let (signal, event) = (WSTOPSIG(status), status >> 16);
    match event {
        0 => {
            #[cfg(target_arch = "x86_64")]
            x86_64::restart_call(thread);
            request(PTRACE_CONT as _, thread, signal as usize)
        }
        // A new program starts with no handlers.
        PTRACE_EVENT_EXEC => request(PTRACE_DETACH as _, thread, 0),
        // Job control stopped the process, and it stays so until `SIGCONT`.
        PTRACE_EVENT_STOP if signal != SIGTRAP => request(PTRACE_LISTEN as _, thread, 0),
        _ => request(PTRACE_CONT as _, thread, 0),
    };
}
