//! Keeps signals from failing the calls that wait for the tracer.
//!
//! Until the tracer has received a call, a signal interrupts it. Unless the signal's handler has `SA_RESTART`, the call
//! then fails with `EINTR`, even one such as `stat` that programs never expect to fail so. There are three remedies:
//!
//! - A shell's handler for `SIGCHLD` is given `SA_RESTART`, which shells do not notice. Other programs may rely on
//!   the signal to end a `read`, so theirs is left alone.
//! - Any other process with such a handler is put under the [`Restarter`]. That slows each `fork`, and bash handles every
//!   signal once a script sets a trap. So a shell goes there only when a process of the step signals it.
//! - Where that cannot be done, a step in which some call was interrupted is not stored.
//!
//! None of this is needed under the relay, since no signal ends a `ptrace` stop.

use std::ffi::c_int;
use std::io;

use libc::*;

use super::restarter::Restarter;
use super::tracee::Tracee;
use super::transport::is_relayed;

/// The signals that programs get in the ordinary course of their work. 34 to 38 are the first real-time signals.
pub(super) const ROUTINE: &[c_int] = &[
    SIGCHLD, SIGALRM, SIGVTALRM, SIGPROF, SIGUSR1, SIGUSR2, SIGIO, SIGURG, SIGWINCH, 34, 35, 36,
    37, 38,
];

#[derive(Default)]
pub(super) struct SignalGuard {
    restarter: Restarter,
    /// The id that the next call has if none is withdrawn. The kernel numbers them consecutively.
    next_id: Option<u64>,
    was_call_interrupted: bool,
    /// Some process may have had a signal whose handler makes calls fail.
    is_exposed: bool,
    has_shell_with_traps: bool,
}

impl SignalGuard {
    pub(super) fn saw_call(&mut self, id: u64) {
        self.was_call_interrupted |= self.next_id.is_some_and(|next| next != id);
        self.next_id = Some(id.wrapping_add(1));
    }

    /// Call it before a process installs the `sigaction` at `address` for one of the [`ROUTINE`] signals.
    pub(super) fn handle(
        &mut self,
        tracee: Tracee,
        is_shell: impl FnOnce() -> bool,
        signal: c_int,
        address: u64,
    ) -> io::Result<()> {
        if is_relayed() {
            return Ok(());
        }
        let [handler, flags] = tracee.read_words(address)?;
        let restarting = flags | SA_RESTART as u64;
        if handler <= SIG_IGN as u64 || flags == restarting {
            return Ok(());
        }
        match (signal, is_shell()) {
            // C libraries pass the kernel a private copy of the structure.
            (SIGCHLD, true) => return tracee.write(address + 8, restarting.to_ne_bytes()),
            (SIGWINCH, true) | (_, false) => {}
            (_, true) => {
                self.has_shell_with_traps = true;
                return Ok(());
            }
        }
        self.is_exposed |= !self.restarter.attach(tracee);
        Ok(())
    }

    /// Call it before one of the step's processes signals another, or a group if there is no `target`.
    /// We do not see the handlers of signals that are not routine, so the target is taken to have one.
    pub(super) fn send(&mut self, signal: c_int, target: Option<Tracee>) {
        if !is_relayed()
            && ![0, SIGKILL, SIGSTOP].contains(&signal)
            && (self.has_shell_with_traps || !ROUTINE.contains(&signal))
        {
            self.is_exposed |= !target.is_some_and(|target| self.restarter.attach(target));
        }
    }

    /// Lets go of every process, so that the step can trace them itself.
    pub(super) fn release(&mut self) {
        self.restarter.stop();
    }

    /// Whether a call may have failed only because it was traced.
    pub(super) fn may_have_failed_a_call(&self) -> bool {
        self.was_call_interrupted && self.is_exposed
    }
}
