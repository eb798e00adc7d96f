//! Stands in for the tracer on a system that has none.

use std::io;
use std::process::Command;

use autocache_core::compiler::Driver;
use autocache_core::files::Files;
use autocache_core::reason::{Cause, Reason};
use autocache_core::trace::Ledger;

pub(crate) enum Tracer {}

pub(crate) struct Trace {
    pub ledger: Ledger,
    pub warning: Option<Reason>,
}

pub(crate) fn is_available() -> bool {
    false
}

pub(crate) fn is_watched() -> bool {
    false
}

impl Tracer {
    pub(crate) fn attach(_: &mut Command, _: impl Files, _: Ledger, _: Driver) -> io::Result<Self> {
        Err(io::Error::other(Cause::NoTracer.reason()))
    }

    pub(crate) fn finish(self) -> io::Result<Trace> {
        match self {}
    }
}
