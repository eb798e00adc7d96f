//! Starts the relay, and puts a step's first process under it and under the filter.
#![allow(unsafe_code)]

use std::ffi::c_long;
use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use libc::*;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sendmsg, socketpair};
use rustix::process::{PTracer, Pid, set_ptracer};

use super::super::filter::{ALLOW, ARCH};
use super::super::listener::{HANDOVER, Handover, Listener};
use super::Link;
use super::server::RELAY_OPTION;
use crate::platform;
use crate::platform::linux::descriptors::{self, send};

/// The data of `SECCOMP_RET_TRACE` for a call that the tracer has to see, and for one that only the relay has to.
/// Any other value comes from a filter that is not ours.
pub(super) const FOR_TRACER: u32 = 0xac01;
pub(super) const FOR_RELAY: u32 = 0xac02;

/// Makes `command` come under a relay and `program` just before its `exec`, and send the tracer's ends of the relay's sockets over
/// `socket`. If that fails, the error's number comes negated and with no socket, and the command runs unwatched.
pub(in super::super) fn install(
    command: &mut Command,
    program: Vec<sock_filter>,
    socket: UnixStream,
    hidden: &[c_long],
) {
    let (mut program, started) = (for_ptrace(program), spawn(hidden));
    let number = |error: &io::Error| error.raw_os_error().unwrap_or(EIO);
    let hook = move || {
        let (relay, calls, side) = match &started {
            Ok(started) => started,
            Err(error) => return send(&socket, -number(error), &[]),
        };
        if let Err(error) = submit(*relay, side) {
            return send(&socket, -number(&error), &[]);
        }
        let is_taken = send(&socket, relay.as_raw_pid(), &[calls.as_fd()])
            .and_then(|()| send(&socket, 0, &[side.as_fd()]))
            .and_then(|()| descriptors::receive(&socket));
        // Without the sockets, the tracer could not answer for the `exec`.
        if is_taken.is_err() {
            return Ok(());
        }
        // Under the filter, any other message would wait for a tracer that is still waiting for it.
        let error = load(&mut program).err().as_ref().map_or(0, number);
        let text = error.to_ne_bytes();
        sendmsg(
            &socket,
            &[IoSlice::new(&text)],
            &mut <_>::default(),
            HANDOVER,
        )?;
        Ok(())
    };
    // SAFETY: between fork and exec the hook only makes system calls; it takes no lock and allocates nothing.
    unsafe { command.pre_exec(hook) };
}

/// Receives what [`install`] sends.
pub(in super::super) fn receive(socket: &UnixStream) -> io::Result<Handover> {
    // The child has a copy of this end, so closing ours would not tell it.
    take_over(socket).inspect_err(|_| drop(socket.shutdown(Shutdown::Both)))
}

fn take_over(socket: &UnixStream) -> io::Result<Handover> {
    let refusal = |what, number| {
        let error = io::Error::from_raw_os_error(number);
        Err(io::Error::other(format!("{what} failed: {error}")))
    };
    let (relay, calls) = match descriptors::receive(socket) {
        Ok((error @ ..0, _)) => return refusal("attaching with ptrace", -error),
        Ok(first) => first,
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            return Ok(Handover::NeverStarted);
        }
        Err(error) => return Err(error),
    };
    let side = descriptors::receive(socket)?.1;
    let (Some(relay), Some(calls), Some(side)) = (Pid::from_raw(relay), calls, side) else {
        return refusal("connecting to the relay", EMFILE);
    };
    let link = Link::new(calls, side, relay);
    send(socket, 0, &[])?;
    match descriptors::receive(socket)?.0 {
        0 => Ok(Handover::Listener(Listener::Relayed(link))),
        error => refusal("installing the seccomp filter", error),
    }
}

/// Returns the relay, and our ends of the socket for calls and of the side socket.
///
/// The relay is our child before the step starts, so `supervise` leaves it to the tracer to notice the step's orphans.
fn spawn(hidden: &[c_long]) -> io::Result<(Pid, OwnedFd, OwnedFd)> {
    let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
    let pair = || socketpair(family, kind, SocketFlags::CLOEXEC, None);
    let ((calls, its_calls), (side, its_side)) = (pair()?, pair()?);
    let relay = platform::command("/proc/self/exe".as_ref(), "autocache".as_ref())
        .arg(RELAY_OPTION)
        .args(hidden.iter().map(c_long::to_string))
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"))
        .stdin(its_calls)
        .stdout(its_side)
        .stderr(Stdio::null())
        // Ctrl-C and Ctrl-Z are for the step, which needs the relay in order to receive them.
        .process_group(0)
        .spawn()?;
    Ok((Pid::from_child(&relay), calls, side))
}

/// Has the relay attach to this process.
fn submit(relay: Pid, side: &OwnedFd) -> io::Result<()> {
    // Yama lets only an ancestor attach, unless the process names another. Without Yama the call fails, and is not needed.
    let _ = set_ptracer(PTracer::ProcessID(relay));
    let answer =
        send(side, std::process::id() as i32, &[]).and_then(|()| descriptors::receive(side));
    let _ = set_ptracer(PTracer::None);
    match answer?.0 {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Puts the calling thread under a filter that has no listener.
pub(in super::super) fn load(program: &mut [sock_filter]) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let program = sock_fprog {
        len: program.len() as u16,
        filter: program.as_mut_ptr(),
    };
    let flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points at `len` live instructions.
    match unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

const fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = code as u16;
    sock_filter { code, jt, jf, k }
}

const RETURN: u32 = BPF_RET | BPF_K;
const IF_EQUAL: u32 = BPF_JMP | BPF_JEQ | BPF_K;
const LOAD_NUMBER: sock_filter = instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0);
const LOAD_ARCHITECTURE: sock_filter = sock_filter {
    k: 4,
    ..LOAD_NUMBER
};
const LOAD_FIRST_ARGUMENT: sock_filter = sock_filter {
    k: 16,
    ..LOAD_NUMBER
};

const fn stop(data: u32) -> sock_filter {
    instruction(RETURN, SECCOMP_RET_TRACE | data, 0, 0)
}

/// Makes `program` ask for the ptracer where it asks for the listener, and also at the calls that the relay needs for itself.
fn for_ptrace(program: Vec<sock_filter>) -> Vec<sock_filter> {
    let ours = [
        LOAD_ARCHITECTURE,
        instruction(IF_EQUAL, ARCH, 0, 8),
        LOAD_NUMBER,
        instruction(IF_EQUAL, SYS_wait4 as u32, 1, 0),
        instruction(IF_EQUAL, SYS_waitid as u32, 0, 1),
        stop(FOR_RELAY),
        instruction(IF_EQUAL, SYS_clone as u32, 0, 3),
        LOAD_FIRST_ARGUMENT,
        instruction(BPF_JMP | BPF_JSET | BPF_K, CLONE_UNTRACED as u32, 0, 1),
        stop(FOR_TRACER),
    ];
    let theirs = program.into_iter().map(|it| match (it.code.into(), it.k) {
        (RETURN, SECCOMP_RET_USER_NOTIF) => stop(FOR_TRACER),
        _ => it,
    });
    ours.into_iter().chain(theirs).collect()
}

/// A filter that asks for a ptracer at each call whose first argument is -1.
pub(in super::super) fn trial_filter() -> [sock_filter; 4] {
    let is_trial = instruction(IF_EQUAL, u32::MAX, 0, 1);
    [LOAD_FIRST_ARGUMENT, is_trial, stop(0), ALLOW]
}
