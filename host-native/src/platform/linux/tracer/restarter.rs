//! Restarts a call that a signal interrupted while it waited for the tracer.
//!
//! It attaches with `ptrace` to the few processes that need it, and to their children until those run another program.
//! They stop only when they get a signal or start a process. At a signal, a call that waits for the tracer is made to
//! start again after the handler, in a way that depends on the architecture. Other calls are interrupted as they would be untraced,
//! except that on AArch64 a signal that the process ignores can interrupt `epoll_wait`.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "aarch64", path = "restarter/aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "restarter/x86_64.rs")]
mod architecture;

use std::collections::HashSet;
use std::ffi::{OsStr, c_int, c_long, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use libc::*;

use self::architecture::Threads;
use super::calls;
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
        if self.has_stopped {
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
    let mut threads = Threads::default();
    for message in messages {
        match message {
            Message::Attach(tracee, reply) => drop(reply.send(attach(tracee))),
            Message::Stopped(thread, status) => resume(&mut threads, thread, status),
            Message::Quit => break,
        }
    }
}

/// False if the request failed, which for an attached thread means that it has been killed.
fn request(what: c_uint, thread: pid_t, data: usize) -> bool {
    // SAFETY: `data` is a plain number, or points at the structure that the request is about.
    unsafe { ptrace(what as _, thread, 0usize, data) == 0 }
}

fn attach(Tracee(id): Tracee) -> bool {
    let options = PTRACE_O_TRACECLONE
        | PTRACE_O_TRACEFORK
        | PTRACE_O_TRACEVFORK
        | PTRACE_O_TRACEEXEC
        | PTRACE_O_TRACESYSGOOD;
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

fn resume(threads: &mut Threads, thread: pid_t, status: c_int) {
    let (signal, event) = (WSTOPSIG(status), status >> 16);
    match event {
        0 => threads.resume_with_signal(thread, signal),
        // A new program starts with no handlers.
        PTRACE_EVENT_EXEC => request(PTRACE_DETACH as _, thread, 0),
        // Job control stopped the process, and it stays so until `SIGCONT`.
        PTRACE_EVENT_STOP if signal != SIGTRAP => request(PTRACE_LISTEN as _, thread, 0),
        _ => threads.resume(thread),
    };
}

/// Whether a call with these first arguments waits only for the tracer, so that no signal should end it.
#[allow(non_upper_case_globals)]
fn is_restarted(thread: pid_t, number: c_long, [first, second]: [u64; 2]) -> bool {
    let tracee = Tracee(thread as u32);
    // Opening a FIFO waits for its other end, and a signal may rightly end that wait.
    let is_fifo = |folder: c_int, address: u64| {
        let name = tracee.read_text(address).unwrap_or_default();
        let path = Path::new(&tracee.descriptor_link(folder)).join(OsStr::from_bytes(&name));
        path.metadata().is_ok_and(|file| file.file_type().is_fifo())
    };
    match number {
        SYS_connect => false,
        #[cfg(target_arch = "x86_64")]
        SYS_open | SYS_creat if is_fifo(AT_FDCWD, first) => false,
        SYS_openat | SYS_openat2 if is_fifo(first as c_int, second) => false,
        _ => calls::is_watched(number),
    }
}
