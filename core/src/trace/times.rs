//! Which modification times a traced step depends on, and which its outputs get.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use super::call::Act;
use super::entry::{Entry, Exemption, Id, Need};
use super::findings::Scope;
use super::log::AccessLog;
use crate::base::{Kind, Path};
use crate::record::{TICK, Time, Timed, TracedState, assign_times};
use crate::tools::{Program, Sign, TimeUse, is_installed};

/// Every program opens libraries and locales here. A tool that wants such a file's time calls `stat` on it.
const SYSTEM_FOLDERS: &[&str] = &[
    "/lib/",
    "/lib64/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/share/",
    "/etc/",
];

/// With more earlier outputs than this, each source's own time is observed, and not its order with each of them.
const MOST_COMPARED: usize = 16;

/// The times that a step compared or copied.
pub(super) struct Dates<'a> {
    /// Those of files.
    times: BTreeSet<i64>,
    /// The earlier outputs that a tool compared its sources with.
    outputs: Vec<&'a Entry>,
    /// How many entries were put in order by times that are not the step's own.
    ordered: usize,
}

fn is_system(path: &Path) -> bool {
    SYSTEM_FOLDERS
        .iter()
        .any(|folder| path.as_bytes().starts_with(folder.as_bytes()))
}

impl AccessLog {
    pub(super) fn record_time_use(&mut self, id: Id, program: Program, act: Act) {
        let entry = &mut self.entries[id];
        // Opening a file is enough, since the tracer does not see `fstat`.
        let learns_time = act == Act::Stat || (act == Act::Read && !is_system(&entry.path));
        let is_archived = act == Act::List
            || (learns_time && act == Act::Read && entry.now.kind() == Some(Kind::File));
        entry.is_ordered |= program.times == TimeUse::Orders
            && learns_time
            && entry.now.stat().is_some_and(|stat| {
                entry.now == entry.before || entry.is_time_set || stat.mtime < self.started - TICK
            });
        if act == Act::Read && entry.touched.is_some() {
            entry.run_as.add(program.language_for(entry.path.name()));
        }
        // Once the step has written in a folder, the folder's time is the clock's.
        if entry.now != entry.before || !entry.touched_children.is_empty() {
            return;
        }
        entry.time_use = entry.time_use.max(match program.times {
            TimeUse::Archives if is_archived => TimeUse::Copies,
            own if own != TimeUse::Archives && learns_time => own,
            _ => TimeUse::Ignores,
        });
        if learns_time {
            entry.seen_by.add(program.language);
            entry.run_as.add(program.language_for(entry.path.name()));
        }
    }

