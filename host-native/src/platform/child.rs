//! What a caller says about a process that it wants run, on any system.

use std::io::{self, Read};
use std::process::Command;

/// What a step gets for standard input.
pub enum Input {
    /// Ours, and we find out whether it took any.
    Watched,
    /// Ours, and it does not matter what it takes.
    Ignored,
    /// These bytes.
    Fed(Box<dyn Read + Send>),
}

pub(super) fn feed(command: &mut Command, mut bytes: Box<dyn Read + Send>) -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    command.stdin(reader);
    // A step need not read all of it, so nobody waits for this thread.
    std::thread::Builder::new()
        .spawn(move || io::copy(&mut bytes, &mut writer))
        .map(drop)
}

/// How much the tracer may assume about the programs of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Programs {
    /// They are a known tool's own, and make system calls the way that the C library does.
    Known,
    Arbitrary,
}
