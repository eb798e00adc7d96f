//! All policy for traced steps. Nothing here runs while the step waits.
//!
//! [`Accesses::of`] reads a trace under a [`Policy`], and [`findings`] applies each rule to that in turn.

mod accesses;
mod caches;
mod circumstances;
mod copies;
mod crates;
mod ensured;
mod entry;
mod findings;
mod fold;
mod listings;
mod lookups;
mod modes;
mod obstacles;
mod outputs;
mod path_use;
mod places;
mod policy;
mod programs;
mod reads;
mod rerun;
mod scripts;
mod states;
mod times;
mod twins;
mod variables;
mod worktrees;

pub use accesses::Accesses;
pub use crates::CrateSearch;
pub use findings::{Effects, Findings, findings};
pub use lookups::LookupWatch;
pub use path_use::PathUse;
pub use places::Places;
pub use policy::{OwnFolder, Policy, Scope, Unasked, Vouched, Writes};
pub(crate) use reads::{ReadBy, Reads};