    /// The time that each entry gets as an output. It also marks the inputs whose times were copied to one.
    pub(super) fn output_times(&mut self, scope: &Scope) -> Vec<Time> {
        let mut times = vec![Time::Now; self.entries.len()];
        let outputs = self
            .entries
            .iter()
            .zip(&mut times)
            .filter(|(entry, _)| entry.is_output);
        let outputs = outputs.filter_map(|(entry, time)| {
            Some(Timed {
                time,
                before: entry.before.stat(),
                after: entry.after.stat()?,
                is_explicit: entry.has_explicit_time,
            })
        });
        let seen = self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.need >= Need::Status || entry.target.is_some());
        let (ids, inputs): (Vec<Id>, Vec<i64>) = seen
            .filter_map(|(id, entry)| Some((id, entry.before.stat()?.mtime)))
            .unzip();
        for index in assign_times(outputs.collect(), &inputs, scope.now - self.started) {
            let entry = &mut self.entries[ids[index]];
            if entry.touched_children.is_empty() || entry.touched.is_some() {
                entry.time_use = TimeUse::Copies;
            }
        }
        times
    }

    fn time_use(&self, entry: &Entry, scope: &Scope) -> TimeUse {
        let mut languages = entry.seen_by.iter();
        let by_script = languages.any(|language| self.signs_of(language).has(Sign::AsksForTimes));
        // The time of the checkout's own folder changes with every clean, and every path through it is resolved with a `stat`.
        let is_seen_folder = entry.before.kind() == Some(Kind::Folder)
            && entry.need >= Need::Status
            && !self.holds_location(entry);
        if (entry.digest.is_some() || is_seen_folder) && (scope.is_dated)(&entry.path) {
            TimeUse::Copies
        } else {
            entry.time_use.max(if by_script {
                TimeUse::Compares
            } else {
                TimeUse::Ignores
            })
        }
    }

    pub(super) fn dates(&self, scope: &Scope) -> Dates<'_> {
        let dated = self.entries.iter().filter(|entry| {
            entry.exemption == Exemption::None && self.time_use(entry, scope) >= TimeUse::Compares
        });
        let files =
            dated.filter_map(|entry| entry.before.stat().filter(|stat| stat.kind != Kind::Folder));
        let outputs = self
            .entries
            .iter()
            .filter(|entry| self.is_compared(entry) && TimeUse::is_earlier_output(&entry.path));
        Dates {
            times: files.map(|stat| stat.mtime).collect(),
            outputs: outputs.collect(),
            ordered: self.entries.iter().filter(|entry| entry.is_ordered).count(),
        }
    }

    /// Whether it is one of the user's files, and a tool that compares sources with earlier outputs may have asked for its time.
    fn is_compared(&self, entry: &Entry) -> bool {
        entry.time_use >= TimeUse::ComparesWithOutputs
            && entry.before.kind() == Some(Kind::File)
            && !is_system(&entry.path)
            && !is_installed(&entry.path, &self.location.root)
    }

    /// What has to hold of the entry's time.
    pub(super) fn time_states(
        &self,
        entry: &Entry,
        dates: &Dates,
        scope: &Scope,
    ) -> Vec<TracedState> {
        let time = |entry: &Entry| entry.before.stat().map_or(0, |stat| stat.mtime);
        match self.time_use(entry, scope) {
            // Automake checks in this way that the clock is not behind `configure`.
            TimeUse::Orders
                if dates.ordered == 1 && dates.outputs.is_empty() && time(entry) < self.started =>
            {
                vec![TracedState::Past]
            }
            TimeUse::ComparesWithOutputs if !self.is_compared(entry) => Vec::new(),
            TimeUse::ComparesWithOutputs if dates.outputs.len() <= MOST_COMPARED => {
                let others = dates
                    .outputs
                    .iter()
                    .filter(|other| other.path != entry.path);
                let order = |other: &&Entry| {
                    let than = other.names(&self.location).next()?;
                    Some(TracedState::Newer {
                        than,
                        is_newer: time(entry) > time(other),
                    })
                };
                others.filter_map(order).collect()
            }
            _ => Vec::from_iter(self.time_state(entry, &dates.times, scope)),
        }
    }

    fn time_state(
        &self,
        entry: &Entry,
        file_times: &BTreeSet<i64>,
        scope: &Scope,
    ) -> Option<TracedState> {
        let stat = entry.before.stat()?;
        match self.time_use(entry, scope) {
            TimeUse::Ignores => None,
            // A folder's time moves whenever a name comes or goes in it, so only its place among the files' times is observed.
            // make looks at the folders that it runs in to list them, and not for their times.
            TimeUse::Compares if stat.kind == Kind::Folder => {
                if self.holds_location(entry) || file_times.is_empty() {
                    return None;
                }
                let older = file_times
                    .range(..stat.mtime)
                    .next_back()
                    .map_or(i64::MIN, |time| time + 1);
                let newer = file_times
                    .range((Excluded(stat.mtime), Unbounded))
                    .next()
                    .map_or(i64::MAX, |time| time - 1);
                Some(match file_times.contains(&stat.mtime) {
                    true => TracedState::Modified(stat.mtime),
                    false => TracedState::ModifiedBetween(older, newer),
                })
            }
            _ => Some(TracedState::Modified(stat.mtime)),
        }
    }
}
