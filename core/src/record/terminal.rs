//! Whether a run's result can depend on what is typed at a terminal.

use super::conditions::Stdin;
use crate::base::{Cause, Reason};

/// What a host saw of one terminal while a step ran. It cannot see which process read it.
#[derive(Debug, Clone)]
pub struct TerminalUse {
    /// The step was in the foreground at its start or its end, or when something was typed. Only then can it read.
    pub was_in_foreground: bool,
    /// Input was waiting at the start, or arrived later. The end of file that Ctrl-D makes counts as input.
    pub had_input: bool,
    pub has_input_left: bool,
    /// Whether a process got any bytes from the terminal, or why that is not known.
    pub was_read: Result<bool, String>,
}

impl TerminalUse {
    /// Fails if the run cannot be stored.
    pub fn check(&self) -> Result<(), Reason> {
        match &self.was_read {
            _ if !self.was_in_foreground => Ok(()),
            Ok(true) => Err(Cause::TerminalRead.reason()),
            _ if !self.had_input => Ok(()),
            _ if !self.has_input_left => Err(Cause::TerminalRead.reason()),
            Ok(false) => Ok(()),
            Err(error) => Err(Cause::TerminalUnwatched.reason().because(error)),
        }
    }
}

impl Stdin {
    /// The input that a command is looked up with. A terminal counts as empty where a step cannot rely on having one: under
    /// `--strict-env`, and under `make -j`, which gives its standard input to whichever job starts while no other has it.
    pub fn for_lookup(self, is_strict: bool, make_flags: &[u8]) -> Self {
        let mut flags = make_flags.split(|&byte| byte == b' ');
        let is_parallel = flags.any(|flag| flag.starts_with(b"-j") && flag != b"-j1");
        match self {
            Self::TERMINAL if is_strict || is_parallel => Self::Empty,
            other => other,
        }
    }
}
