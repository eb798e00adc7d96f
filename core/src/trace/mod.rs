//! Turns what a traced step asks of the system into observations and outputs. Data flows one way through three parts:
//!
//! - A host tells a [`Recording`] of each call, and of one that changes a file before the kernel carries it out. It knows nothing of tools, keys or policy.
//! - When the step has ended, that gives a [`Trace`], which is plain data.
//! - The functions in `rules` work out from the trace what the result depends on, what it is, and what keeps it from being stored.
//!
//! `check` tests a stored record again.

mod call;
mod calls;
mod check;
mod data;
mod inner;
mod listing;
mod modes;
mod recorder;
mod route;
mod rules;
mod system;
mod variable_use;
mod visit;

pub use call::{Act, CommandId, Expected, Follow, Logged, Placeholder, Rename, Request};
pub(crate) use check::{check, has_other_outputs};
pub use data::{Question, Trace};
pub use inner::Inheritance;
pub use modes::{ModeUse, digest_of_umask};
pub(crate) use modes::{Modes, USUAL_UMASK, is_harmless_umask, localize_modes, umask_part};
pub use recorder::{Recording, Socket};
pub use rules::{
    Accesses, CrateSearch, Effects, Findings, LookupWatch, OwnFolder, PathUse, Places, Policy,
    Scope, Unasked, Vouched, Writes, findings,
};
pub(crate) use rules::{ReadBy, Reads};
pub use system::{is_in_virtual_file_system, is_of_the_machine};
pub use variable_use::VariableUse;
pub(crate) use variable_use::{Breadth, SeenVariables, short_name};

use crate::base::Path;
use crate::record::{Record, State, TracedState};

/// Whether the run put a new file at `path` without writing into the old one, or looking at it.
pub fn is_replaced(record: &Record, path: &Path) -> bool {
    let mut states = record.observations.iter().filter(|seen| seen.path == *path);
    states.any(|seen| matches!(seen.state, State::Traced(TracedState::Replaceable { .. })))
}
