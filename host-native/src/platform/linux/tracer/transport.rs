//! Chooses how a step's calls reach the tracer, or names what keeps them from it.
#![allow(unsafe_code)]

use std::ffi::c_long;
use std::io;
use std::sync::LazyLock;

use autocache_core::base::{Cause, Reason};
use libc::*;

use super::tracee::{self, Tracee};
use super::{filter, listener, outer, relay};

pub(super) enum Transport {
    /// Seccomp user notification.
    Listener,
    /// `SECCOMP_RET_TRACE`, through the [`relay`]. A filter above ours takes the calls on sockets that are `hidden`.
    Relay { hidden: Vec<c_long> },
}

/// The relay can see these calls even if a filter above ours takes them. WSL2's takes `bind`.
const ON_SOCKETS: &[c_long] = &[
    SYS_bind,
    SYS_connect,
    SYS_accept,
    SYS_accept4,
    SYS_sendto,
    SYS_sendmsg,
    SYS_sendmmsg,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_recvmmsg,
];

/// A trace that lacked one of these calls could give a stale hit.
#[rustfmt::skip]
const ESSENTIAL: &[&[c_long]] = &[
    &[
        SYS_openat, SYS_openat2, SYS_newfstatat, SYS_statx, SYS_readlinkat, SYS_faccessat, SYS_faccessat2, SYS_execve,
        SYS_execveat, SYS_getdents64, SYS_chdir, SYS_fchdir, SYS_mkdirat, SYS_symlinkat, SYS_mknodat, SYS_unlinkat,
        SYS_renameat, SYS_renameat2, SYS_linkat, SYS_truncate, SYS_fchmod, SYS_fchmodat, SYS_utimensat, SYS_fchownat,
        SYS_setxattr, SYS_getxattr, SYS_socket, SYS_uname, SYS_sysinfo,
    ],
    #[cfg(target_arch = "x86_64")]
    &[
        SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_symlink, SYS_mknod, SYS_unlink,
        SYS_rmdir, SYS_rename, SYS_link, SYS_chmod,
    ],
];

/// Whether a step can be traced here.
pub(crate) fn is_available() -> bool {
    check().is_ok()
}

/// Fails with the reason why no step can be traced here.
pub(crate) fn check() -> Result<(), Reason> {
    static SIGHT: LazyLock<Result<(), &str>> = LazyLock::new(tracee::look_into_children);
    let refuse = |cause: &str| Cause::NoTracer.about(cause);
    SIGHT.map_err(refuse)?;
    match outer::is_entered() {
        true => Ok(()),
        false => chosen().as_ref().map(drop).map_err(|cause| refuse(cause)),
    }
}

pub(super) fn chosen() -> &'static Result<Transport, String> {
    static CHOICE: LazyLock<Result<Transport, String>> = LazyLock::new(choose);
    &CHOICE
}

pub(super) fn is_relayed() -> bool {
    matches!(chosen(), Ok(Transport::Relay { .. }))
}

fn choose() -> Result<Transport, String> {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let version = release.split(|c: char| !c.is_ascii_digit()).take(2);
    // An older listener does not report the end of its last process.
    if (version.map(|number| number.parse().unwrap_or(0u32))).lt([5, 8]) {
        return Err(format!("Linux {release} is older than 5.8"));
    }
    // SAFETY: this only asks for the calling thread's mode.
    if unsafe { prctl(PR_GET_SECCOMP) } == 0 {
        return Ok(Transport::Listener);
    }
    // A filter above us may forbid a call, or have the one listener. A thread's own filters end with it.
    let trial = std::thread::Builder::new().spawn(try_filters);
    let trial = trial.map_err(|error| format!("a thread cannot be started: {error}"))?;
    trial.join().expect("the trial does not panic")
}

fn try_filters() -> Result<Transport, String> {
    let no_listener = match listener::load(&mut [filter::ALLOW]) {
        Ok(_) => return Ok(Transport::Listener),
        Err(error) if error.raw_os_error() == Some(EBUSY) => {
            "another program holds the seccomp listener"
        }
        Err(_) => "a seccomp listener is refused",
    };
    let debugger = Tracee(std::process::id()).field("status", "TracerPid");
    let is_ptrace_allowed = relay::is_ptrace_allowed();
    relay::load(&mut relay::trial_filter())
        .map_err(|error| format!("seccomp filters are refused: {error}"))?;
    if !is_ptrace_allowed {
        return Err(format!("{no_listener}, and ptrace is refused"));
    }
    if debugger.is_some_and(|debugger| debugger != "0") {
        return Err(format!(
            "{no_listener}, and a debugger or another tracer is attached"
        ));
    }
    if let Some(number) = ESSENTIAL.concat().into_iter().find(is_hidden) {
        return Err(format!(
            "{no_listener}, and a filter above AutoCache's takes system call {number}"
        ));
    }
    let hidden = ON_SOCKETS.iter().copied().filter(is_hidden).collect();
    Ok(Transport::Relay { hidden })
}

/// Whether a call is carried out although the trial filter asks for a ptracer, which gives `ENOSYS` where there is none.
/// That is so if another filter sends it to a listener, since the kernel ranks that answer higher.
fn is_hidden(&number: &c_long) -> bool {
    const BAD: c_long = -1;
    // SAFETY: no argument is a valid address or descriptor, so the call does nothing.
    unsafe { syscall(number, BAD, BAD, BAD, BAD, BAD, BAD) };
    // A call that a filter always refuses reaches no file.
    let error = io::Error::last_os_error().raw_os_error();
    !matches!(error, Some(ENOSYS | EPERM))
}
