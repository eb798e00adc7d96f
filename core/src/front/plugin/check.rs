//! Whether a record of a plugin's run still applies.

use rustc_hash::{FxHashMap, FxHashSet};

use super::mounts::outputs;
use crate::base::{Cause, Path, Reason};
use crate::check::{Reader, broken};
use crate::record::{OutputTree, Record, RestorePlan, State};

/// Observations that held for an earlier candidate in this lookup, and need no second test. A key's candidates
/// mostly differ in a few files out of hundreds.
#[derive(Default)]
pub(crate) struct Verified(FxHashMap<Path, State>);

/// Tests a run's record. All that it relied on in its output folders is among its observations, so
/// nothing else in those folders matters, and its trees are restored exactly as recorded.
pub(crate) fn check(
    reader: &mut Reader,
    verified: &mut Verified,
    record: &Record,
) -> Result<Vec<RestorePlan>, Vec<Reason>> {
    let is_granted = |tree: &OutputTree| outputs(&record.step).any(|path| path == tree.named);
    if record.step.key() != record.key || !record.trees.iter().all(is_granted) {
        return Err(vec![
            Cause::Damaged.reason().because("it names other outputs"),
        ]);
    }
    let observations = record.observations.iter();
    let untested = observations.filter(|one| verified.0.get(&one.path) != Some(&one.state));
    let untested: Vec<_> = untested.cloned().collect();
    let reasons = broken(reader, &untested);
    if reasons.is_empty() {
        return Ok(record.trees.iter().map(OutputTree::replay).collect());
    }
    let mut blamed: FxHashSet<&str> = reasons.iter().map(|reason| &reason.subject[..]).collect();
    let (failed, held): (Vec<_>, Vec<_>) = untested
        .into_iter()
        .partition(|one| blamed.contains(&one.path.to_string()[..]));
    for one in failed {
        blamed.remove(&one.path.to_string()[..]);
    }
    // A reason that names no observation could be about any of them.
    if blamed.is_empty() {
        verified
            .0
            .extend(held.into_iter().map(|one| (one.path, one.state)));
    }
    Err(reasons)
}
