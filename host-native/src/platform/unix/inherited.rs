//! What this process inherited and Rust's runtime or our own work changes. A command that we start has to inherit it as we did.

#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::stdio::{stderr, stdin, stdout};

use crate::platform::system::process::{environment, ignore_signal, is_signal_ignored};

/// The standard streams that were closed. Rust opens `/dev/null` in their place before `main`.
static CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
/// A bit for each signal that was ignored, with signal 1 in the lowest.
static IGNORED: AtomicU64 = AtomicU64::new(0);

// SAFETY: the loader calls each pointer in this section once before `main`, and `look` needs nothing of Rust's runtime.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static LOOK: extern "C" fn() = look;

extern "C" fn look() {
    for (descriptor, closed) in (0..).zip(&CLOSED) {
        // SAFETY: `F_GETFD` takes no pointer, and fails harmlessly on a closed descriptor.
        closed.store(
            unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == -1,
            Relaxed,
        );
    }
    for signal in crate::platform::system::process::SIGNALS_THAT_WE_CHANGE {
        IGNORED.fetch_or(
            u64::from(is_signal_ignored(signal)) << (signal - 1),
            Relaxed,
        );
    }
}

/// Whether each of stdin, stdout and stderr was closed when this process started.
pub(crate) fn closed_streams() -> [bool; 3] {
    CLOSED.each_ref().map(|closed| closed.load(Relaxed))
}

/// Lets the next program find closed what we did.
pub(crate) fn close_again_on_exec() {
    for (stream, was_closed) in [stdin(), stdout(), stderr()]
        .into_iter()
        .zip(closed_streams())
    {
        if was_closed {
            // It cannot fail on an open descriptor.
            let _ = fcntl_setfd(stream, FdFlags::CLOEXEC);
        }
    }
}

pub(in crate::platform) fn was_ignored(signal: c_int) -> bool {
    IGNORED.load(Relaxed) >> (signal - 1) & 1 == 1
}

/// Makes `command` ignore the signals that our caller ignored, and gives it these variables in this order. `Command` would sort them,
/// and keep only one of two with the same name. Its own methods for variables must not be used as well.
pub(crate) fn pass_on_inheritance(command: &mut Command, variables: Vec<(OsString, OsString)>) {
    let entries = variables.iter().filter_map(|(name, value)| {
        CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()).ok()
    });
    // The list is never freed, since it stays our own environment if we try to become the command and fail.
    let list = entries.map(CString::into_raw).chain([std::ptr::null_mut()]);
    let list = Vec::from_iter(list).leak().as_mut_ptr() as usize;
    let inherit = move || {
        (1..=64)
            .filter(|&signal| was_ignored(signal))
            .for_each(ignore_signal);
        // SAFETY: the list is valid for good and ends in a null. No other thread reads the environment while a command starts.
        unsafe { *environment() = list as *mut *mut c_char };
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(inherit) };
}
