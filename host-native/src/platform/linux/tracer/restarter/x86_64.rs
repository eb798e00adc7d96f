//! Changes the result of an interrupted call from "restart if the handler asks for it" to "always restart".

use std::ffi::{c_int, c_long};

use libc::*;

use super::{is_restarted, request};

// The kernel's own codes for an interrupted call, from linux/errno.h. A program never sees them.
const RESTART_IF_ASKED: i64 = -512;
const RESTART_ALWAYS: i64 = -513;
const RESTART_UNLESS_HANDLED: i64 = -514;

/// The attached threads. On this architecture nothing has to be remembered about them.
#[derive(Default)]
pub(super) struct Threads {}

impl Threads {
    pub(super) fn resume(&self, thread: pid_t) -> bool {
        request(PTRACE_CONT as _, thread, 0)
    }

    pub(super) fn resume_with_signal(&mut self, thread: pid_t, signal: c_int) -> bool {
        // SAFETY: the structure holds only integers.
        let mut registers: user_regs_struct = unsafe { std::mem::zeroed() };
        if request(PTRACE_GETREGS as _, thread, &raw mut registers as usize)
            && let Some(result) = new_result(thread, &registers)
        {
            registers.rax = result as u64;
            request(PTRACE_SETREGS as _, thread, &raw mut registers as usize);
        }
        request(PTRACE_CONT as _, thread, signal as usize)
    }
}

/// What to put in place of the result of an interrupted call, if anything.
#[allow(non_upper_case_globals)]
fn new_result(thread: pid_t, registers: &user_regs_struct) -> Option<i64> {
    let (number, result) = (registers.orig_rax as c_long, registers.rax as i64);
    match number {
        // A traced process is woken even by signals that it ignores, and these calls never restart by themselves.
        SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_rt_sigtimedwait => {
            (result == -i64::from(EINTR)).then_some(RESTART_UNLESS_HANDLED)
        }
        _ if result != RESTART_IF_ASKED => None,
        _ => is_restarted(thread, number, [registers.rdi, registers.rsi]).then_some(RESTART_ALWAYS),
    }
}
