//! Catches the signals that would end us, so that they reach the step and leave no half-made output.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::platform::system::process::is_from_terminal;

const SIGNALS: [c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

static CAUGHT: AtomicI32 = AtomicI32::new(0);
static STEP: AtomicI32 = AtomicI32::new(0);

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    CAUGHT.store(signal, SeqCst);
    // SAFETY: a handler installed with SA_SIGINFO is given a valid `info`.
    let step_has_it =
        matches!(signal, libc::SIGINT | libc::SIGQUIT) && is_from_terminal(unsafe { &*info });
    if !step_has_it {
        send(signal);
    }
}

fn send(signal: c_int) {
    let step = STEP.load(SeqCst);
    if step > 0 {
        // SAFETY: `kill` takes no pointer, and may be called in a signal handler.
        unsafe { libc::kill(step, signal) };
    }
}

/// Catches signals until it is dropped. Only one exists at a time, or one thread would restore another's handler.
pub(crate) struct Signals {
    old: Vec<(c_int, libc::sigaction)>,
    _turn: MutexGuard<'static, ()>,
}

impl Signals {
    pub(crate) fn catch() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        CAUGHT.store(0, SeqCst);
        let install = |signal: c_int| {
            // SAFETY: all zeros is a valid `sigaction`, and the handler only uses atomics and `kill`.
            unsafe {
                let (mut ours, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut old);
                ours.sa_sigaction = on_signal as *const () as usize;
                ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                // An ignored signal stays ignored, so that the step inherits that, as under `nohup`.
                (old.sa_sigaction != libc::SIG_IGN
                    && libc::sigaction(signal, &ours, std::ptr::null_mut()) == 0)
                    .then_some((signal, old))
            }
        };
        Self {
            old: SIGNALS.into_iter().filter_map(install).collect(),
            _turn,
        }
    }

    pub(crate) fn caught(&self) -> Option<i32> {
        Some(CAUGHT.load(SeqCst)).filter(|&signal| signal != 0)
    }

    /// Forwards signals to the process `pid` from now on, including one that arrived while it was starting.
    pub(in crate::platform) fn forward_to(&self, pid: i32) {
        let early = self.caught();
        STEP.store(pid, SeqCst);
        early.into_iter().for_each(send);
    }

    pub(super) fn stop_forwarding(&self) {
        STEP.store(0, SeqCst);
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.stop_forwarding();
        for (signal, old) in &self.old {
            // SAFETY: `old` is what the system gave us for this signal.
            unsafe { libc::sigaction(*signal, old, std::ptr::null_mut()) };
        }
    }
}

/// Makes a write past `ulimit -f` fail instead of ending the process. The cache may reach that limit when the step does not.
pub fn survive_file_limit() {
    extern "C" fn do_nothing(_signal: c_int) {}
    // SAFETY: the handler does nothing. Unlike ignoring the signal, it does not pass to the step.
    unsafe {
        if libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}

/// Puts a signal back to its default action.
pub(in crate::platform) fn reset(signal: c_int) {
    // SAFETY: the default action runs none of our code.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Ends this process by `signal`, so that a shell or make sees what it would have seen of the step.
pub(crate) fn die_by(signal: i32) -> ! {
    use rustix::process::{Resource, Rlimit, setrlimit};
    // Our own core dump would overwrite the step's.
    let (current, maximum) = (Some(0), Some(0));
    let _ = setrlimit(Resource::Core, Rlimit { current, maximum });
    reset(signal);
    // SAFETY: `raise` takes no pointer.
    unsafe { libc::raise(signal) };
    std::process::exit(128 + signal)
}
