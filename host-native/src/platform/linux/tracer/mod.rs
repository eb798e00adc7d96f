//! The tracer: seccomp user notification stops each of a step's path calls until a ledger has noted it.

mod calls;
mod filter;
mod inherited;
mod listener;
mod loader;
mod tracee;
mod watcher;

use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::LazyLock;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use autocache_core::files::Files;
use autocache_core::reason::{Cause, Reason};
use autocache_core::trace::Ledger;
use rustix::event::Timespec;

use self::inherited::Inherited;
pub(crate) use self::listener::is_watched;
use self::listener::{Event, Handover, Listener};
use self::watcher::Watcher;

/// How long after a step's end its last processes may take to leave.
const GRACE: Duration = Duration::from_millis(10);

/// Whether a step can be traced here.
pub(crate) fn is_available() -> bool {
    static ANSWER: LazyLock<bool> =
        LazyLock::new(|| tracee::can_look_into_children() && listener::can_listen());
    *ANSWER
}

/// Watches one run of a command.
pub(crate) struct Tracer {
    socket: UnixStream,
    thread: JoinHandle<io::Result<Trace>>,
}

pub(crate) struct Trace {
    pub ledger: Ledger,
    /// What the user should hear of at once, because the step may have run differently.
    pub warning: Option<Reason>,
}

impl Tracer {
    /// Prepares `command`, which is then spawned once.
    pub(crate) fn attach(
        command: &mut Command,
        files: impl Files + Send + 'static,
        mut ledger: Ledger,
    ) -> io::Result<Self> {
        let inherited = Inherited::find(&mut ledger)?;
        let (ours, theirs) = UnixStream::pair()?;
        let socket = theirs.try_clone()?;
        let program = filter::program(&inherited.descriptors());
        // The child's `exec` is a watched call, so the thread has to be there before the spawn returns.
        let thread = std::thread::Builder::new()
            .spawn(move || serve(&ours, Watcher::new(&files, ledger, inherited)))?;
        listener::install(command, program, theirs);
        Ok(Self { socket, thread })
    }

    /// Call it when the command has ended or failed to start.
    pub(crate) fn finish(self) -> io::Result<Trace> {
        // This fails only if the thread has ended already.
        let _ = self.socket.shutdown(Shutdown::Both);
        self.thread
            .join()
            .map_err(|_| io::Error::other("the tracer stopped"))?
    }
}

/// On any way out the listener closes or stays behind, so no process waits for an answer in vain.
fn serve(socket: &UnixStream, mut watcher: Watcher) -> io::Result<Trace> {
    let listener = match Listener::receive(socket)? {
        Handover::Listener(listener) => listener,
        Handover::Refused => return Err(io::Error::other("the system refused the seccomp filter")),
        Handover::NeverStarted => return Ok(watcher.into_trace()),
    };
    let mut deadline: Option<Instant> = None;
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        match listener.next(left.is_none().then(|| socket.as_fd()), timeout.as_ref()) {
            Ok(Event::Ended) => break,
            Ok(Event::Call(call)) => watcher.answer(&listener, &call),
            Ok(Event::Stopped) if deadline.is_none() => deadline = Some(Instant::now() + GRACE),
            Ok(Event::Stopped) => {}
            Err(error) => {
                listener.stay_behind();
                return Err(error);
            }
        }
        if left == Some(Duration::ZERO) {
            watcher.refuse(Cause::Outlived.reason());
            listener.stay_behind();
            break;
        }
    }
    Ok(watcher.into_trace())
}
