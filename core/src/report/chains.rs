//! Finds the cause that decided each miss, and the step that began each chain of misses.

use rustc_hash::FxHashMap;

use super::log::{Outcome, Step};
use crate::base::{Cause, Reason};
use crate::front::rust::made_by;

/// The name of the step that makes what `reason` says has changed. A step is called after its output.
fn maker(step: &Step, reason: &Reason) -> Option<String> {
    let file = reason.subject.trim_start_matches("<folder>/");
    made_by(&step.name, reason).or_else(|| reason.is(Cause::FileChanged).then(|| file.into()))
}

/// For each of `steps`, which are in the order of their starts, the position of the step that began its chain.
pub(super) fn origins(steps: &[Step]) -> Vec<Option<usize>> {
    let (mut ran, mut origins) = (
        FxHashMap::<&str, usize>::default(),
        Vec::<Option<usize>>::new(),
    );
    for (at, step) in steps.iter().enumerate() {
        // cargo's hash of a crate changes with those of its dependencies, and so do the names of its outputs.
        let is_incidental = |reason: &Reason| {
            [Cause::ContextChanged, Cause::OptionChanged, Cause::More]
                .into_iter()
                .any(|cause| reason.is(cause))
                || reason.subject == step.name
        };
        let reasons = step.reasons.iter().filter(|reason| !is_incidental(reason));
        let makers = Option::<Vec<String>>::from_iter(reasons.map(|reason| maker(step, reason)));
        let earlier = makers.iter().flatten().filter_map(|it| ran.get(&it[..]));
        let origin = earlier.map(|&maker| origins[maker].unwrap_or(maker)).min();
        origins.push(origin.filter(|_| step.outcome == Outcome::Miss));
        if step.outcome != Outcome::Hit {
            ran.insert(&step.name, at);
        }
    }
    origins
}

/// The one of a step's reasons that says most about why it ran.
pub(super) fn deciding(step: &Step) -> Reason {
    use Cause::*;
    // A new flag is a miss whatever else differs. An edit says more than the outputs of the last run, which a step that has run
    // before also finds. So does a result under this very key that only belongs elsewhere.
    let telling = [
        ArgumentAdded,
        ArgumentRemoved,
        FileChanged,
        NamesChanged,
        NotShared,
    ]
    .into_iter();
    let mut telling = telling.filter(|_| step.outcome == Outcome::Miss);
    let found = telling.find_map(|cause| step.reasons.iter().find(|reason| reason.is(cause)));
    // With a remote that failed, nobody knows whether it is a first run.
    let found = found
        .or(step.reasons.iter().find(|reason| !reason.is(FirstRun)))
        .cloned();
    found.unwrap_or_else(|| Cause::FirstRun.reason())
}

/// `reason`'s message as it reads for many steps, each of which it finds fault with the output of.
pub(super) fn for_many(step: &Step, reason: &Reason) -> String {
    let own = format!("`{}`", reason.subject);
    match reason.subject.trim_start_matches("<folder>/") == step.name {
        true => reason.message.replacen(&own, "each one's output", 1),
        false => reason.message.clone(),
    }
}
