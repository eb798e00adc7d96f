//! Everything that differs between operating systems. `unix` holds what Linux and macOS share.

#[cfg(feature = "command")]
mod child;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
pub(crate) mod shared;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(feature = "command")]
#[cfg_attr(has_tracer, path = "linux/finder/mod.rs")]
pub(crate) mod finder;
#[cfg(feature = "command")]
#[cfg_attr(has_tracer, path = "linux/tracer/mod.rs")]
pub(crate) mod tracer;

#[cfg_attr(target_os = "linux", path = "linux/vault.rs")]
pub(crate) mod vault;
#[cfg(all(test, target_os = "linux", feature = "command"))]
#[path = "vault.rs"]
mod vault_of_other_systems;

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use macos as system;
#[cfg(unix)]
use unix as family;
#[cfg(windows)]
use {windows as family, windows as system};

#[cfg(feature = "command")]
pub(crate) use child::{Input, OnInput, Programs};
pub(crate) use family::files::*;
#[cfg(feature = "command")]
pub use family::process::*;
#[cfg(target_os = "linux")]
pub(crate) use linux::access::{has_writer, permits};
#[cfg(target_os = "linux")]
pub(crate) use linux::activity::{activity, is_locked_by_stopped_process};
#[cfg(target_os = "linux")]
pub(crate) use linux::by_short_name;
#[cfg(all(feature = "command", has_tracer))]
pub(crate) use linux::unseen::is_on as is_unseen;
#[cfg(all(target_os = "linux", feature = "command"))]
pub(crate) use linux::{machine, process::charset, terminal::TerminalWatch};
pub(crate) use system::{clone_or_create, file_system, machine_on_network, process_namespace};
#[cfg(all(unix, feature = "command"))]
pub(crate) use unix::mapping::surviving_truncation;
#[cfg(windows)]
pub use windows::files::change_time;

#[cfg(all(unix, feature = "command"))]
pub(crate) use unix::inherited::{close_again_on_exec, closed_streams, pass_on_inheritance};

/// Only a traced step comes to a path that is too long for the system.
#[cfg(not(target_os = "linux"))]
pub(crate) fn by_short_name<T>(
    path: &Path,
    call: &dyn Fn(&Path) -> io::Result<T>,
) -> io::Result<T> {
    call(path)
}

#[cfg(not(all(feature = "command", has_tracer)))]
pub(crate) fn is_unseen() -> bool {
    false
}

/// A missing standard handle is passed on as it is here.
#[cfg(all(windows, feature = "command"))]
pub(crate) fn closed_streams() -> [bool; 3] {
    [false; 3]
}

#[cfg(all(windows, feature = "command"))]
pub(crate) fn close_again_on_exec() {}

/// Windows sorts every environment, and has no signals to inherit.
#[cfg(all(windows, feature = "command"))]
pub(crate) fn pass_on_inheritance(
    command: &mut std::process::Command,
    variables: Vec<(std::ffi::OsString, std::ffi::OsString)>,
) {
    command.env_clear().envs(variables);
}

/// No guard is needed: Windows does not allow truncating a mapped file, and the library leaves its caller's signals alone.
#[cfg(not(all(unix, feature = "command")))]
pub(crate) fn surviving_truncation<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(all(not(target_os = "linux"), feature = "command"))]
pub(crate) fn charset() -> Option<Vec<u8>> {
    None
}

/// Only Linux can tell that a step read the terminal.
#[cfg(all(not(target_os = "linux"), feature = "command"))]
pub(crate) struct TerminalWatch;

#[cfg(all(not(target_os = "linux"), feature = "command"))]
impl TerminalWatch {
    pub(crate) fn start() -> Self {
        Self
    }

    pub(crate) fn finish(self) -> Result<(), autocache_core::base::Reason> {
        Ok(())
    }
}

/// Defers terminating signals until `work` is done, and returns the signal that arrived, if any.
#[cfg(feature = "command")]
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> (T, Option<i32>) {
    let signals = Signals::catch();
    (work(), signals.caught())
}

/// The processor and the operating system, as keys name them.
pub fn name() -> String {
    format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS)
}

/// Opens a file to read. Anything but a regular file is an error, and does not block.
pub fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    let file = open_without_blocking(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok((file, metadata))
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(permissions(|| file.metadata(), mode)?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_writer(_path: &Path) -> bool {
    false
}

/// What a process and its descendants are doing at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Activity {
    Working,
    /// Each waits for something other than time. `ticks` is the processor time that they have used.
    Blocked {
        ticks: u64,
    },
    Stopped,
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn activity(_pid: u32) -> Option<Activity> {
    None
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_locked_by_stopped_process(_file: &File) -> bool {
    false
}

/// The parent of the process `pid`, its parent, and so on.
fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    /// Ends the walk where reused ids form a cycle.
    const MAX_DEPTH: usize = 1024;
    std::iter::successors(system::parent_of(pid), |&pid| system::parent_of(pid)).take(MAX_DEPTH)
}

pub(crate) fn is_ancestor(pid: u32) -> bool {
    ancestors(std::process::id()).any(|parent| parent == pid)
}

pub(crate) const REMOTE_PROGRAM: &str = "autocache-remote";

/// A command that starts another of AutoCache's programs, from this program's folder or else from the PATH.
pub fn sibling_program(name: &str) -> std::process::Command {
    let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().map(|ours| ours.with_file_name(&name));
    let beside = beside.ok().filter(|beside| beside.is_file());
    std::process::Command::new(beside.unwrap_or_else(|| name.into()))
}

/// The bytes of a regular file. Anything else at the path is not opened for long enough to block.
#[cfg(feature = "command")]
pub(crate) fn read_regular(path: &std::path::Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut open_regular(path).ok()?.0, &mut bytes).ok()?;
    Some(bytes)
}

/// The terminal's session that this process is in. Windows has none.
#[cfg(feature = "command")]
pub(crate) fn session() -> i32 {
    #[cfg(unix)]
    #[allow(unsafe_code)]
    // SAFETY: it takes a number and returns one, which is 0 if the session's leader is outside this container.
    return unsafe { libc::getsid(0) };
    #[cfg(windows)]
    0
}
