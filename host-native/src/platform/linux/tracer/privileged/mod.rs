//! Runs a set-user-ID, set-group-ID or capability program for a traced step.
//!
//! No process under the tracer's filter can gain privileges, so two more `autocache` processes take part:
//!
//! 1. The *stand-in* is started in the step, in the program's place. It tells the tracers, none of which then stores its step.
//! 2. The outermost tracer launches the *starter*, which is under no filter, and gives the stand-in a socket to it.
//! 3. The stand-in sends its open files. The starter reads the rest of its state from `/proc`, and starts the program with that.
//! 4. The stand-in passes signals on to the program, and ends as the program did.

mod stand_in;
mod starter;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use autocache_core::record::Exit;

use super::tracee::Tracee;
use crate::platform::shared::PRIVILEGED_OPTION;
use crate::platform::{self, finder};

/// `autocache` with this option and the stand-in's process id is the starter.
const STARTER_OPTION: &str = "--start-privileged";

/// The numbers that the stand-in sends before and after those of its descriptors.
const PROOF: i32 = -1;
const END: i32 = -2;

/// If this process was started as a stand-in or a starter, does that work. Call it before anything changes what was inherited.
pub fn serve_privileged_program() -> Option<io::Result<Exit>> {
    let mut words = std::env::args_os().skip(1);
    let (option, first) = (words.next()?, words.next()?);
    if option == PRIVILEGED_OPTION {
        Some(stand_in::run(first.as_ref(), &Vec::from_iter(words)))
    } else if option == STARTER_OPTION {
        Some(starter::run(Tracee(first.to_str()?.parse().ok()?)).map(|()| Exit::SUCCESS))
    } else {
        None
    }
}

/// A command that stands in for `program`, if that would lose its privileges by being started here.
pub(crate) fn stand_in_for(program: &Path, name: &OsStr) -> Option<Command> {
    let is_needed = super::outer::is_entered() || super::is_watched();
    let us = (is_needed && finder::gains_privileges(program)).then(std::env::current_exe)?;
    let mut command = platform::command(&us.ok()?, "autocache".as_ref());
    command.arg(PRIVILEGED_OPTION).arg(program).arg(name);
    Some(command)
}

/// Returns the stand-in's end of the socket. The starter is reaped with the step's orphans.
pub(super) fn launch_starter(stand_in: Tracee) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    platform::command("/proc/self/exe".as_ref(), "autocache".as_ref())
        .args([STARTER_OPTION, &stand_in.0.to_string()])
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // Ctrl-C is for the program, which may survive it.
        .process_group(0)
        .spawn()?;
    Ok(ours)
}

/// The command for the program at `path`, which is not searched for.
fn command(path: &Path, words: &[OsString]) -> io::Result<Command> {
    let (name, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = platform::command(&Path::new(".").join(path), name);
    command.args(arguments);
    Ok(command)
}
