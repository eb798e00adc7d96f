//! Passes standard input to a step, and finds out whether the step took any of it.

use std::io::{self, IsTerminal, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;
use std::time::Duration;

use autocache_core::base::{Cause, Digest, Reason};
use autocache_core::record::Stdin;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::io::{Errno, ioctl_fionread, retry_on_intr};
use rustix::net::{RecvFlags, recv};
use rustix::stdio::stdin;

use crate::platform::system::process::{FileWatch, copy_unread, hold_one_piece};

/// What one buffer of a pipe is sure to hold.
const PIECE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Null,
    Terminal,
    File,
    Pipe,
    Socket,
    Other,
}

fn source() -> Source {
    let Ok(stat) = rustix::fs::fstat(stdin()) else {
        return Source::Other;
    };
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => Source::File,
        FileType::Fifo => Source::Pipe,
        FileType::Socket => Source::Socket,
        FileType::CharacterDevice if stdin().is_terminal() => Source::Terminal,
        FileType::CharacterDevice
            if rustix::fs::stat("/dev/null").is_ok_and(|null| null.st_rdev == stat.st_rdev) =>
        {
            Source::Null
        }
        _ => Source::Other,
    }
}

/// The state of standard input. An idle pipe or socket gets up to `patience` to deliver data or close.
pub fn stdin_state(patience: Duration) -> Stdin {
    match source() {
        Source::Null => Stdin::Empty,
        Source::Terminal => Stdin::TERMINAL,
        Source::File => file_state().unwrap_or(Stdin::Unread),
        Source::Other => Stdin::Unread,
        Source::Pipe | Source::Socket => {
            let timeout = Timespec::try_from(patience).unwrap_or_default();
            match retry_on_intr(|| {
                poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&timeout))
            }) {
                Ok(0) => Stdin::Idle,
                Ok(_) if ioctl_fionread(stdin()) == Ok(0) => Stdin::Empty,
                _ => Stdin::Unread,
            }
        }
    }
}

fn file_state() -> io::Result<Stdin> {
    let (mut hasher, mut piece) = (blake3::Hasher::new(), vec![0; 64 << 10]);
    // `pread` leaves the offset for the step.
    while let length @ 1.. =
        retry_on_intr(|| rustix::io::pread(stdin(), &mut piece[..], hasher.count()))?
    {
        hasher.update(&piece[..length]);
    }
    if hasher.count() == 0 {
        return Ok(Stdin::Empty);
    }
    hasher.update(&rustix::fs::tell(stdin())?.to_le_bytes());
    Ok(Stdin::File(Digest::from_bytes(hasher.finalize().into())))
}

pub(super) enum Watch {
    /// It is empty, or a terminal, which has a watch of its own.
    Settled(Stdin),
    File {
        state: Stdin,
        offset: u64,
        reads: Option<FileWatch>,
    },
    Relay(Relay),
    Unwatched,
}

impl Watch {
    pub(super) fn connect(command: &mut Command) -> Self {
        let state = stdin_state(Duration::ZERO);
        let watch = match (source(), state) {
            (Source::File, _) => Self::file(state),
            (_, Stdin::Empty | Stdin::TERMINAL) => Ok(Self::Settled(state)),
            (source @ (Source::Pipe | Source::Socket), _) => {
                Relay::connect(command, source, state).map(Self::Relay)
            }
            _ => Ok(Self::Unwatched),
        };
        watch.unwrap_or(Self::Unwatched)
    }

    fn file(state: Stdin) -> io::Result<Self> {
        let reads = (state != Stdin::Empty).then(FileWatch::start).transpose()?;
        Ok(Self::File {
            state,
            offset: rustix::fs::tell(stdin())?,
            reads,
        })
    }

    /// Waits until `ended` is readable. Returns the state of standard input that the run's result is valid for.
    pub(super) fn follow(self, ended: BorrowedFd) -> Result<Stdin, Reason> {
        match self {
            Self::Settled(state) => Ok(state),
            Self::Unwatched => Err(Cause::StdinUnwatched.reason()),
            Self::Relay(relay) => relay
                .run(ended)
                .unwrap_or_else(|error| Err(Cause::StdinUnwatched.reason().because(error))),
            Self::File {
                state,
                offset,
                reads,
            } => {
                let waited =
                    retry_on_intr(|| poll(&mut [PollFd::new(&ended, PollFlags::IN)], None));
                let untouched = waited.is_ok() && rustix::fs::tell(stdin()) == Ok(offset);
                if untouched && !reads.is_some_and(|reads| reads.saw_a_read()) {
                    Ok(state)
                } else {
                    Err(Cause::StdinConsumed.reason())
                }
            }
        }
    }
}

/// Gives the step a copy of what waits in a pipe or socket, and takes from the original only what the step took.
/// The rest stays for the next reader, as in a `while read` loop.
pub(super) struct Relay {
    source: Source,
    state: Stdin,
    /// How many bytes were copied to the step's pipe before the step started.
    copied: Option<usize>,
    /// A duplicate of the step's end of the pipe, used to see how many bytes the step left unread.
    reader: PipeReader,
    writer: PipeWriter,
}

impl Relay {
    fn connect(command: &mut Command, source: Source, state: Stdin) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        hold_one_piece(writer.as_fd())?;
        let mut relay = Self {
            source,
            state,
            copied: None,
            reader: reader.try_clone()?,
            writer,
        };
        // A step that only polls must find the data there from its start.
        relay.copied = relay.copy_piece().ok();
        command.stdin(reader);
        Ok(relay)
    }

    fn run(mut self, ended: BorrowedFd) -> io::Result<Result<Stdin, Reason>> {
        let mut consumed = false;
        while self.copied.is_some() || ready_before(ended, stdin(), PollFlags::IN)? {
            let copied = match self.copied.take().map_or_else(|| self.copy_piece(), Ok) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                Ok(0) => {
                    self.state = Stdin::Empty;
                    break;
                }
                copied => copied?,
            };
            let going_on = ready_before(ended, self.writer.as_fd(), PollFlags::OUT)?;
            let taken = copied.saturating_sub(ioctl_fionread(&self.reader)? as usize);
            consumed |= taken > 0;
            // Another reader of the same pipe may have been quicker, and a read must not wait for more.
            let waiting = taken.min(ioctl_fionread(stdin())? as usize);
            if waiting > 0 {
                retry_on_intr(|| rustix::io::read(stdin(), &mut [0; PIECE][..waiting]))?;
            }
            if !going_on {
                break;
            }
        }
        Ok(if consumed {
            Err(Cause::StdinConsumed.reason())
        } else {
            Ok(self.state)
        })
    }

    fn copy_piece(&mut self) -> io::Result<usize> {
        if self.source == Source::Pipe {
            return copy_unread(stdin(), self.writer.as_fd(), PIECE);
        }
        let mut piece = [0; PIECE];
        let length = match recv(stdin(), &mut piece, RecvFlags::PEEK | RecvFlags::DONTWAIT) {
            Err(Errno::CONNRESET) => 0,
            received => received?.0,
        };
        self.writer.write_all(&piece[..length])?;
        Ok(length)
    }
}

/// Waits for `fd`. False if the step ended first.
fn ready_before(ended: BorrowedFd, fd: BorrowedFd, event: PollFlags) -> io::Result<bool> {
    let mut fds = [PollFd::new(&ended, PollFlags::IN), PollFd::new(&fd, event)];
    retry_on_intr(|| poll(&mut fds, None))?;
    Ok(fds[0].revents().is_empty())
}
