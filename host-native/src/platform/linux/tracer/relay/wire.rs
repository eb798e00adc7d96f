//! The messages between the tracer and the relay. Each is one packet of 64-bit words.

use std::io;
use std::os::fd::AsFd;

use libc::{seccomp_data, seccomp_notif};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};

const MOST_WORDS: usize = 11;

/// From the relay.
pub(super) enum Report {
    Call(seccomp_notif),
    /// The answer to [`Order::CatchUp`] while some thread is left.
    Running,
    Ended,
}

/// From the tracer. The number is a call's id.
pub(super) enum Order {
    Resume(u64),
    Reply(u64, i64),
    /// The file comes through the side socket, and its number in the caller goes back that way.
    Give(u64),
    /// Asks for a report that is up to date.
    CatchUp,
}

impl Report {
    pub(super) fn send(&self, socket: impl AsFd) -> io::Result<()> {
        match *self {
            Self::Call(seccomp_notif { id, pid, data, .. }) => {
                let (number, place) = (data.nr as u64, data.instruction_pointer);
                let start = [id, pid.into(), number, data.arch.into(), place];
                send_words(socket, &[&start[..], &data.args].concat())
            }
            Self::Running => send_words(socket, &[0]),
            Self::Ended => send_words(socket, &[1]),
        }
    }

    pub(super) fn receive(socket: impl AsFd) -> rustix::io::Result<Self> {
        Ok(match receive_words(socket)? {
            (1, [0, ..]) => Self::Running,
            (1, _) => Self::Ended,
            (_, [id, thread, number, arch, place, args @ ..]) => Self::Call(seccomp_notif {
                id,
                pid: thread as u32,
                flags: 0,
                data: seccomp_data {
                    nr: number as i32,
                    arch: arch as u32,
                    instruction_pointer: place,
                    args,
                },
            }),
        })
    }
}

impl Order {
    pub(super) fn send(&self, socket: impl AsFd) -> io::Result<()> {
        match *self {
            Self::Resume(id) => send_words(socket, &[0, id]),
            Self::Reply(id, result) => send_words(socket, &[1, id, result as u64]),
            Self::Give(id) => send_words(socket, &[2, id]),
            Self::CatchUp => send_words(socket, &[3]),
        }
    }

    pub(super) fn receive(socket: impl AsFd) -> rustix::io::Result<Self> {
        Ok(match receive_words(socket)?.1 {
            [0, id, ..] => Self::Resume(id),
            [1, id, result, ..] => Self::Reply(id, result as i64),
            [2, id, ..] => Self::Give(id),
            _ => Self::CatchUp,
        })
    }
}

fn send_words(socket: impl AsFd, words: &[u64]) -> io::Result<()> {
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()));
    retry_on_intr(|| send(&socket, &bytes, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// Also returns how many words came. It fails with `EPIPE` at the end, and a signal interrupts it.
fn receive_words(socket: impl AsFd) -> rustix::io::Result<(usize, [u64; MOST_WORDS])> {
    let mut words = [[0; 8]; MOST_WORDS];
    loop {
        match recv(&socket, words.as_flattened_mut(), RecvFlags::empty()) {
            Ok((0, _)) => return Err(Errno::PIPE),
            Ok((length, _)) => return Ok((length / 8, words.map(u64::from_ne_bytes))),
            // The other side left some of our messages unread. Its own last ones are still to come.
            Err(Errno::CONNRESET) => {}
            Err(error) => return Err(error),
        }
    }
}
