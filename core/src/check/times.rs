//! The times of a step's declared outputs.

use rustc_hash::FxHashMap;

use super::snapshot::Snapshot;
use crate::base::{Files, Links, Path};
use crate::record::{Observation, OutputTree, State, Timed, TracedState, assign_times};

/// Gives the outputs in `trees` their times, after a run that took `duration` and started from the `baseline`.
/// Returns an observation of each of the `inputs` whose time the run may have copied.
pub fn settle(
    files: &dyn Files,
    trees: &mut [OutputTree],
    baseline: &[Snapshot],
    inputs: &[Observation],
    duration: i64,
) -> Vec<Observation> {
    let (mut paths, mut outputs) = (Vec::new(), Vec::new());
    for (tree, snapshot) in trees.iter_mut().zip(baseline) {
        let before = FxHashMap::from_iter(
            snapshot
                .found
                .iter()
                .map(|found| (&found.path, &found.stat)),
        );
        let base = if tree.through_link {
            &snapshot.base
        } else {
            &tree.named
        };
        for output in tree
            .outputs
            .iter_mut()
            .filter(|output| output.made.has_own_time())
        {
            paths.push(base.join(&output.path));
            outputs.push((&mut output.time, before.get(&output.path).copied()));
        }
    }
    let stats = files.stat_all(&paths, Links::Keep);
    let timed = outputs
        .into_iter()
        .zip(&stats)
        .filter_map(|((time, before), after)| {
            Some(Timed {
                time,
                before,
                after: after.as_ref().ok()?,
                is_explicit: false,
            })
        });
    let timed = Vec::from_iter(timed);

    // Setting a file's time moves its ctime.
    let may_have_copied = timed
        .iter()
        .any(|output| output.after.ctime != Some(output.after.mtime));
    let mut sources: Vec<(&Path, i64)> = Vec::new();
    for links in [Links::Keep, Links::Follow]
        .into_iter()
        .filter(|_| may_have_copied)
    {
        let of_this_kind = inputs
            .iter()
            .filter(|input| matches!(input.state, State::Link(_)) == (links == Links::Keep));
        let paths = Vec::from_iter(of_this_kind.map(|input| &input.path));
        let stats = files.stat(&paths, links);
        sources.extend(
            paths
                .into_iter()
                .zip(stats)
                .filter_map(|(path, stat)| Some((path, stat.ok()?.mtime))),
        );
    }
    let times = Vec::from_iter(sources.iter().map(|source| source.1));
    let copied = assign_times(timed, &times, duration)
        .into_iter()
        .map(|index| sources[index]);
    copied
        .map(|(path, time)| {
            Observation::new(path.clone(), State::Traced(TracedState::Modified(time)))
        })
        .collect()
}
