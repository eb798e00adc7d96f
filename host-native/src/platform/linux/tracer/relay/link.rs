//! The tracer's end of its connection to the relay.

use std::cell::Cell;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{Shutdown, shutdown};
use rustix::process::{Pid, WaitOptions, waitpid};

use super::super::listener::Event;
use super::wire::{Order, Report};
use crate::platform::linux::descriptors::{receive, send};

/// Dropping it leaves the relay to let every call through.
pub(in super::super) struct Link {
    calls: OwnedFd,
    /// It carries files, and answers that must not wait behind calls.
    side: OwnedFd,
    relay: Pid,
    has_ended: Cell<bool>,
}

impl Link {
    pub(super) fn new(calls: OwnedFd, side: OwnedFd, relay: Pid) -> Self {
        Self {
            calls,
            side,
            relay,
            has_ended: false.into(),
        }
    }

    /// Waits for a call or for the end, until this thread is interrupted.
    pub(in super::super) fn take(&self) -> io::Result<Event> {
        if self.has_ended.get() {
            return Ok(Event::Ended);
        }
        match Report::receive(&self.calls) {
            Ok(Report::Call(call)) => Ok(Event::Call(call)),
            Ok(Report::Running) | Err(Errno::INTR) => Ok(Event::Nothing),
            Ok(Report::Ended) => {
                self.has_ended.set(true);
                Ok(Event::Ended)
            }
            Err(_) => Err(io::Error::other("the process that relays its calls died")),
        }
    }

    pub(in super::super) fn next(&self, timeout: Option<&Timespec>) -> io::Result<Event> {
        let mut waits = [PollFd::new(&self.calls, PollFlags::IN)];
        if retry_on_intr(|| poll(&mut waits, timeout))? == 0 {
            // On a busy machine the relay may not yet have said that the last process has gone.
            self.order(&Order::CatchUp);
            retry_on_intr(|| poll(&mut waits, None))?;
        }
        self.take()
    }

    /// With no `result`, the kernel carries the call out.
    pub(in super::super) fn answer(&self, id: u64, result: Option<i64>) {
        self.order(&result.map_or(Order::Resume(id), |result| Order::Reply(id, result)));
    }

    pub(in super::super) fn give(&self, id: u64, file: BorrowedFd) -> io::Result<i64> {
        send(&self.side, 0, &[file])?;
        Order::Give(id).send(&self.calls)?;
        match receive(&self.side)?.0 {
            number @ 0.. => Ok(number.into()),
            error => Err(io::Error::from_raw_os_error(-error)),
        }
    }

    fn order(&self, order: &Order) {
        // It fails only if the relay has gone, which the next read shows.
        let _ = order.send(&self.calls);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // The step's command may still hold a copy. It cannot fail on a connected socket.
        let _ = shutdown(&self.calls, Shutdown::Both);
        if self.has_ended.get() {
            // It fails if the thread that waited for the step has reaped the relay.
            let _ = retry_on_intr(|| waitpid(Some(self.relay), WaitOptions::empty()));
        }
    }
}
