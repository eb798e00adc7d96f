//! The times of a step's declared outputs.

use rustc_hash::{FxHashMap, FxHashSet};

use super::snapshot::Snapshot;
use crate::base::{Files, Links, Path};
use crate::record::{Made, Observation, OutputTree, State, Timed, TracedState, assign_times};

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
        let changed = tree.outputs.iter().map(|output| &output.path);
        let changed = changed.chain(tree.deletions.iter().map(|gone| &gone.path));
        let parents = FxHashSet::from_iter(changed.filter_map(Path::parent));
        for output in &mut tree.outputs {
            paths.push(base.join(&output.path));
            outputs.push((
                before.get(&output.path).copied(),
                parents.contains(&output.path),
                output,
            ));
        }
    }
    let stats = files.stat_all(&paths, Links::Keep);
    let timed =
        outputs
            .into_iter()
            .zip(&stats)
            .filter_map(|((before, is_written_in, output), after)| {
                let after = after.as_ref().ok()?;
                // A folder that the run only used gets no time, unless the run set one.
                let is_set = before.is_some_and(|old| old.mtime != after.mtime)
                    && (!is_written_in || after.ctime.is_some_and(|ctime| ctime != after.mtime));
                (is_set || output.made != Made::Folder { mode: None }).then_some(Timed {
                    time: &mut output.time,
                    before,
                    after,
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
