//! Options for starting a step's process that are the same on every system.

use std::io::{self, Read};
use std::process::Command;

use autocache_core::base::{Path, Stat};
use serde::{Deserialize, Serialize};

/// What a step gets for standard input.
pub enum Input {
    /// The step inherits our standard input, and we detect whether it read any.
    Watched,
    /// The step inherits our standard input, and what it reads does not matter.
    Ignored,
    /// These bytes.
    Fed(Box<dyn Read + Send>),
}

pub(super) fn feed(command: &mut Command, mut bytes: Box<dyn Read + Send>) -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    command.stdin(reader);
    // A step need not read all of its input, so this thread is never joined.
    std::thread::Builder::new()
        .spawn(move || io::copy(&mut bytes, &mut writer))
        .map(drop)
}

/// How much the tracer may assume about the programs of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Programs {
    /// The programs belong to a known tool, and make system calls the way that the C library does.
    Known,
    /// They belong to a known build tool, which does the same, and uses no descriptor that it did not open.
    OfBuildTool,
    Arbitrary,
}

/// It is told, on the tracer's thread, of each file whose digest a step's record will need.
pub(crate) type OnInput = Box<dyn FnMut(&Path, &Stat) + Send>;
