//! How a step inside a traced step talks to that step's tracer. `nesting` is the other side.
//!
//! A process can have only one listener. So the outer tracer passes the inner step's calls on through a pipe, and the inner one
//! answers them with a copy of the listener. A message is a system call that only a tracer understands.
#![allow(unsafe_code)]

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use autocache_core::trace::Inheritance;
use serde::{Deserialize, Serialize};

use super::listener::Listener;
use crate::platform::path_to_bytes;
use crate::platform::shared::NO_FOLDER;
use crate::platform::system::unseen;

/// The mode of a `faccessat` that carries a message. It changes with the messages, so that two releases do not misread each other.
pub(super) const MESSAGE: i32 = 0x0ac0_0003;

/// The call's result for a message that was accepted, or whose answer is yes.
pub(super) const YES: i64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// This process is about to look a step up in this store. What it looks at and restores elsewhere is the outer step's too.
    Enter(Vec<u8>),
    /// What this process itself does from now on is no part of the outer step.
    LookAway,
    Bequeath(Box<Inheritance>),
    /// Asks for the calls of this process's descendants, through the pipe at this descriptor. The result is the listener.
    Watch(RawFd),
    Unwatch,
    /// Asks whether a signal may have made a call fail.
    Doubt,
    /// Asks whether the filter shows each use of these descriptors.
    Shows(Vec<RawFd>),
    /// This process stands in for the program at this path, which has privileges of its own.
    Privileged(String),
    /// Asks the outermost tracer to start that program outside its filter. The result is a socket to the process that does so.
    StartOutside,
}

static IS_ENTERED: AtomicBool = AtomicBool::new(false);

pub(super) fn send(message: &Message) -> i64 {
    let text = serde_json::to_vec(message).expect("a message is plain data");
    // SAFETY: the tracer reads `text`, and with no tracer the call fails on the descriptor.
    unsafe {
        libc::syscall(
            libc::SYS_faccessat,
            NO_FOLDER,
            text.as_ptr(),
            MESSAGE,
            text.len(),
        )
    }
}

/// Sends a message whose result is a new descriptor.
pub(super) fn ask_for_descriptor(message: &Message) -> Option<OwnedFd> {
    let number = send(message);
    // SAFETY: the tracer has just made this descriptor for us.
    (number >= 3).then(|| unsafe { OwnedFd::from_raw_fd(number as RawFd) })
}

/// Asks to use the cache inside the step that is being traced.
pub(crate) fn enter(store: &Path) -> bool {
    let is_accepted = send(&Message::Enter(path_to_bytes(store))) == YES;
    IS_ENTERED.store(is_accepted, Relaxed);
    unseen::set(false);
    is_accepted
}

pub(crate) fn is_entered() -> bool {
    IS_ENTERED.load(Relaxed)
}

/// Call it when the lookup is over.
pub(crate) fn look_away() {
    if is_entered() {
        send(&Message::LookAway);
        unseen::set(true);
    }
}

pub(crate) fn bequeath(inheritance: Inheritance) {
    send(&Message::Bequeath(inheritance.into()));
}

/// The calls of this process's descendants, as the outer tracer passes them on.
pub(super) struct PassedOn(PipeReader);

/// A call is its id, its thread, its number, its architecture and its six arguments.
type Words = [[u8; 8]; 10];

pub(super) fn encode(call: &libc::seccomp_notif) -> Words {
    let start = [
        call.id,
        call.pid.into(),
        call.data.nr as u64,
        call.data.arch.into(),
    ];
    std::array::from_fn(|at| {
        start
            .get(at)
            .unwrap_or_else(|| &call.data.args[at - start.len()])
            .to_ne_bytes()
    })
}

impl PassedOn {
    pub(super) fn start() -> io::Result<(Self, Listener)> {
        let (reader, writer) = io::pipe()?;
        match ask_for_descriptor(&Message::Watch(writer.as_raw_fd())) {
            Some(listener) => Ok((Self(reader), listener.into())),
            None => Err(io::Error::other(
                "a step inside another cannot be traced on this system",
            )),
        }
    }

    /// `None` after [`stop`].
    pub(super) fn next(&mut self) -> Option<libc::seccomp_notif> {
        let mut words = Words::default();
        self.0.read_exact(words.as_flattened_mut()).ok()?;
        let [id, thread, number, arch, args @ ..] = words.map(u64::from_ne_bytes);
        let data = libc::seccomp_data {
            nr: number as i32,
            arch: arch as u32,
            instruction_pointer: 0,
            args,
        };
        Some(libc::seccomp_notif {
            id,
            pid: thread as u32,
            flags: 0,
            data,
        })
    }
}

/// Ends the passing on. Returns whether a signal may have made one of the calls fail.
pub(super) fn stop() -> bool {
    send(&Message::Unwatch);
    send(&Message::Doubt) == YES
}

/// The filter shows only the use of descriptors that the outermost step was handed too.
pub(super) fn shows_use_of(descriptors: Vec<RawFd>) -> bool {
    descriptors.is_empty() || send(&Message::Shows(descriptors)) == YES
}
