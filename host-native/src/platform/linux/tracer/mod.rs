//! The tracer: a seccomp filter stops each of a step's path calls until it has been recorded, unless the process has logged it.

mod caller;
mod calls;
mod filter;
mod inherited;
mod listener;
mod loader;
mod log;
mod nesting;
pub(crate) mod outer;
pub(crate) mod privileged;
mod processes;
mod relay;
mod restarter;
mod signals;
mod sockets;
mod step;
mod steps;
mod syscalls;
mod tracee;
mod transport;
mod watcher;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use autocache_core::base::{Cause, Files};
use autocache_core::tools::MakeFlags;
use autocache_core::trace::Recording;
use rustix::event::Timespec;

use self::inherited::Inherited;
pub(crate) use self::listener::is_watched;
use self::listener::{Event, Handover, Listener};
pub use self::relay::serve_relay;
pub(crate) use self::restarter::child_stopped;
pub(crate) use self::step::Recorded;
use self::step::{Step, Terms};
use self::tracee::Tracee;
pub(crate) use self::transport::{check, is_available};
use self::watcher::Watcher;
use super::child::{OnInput, Programs};

/// How long after a step's end its last processes may take to leave.
const GRACE: Duration = Duration::from_millis(10);

/// Watches one run of a command.
pub(crate) struct Tracer(Option<Recorder>);

/// The thread of an outermost step that records for it, and for every step inside it.
struct Recorder {
    thread: JoinHandle<io::Result<Recorded>>,
    /// The child's end of the socket on which the thread first waits.
    socket: UnixStream,
    flags: Arc<Flags>,
}

#[derive(Default)]
struct Flags {
    has_step_ended: AtomicBool,
    has_tracer_heard: AtomicBool,
}

impl Tracer {
    /// Prepares `command`, which is then spawned once. `make_flags` are the flags that make and cargo pass to it, and `ours`
    /// are the paths that it uses only to find the steps inside it.
    pub(crate) fn attach(
        command: &mut Command,
        files: impl Files + Send + 'static,
        mut recording: Recording,
        programs: Programs,
        make_flags: MakeFlags,
        mut ours: Vec<Vec<u8>>,
        on_input: OnInput,
    ) -> io::Result<Self> {
        ours.extend(make_flags.job_server_paths().map(Vec::from));
        let inherited = Inherited::find(&mut recording, make_flags)?;
        let process = std::process::id();
        let terms = Terms {
            umask: Tracee(process).umask().unwrap_or_default(),
            fakeroot_key: (std::env::var("FAKEROOTKEY").ok()).and_then(|key| key.parse().ok()),
            process,
            inherited,
            programs,
            ours,
        };
        if outer::is_entered() {
            return outer::watch(&recording, terms).map(|()| Self(None));
        }
        let program = filter::program(&terms.inherited.descriptors(), programs);
        let ((near, far), flags) = (UnixStream::pair()?, Arc::new(Flags::default()));
        let (socket, its_flags) = (far.try_clone()?, flags.clone());
        let record = move || {
            let watcher = Watcher::new(&files, Step::new(recording, terms), on_input);
            serve(&near, watcher, &its_flags)
        };
        // The child's `exec` is a watched call, so the thread has to be there before the spawn returns.
        let builder = std::thread::Builder::new().name("recorder".into());
        let thread = builder.spawn(record)?;
        listener::install(command, program, far);
        Ok(Self(Some(Recorder {
            thread,
            socket,
            flags,
        })))
    }

    /// Call it when the command has ended or failed to start.
    pub(crate) fn finish(self) -> io::Result<Recorded> {
        let Some(Recorder {
            thread,
            socket,
            flags,
        }) = self.0
        else {
            return outer::unwatch();
        };
        // This fails only if the thread has ended already.
        let _ = socket.shutdown(Shutdown::Both);
        flags.has_step_ended.store(true, Ordering::SeqCst);
        // A signal that comes just before the thread starts to wait is lost, so it is repeated.
        while !thread.is_finished() && !flags.has_tracer_heard.load(Ordering::SeqCst) {
            listener::interrupt(&thread);
            std::thread::sleep(Duration::from_micros(50));
        }
        (thread.join()).map_err(|_| io::Error::other("the tracer stopped"))?
    }
}

/// On any way out the listener closes or stays behind, so no process waits for an answer in vain.
fn serve(socket: &UnixStream, mut watcher: Watcher, flags: &Flags) -> io::Result<Recorded> {
    listener::accept_interrupts();
    let listener = match Listener::receive(socket)? {
        Handover::Listener(listener) => listener,
        Handover::Refused => return Err(io::Error::other("the system refused the seccomp filter")),
        Handover::NeverStarted => return Ok(watcher.into_recorded()),
    };
    let has_ended = answer_all(&listener, &mut watcher, flags);
    if !matches!(has_ended, Ok(true)) {
        watcher.refuse(Cause::Outlived.reason());
        listener.stay_behind();
    }
    has_ended.map(|_| watcher.into_recorded())
}

/// Returns whether every process ended, with the step or just after it.
fn answer_all(listener: &Listener, watcher: &mut Watcher, flags: &Flags) -> io::Result<bool> {
    while !flags.has_step_ended.load(Ordering::SeqCst) {
        let event = match listener.take()? {
            Some(call) => Event::Call(call),
            None => listener.next(Some(&Timespec::default()))?,
        };
        match event {
            Event::Call(call) => watcher.answer(listener, &call),
            Event::Ended => return Ok(true),
            Event::Nothing => {}
        }
    }
    flags.has_tracer_heard.store(true, Ordering::SeqCst);
    let deadline = Instant::now() + GRACE;
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        match listener.next(Some(&Timespec::try_from(left).unwrap_or_default()))? {
            Event::Call(call) => watcher.answer(listener, &call),
            Event::Ended => return Ok(true),
            Event::Nothing => {}
        }
        if left.is_zero() {
            return Ok(false);
        }
    }
}
