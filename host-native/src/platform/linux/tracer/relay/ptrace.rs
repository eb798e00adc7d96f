//! Requests to the kernel about a thread that the relay has attached to.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_long, c_uint};
use std::io;

use libc::*;

use super::super::tracee::Tracee;

/// The requests, with one type for every C library.
pub(super) mod request {
    use std::ffi::c_uint;

    macro_rules! requests {
        ($($name:ident = $number:expr,)*) => { $(pub(in super::super) const $name: c_uint = $number;)* };
    }
    requests! {
        TRACE_ME = 0, PEEK_TEXT = 1, PEEK_USER = 3, POKE_TEXT = 4, POKE_USER = 6, CONTINUE = 7, KILL = 8, STEP = 9,
        GET_REGISTERS = 12, SET_REGISTERS = 13, GET_FLOATS = 14, SET_FLOATS = 15, ATTACH = 16, DETACH = 17, TO_CALL = 24,
        SET_OPTIONS = 0x4200, GET_MESSAGE = 0x4201, GET_SIGNAL = 0x4202, SET_SIGNAL = 0x4203, GET_SET = 0x4204,
        SET_SET = 0x4205, SEIZE = 0x4206, INTERRUPT = 0x4207, LISTEN = 0x4208, GET_MASK = 0x420a, SET_MASK = 0x420b,
        GET_CALL = 0x420e,
    }
}

/// What `wait` gives as the signal of a stop at a call's entry or exit.
pub(super) const AT_CALL: c_int = SIGTRAP | 0x80;

/// If the relay were killed and its threads were not, their calls would fail and the step might go on to a wrong result.
pub(super) const OPTIONS: c_int = PTRACE_O_TRACESECCOMP
    | PTRACE_O_TRACECLONE
    | PTRACE_O_TRACEFORK
    | PTRACE_O_TRACEVFORK
    | PTRACE_O_TRACEEXEC
    | PTRACE_O_TRACESYSGOOD
    | PTRACE_O_EXITKILL;

/// Where in a call a thread has stopped.
pub(super) enum Stage {
    Entry(seccomp_data),
    /// With the data of the filter's answer.
    Filter(seccomp_data, u32),
    Exit(i64),
}

/// Makes a request as the system call takes it.
///
/// # Safety
///
/// Where the request reads or writes our memory, `address` and `data` must point at enough of it.
pub(super) unsafe fn ask(what: c_uint, thread: pid_t, address: u64, data: u64) -> io::Result<i64> {
    // SAFETY: the caller vouches for the pointers.
    match unsafe {
        syscall(
            SYS_ptrace,
            c_long::from(what),
            c_long::from(thread),
            address,
            data,
        )
    } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

fn tell(what: c_uint, thread: pid_t, number: c_int) -> io::Result<()> {
    // SAFETY: each caller in this file makes a request that takes only a number.
    unsafe { ask(what, thread, 0, number as u64) }.map(drop)
}

/// Whether no filter refuses the system call. The kernel itself only fails to find thread 0.
pub(in super::super) fn is_ptrace_allowed() -> bool {
    seize(0).is_err_and(|error| error.raw_os_error() == Some(ESRCH))
}

pub(super) fn seize(thread: pid_t) -> io::Result<()> {
    tell(request::SEIZE, thread, OPTIONS)
}

/// How far a thread is to run.
#[derive(Clone, Copy, PartialEq, Default)]
pub(super) enum Pace {
    #[default]
    Freely,
    /// To the next entry or exit of a call.
    ToCall,
    OneInstruction,
    /// It stays stopped by job control, and reports `SIGCONT`.
    Listening,
}

// The next three fail only for a thread that has been killed, whose end `wait` then reports.

pub(super) fn resume(thread: pid_t, pace: Pace, signal: c_int) {
    let what = match pace {
        Pace::Freely => request::CONTINUE,
        Pace::ToCall => request::TO_CALL,
        Pace::OneInstruction => request::STEP,
        Pace::Listening => request::LISTEN,
    };
    let _ = tell(what, thread, signal);
}

/// Makes a thread stop soon. A call in which it waits starts again afterwards.
pub(super) fn interrupt(thread: pid_t) {
    let _ = tell(request::INTERRUPT, thread, 0);
}

pub(super) fn add_options(thread: pid_t, options: c_int) {
    let _ = tell(request::SET_OPTIONS, thread, OPTIONS | options);
}

/// The new thread at a `fork` or the like, or the thread's former id at an `exec`.
pub(super) fn other_thread(thread: pid_t) -> Option<pid_t> {
    let mut message = 0_u64;
    // SAFETY: the kernel writes one word.
    unsafe { ask(request::GET_MESSAGE, thread, 0, &raw mut message as u64) }.ok()?;
    Some(message as pid_t)
}

/// Sets which signals a thread blocks, and returns which it did.
pub(super) fn swap_mask(thread: pid_t, new: u64) -> io::Result<u64> {
    let mut old = 0_u64;
    // SAFETY: the kernel's signal mask is one word.
    unsafe {
        ask(request::GET_MASK, thread, 8, &raw mut old as u64)?;
        ask(request::SET_MASK, thread, 8, &raw const new as u64)?;
    }
    Ok(old)
}

pub(super) fn stage(thread: pid_t) -> Option<Stage> {
    // This is `struct ptrace_syscall_info`.
    let mut words = [0_u64; 11];
    let (size, place) = (size_of_val(&words) as u64, &raw mut words as u64);
    // SAFETY: the kernel writes at most `size` bytes.
    unsafe { ask(request::GET_CALL, thread, size, place) }.ok()?;
    let [head, instruction_pointer, _stack, number, args @ .., data] = words;
    let call = seccomp_data {
        nr: number as i32,
        arch: (head >> 32) as u32,
        instruction_pointer,
        args,
    };
    match head as u8 {
        1 => Some(Stage::Entry(call)),
        2 => Some(Stage::Exit(number as i64)),
        3 => Some(Stage::Filter(call, data as u32)),
        _ => None,
    }
}

/// The next thread that has stopped or ended, with its status. `None` if `flags` has `WNOHANG` and there is none yet.
pub(super) fn next_change(flags: c_int) -> io::Result<Option<(pid_t, c_int)>> {
    let mut status = 0;
    // SAFETY: the kernel writes one integer.
    match unsafe { waitpid(-1, &mut status, flags | __WALL) } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        thread => Ok(Some((thread, status))),
    }
}

/// Sends a signal to one thread.
pub(super) fn signal_thread(thread: pid_t, signal: c_int) {
    // SAFETY: the call takes only numbers. An attached thread keeps its id until we have waited for it.
    unsafe { syscall(SYS_tkill, thread, signal) };
}

/// A process id from a thread's status, such as `Tgid` or `PPid`. It is 0 for a thread that has gone.
pub(super) fn relative(thread: pid_t, name: &str) -> pid_t {
    let text = Tracee(thread as u32).field("status", name);
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}
