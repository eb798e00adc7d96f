//! Finds the step that began each chain of misses in a Rust build.

use rustc_hash::FxHashMap;

use super::log::{Outcome, Step};
use crate::base::{Cause, Reason};
use crate::front::rust::made_by;

/// For each of `steps`, which are in the order of their starts, the position of the step that began its chain.
pub(super) fn origins(steps: &[Step]) -> Vec<Option<usize>> {
    let (mut ran, mut origins) = (
        FxHashMap::<&str, usize>::default(),
        Vec::<Option<usize>>::new(),
    );
    for (at, step) in steps.iter().enumerate() {
        // cargo's hash of a crate changes with those of its dependencies, and so do the names of its outputs.
        let follows_hash = |reason: &Reason| {
            [Cause::ContextChanged, Cause::OptionChanged, Cause::More]
                .into_iter()
                .any(|cause| reason.is(cause))
        };
        let reasons = step.reasons.iter().filter(|reason| !follows_hash(reason));
        let makers =
            Option::<Vec<String>>::from_iter(reasons.map(|reason| made_by(&step.name, reason)));
        let earlier = makers
            .iter()
            .flatten()
            .filter_map(|name| ran.get(&name[..]));
        let origin = earlier.map(|&maker| origins[maker].unwrap_or(maker)).min();
        origins.push(origin.filter(|_| step.outcome == Outcome::Miss));
        if step.outcome != Outcome::Hit {
            ran.insert(&step.name, at);
        }
    }
    origins
}

/// The reason that the steps of a chain have in common.
pub(super) fn reason(origin: &Step) -> Reason {
    let reason = Cause::DependencyChanged.about(&origin.name);
    reason.because("its own miss caused these")
}
