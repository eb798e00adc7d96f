//! How a step inside a traced step talks to that step's tracer. `nesting` is the other side.
//!
//! A process can have only one listener, and one thread records for all the steps under it. So the inner step hands its recording
//! to the outermost tracer, and takes it back when its command has ended. A message is a system call that only a tracer understands.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use autocache_core::base::Reason;
use autocache_core::trace::{Inheritance, Recording};
use serde::{Deserialize, Serialize};

use super::step::{Recorded, Terms};
use crate::platform::path_to_bytes;
use crate::platform::shared::NO_FOLDER;
use crate::platform::system::unseen;

/// The mode of a `faccessat` that carries a message. It changes with the messages, so that two releases do not misread each other.
pub(super) const MESSAGE: i32 = 0x0ac0_0004;

/// A recording has no fixed format, so a step is cached only inside a step of the same release.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The call's result for a message that was accepted, or whose answer is yes.
pub(super) const YES: i64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) enum Message<'a> {
    /// This process is about to look a step up in this store. What it looks at and restores elsewhere is the outer step's too.
    Enter {
        version: &'a str,
        #[serde(with = "serde_bytes")]
        store: &'a [u8],
    },
    /// What this process itself does from now on is no part of the outer step.
    LookAway,
    Bequeath(Box<Inheritance>),
    /// Asks the tracer to fill this recording with the calls of this process's descendants.
    Watch(Terms, #[serde(with = "serde_bytes")] &'a [u8]),
    /// Ends that. The result is the length of an encoded [`Parcel`].
    Unwatch,
    /// Asks for that parcel to be written at this address.
    Fetch(u64),
    /// This process stands in for the program at this path, which has privileges of its own.
    Privileged(String),
    /// Asks the outermost tracer to start that program outside its filter. The result is a socket to the process that does so.
    StartOutside,
}

/// A [`Recorded`] on its way back.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel<'a> {
    pub warning: Option<Reason>,
    #[serde(with = "serde_bytes")]
    pub recording: &'a [u8],
}

static IS_ENTERED: AtomicBool = AtomicBool::new(false);

pub(super) fn send(message: &Message) -> i64 {
    let text = postcard::to_allocvec(message).expect("a message is plain data");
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

/// Call it first if the preloaded library has put this process in front of a step. A tracer then ignores it until it looks a step up.
pub fn start_in_front_of_step() {
    if super::is_watched() {
        unseen::turn_on();
    }
}

/// Asks to use the cache inside the step that is being traced.
pub(crate) fn enter(store: &Path) -> bool {
    let is_accepted = send(&Message::Enter {
        version: VERSION,
        store: &path_to_bytes(store),
    }) == YES;
    IS_ENTERED.store(is_accepted, Relaxed);
    if is_accepted {
        unseen::start_lookup(store);
    }
    is_accepted
}

pub(crate) fn is_entered() -> bool {
    IS_ENTERED.load(Relaxed)
}

/// Call it when the lookup is over.
pub(crate) fn look_away() {
    if is_entered() {
        send(&Message::LookAway);
        unseen::turn_on();
    }
}

pub(crate) fn bequeath(inheritance: Inheritance) {
    send(&Message::Bequeath(inheritance.into()));
}

pub(super) fn watch(recording: &Recording, terms: Terms) -> io::Result<()> {
    match send(&Message::Watch(terms, &recording.to_bytes())) {
        YES => Ok(()),
        _ => Err(io::Error::other(
            "it runs as another user or in another namespace than the step around it",
        )),
    }
}

/// Takes back the recording that [`watch`] handed over.
pub(super) fn unwatch() -> io::Result<Recorded> {
    let fetch = || {
        let mut bytes = vec![0; send(&Message::Unwatch).try_into().ok()?];
        send(&Message::Fetch(
            bytes.as_mut_ptr().expose_provenance() as u64
        ));
        let Parcel { warning, recording } = postcard::from_bytes(&bytes).ok()?;
        let recording = Recording::from_bytes(recording)?;
        Some(Recorded { recording, warning })
    };
    fetch().ok_or_else(|| io::Error::other("the tracer of the step around it has stopped"))
}
