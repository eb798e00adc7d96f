//! The process outside the filter that starts a program as if its stand-in had become it.
#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::{fs, io, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, fstat};
use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};
use rustix::process::{self, Pid, PidfdFlags, Resource};
use rustix::stdio::stdin;
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use super::super::tracee::{Tracee, inheritable_descriptors};
use super::{END, PROOF, command};
use crate::platform::linux::descriptors::{receive, send};
use crate::platform::linux::process::swap_handler;
use crate::platform::pass_on_inheritance;
use crate::platform::unix::signals;

/// How many kinds of resource limit Linux has.
const LIMITS: usize = 16;

/// The socket to the stand-in is standard input. After an error, the stand-in starts the program itself.
pub(super) fn run(stand_in: Tracee) -> io::Result<()> {
    send(stdin(), std::process::id() as i32, &[])?;
    if !is_as_free_as_we_are(stand_in)? {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut command = command_of(stand_in)?;
    let (socket, files) = take_descriptors()?;
    signals::reset(libc::SIGCHLD);
    let mut child = command.spawn()?;
    drop(files);
    // From here on the stand-in must not start the program again, so it hears of it whatever else fails.
    let _ = send(&socket, child.id() as i32, &[]);
    if let Ok(ended) = process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty()) {
        let mut waits = [&socket, &ended].map(|file| PollFd::new(file, PollFlags::IN));
        // The socket ends if the stand-in is killed by a signal that it cannot pass on.
        if retry_on_intr(|| poll(&mut waits, None)).is_ok() && !waits[0].revents().is_empty() {
            child.kill()?;
        }
    }
    send(&socket, child.wait()?.into_raw(), &[])
}

/// A process that has changed its user or entered a sandbox must not get out of that through us.
fn is_as_free_as_we_are(stand_in: Tracee) -> io::Result<bool> {
    let us = Tracee(std::process::id());
    let filters = |process: Tracee| process.field("status", "Seccomp_filters")?.parse().ok();
    // `/proc` does not show Landlock, but the kernel keeps a process under it from opening our descriptors there.
    let identity = |file: rustix::fs::Stat| (file.st_dev, file.st_ino);
    let (PROOF, Some(proof)) = receive(stdin())? else {
        return Ok(false);
    };
    Ok(identity(fstat(proof)?) == identity(fstat(stdin())?)
        && stand_in.has_our_view()
        && filters(stand_in) == filters(us).map(|ours: u32| ours + 1))
}

/// The program that `stand_in` names, with all that it would inherit from that process but its descriptors.
fn command_of(stand_in: Tracee) -> io::Result<Command> {
    let list = |name: &str| -> io::Result<Vec<OsString>> {
        let text = fs::read(format!("/proc/{}/{name}", stand_in.0))?;
        let items = text.split_inclusive(|&byte| byte == 0);
        let item = |item: &[u8]| OsStr::from_bytes(&item[..item.len() - 1]).into();
        Ok(items.map(item).collect())
    };
    let number = |name, radix| {
        let text = stand_in.field("status", name).unwrap_or_default();
        u64::from_str_radix(&text, radix).map_err(io::Error::other)
    };
    let [_, _, path, words @ ..] = &list("cmdline")?[..] else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let mut command = command(path.as_ref(), words)?;
    let variables = list("environ")?.into_iter().filter_map(|entry| {
        let (name, value) = entry
            .as_bytes()
            .split_at(memchr::memchr(b'=', entry.as_bytes())?);
        Some(
            [name, &value[1..]]
                .map(|text| OsStr::from_bytes(text).into())
                .into(),
        )
    });
    pass_on_inheritance(&mut command, variables.collect());
    command.current_dir(stand_in.descriptor_link(libc::AT_FDCWD));

    let (id, pid) = (stand_in.0, Pid::from_raw(stand_in.0 as i32));
    let (ignored, blocked) = (number("SigIgn", 16)?, number("SigBlk", 16)?);
    let (umask, group) = (number("Umask", 8)?, process::getpgid(pid)?);
    let (priority, processors) = (process::getpriority_process(pid)?, sched_getaffinity(pid)?);
    let inherit = move || {
        // A group in another session cannot be joined. The program then has no controlling terminal, like most such sessions.
        if process::setpgid(None, Some(group)).is_err() {
            process::setsid()?;
        }
        process::umask(Mode::from_bits_retain(umask as _));
        process::setpriority_process(None, priority)?;
        sched_setaffinity(None, &processors)?;
        for signal in 1..=64 {
            let is_ignored = ignored >> (signal - 1) & 1 == 1;
            let handler = [libc::SIG_DFL, libc::SIG_IGN][usize::from(is_ignored)];
            swap_handler(signal, Some(handler));
        }
        let (mut limit, none) = ([0_u64; 2], ptr::null_mut::<u64>());
        // SAFETY: the kernel's signal mask is one word, and its resource limit is two.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigprocmask,
                libc::SIG_SETMASK,
                &blocked,
                none,
                8,
            );
            for resource in 0..LIMITS {
                if libc::syscall(libc::SYS_prlimit64, id, resource, none, &mut limit) != 0
                    || libc::syscall(libc::SYS_prlimit64, 0, resource, &limit, none) != 0
                {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(inherit) };
    Ok(command)
}

/// Makes the stand-in's descriptors, under the same numbers, the only ones that a child inherits. Returns the socket and them.
fn take_descriptors() -> io::Result<(OwnedFd, Vec<OwnedFd>)> {
    let mut limit = process::getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    process::setrlimit(Resource::Nofile, limit)?;
    let mut received = Vec::new();
    loop {
        match receive(stdin())? {
            (END, _) => break,
            (number, file) => received.push((number, file.ok_or(io::ErrorKind::InvalidData)?)),
        }
    }
    // Whatever we still need moves above all of those numbers first.
    let free: RawFd = received.iter().fold(3, |free, it| free.max(it.0 + 1));
    let socket = fcntl_dupfd_cloexec(stdin(), free)?;
    let raise = |(number, file)| Ok((number, fcntl_dupfd_cloexec(file, free)?));
    let received = io::Result::<Vec<_>>::from_iter(received.into_iter().map(raise))?;
    for number in inheritable_descriptors()? {
        // SAFETY: nothing in this process owns an inherited descriptor, or uses one from here on.
        unsafe { libc::close(number) };
    }
    // SAFETY: no descriptor below `free` is open, so the copy is ours alone.
    let place = |(number, file): (RawFd, OwnedFd)| unsafe {
        match libc::dup2(file.as_raw_fd(), number) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(OwnedFd::from_raw_fd(number)),
        }
    };
    let files = io::Result::from_iter(received.into_iter().map(place))?;
    Ok((socket, files))
}
