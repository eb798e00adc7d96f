//! The relay's main loop, which passes calls to the tracer and carries out its answers.
#![allow(unsafe_code)]

use std::collections::{HashMap, VecDeque};
use std::ffi::{c_int, c_long};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};

use autocache_core::record::Exit;
use libc::{pid_t, seccomp_notif};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::stdio::{stdin, stdout};

use super::super::tracee::inheritable_descriptors;
use super::threads::{Call, Threads};
use super::wire::{Order, Report};
use super::{gift, ptrace};
use crate::platform::linux::descriptors::{receive, send};
use crate::platform::unix::signals;

/// `autocache` with this option is the relay. The numbers of the calls that another filter hides follow it.
/// Its standard input is the socket for calls, and its standard output is the side socket.
pub(super) const RELAY_OPTION: &str = "--relay-calls";

/// With no more calls than this on their way, neither direction of the socket fills, so the two sides cannot block each other.
const MOST_UNANSWERED: usize = 32;

/// When nothing happens for this long, the threads that the relay holds in a `wait` get to receive their signals.
const LONGEST_HOLD: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

/// If this process was started as a relay, does that work.
pub fn serve_relay() -> Option<Exit> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|option| option == RELAY_OPTION)?;
    let hidden = words.filter_map(|word| word.to_str()?.parse().ok());
    Some(run(hidden.collect()).map_or(Exit::Code(1), |()| Exit::SUCCESS))
}

fn run(hidden: Vec<c_long>) -> io::Result<()> {
    let changes = withdraw()?;
    let first = receive(stdout())?.0;
    let seized = ptrace::seize(first);
    let error = seized.as_ref().err().and_then(io::Error::raw_os_error);
    send(stdout(), error.unwrap_or(0), &[])?;
    seized?;
    let mut server = Server {
        threads: Threads::new(first, hidden),
        put_off: VecDeque::new(),
        unanswered: HashMap::new(),
        next_id: 0,
        has_tracer: true,
    };
    while server.see_to_threads() {
        server.wait(&changes)?;
    }
    Report::Ended.send(stdin())
}

/// Lets go of all that another process may wait on, and blocks every signal. Returns a descriptor that shows `SIGCHLD`.
fn withdraw() -> io::Result<OwnedFd> {
    std::env::set_current_dir("/")?;
    // If it were ignored, the kernel would not send it for a stop.
    signals::reset(libc::SIGCHLD);
    let mut set = MaybeUninit::uninit();
    // SAFETY: nothing in this process owns an inherited descriptor. The set is filled in before it is read, and the new
    // descriptor is ours alone.
    unsafe {
        for file in inheritable_descriptors()? {
            if file > 2 {
                libc::close(file);
            }
        }
        libc::sigfillset(set.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        match libc::signalfd(-1, set.as_ptr(), libc::SFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            file => Ok(OwnedFd::from_raw_fd(file)),
        }
    }
}

struct Server {
    threads: Threads,
    /// What `wait` reported while the relay was busy with one thread.
    put_off: VecDeque<(pid_t, c_int)>,
    unanswered: HashMap<u64, Call>,
    next_id: u64,
    has_tracer: bool,
}

impl Server {
    /// Deals with each thread that has stopped or ended. Returns whether any thread is left.
    fn see_to_threads(&mut self) -> bool {
        while self.unanswered.len() < MOST_UNANSWERED {
            let change = self.put_off.pop_front().map(|change| Ok(Some(change)));
            match change.unwrap_or_else(|| ptrace::next_change(libc::WNOHANG)) {
                Ok(Some((thread, status))) => {
                    // A thread with an unanswered call changes only if it was killed. Its id may now be another's.
                    self.unanswered.retain(|_, call| call.thread != thread);
                    if let Some(call) = self.threads.change(thread, status) {
                        self.pass_on(call);
                    }
                }
                Ok(None) => break,
                Err(_) => return false,
            }
        }
        true
    }

    fn pass_on(&mut self, call: Call) {
        if !self.has_tracer {
            return self.threads.carry_out(&call);
        }
        let notice = seccomp_notif {
            id: self.next_id,
            pid: call.thread as u32,
            flags: 0,
            data: call.data,
        };
        self.unanswered.insert(notice.id, call);
        self.next_id += 1;
        if Report::Call(notice).send(stdin()).is_err() {
            self.go_on_alone();
        }
    }

    /// Waits for a thread to change or for an order, and obeys the order.
    fn wait(&mut self, changes: &OwnedFd) -> io::Result<()> {
        let orders = stdin();
        let mut waits = [
            PollFd::new(changes, PollFlags::IN),
            PollFd::new(&orders, PollFlags::IN),
        ];
        let count = 1 + usize::from(self.has_tracer);
        let timeout = self.threads.holds_a_wait().then_some(&LONGEST_HOLD);
        if retry_on_intr(|| poll(&mut waits[..count], timeout))? == 0 {
            self.threads.restart_waits(None);
        }
        if !waits[0].revents().is_empty() {
            rustix::io::read(changes, &mut [0; size_of::<libc::signalfd_siginfo>()])?;
        }
        if !waits[1].revents().is_empty() && self.obey().is_err() {
            self.go_on_alone();
        }
        Ok(())
    }

    /// An error means that the tracer has gone.
    fn obey(&mut self) -> io::Result<()> {
        match retry_on_intr(|| Order::receive(stdin()))? {
            Order::Resume(id) => {
                if let Some(call) = self.unanswered.remove(&id) {
                    self.threads.carry_out(&call);
                }
            }
            Order::Reply(id, result) => {
                if let Some(call) = self.unanswered.remove(&id) {
                    self.threads.reply(call.thread, result);
                }
            }
            Order::Give(id) => {
                let number = match (self.unanswered.get(&id), receive(stdout())?.1) {
                    (Some(call), Some(file)) => gift::give(call, &file, &mut self.put_off),
                    _ => Err(io::Error::from_raw_os_error(libc::ENOENT)),
                };
                let failure = |error: io::Error| -error.raw_os_error().unwrap_or(libc::EIO);
                send(stdout(), number.unwrap_or_else(failure), &[])?;
            }
            Order::CatchUp => {
                if self.see_to_threads() {
                    Report::Running.send(stdin())?;
                }
            }
        }
        Ok(())
    }

    fn go_on_alone(&mut self) {
        self.has_tracer = false;
        for (_, call) in self.unanswered.drain() {
            self.threads.carry_out(&call);
        }
    }
}
