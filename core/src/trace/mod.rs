//! Turns what a traced step asks of the file system into observations and outputs.
//!
//! A host tells a [`Ledger`] of each call before the kernel carries it out. The ledger never learns
//! a call's result. It notes what is at each path the first time the step comes to it, and how much
//! of that the step can have learned; when the step has ended, it compares that with what is there.

mod ambient;
mod call;
mod check;
mod effects;
mod entry;
mod findings;
mod ledger;
mod seen;
mod system;
#[cfg(test)]
mod tests;
mod twins;
mod walk;

pub use ambient::{Ambient, AmbientWatch};
pub use call::{Act, Expected, Follow, Rename, Request, Role};
pub(crate) use check::check;
pub use findings::{Findings, Scope, Writes};
pub use ledger::Ledger;
pub use seen::{Circumstance, Seen};

use crate::fingerprint::{Part, Step, label};
use crate::observation::State;
use crate::path::Path;
use crate::record::Record;

const OPTION: &str = "--trace";

/// The key part of a step whose observations and outputs come from a [`Ledger`].
pub fn part() -> Part {
    Part::named(label::OPTION, OPTION, [])
}

/// Whether a step's records name their own outputs, and observe links themselves, not what they lead to.
pub fn is_traced(step: &Step) -> bool {
    step.context
        .iter()
        .any(|part| part.label == label::OPTION && part.name == OPTION.as_bytes())
}

/// Whether the run put a new file at `path` without writing into the old one, or looking at it.
pub fn is_replaced(record: &Record, path: &Path) -> bool {
    let mut states = record.observations.iter().filter(|seen| seen.path == *path);
    states.any(|seen| matches!(seen.state, State::Traced(Seen::Replaceable { .. })))
}
