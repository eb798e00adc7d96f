//! The registers of a stopped thread on x86-64.
#![allow(unsafe_code)]

use std::ffi::c_long;
use std::io;

use libc::*;

use super::ptrace::{ask, request};

/// The kernel's code for a call that starts again unless a signal's handler runs.
const RESTART_UNLESS_HANDLED: i64 = -514;
/// The length of the instruction `syscall`.
const CALL_LENGTH: u64 = 2;

#[derive(Clone, Copy)]
pub(super) struct Registers(user_regs_struct);

impl Registers {
    pub(super) fn of(thread: pid_t) -> io::Result<Self> {
        // SAFETY: the structure holds only integers, and is the one that the request fills.
        unsafe {
            let mut values: user_regs_struct = std::mem::zeroed();
            ask(request::GET_REGISTERS, thread, 0, &raw mut values as u64)?;
            Ok(Self(values))
        }
    }

    pub(super) fn store(&self, thread: pid_t) -> io::Result<()> {
        // SAFETY: the structure is the one that the request reads.
        unsafe { ask(request::SET_REGISTERS, thread, 0, &raw const self.0 as u64) }.map(drop)
    }

    pub(super) fn stack(&self) -> u64 {
        self.0.rsp
    }

    pub(super) fn set_result(&mut self, result: i64) {
        self.0.rax = result as u64;
    }

    pub(super) fn set_arguments(&mut self, arguments: &[u64]) {
        let it = &mut self.0;
        let places = [
            &mut it.rdi,
            &mut it.rsi,
            &mut it.rdx,
            &mut it.r10,
            &mut it.r8,
            &mut it.r9,
        ];
        for (place, &argument) in places.into_iter().zip(arguments) {
            *place = argument;
        }
    }

    /// Moves back to the instruction that made a call, which is then to make the one with this `number`.
    pub(super) fn rewind(&mut self, number: c_long) {
        self.0.rip -= CALL_LENGTH;
        self.0.rax = number as u64;
    }
}

/// Gives a call that has not been carried out a `result` in its place.
pub(super) fn skip_call(thread: pid_t, result: i64) -> io::Result<()> {
    let mut registers = Registers::of(thread)?;
    registers.0.orig_rax = u64::MAX;
    registers.set_result(result);
    registers.store(thread)
}

/// A traced thread is woken even by signals that it ignores, and some calls never restart by themselves.
/// This makes such a call fail only if a handler runs.
#[allow(non_upper_case_globals)]
pub(super) fn undo_waking(thread: pid_t) -> io::Result<()> {
    let mut registers = Registers::of(thread)?;
    let never_restarts = matches!(
        registers.0.orig_rax as c_long,
        SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_rt_sigtimedwait | SYS_semop | SYS_semtimedop
            | SYS_io_getevents
            // These do not on a socket that has a time limit.
            | SYS_read | SYS_readv | SYS_write | SYS_writev | SYS_accept | SYS_accept4 | SYS_recvfrom | SYS_recvmsg
            | SYS_sendto | SYS_sendmsg
    );
    if never_restarts && registers.0.rax as i64 == -i64::from(EINTR) {
        registers.set_result(RESTART_UNLESS_HANDLED);
        registers.store(thread)?;
    }
    Ok(())
}
