//! Which modification times a traced step depends on, and which its outputs get.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use super::call::Act;
use super::entry::{Entry, Id, Need};
use super::findings::Scope;
use super::log::AccessLog;
use crate::base::{Kind, Path};
use crate::record::{Time, Timed, TracedState, assign_times};
use crate::tools::{Program, TimeUse};

/// Every program opens libraries and locales here. A tool that wants such a file's time calls `stat` on it.
const SYSTEM_FOLDERS: &[&str] = &[
    "/lib/",
    "/lib64/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/share/",
    "/etc/",
];

/// How a program or a shared library starts.
const ELF: &[u8] = b"\x7fELF";

/// A larger file is not searched as a script.
const LARGEST_SCRIPT: u64 = 4 << 20;

impl AccessLog {
    pub(super) fn record_time_use(&mut self, id: Id, program: Program, act: Act) {
        // A script that is given as an argument may be passed on to another process, as through a pipe.
        if let Some(language) = program.language
            && program.times != TimeUse::Ignores
            && !self.timed_languages.contains(&language)
        {
            self.timed_languages.push(language);
        }
        let entry = &mut self.entries[id];
        let is_system = || {
            SYSTEM_FOLDERS
                .iter()
                .any(|folder| entry.path.as_bytes().starts_with(folder.as_bytes()))
        };
        // Opening a file is enough, since the tracer does not see `fstat`.
        let learns_time = program != Program::default()
            && (act == Act::Stat || (act == Act::Read && !is_system()));
        // Once the step has written in a folder, the folder's time is the clock's.
        if learns_time && entry.now == entry.before && entry.touched_children.is_empty() {
            entry.time_use = entry.time_use.max(program.times);
            if let Some(language) = program
                .language
                .filter(|language| !entry.languages.contains(language))
            {
                entry.languages.push(language);
            }
        }
    }

    /// Searches the scripts that the step ran for signs that they ask for file times. `read` returns a file's bytes.
    pub fn search_scripts(&mut self, read: impl Fn(&Path) -> Option<Vec<u8>>) {
        for entry in &self.entries {
            if !entry.is_input()
                || entry
                    .before
                    .stat()
                    .is_none_or(|stat| stat.size > LARGEST_SCRIPT)
            {
                continue;
            }
            for &language in &entry.languages {
                if !self.timed_languages.contains(&language)
                    && language.may_be_script(
                        &entry.path,
                        &self.location.root,
                        entry.need == Need::Content,
                    )
                    && read(&entry.path).is_some_and(|script| {
                        !script.starts_with(ELF) && language.mentions_times(&script)
                    })
                {
                    self.timed_languages.push(language);
                }
            }
        }
    }

    /// The time that each entry gets as an output. It also marks the inputs whose times were copied to one.
    pub(super) fn output_times(&mut self, scope: &Scope) -> Vec<Time> {
        let mut times = vec![Time::Now; self.entries.len()];
        let outputs = self
            .entries
            .iter()
            .zip(&mut times)
            .filter(|(entry, _)| entry.is_changed(self.started));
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
        let by_script = entry
            .languages
            .iter()
            .any(|language| self.timed_languages.contains(language));
        if entry.digest.is_some() && (scope.is_dated)(&entry.path) {
            TimeUse::Copies
        } else {
            entry.time_use.max(if by_script {
                TimeUse::Compares
            } else {
                TimeUse::Ignores
            })
        }
    }

    /// The times of the files that the step compared or copied.
    pub(super) fn file_times(&self, scope: &Scope) -> BTreeSet<i64> {
        let dated = self
            .entries
            .iter()
            .filter(|entry| self.time_use(entry, scope) != TimeUse::Ignores);
        dated
            .filter_map(|entry| entry.before.stat())
            .filter(|stat| stat.kind != Kind::Folder)
            .map(|stat| stat.mtime)
            .collect()
    }

    /// What has to hold of the entry's time, if anything.
    pub(super) fn time_state(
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
