//! The process that a step sees in place of a program with privileges of its own.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use autocache_core::record::Exit;
use rustix::fs::{Mode, OFlags};

use super::super::outer::{self, Message};
use super::super::tracee::inheritable_descriptors;
use super::{END, PROOF, command};
use crate::platform::linux::descriptors::{receive, send};
use crate::platform::unix::inherited::was_ignored;
use crate::platform::unix::signals::{self, Signals};
use crate::platform::{self, become_command};

pub(super) fn run(path: &Path, words: &[OsString]) -> io::Result<Exit> {
    // Undo what Rust's runtime did, since the starter copies our state.
    platform::close_again_on_exec();
    if !was_ignored(libc::SIGPIPE) {
        signals::reset(libc::SIGPIPE);
    }
    let shown = path.canonicalize().unwrap_or_else(|_| path.into());
    outer::send(&Message::Privileged(shown.display().to_string()));
    let (signals, files) = (Signals::catch(), inheritable_descriptors()?);
    let started = outer::ask_for_descriptor(&Message::StartOutside)
        .and_then(|socket| Some((start(&socket, &files).ok()?, socket)));
    let Some((program, socket)) = started else {
        if let Some(signal) = signals.caught() {
            return Ok(Exit::Signal(signal));
        }
        // Either no tracer is there, or it sees this and warns of the lost privileges.
        let mut command = command(path, words)?;
        platform::pass_on_inheritance(&mut command, std::env::vars_os().collect());
        return become_command(command);
    };
    signals.forward_to(program);
    // When the program closes a pipe, the other end has to notice.
    for file in files {
        // SAFETY: nothing in this process owns an inherited descriptor, or uses one from here on.
        unsafe { libc::close(file) };
    }
    let status = ExitStatus::from_raw(receive(&socket)?.0);
    let code = Exit::Code(status.code().unwrap_or(1));
    Ok(status.signal().map_or(code, Exit::Signal))
}

/// Returns the program's process id.
fn start(socket: &OwnedFd, files: &[RawFd]) -> io::Result<i32> {
    let starters_stdin = format!("/proc/{}/fd/0", receive(socket)?.0);
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let proof = rustix::fs::open(starters_stdin, flags, Mode::empty())?;
    send(socket, PROOF, &[proof.as_fd()])?;
    for &number in files {
        // SAFETY: the descriptor is open, and this process has no other thread to close it.
        send(socket, number, &[unsafe { BorrowedFd::borrow_raw(number) }])?;
    }
    send(socket, END, &[])?;
    Ok(receive(socket)?.0)
}
