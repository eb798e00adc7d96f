//! A lookup: which record is a hit, and if none is, why.

mod explain;
mod remedy;
mod select;

pub use explain::{explain, is_probe, last_run, step_ids};
pub use remedy::with_remedy;
pub use select::{Lookup, Match, Rejection, Verdict, select};
