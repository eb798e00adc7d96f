//! Finds out whether a step read the terminal, without standing between the two.
//!
//! inotify reports each read that returns bytes, but not one that takes an end of file. So we also ask the terminal to signal
//! when input arrives, and look at whether that input is still there afterwards.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, IsTerminal};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use autocache_core::base::{Cause, Reason};
use autocache_core::record::TerminalUse;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::WatchFlags;
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::stdio::stdin;
use rustix::termios::{tcgetpgrp, tcgetsid};

use super::file_watch::{FileWatch, STDIN};

/// Every process on the machine reaches its own controlling terminal through this one file.
const CONTROLLING: &str = "/dev/tty";

/// It ends the thread that waits for input. Its number is above `SIGIO`'s, so a pending `SIGIO` is taken first.
const STOP: c_int = libc::SIGPWR;

// The libc crate has no names for these.
const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;
const POLL_OUT: c_int = 2;

/// Watches the controlling terminal, and standard input if that is another terminal.
pub(crate) struct TerminalWatch(Vec<io::Result<Terminal>>);

impl TerminalWatch {
    pub(crate) fn start() -> Self {
        let open = |path| {
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
            rustix::fs::open(path, flags, Mode::empty())
        };
        let is_stdin_controlling = tcgetsid(stdin()).is_ok();
        let mut terminals = Vec::new();
        match open(CONTROLLING) {
            Err(Errno::NXIO | Errno::NOENT | Errno::ACCESS | Errno::PERM | Errno::IO) => {}
            file => terminals.push(Terminal::watch(file, is_stdin_controlling, true)),
        }
        if stdin().is_terminal() && (terminals.is_empty() || !is_stdin_controlling) {
            terminals.push(Terminal::watch(open(STDIN), true, false));
        }
        Self(terminals)
    }

    /// Fails if what was typed may have reached the step.
    pub(crate) fn finish(self) -> Result<(), Reason> {
        let check = |terminal: io::Result<Terminal>| match terminal {
            Ok(terminal) => terminal.finish().check(),
            Err(error) => Err(Cause::TerminalUnwatched.reason().because(error)),
        };
        Vec::from_iter(self.0.into_iter().map(check))
            .into_iter()
            .collect()
    }
}

struct Terminal {
    /// We opened it ourselves, so its flags are not the step's.
    file: Arc<OwnedFd>,
    /// It ends with whether input arrived while we were in the foreground.
    arrivals: JoinHandle<bool>,
    was_in_foreground: bool,
    had_input: bool,
    /// The watches on the terminal's own file, and on the file that all terminals share.
    reads: io::Result<[Option<FileWatch>; 2]>,
}

impl Terminal {
    fn watch(
        file: rustix::io::Result<OwnedFd>,
        is_stdin: bool,
        is_controlling: bool,
    ) -> io::Result<Self> {
        let file = Arc::new(file?);
        let watch = |path, is_wanted: bool| {
            let watch = is_wanted.then(|| FileWatch::of(path, WatchFlags::ACCESS));
            watch.transpose()
        };
        let reads = || Ok([watch(STDIN, is_stdin)?, watch(CONTROLLING, is_controlling)?]);
        Ok(Self {
            arrivals: await_arrivals(file.clone())?,
            was_in_foreground: is_in_foreground(&file),
            had_input: has_input(&file),
            reads: reads(),
            file,
        })
    }

    fn finish(self) -> TerminalUse {
        // Input that arrives from here on was not the step's, and must not look as if it had been taken.
        // SAFETY: a thread that has not been joined has a valid id.
        unsafe { libc::pthread_kill(self.arrivals.as_pthread_t() as _, STOP) };
        let has_arrived = self.arrivals.join().unwrap_or(true);
        let had_input = self.had_input || has_arrived;
        let saw_a_read = |watch: Option<FileWatch>| watch.is_some_and(|watch| watch.saw_a_read());
        // Without input here, a read of the shared file was a read of some other terminal.
        let was_read = |[own, shared]: [_; 2]| saw_a_read(own) || had_input && saw_a_read(shared);
        TerminalUse {
            was_in_foreground: self.was_in_foreground
                || has_arrived
                || is_in_foreground(&self.file),
            had_input,
            has_input_left: has_input(&self.file),
            was_read: self.reads.map(was_read).map_err(|error| error.to_string()),
        }
    }
}

/// A terminal other than the controlling one has no background.
fn is_in_foreground(terminal: &OwnedFd) -> bool {
    !tcgetpgrp(terminal).is_ok_and(|group| group != rustix::process::getpgrp())
}

fn has_input(terminal: &OwnedFd) -> bool {
    let mut waits = [PollFd::new(terminal, PollFlags::IN)];
    retry_on_intr(|| poll(&mut waits, Some(&Timespec::default()))) != Ok(0)
}

/// Starts a thread that the terminal signals whenever input is ready. No other thread gets the signal, so it needs no handler.
fn await_arrivals(terminal: Arc<OwnedFd>) -> io::Result<JoinHandle<bool>> {
    let (tell, told) = mpsc::channel();
    // SAFETY: all zeros is a valid set and a valid `siginfo_t`, and `F_SETOWN_EX` reads two integers.
    let wait = move || unsafe {
        let (mut signals, mut info) = std::mem::zeroed::<(libc::sigset_t, libc::siginfo_t)>();
        libc::sigaddset(&mut signals, libc::SIGIO);
        libc::sigaddset(&mut signals, STOP);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        let (file, us) = (terminal.as_raw_fd(), rustix::thread::gettid().as_raw_pid());
        // The owner has to be set first, or the terminal would signal the whole foreground job.
        let is_on = libc::fcntl(file, F_SETOWN_EX, [F_OWNER_TID, us].as_ptr()) == 0
            && libc::fcntl(file, F_SETSIG, libc::SIGIO) == 0
            && libc::fcntl(file, libc::F_SETFL, libc::O_NONBLOCK | libc::O_ASYNC) == 0;
        let _ = tell.send(is_on.then_some(()).ok_or_else(io::Error::last_os_error));
        let mut has_arrived = false;
        while is_on
            && let signal = libc::sigwaitinfo(&signals, &mut info)
            && signal != STOP
        {
            has_arrived |=
                signal == libc::SIGIO && info.si_code != POLL_OUT && is_in_foreground(&terminal);
        }
        has_arrived
    };
    let thread = std::thread::Builder::new().spawn(wait)?;
    told.recv().map_err(io::Error::other)?.map(|()| thread)
}
