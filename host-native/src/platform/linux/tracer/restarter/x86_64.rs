//! Changes the result of an interrupted call, in the registers of a stopped thread.

use std::ffi::{OsStr, c_int, c_long};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use libc::*;

use super::super::calls;
use super::{Tracee, request};

// The kernel's own codes for an interrupted call, from linux/errno.h. A program never sees them.
const RESTART_IF_ASKED: i64 = -512;
const RESTART_ALWAYS: i64 = -513;
const RESTART_UNLESS_HANDLED: i64 = -514;

pub(super) fn restart_call(thread: pid_t) {
    // SAFETY: the structure holds only integers.
    let mut registers: user_regs_struct = unsafe { std::mem::zeroed() };
    if !request(PTRACE_GETREGS as _, thread, &raw mut registers as usize) {
        return;
    }
    let arguments = [registers.rdi, registers.rsi];
    if let Some(result) = new_result(
        Tracee(thread as u32),
        registers.orig_rax as c_long,
        arguments,
        registers.rax as i64,
    ) {
        registers.rax = result as u64;
        request(PTRACE_SETREGS as _, thread, &raw mut registers as usize);
    }
}

/// What to put in place of the `result` of an interrupted call, if anything.
#[allow(non_upper_case_globals)]
fn new_result(
    tracee: Tracee,
    number: c_long,
    [first, second]: [u64; 2],
    result: i64,
) -> Option<i64> {
    // Opening a FIFO waits for its other end, and a signal may rightly end that wait.
    let is_fifo = |folder: c_int, address: u64| {
        let name = tracee.read_text(address).unwrap_or_default();
        let path = Path::new(&tracee.descriptor_link(folder)).join(OsStr::from_bytes(&name));
        path.metadata().is_ok_and(|file| file.file_type().is_fifo())
    };
    match number {
        // A traced process is woken even by signals that it ignores, and these calls never restart by themselves.
        SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_rt_sigtimedwait => {
            (result == -i64::from(EINTR)).then_some(RESTART_UNLESS_HANDLED)
        }
        _ if result != RESTART_IF_ASKED => None,
        SYS_connect => None,
        SYS_open | SYS_creat if is_fifo(AT_FDCWD, first) => None,
        SYS_openat | SYS_openat2 if is_fifo(first as c_int, second) => None,
        _ => calls::is_watched(number).then_some(RESTART_ALWAYS),
    }
}
