//! Turns what a traced step asks of the file system into observations and outputs.
//!
//! A host tells an [`AccessLog`] of each call before the kernel carries it out. The log never learns
//! a call's result. It records what is at each path the first time the step accesses it, and how much
//! of that the step can have learned; when the step has ended, it compares that with what is there.

mod ambient;
mod apply;
mod caches;
mod call;
mod check;
mod crates;
mod effects;
mod ensured;
mod entry;
mod findings;
mod index;
mod inner;
mod listing;
mod log;
mod machine;
mod modes;
mod obstacles;
mod places;
mod reads;
mod rerun;
mod route;
mod scripts;
mod sockets;
mod states;
mod system;
mod times;
mod twins;
mod virtual_input;
mod walk;

pub use ambient::{Ambient, AmbientWatch};
pub use call::{Act, Expected, Follow, Placeholder, Rename, Request};
pub(crate) use check::{check, has_other_outputs};
pub use crates::CrateSearch;
pub use ensured::OwnFolder;
pub use findings::{Effects, Findings, Scope, Writes};
pub use inner::Inheritance;
pub use log::{AccessLog, Unasked};
pub use machine::Fact;
pub use modes::{ModeUse, digest_of_umask};
pub(crate) use modes::{USUAL_UMASK, is_harmless_umask, localize_modes, umask_part};
pub use places::Places;
pub(crate) use reads::{ReadBy, Reads};
pub use sockets::{Endpoint, Socket};
pub use system::is_in_virtual_file_system;
pub use virtual_input::VirtualInput;

use crate::base::Path;
use crate::record::{Record, State, TracedState};

/// Whether the run put a new file at `path` without writing into the old one, or looking at it.
pub fn is_replaced(record: &Record, path: &Path) -> bool {
    let mut states = record.observations.iter().filter(|seen| seen.path == *path);
    states.any(|seen| matches!(seen.state, State::Traced(TracedState::Replaceable { .. })))
}
