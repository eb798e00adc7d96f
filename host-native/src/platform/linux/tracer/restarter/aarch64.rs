//! Delivers a signal just before a call, in place of during it.
//!
//! When a thread stops at a signal, this kernel has already moved it back to the `svc` instruction of the interrupted call, and keeps
//! to itself that the call is to fail if a handler runs. So the signal is held back. The thread enters the call again, which
//! `PTRACE_SYSEMU` skips, and is moved back once more. The signal is then sent again, and finds no call to interrupt.

use std::collections::HashMap;
use std::ffi::{c_int, c_long, c_uint};

use libc::*;

use super::{Tracee, is_restarted, request};

/// The libc crate lacks it for some C libraries.
const SYSEMU: c_uint = 31;
/// What `wait` gives as the signal of a stop at a call, under `PTRACE_O_TRACESYSGOOD`.
const AT_CALL: c_int = SIGTRAP | 0x80;
/// The instruction `svc #0`.
const SVC: [u8; 4] = 0xd400_0001_u32.to_le_bytes();

/// The signals of the attached threads that are on their way.
#[derive(Default)]
pub(super) struct Threads {
    held: HashMap<pid_t, Vec<siginfo_t>>,
    /// What each signal that was sent again first came with.
    resent: HashMap<(pid_t, c_int), siginfo_t>,
}

impl Threads {
    pub(super) fn resume(&self, thread: pid_t) -> bool {
        match self.held.contains_key(&thread) {
            true => request(SYSEMU, thread, 0),
            false => request(PTRACE_CONT as _, thread, 0),
        }
    }

    pub(super) fn resume_with_signal(&mut self, thread: pid_t, signal: c_int) -> bool {
        // SAFETY: both structures hold only integers.
        let (mut registers, mut details): (user_regs_struct, siginfo_t) =
            unsafe { std::mem::zeroed() };
        if !transfer(PTRACE_GETREGSET as _, thread, &mut registers) {
            return false;
        }
        if signal == AT_CALL {
            registers.pc -= SVC.len() as u64;
            transfer(PTRACE_SETREGSET as _, thread, &mut registers);
            self.resend(thread);
            return self.resume(thread);
        }
        let first = self.resent.remove(&(thread, signal));
        // No handler may run while a signal is held, or the handler's first call would be the one that is skipped.
        if self.held.contains_key(&thread) || (first.is_none() && is_at_call(thread, &registers)) {
            request(PTRACE_GETSIGINFO as _, thread, &raw mut details as usize);
            let held = self.held.entry(thread).or_default();
            held.push(first.unwrap_or(details));
            return self.resume(thread);
        }
        if let Some(first) = first {
            request(PTRACE_SETSIGINFO as _, thread, &raw const first as usize);
        }
        request(PTRACE_CONT as _, thread, signal as usize)
    }

    fn resend(&mut self, thread: pid_t) {
        for details in self.held.remove(&thread).unwrap_or_default() {
            // SAFETY: the call takes only numbers. The thread is stopped for us, so its id is still its own.
            unsafe { syscall(SYS_tkill, thread, details.si_signo) };
            self.resent.insert((thread, details.si_signo), details);
        }
    }
}

/// Whether the thread's next instruction makes a call that no signal should end.
fn is_at_call(thread: pid_t, registers: &user_regs_struct) -> bool {
    let (mut next, values) = ([0; 4], &registers.regs);
    Tracee(thread as u32).read(registers.pc, &mut next).is_ok()
        && next == SVC
        && is_restarted(thread, values[8] as c_long, [values[0], values[1]])
}

/// Reads or writes the thread's general registers.
fn transfer(what: c_uint, thread: pid_t, registers: &mut user_regs_struct) -> bool {
    let mut place = iovec {
        iov_base: std::ptr::from_mut(registers).cast(),
        iov_len: size_of::<user_regs_struct>(),
    };
    // SAFETY: `place` describes `registers`, which outlives the call.
    unsafe { ptrace(what as _, thread, NT_PRSTATUS as usize, &raw mut place) == 0 }
}
