//! `index.db`, which lists the records for `stats`, `list`, `verify` and eviction. A hit never opens it.

mod collect;
mod database;
mod footprint;
mod open;
mod queries;
mod sweep;
mod totals;
mod verify;

pub use collect::{Collected, Collection};
pub use open::{Answer, Index, Progress, QUIET};
pub use queries::{Entry, Filter, LatestRun, Statistics, Totals};
pub use verify::{Depth, Repair, Verified};
