//! Gives a stopped thread a descriptor.
//!
//! `ptrace` has no request for that. So the thread is made to connect to the relay and receive the file, with calls that the relay puts
//! in its registers. It then makes its own call again, and stops where it was.

use std::collections::VecDeque;
use std::ffi::{c_int, c_long};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use libc::*;
use rustix::net::sockopt::socket_peercred;

use super::super::tracee::Tracee;
use super::ptrace::{self, AT_CALL, Pace, Stage};
use super::registers::{Registers, skip_call};
use super::threads::Call;
use crate::platform::linux::descriptors::send;

/// How far below the stack pointer our structures go. A function may use the first 128 bytes there.
const DEPTH: u64 = 256;

/// Returns the file's number in the thread. What other threads do meanwhile is added to `put_off`.
pub(super) fn give(
    call: &Call,
    file: &OwnedFd,
    put_off: &mut VecDeque<(pid_t, c_int)>,
) -> io::Result<c_int> {
    let thread = call.thread;
    let mut puppet = Puppet {
        thread,
        own: Registers::of(thread)?,
        put_off,
    };
    let mask = ptrace::swap_mask(thread, u64::MAX)?;
    skip_call(thread, 0)?;
    puppet.finish_call()?;
    let number = puppet.fetch(file);
    puppet.start_call(call.data.nr.into(), &call.data.args)?;
    while !matches!(puppet.advance()?, Some(Stage::Filter(..))) {}
    ptrace::swap_mask(thread, mask)?;
    number
}

/// A thread that makes calls for the relay.
struct Puppet<'a> {
    thread: pid_t,
    /// The registers at the thread's own call.
    own: Registers,
    put_off: &'a mut VecDeque<(pid_t, c_int)>,
}

impl Puppet<'_> {
    fn fetch(&mut self, file: &OwnedFd) -> io::Result<c_int> {
        let kind = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
        let socket = self.call(SYS_socket, &[AF_UNIX as u64, kind as u64, 0])?;
        let number = self.fetch_through(socket, file);
        self.call(SYS_close, &[socket])?;
        number
    }

    fn fetch_through(&mut self, socket: u64, file: &OwnedFd) -> io::Result<c_int> {
        let (memory, place) = (Tracee(self.thread as u32), (self.own.stack() - DEPTH) & !7);
        let name = format!("autocache-{:x}", fastrand::u128(..));
        let door = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        let address = [&(AF_UNIX as u16).to_ne_bytes()[..], &[0], name.as_bytes()].concat();
        memory.write(place, &address)?;
        self.call(SYS_connect, &[socket, place, address.len() as u64])?;
        door.set_nonblocking(true)?;
        let (near, _) = door.accept()?;
        // Any process can connect to an abstract name.
        if socket_peercred(&near)?.pid.as_raw_pid() != ptrace::relative(self.thread, "Tgid") {
            return Err(io::Error::from_raw_os_error(EPERM));
        }
        send(&near, 0, &[file.as_fd()])?;

        let [vector, text, control] = [7, 9, 10].map(|words| place + 8 * words);
        // A `msghdr`, its `iovec`, room for the text, and room for a `cmsghdr` with one descriptor.
        let words = [0, 0, vector, 1, control, 24, 0, text, 8, 0, 0, 0, 0];
        memory.write(place, words.map(u64::to_ne_bytes).as_flattened())?;
        self.call(SYS_recvmsg, &[socket, place, MSG_CMSG_CLOEXEC as u64])?;
        match memory.read_words::<3>(control)? {
            [0, ..] => Err(io::Error::from_raw_os_error(EMFILE)),
            [_, _, number] => Ok(number as c_int),
        }
    }

    fn call(&mut self, number: c_long, arguments: &[u64]) -> io::Result<u64> {
        self.start_call(number, arguments)?;
        let result = self.finish_call()?;
        u64::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result as c_int))
    }

    fn start_call(&self, number: c_long, arguments: &[u64]) -> io::Result<()> {
        let mut registers = self.own;
        registers.rewind(number);
        registers.set_arguments(arguments);
        registers.store(self.thread)
    }

    fn finish_call(&mut self) -> io::Result<i64> {
        loop {
            if let Some(Stage::Exit(result)) = self.advance()? {
                return Ok(result);
            }
        }
    }

    /// Runs the thread to its next stop.
    fn advance(&mut self) -> io::Result<Option<Stage>> {
        ptrace::resume(self.thread, Pace::ToCall, 0);
        while let Some((thread, status)) = ptrace::next_change(0)? {
            let (is_ours, event) = (thread == self.thread, status >> 16);
            // Another thread's `exec` ends this one, and may take its id.
            if !is_ours || !WIFSTOPPED(status) || event == PTRACE_EVENT_EXEC {
                self.put_off.push_back((thread, status));
                match is_ours {
                    true => break,
                    false => continue,
                }
            }
            // A signal that cannot be blocked is passed on.
            if event == 0 && WSTOPSIG(status) != AT_CALL {
                ptrace::resume(thread, Pace::ToCall, WSTOPSIG(status));
                continue;
            }
            return Ok(ptrace::stage(thread));
        }
        Err(io::Error::from_raw_os_error(ESRCH))
    }
}
