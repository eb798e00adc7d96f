//! The modification times that a hit gives to outputs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::{Kind, Stat};

pub(crate) const SECOND: i64 = 1_000_000_000;
/// File times come from a clock that lags by up to one tick: 10 ms at worst on Linux and exFAT, and 16 ms on Windows.
pub(crate) const TICK: i64 = SECOND / 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Time {
    /// The time of the restore.
    #[default]
    Now,
    /// The time of the restore, but later than that of each output with a lower rank.
    Rank(u32),
    /// The step set this time on purpose.
    Set(i64),
    /// The time of the file that is there now. The step changed only its mode or the like.
    Kept,
}

/// An output of a run that has just ended.
pub struct Timed<'a> {
    pub time: &'a mut Time,
    pub before: Option<&'a Stat>,
    pub after: &'a Stat,
    /// The tracer saw the step set its time, or move it here.
    pub is_explicit: bool,
}

/// Decides each output's time, for a run that took `duration`. `inputs` are the times of the files that the step looked
/// at. Returns the indices of those that it may have copied to an output, which makes them inputs.
pub fn assign_times(outputs: Vec<Timed>, inputs: &[i64], duration: i64) -> BTreeSet<usize> {
    let mut by_time: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    let seconds = outputs.iter().map(|one| one.after.mtime.div_euclid(SECOND));
    let seconds = BTreeSet::from_iter(seconds);
    for (index, time) in inputs.iter().enumerate() {
        if seconds.contains(&time.div_euclid(SECOND)) {
            by_time.entry(*time).or_default().push(index);
        }
    }
    let (mut copied, mut ranked) = (BTreeSet::new(), BTreeMap::<i64, Vec<&mut Time>>::new());
    // A restore does not make a folder that is there, so only a rank moves its time.
    let mut has_old_folder = false;
    for Timed {
        time,
        before,
        after,
        is_explicit,
    } in outputs
    {
        // The kernel sets the ctime, so comparing with it works on a file system whose clock is not ours.
        let age = after
            .ctime
            .map_or(0, |ctime| ctime.saturating_sub(after.mtime));
        let is_from_the_run = (0..=duration.saturating_add(TICK)).contains(&age);
        let is_copied = (is_explicit || age != 0) && by_time.contains_key(&after.mtime);
        if !is_explicit
            && age != 0
            && before.is_some_and(|old| old.may_be_same_file(after) && old.mtime == after.mtime)
        {
            *time = Time::Kept;
        } else if is_copied || !is_from_the_run {
            *time = Time::Set(after.mtime);
            let second = after.mtime.saturating_sub(after.mtime.rem_euclid(SECOND));
            let (first, last) = match by_time.contains_key(&after.mtime) && after.mtime % 1000 != 0
            {
                true => (after.mtime, after.mtime),
                // Archives keep whole seconds, and some languages microseconds.
                false => (second, second.saturating_add(SECOND - 1)),
            };
            // Each list is taken once, however many outputs have its time.
            copied.extend(
                by_time
                    .range_mut(first..=last)
                    .flat_map(|(_, indices)| std::mem::take(indices)),
            );
        } else {
            has_old_folder |= before.is_some_and(|old| old.kind == Kind::Folder);
            ranked.entry(after.mtime).or_default().push(time);
        }
    }
    if has_old_folder || ranked.values().flatten().nth(1).is_some() {
        for (rank, times) in (0..).zip(ranked.into_values()) {
            times.into_iter().for_each(|time| *time = Time::Rank(rank));
        }
    }
    copied
}
