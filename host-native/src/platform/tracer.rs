//! Stands in for the tracer on a system that has none.

use std::io;
use std::process::Command;

use autocache_core::base::{Cause, Files, Reason};
use autocache_core::record::Exit;
use autocache_core::tools::MakeFlags;
use autocache_core::trace::Recording;

use super::child::{OnInput, Programs};

const CAUSE: &str = "tracing needs Linux on x86-64 or AArch64";

pub(crate) enum Tracer {}

pub(crate) struct Recorded {
    pub recording: Recording,
    pub warning: Option<Reason>,
}

pub(crate) fn is_available() -> bool {
    false
}

pub(crate) fn check() -> Result<(), Reason> {
    Err(Cause::NoTracer.about(CAUSE))
}

pub fn serve_relay() -> Option<Exit> {
    None
}

pub(crate) fn is_watched() -> bool {
    false
}

#[cfg(unix)]
pub(crate) fn child_stopped(_thread: i32, _status: i32) {}

impl Tracer {
    pub(crate) fn attach(
        _: &mut Command,
        _: impl Files,
        _: Recording,
        _: Programs,
        _: MakeFlags,
        _: Vec<Vec<u8>>,
        _: OnInput,
    ) -> io::Result<Self> {
        Err(io::Error::other(CAUSE))
    }

    pub(crate) fn finish(self) -> io::Result<Recorded> {
        match self {}
    }
}

/// No step is ever inside a traced one here.
pub(crate) mod outer {
    use autocache_core::trace::Inheritance;

    pub(crate) fn enter(_store: &std::path::Path) -> bool {
        false
    }

    pub(crate) fn is_entered() -> bool {
        false
    }

    pub fn start_in_front_of_step() {}

    pub(crate) fn look_away() {}

    pub(crate) fn bequeath(_: Inheritance) {}
}

/// No program ever loses its privileges here.
pub(crate) mod privileged {
    use std::ffi::OsStr;
    use std::path::Path;

    use autocache_core::record::Exit;

    pub fn serve_privileged_program() -> Option<std::io::Result<Exit>> {
        None
    }

    pub(crate) fn stand_in_for(_program: &Path, _name: &OsStr) -> Option<std::process::Command> {
        None
    }
}
