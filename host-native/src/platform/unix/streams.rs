//! Carries a step's stdout and stderr to ours, through pipes or pseudo-terminals.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use autocache_core::record::{Sink, Stream, Streams};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, retry_on_intr};
use rustix::termios::{self, OptionalActions, OutputModes};
use rustix::{pty, stdio};

/// How long output may go on after the step has ended, as from `> >(tee log)`.
pub(super) const GRACE: Duration = Duration::from_millis(100);
/// More than this cannot have been waiting in a pipe when the step ended.
const MAX_BUFFERED: usize = 4 << 20;

fn ours(stream: Stream) -> BorrowedFd<'static> {
    match stream {
        Stream::Stdout => stdio::stdout(),
        Stream::Stderr => stdio::stderr(),
    }
}

/// What our own stdout and stderr are.
pub fn streams() -> Streams {
    let sink = |fd: BorrowedFd| match termios::tcgetwinsize(fd) {
        Ok(size) if fd.is_terminal() => Sink::Terminal {
            columns: size.ws_col,
        },
        _ => Sink::Pipe,
    };
    let identity = |fd: BorrowedFd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    if identity(stdio::stdout()) == identity(stdio::stderr()) {
        Streams::Merged(sink(stdio::stdout()))
    } else {
        Streams::Apart {
            stdout: sink(stdio::stdout()),
            stderr: sink(stdio::stderr()),
        }
    }
}

/// Writes to our own stream with no buffer, and waits if its owner made it non-blocking.
pub fn write_stream(stream: Stream, mut bytes: &[u8]) -> io::Result<()> {
    let fd = ours(stream);
    while !bytes.is_empty() {
        match retry_on_intr(|| rustix::io::write(fd, bytes)) {
            Err(Errno::AGAIN) => drop(retry_on_intr(|| {
                poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)
            })?),
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}

/// Our end of one of the step's streams.
struct Channel {
    stream: Stream,
    sink: Sink,
    reader: OwnedFd,
}

impl Channel {
    /// Returns the step's end as well.
    fn open(stream: Stream, sink: Sink) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = match sink {
            Sink::Pipe => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
            Sink::Terminal { .. } => Self::open_terminal(stream)?,
        };
        let channel = Self {
            stream,
            sink,
            reader,
        };
        Ok((channel, writer))
    }

    /// Opens a pseudo-terminal with the settings of our own `stream`. Returns our end and the step's.
    fn open_terminal(stream: Stream) -> io::Result<(OwnedFd, OwnedFd)> {
        let reader = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&reader, FdFlags::CLOEXEC)?;
        pty::grantpt(&reader)?;
        pty::unlockpt(&reader)?;
        // A pager that reads keys from its stderr would wait for ever, since none arrive here.
        let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
        let writer = rustix::fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;
        // The real terminal turns "\n" into "\r\n". Doing it here as well would do it twice.
        let mut modes = termios::tcgetattr(ours(stream))?;
        modes.output_modes.remove(OutputModes::OPOST);
        termios::tcsetattr(&writer, OptionalActions::Now, &modes)?;
        termios::tcsetwinsize(&writer, termios::tcgetwinsize(ours(stream))?)?;
        Ok((reader, writer))
    }

    /// Forwards the bytes that are waiting, and returns them. An empty slice means that the stream has ended.
    fn relay<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        if self.sink != Sink::Pipe {
            // Pass on any change of the window's size. If our terminal has closed, the write below reports that.
            let _ = termios::tcgetwinsize(ours(self.stream))
                .and_then(|size| termios::tcsetwinsize(&self.reader, size));
        }
        let length = match retry_on_intr(|| rustix::io::read(&self.reader, &mut *buffer)) {
            // A pseudo-terminal returns `EIO` once its last writer has closed it.
            Err(Errno::IO) => 0,
            length => length?,
        };
        write_stream(self.stream, &buffer[..length])?;
        Ok(&buffer[..length])
    }
}

pub(super) struct Channels(Vec<Channel>);

#[derive(Default)]
pub(super) struct Relayed {
    /// Some output could not be passed on.
    pub lost: Option<io::Error>,
    /// A process that the step left behind still holds a stream.
    pub held_open: bool,
}

impl Channels {
    pub(super) fn connect(command: &mut Command, streams: Streams) -> io::Result<Self> {
        let (channels, stdout, stderr) = match streams {
            Streams::Merged(sink) => {
                let (channel, writer) = Channel::open(Stream::Stdout, sink)?;
                (vec![channel], writer.try_clone()?, writer)
            }
            Streams::Apart { stdout, stderr } => {
                let (first, stdout) = Channel::open(Stream::Stdout, stdout)?;
                let (second, stderr) = Channel::open(Stream::Stderr, stderr)?;
                (vec![first, second], stdout, stderr)
            }
        };
        command.stdout(stdout).stderr(stderr);
        Ok(Self(channels))
    }

    /// Relays until the streams end, or until shortly after `ended` becomes readable.
    pub(super) fn relay(
        mut self,
        ended: BorrowedFd,
        capture: &mut dyn FnMut(Stream, &[u8]),
    ) -> Relayed {
        let mut relayed = Relayed::default();
        let mut buffer = vec![0; 64 << 10];
        // Once the step has ended, this is the time and the bytes still allowed. Waiting for a slow reader of our output does not
        // count.
        let mut left: Option<(Duration, usize)> = None;
        while !self.0.is_empty() && left.is_none_or(|(_, bytes)| bytes > 0) {
            let readers = self.0.iter().map(|channel| channel.reader.as_fd());
            let watched = readers.chain(left.is_none().then_some(ended));
            let mut fds =
                Vec::from_iter(watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
            let timeout = left.and_then(|(time, _)| Timespec::try_from(time).ok());
            let started = Instant::now();
            if !matches!(retry_on_intr(|| poll(&mut fds, timeout.as_ref())), Ok(1..)) {
                break;
            }
            let mut ready =
                Vec::from_iter(fds.iter().map(|fd| !fd.revents().is_empty())).into_iter();
            left = left.map(|(time, bytes)| (time.saturating_sub(started.elapsed()), bytes));
            // Dropping a channel closes it, so the step's next write fails as it would have without us.
            self.0.retain(|channel| {
                match (ready.next() == Some(true)).then(|| channel.relay(&mut buffer)) {
                    None => true,
                    Some(Ok([])) => false,
                    Some(Ok(bytes)) => {
                        capture(channel.stream, bytes);
                        left =
                            left.map(|(time, allowed)| (time, allowed.saturating_sub(bytes.len())));
                        true
                    }
                    Some(Err(error)) => {
                        relayed.lost = Some(error);
                        false
                    }
                }
            });
            if ready.next() == Some(true) {
                left = Some((GRACE, MAX_BUFFERED));
            }
        }
        relayed.held_open = !self.0.is_empty();
        self.0.into_iter().for_each(hand_over);
        relayed
    }
}

/// Starts `cat` to relay a stream that outlives the step, so that this process can exit when the step does.
fn hand_over(channel: Channel) {
    if let Ok(output) = ours(channel.stream).try_clone_to_owned() {
        // If `cat` cannot start, the stream is closed, which affects only the process that the step left behind.
        let _ = Command::new("cat")
            .stdin(channel.reader)
            .stdout(output)
            .stderr(Stdio::null())
            .spawn();
    }
}
