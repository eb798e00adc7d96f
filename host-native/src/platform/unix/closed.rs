//! Standard streams that the caller closed. Rust opens `/dev/null` in their place before `main`, which a step must not inherit.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::stdio::{stderr, stdin, stdout};

static CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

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
