//! Starts a step and supervises it until it exits.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::platform::tracer;
use autocache_core::record::{Ending, Exit, Stdin, Stream, Streams};
use rustix::fs::Mode;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, WaitStatus, wait, waitid};

pub use super::signals::survive_file_limit;
pub(crate) use super::signals::{Signals, die_by};
use super::stdin::Watch;
pub use super::stdin::stdin_state;
use super::streams::{Channels, GRACE};
pub use super::streams::{streams, write_stream};
use crate::platform::child::{Input, feed};
use crate::platform::system::process::{die_with_us, tie_to_us};

/// How a step ends when it writes to a pipe with no reader.
pub(crate) const BROKEN_PIPE: Exit = Exit::Signal(libc::SIGPIPE);
/// Where `execvp` looks when `PATH` is unset.
pub(crate) const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// It does not if our caller ignores the signal.
pub(crate) fn dies_of_broken_pipe() -> bool {
    !super::inherited::was_ignored(libc::SIGPIPE)
}

/// Call this before any thread makes files: the mask can be read only by setting it.
pub fn umask() -> u32 {
    let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(mask);
    mask.bits() as _
}

/// The program that the system would run for `path`.
pub(crate) fn as_program(path: PathBuf) -> Option<PathBuf> {
    (super::files::may_access(&path, libc::X_OK) && path.is_file()).then_some(path)
}

pub(crate) fn may_write_in(folder: &Path) -> bool {
    super::files::may_access(&folder.join("."), libc::W_OK)
}

/// A command that runs `program` under the name `name`.
pub(crate) fn command(program: &Path, name: &OsStr) -> Command {
    let mut command = Command::new(program);
    command.arg0(name);
    command
}

/// Replaces this process with `command`. Returns only if `command` cannot start.
pub fn become_command(mut command: Command) -> io::Result<Exit> {
    Err(command.exec())
}

/// Runs `command` on our own streams, and passes signals on to it. Processes that it leaves behind are no concern of ours.
pub(crate) fn run_in_our_place(mut command: Command) -> io::Result<Exit> {
    die_with_us(&mut command);
    super::signals::reset(libc::SIGCHLD);
    let signals = Signals::catch();
    let child = Pid::from_child(&command.spawn()?);
    signals.forward_to(child.as_raw_nonzero().get());
    Ok(wait_for(child))
}

/// Runs `command`, passing its output on and to `capture`. An error means that it never started.
pub(crate) fn supervise(
    mut command: Command,
    streams: Streams,
    input: Input,
    capture: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<Ending> {
    let channels = Channels::connect(&mut command, streams)?;
    let watch = match input {
        Input::Watched => Some(Watch::connect(&mut command)),
        Input::Ignored => None,
        Input::Fed(bytes) => feed(&mut command, bytes).map(|()| None)?,
    };
    let (ended, end) = io::pipe()?;
    // A shell can leave us children, as for `> >(tee log)`. Then the step's orphans cannot be told from them.
    let had_children = has_children();
    tie_to_us(&mut command);
    // If `SIGCHLD` were ignored, the system would discard the step's exit status.
    super::signals::reset(libc::SIGCHLD);
    let signals = Signals::catch();
    let step = Pid::from_child(&command.spawn()?);
    signals.forward_to(step.as_raw_nonzero().get());
    // `command` holds the step's ends of the streams, which would otherwise never close.
    drop(command);
    let (exit, relayed, stdin) = std::thread::scope(|scope| {
        let exit = scope.spawn(|| {
            let exit = wait_for(step);
            signals.stop_forwarding();
            drop(end);
            exit
        });
        let stdin = watch.map(|watch| scope.spawn(|| watch.follow(ended.as_fd())));
        let relayed = channels.relay(ended.as_fd(), capture);
        let stdin = stdin.map_or(Ok(Stdin::Unread), |thread| {
            thread.join().expect("following stdin does not panic")
        });
        (exit.join().expect("waiting does not panic"), relayed, stdin)
    });
    let was_interrupted = signals.caught().is_some();
    Ok(Ending {
        exit,
        was_interrupted,
        has_orphans: exit == Exit::SUCCESS
            && !was_interrupted
            && (relayed.held_open || !had_children && children_outlive()),
        lost_output: relayed.lost,
        stdin,
    })
}

/// Waits for the step. It reaps orphans meanwhile, as `init` would, since a step may wait for one to disappear.
fn wait_for(step: Pid) -> Exit {
    loop {
        match reap(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == step => {
                return status
                    .terminating_signal()
                    .map_or(Exit::Code(status.exit_status().unwrap_or(1)), Exit::Signal);
            }
            Ok(_) => {}
            Err(_) => return Exit::Code(1),
        }
    }
}

/// The next child that ends. `wait` also reports the stops of processes that the tracer has attached to.
fn reap(options: WaitOptions) -> rustix::io::Result<Option<(Pid, WaitStatus)>> {
    loop {
        match retry_on_intr(|| wait(options))? {
            Some((pid, status)) if status.stopped() => {
                tracer::child_stopped(pid.as_raw_nonzero().get(), status.as_raw())
            }
            other => return Ok(other),
        }
    }
}

fn has_children() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, options).is_ok()
}

fn children_outlive() -> bool {
    let started = Instant::now();
    loop {
        match reap(WaitOptions::NOHANG) {
            Err(_) => return false,
            Ok(Some(_)) => {}
            Ok(None) if started.elapsed() > GRACE => return true,
            Ok(None) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}
