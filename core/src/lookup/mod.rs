//! A lookup: which record is a hit, and if none is, why.

mod agreement;
mod differences;
mod explain;
mod remedy;
mod remote;
mod select;
mod strikes;
mod team;

pub use agreement::{Agreement, agree, is_about_moment, is_worth_comparing, needs_agreement};
pub use explain::{explain, id_in_any_checkout, is_probe, last_key, last_run, step_ids};
pub use remedy::{with_remedy, without_noise};
pub use remote::with_remote;
pub use select::{Lookup, Match, Rejection, Verdict, select};
pub use strikes::Strikes;
pub use team::{team_ids, with_team};
