//! How a run ended, and whether a run that ended so may be stored.

use std::fmt;

use super::conditions::Stdin;
use crate::base::{Cause, Reason};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);
    /// How a compiler or a linker ends once it has reported an error.
    pub const ERROR: Self = Self::Code(1);
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit status {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

/// What a host saw at the end of a run.
#[derive(Debug)]
pub struct Ending {
    pub exit: Exit,
    /// A signal reached the host while the step ran.
    pub was_interrupted: bool,
    /// The step left a process running.
    pub has_orphans: bool,
    /// Why some of the step's stdout or stderr could not be passed on.
    pub lost_output: Option<std::io::Error>,
    /// The standard input that the step left untouched, or why that cannot be said.
    pub stdin: Result<Stdin, Reason>,
}

impl Ending {
    /// The record's condition on standard input, or why the run cannot be stored. `may_fail` says that [`Exit::ERROR`] can be.
    pub fn storable(&self, may_fail: bool) -> Result<Stdin, Reason> {
        if let Some(error) = &self.lost_output {
            Err(Cause::StreamLost.reason().because(error))
        } else if self.was_interrupted {
            Err(Cause::Interrupted.reason())
        } else if self.exit != Exit::SUCCESS && !(may_fail && self.exit == Exit::ERROR) {
            Err(Cause::Failed.about(self.exit))
        } else if self.has_orphans {
            Err(Cause::Outlived.reason())
        } else {
            self.stdin.clone()
        }
    }
}
