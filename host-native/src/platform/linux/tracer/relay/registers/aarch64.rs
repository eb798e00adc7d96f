//! The registers of a stopped thread on AArch64.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_long, c_uint};
use std::io;

use libc::{NT_PRSTATUS, iovec, pid_t};

use super::ptrace::{ask, request};

/// `NT_ARM_SYSTEM_CALL`, the set that holds the number of the current call.
const CALL_NUMBER: c_int = 0x404;
/// The length of the instruction `svc`.
const CALL_LENGTH: u64 = 4;
// Places in `user_pt_regs`.
const NUMBER: usize = 8;
const STACK: usize = 31;
const INSTRUCTION: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Registers([u64; 34]);

impl Registers {
    pub(super) fn of(thread: pid_t) -> io::Result<Self> {
        let mut values = [0; 34];
        transfer(request::GET_SET, thread, NT_PRSTATUS, &mut values)?;
        Ok(Self(values))
    }

    pub(super) fn store(&self, thread: pid_t) -> io::Result<()> {
        transfer(request::SET_SET, thread, NT_PRSTATUS, &mut { self.0 })
    }

    pub(super) fn stack(&self) -> u64 {
        self.0[STACK]
    }

    pub(super) fn set_result(&mut self, result: i64) {
        self.0[0] = result as u64;
    }

    pub(super) fn set_arguments(&mut self, arguments: &[u64]) {
        self.0[..arguments.len()].copy_from_slice(arguments);
    }

    /// Moves back to the instruction that made a call, which is then to make the one with this `number`.
    pub(super) fn rewind(&mut self, number: c_long) {
        self.0[INSTRUCTION] -= CALL_LENGTH;
        self.0[NUMBER] = number as u64;
    }
}

/// Gives a call that has not been carried out a `result` in its place.
pub(super) fn skip_call(thread: pid_t, result: i64) -> io::Result<()> {
    let mut registers = Registers::of(thread)?;
    registers.set_result(result);
    registers.store(thread)?;
    transfer(request::SET_SET, thread, CALL_NUMBER, &mut [-1_i32])
}

/// A traced thread is woken even by signals that it ignores. Here a call that has failed for that cannot be made again,
/// since its result has replaced its first argument.
pub(super) fn undo_waking(_thread: pid_t) -> io::Result<()> {
    Ok(())
}

/// Reads or writes one set of registers, as an array of integers.
fn transfer<T>(what: c_uint, thread: pid_t, set: c_int, values: &mut [T]) -> io::Result<()> {
    let mut place = iovec {
        iov_base: values.as_mut_ptr().cast(),
        iov_len: size_of_val(values),
    };
    // SAFETY: `place` describes `values`, which outlives the call and may hold any bits.
    unsafe { ask(what, thread, set as u64, &raw mut place as u64) }.map(drop)
}
