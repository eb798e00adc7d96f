//! The one path to the cache. The engine owns the `enabled` setting, locks, the remote, counts and maintenance.
//!
//! A front end says what its steps are by implementing [`FrontEnd`], and passes each to [`Engine::perform`].

mod agreement;
mod attempt;
mod fences;
mod flow;
mod front_end;
mod handle;
mod lookup;
mod maintenance;
mod provenance;
mod report;

pub use attempt::{Attempt, Keyed};
pub use fences::Fences;
pub use front_end::{FrontEnd, NoKey, Ran, Reuse};
pub use handle::Engine;
pub use report::{Identity, Report, Reporter};
