//! What only Linux can tell about a running step.

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, tee};
use rustix::process::{Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

pub(in crate::platform) use super::file_watch::FileWatch;

/// Makes the step die with us, and makes its orphans our children.
pub(in crate::platform) fn tie_to_us(command: &mut Command) {
    // If this fails, orphans go unnoticed, as on other systems.
    let _ = set_child_subreaper(Some(getpid()));
    die_with_us(command);
}

/// `SIGKILL` cannot be passed on, so the system has to do it.
#[allow(unsafe_code)]
pub(in crate::platform) fn die_with_us(command: &mut Command) {
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Rust's runtime changes the first, and we the next two. The C library takes the last two when a thread starts.
pub(in crate::platform) const SIGNALS_THAT_WE_CHANGE: [c_int; 5] =
    [libc::SIGPIPE, libc::SIGCHLD, libc::SIGURG, 32, 33];

/// Sets the kernel's action for `signal` if `new` has one, and returns the old handler. The C library refuses to for its own signals.
#[allow(unsafe_code)]
pub(in crate::platform) fn swap_handler(
    signal: c_int,
    new: Option<libc::sighandler_t>,
) -> libc::sighandler_t {
    // The handler comes first, and the flags, the restorer and the mask may be zero.
    let (new, mut old) = (new.map(|handler| [handler, 0, 0, 0]), [0; 4]);
    let new = new
        .as_ref()
        .map_or(std::ptr::null(), |action| action.as_ptr());
    // SAFETY: both actions are as large as the kernel's, and no handler of ours is ever given.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, new, old.as_mut_ptr(), 8) };
    old[0]
}

pub(in crate::platform) fn is_signal_ignored(signal: c_int) -> bool {
    swap_handler(signal, None) == libc::SIG_IGN
}

pub(in crate::platform) fn ignore_signal(signal: c_int) {
    swap_handler(signal, Some(libc::SIG_IGN));
}

/// The address of the C library's pointer to the environment.
#[allow(unsafe_code)]
pub(in crate::platform) fn environment() -> *mut *mut *mut c_char {
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    &raw mut environ
}

/// Whether the terminal sent a signal, in which case the step has it too.
pub(in crate::platform) fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_KERNEL
}

/// Shrinks a pipe to one buffer, so that it is writable only when its reader has taken everything.
pub(in crate::platform) fn hold_one_piece(pipe: BorrowedFd) -> io::Result<()> {
    Ok(fcntl_setpipe_size(pipe, 1).map(drop)?)
}

/// Copies the first bytes of one pipe to another, and leaves them in the first.
pub(in crate::platform) fn copy_unread(
    from: BorrowedFd,
    to: BorrowedFd,
    most: usize,
) -> io::Result<usize> {
    Ok(tee(from, to, most, SpliceFlags::NONBLOCK)?)
}

/// The character set of the locale that the environment names. `None` if that locale cannot be loaded.
#[allow(unsafe_code)]
pub(crate) fn charset() -> Option<Vec<u8>> {
    // SAFETY: the name is a C string. The answer is one too, and is copied before its locale goes out of use and is freed.
    unsafe {
        let locale = libc::newlocale(libc::LC_CTYPE_MASK, c"".as_ptr(), std::ptr::null_mut());
        (!locale.is_null()).then(|| {
            // In a static program, `nl_langinfo_l` answers for the thread's locale and not for the one that it is given.
            let earlier = libc::uselocale(locale);
            let name = CStr::from_ptr(libc::nl_langinfo(libc::CODESET))
                .to_bytes()
                .to_vec();
            libc::uselocale(earlier);
            libc::freelocale(locale);
            name
        })
    }
}
