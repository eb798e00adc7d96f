//! Closes an access log: checks that the inputs did not change, and works out what the step depended on and what it made.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::call::{Act, Follow, Request};
use super::check::folder_of;
use super::crates::CrateSearch;
use super::entry::{Entry, Exemption, Id, Need, Presence};
use super::log::AccessLog;
use super::route::Route;
use crate::base::{
    BATCH, Cause, Files, Kind, Links, Path, Reason, STAGED_PREFIX, Stat, unreadable,
};
use crate::check::{Fence, Reader};
use crate::record::{Observation, OutputTree, Record, State, TracedState};
use crate::tools::Actor;

/// The loader's index changes with every package installed. The libraries that it led to are observed.
const LOADER_CACHE: &[u8] = b"/etc/ld.so.cache";

/// What a step may write, and what needs no observation.
pub struct Scope<'a> {
    pub writes: Writes<'a>,
    /// Absolute. A step that writes there is not stored.
    pub store: Option<&'a Path>,
    /// The time, read after the step has ended.
    pub now: i64,
    /// The fences that earlier runs left, and what keeps them if this one adds any.
    pub fences: &'a [u8],
    pub keep_fences: &'a dyn Fn(Vec<u8>),
    /// Whether the key already covers what is at an absolute path.
    pub is_keyed: &'a dyn Fn(&Path) -> bool,
    /// Whether a file's modification time is an input, beyond what is known of the step's tools.
    pub is_dated: &'a dyn Fn(&Path) -> bool,
    /// Whether the file at an absolute path is a hard link to another.
    pub has_other_names: &'a dyn Fn(&Path) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writes<'a> {
    /// Anything in the root, and these declared outputs, which have to exist when the step ends.
    Root(&'a [Path]),
    /// Only what was named to [`AccessLog::expect_output`].
    Expected,
}

/// What a run depended on, and what it made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    pub observations: Vec<Observation>,
    pub trees: Vec<OutputTree>,
}

impl Effects {
    /// A copy of `record` that has these in place of its own, which are left as they were.
    pub fn in_place_of(self, record: &mut Record) -> Record {
        let own = (take(&mut record.observations), take(&mut record.trees));
        let copy = Record {
            observations: self.observations,
            trees: self.trees,
            ..record.clone()
        };
        (record.observations, record.trees) = own;
        copy
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Findings {
    pub effects: Effects,
    /// Those of a second run over this one's outputs, where they are known and differ.
    pub rerun: Option<Effects>,
    /// Why only this checkout may use the record, if that is so.
    pub pinned: Option<Reason>,
}

impl AccessLog {
    /// An error lists every obstacle to storing the step.
    pub fn close(mut self, files: &dyn Files, scope: &Scope) -> Result<Findings, Vec<Reason>> {
        self.call = (Actor::Unknown, Act::Probe);
        let declared = self.find_declared(files, scope);
        // A compiler passes over a missing header in the same way whatever the error is.
        if scope.writes != Writes::Expected {
            self.rely_on_folders_of_failed_lookups();
        }
        self.exempt_caches(files, &declared, scope);
        self.object_to_strangers();
        self.object_to_clock();
        let facts = self.observe_machine(files);
        if !self.has_obstacles() {
            let mut reader = Reader::new(files, scope.fences, self.started);
            self.digest_inputs(&mut reader);
            reader.finish().into_iter().for_each(scope.keep_fences);
        }
        // Stat data is taken last, so that it also shows a change made while the digests were taken.
        for batch in self.entries.chunks_mut(BATCH) {
            let stats = files.stat_all(batch.iter().map(|entry| &entry.path), Links::Keep);
            for (entry, stat) in batch.iter_mut().zip(stats) {
                entry.after = Presence::of(stat);
                entry.adopt(&entry.after.clone());
                let is_only_linked = |search: &CrateSearch| search.is_only_linked(entry);
                if entry.after == entry.before || self.crates.as_ref().is_some_and(is_only_linked) {
                    entry.after = entry.before.clone();
                }
                entry.is_output =
                    entry.exemption == Exemption::None && entry.is_changed(self.started);
            }
        }
        self.settle_ensured();
        self.settle_searches();
        self.object_to_inputs(files);
        self.object_to_outputs(&declared, scope);
        if self.has_obstacles() {
            return Err(self.into_obstacles());
        }

        let (times, mut digests) = (self.output_times(scope), FxHashMap::default());
        let effects = |log: &Self, digests: &mut _| {
            let mut observations = log.observations(files, scope)?;
            observations.extend_from_slice(&facts);
            let trees = log.trees(files, &times, digests)?;
            Ok(Effects {
                observations,
                trees,
            })
        };
        let first = effects(&self, &mut digests).map_err(|reason: Reason| vec![reason])?;
        let has_rerun = self.is_any_command && self.crates.is_none() && self.become_rerun(&digests);
        Ok(Findings {
            rerun: has_rerun
                .then(|| effects(&self, &mut digests).ok())
                .flatten(),
            effects: first,
            pinned: self.bindings().next().map(|(_, reason)| reason),
        })
    }

    fn object_to_inputs(&mut self, files: &dyn Files) {
        for id in 0..self.entries.len() {
            let entry = &self.entries[id];
            let is_observed = entry.need > Need::Nothing || entry.touched.is_some();
            let objection = match self.is_listing_undisturbed(files, id) {
                _ if entry.exemption == Exemption::Whole => continue,
                Err(reason) => reason,
                Ok(is_same) if !is_same || !entry.is_undisturbed() => self.disturbed(id),
                _ if entry.placeholder.is_some() && entry.was_read() => self.disturbed(id),
                _ if is_observed && entry.before.kind() == Some(Kind::Special) => {
                    Cause::SpecialFile.about(self.shown(id))
                }
                _ => continue,
            };
            self.object(id, objection);
        }
    }

    fn observations(&self, files: &dyn Files, scope: &Scope) -> Result<Vec<Observation>, Reason> {
        let dates = self.dates(scope);
        let mut observations = Vec::new();
        for (id, entry) in self.entries.iter().enumerate() {
            if let Some(stat) = entry.before.stat().filter(|_| entry.is_identified) {
                let name = Route::of(&self.location, &entry.path).name(&self.location, &entry.path);
                let state = State::Traced(TracedState::identity(stat));
                observations.extend(name.map(|name| Observation::new(name, state)));
            }
            if entry.is_in_new_folder
                || entry.exemption == Exemption::Whole
                || entry.path.as_bytes() == LOADER_CACHE
                || entry.path.name().starts_with(STAGED_PREFIX.as_bytes())
                || (scope.is_keyed)(&entry.path)
            {
                continue;
            }
            // A shell turns `cd ..` into an absolute path. In another checkout, `..` has to lead to that same folder.
            if entry.is_entered
                && entry.before.kind() == Some(Kind::Folder)
                && entry.routes.contains(&Route::Absolute)
                && let Some(path) = Route::climb_to(&self.location, &entry.path)
            {
                observations.push(Observation::new(path, State::Alias(entry.path.clone())));
            }
            let mut states = self.states(files, id, scope)?;
            if !states.is_empty() {
                states.extend(
                    self.time_states(entry, &dates, scope)
                        .into_iter()
                        .map(State::Traced),
                );
            }
            states.extend(self.permission_states(entry, scope));
            if let Some(placeholder) = &entry.placeholder {
                let [file, folder] = [placeholder.file, placeholder.folder].map(Path::new);
                for state in states {
                    observations.push(Observation::new(file.clone(), state));
                }
                observations.push(Observation::new(folder, State::Folder));
                continue;
            }
            states.retain(|state| !self.is_implied(entry, state));
            for path in entry.names(&self.location) {
                for state in &states {
                    observations.push(Observation::new(path.clone(), state.clone()));
                }
            }
        }
        if scope.writes == Writes::Expected {
            observations.extend(self.twins()?);
        }
        // Observations in one folder are kept together, so that one folder fence can cover them.
        observations.sort_by(|one, other| {
            let [one, other] = [one, other].map(|seen| (folder_of(&seen.path), &seen.path));
            one.cmp(&other)
        });
        Ok(observations)
    }

    fn find_declared(&mut self, files: &dyn Files, scope: &Scope) -> Vec<Id> {
        let Writes::Root(outputs) = scope.writes else {
            return Vec::new();
        };
        let mut declared = Vec::new();
        for output in outputs {
            let absolute = self.location.absolute(output);
            for follow in [Follow::No, Follow::Yes] {
                let request = Request::known(absolute.as_bytes(), follow);
                let found = self.attempt(|log| log.walk(files, request, Act::Probe));
                match found.filter(|&(id, _)| self.entries[id].now.stat().is_some()) {
                    Some((id, _)) => declared.push(id),
                    None if follow == Follow::No => self.refuse(Cause::OutputMissing.about(output)),
                    None => {}
                }
            }
        }
        // A file that `--out` names is an output even if a pattern ignores it.
        for &id in &declared {
            if self.entries[id].now.kind() == Some(Kind::File) {
                self.entries[id].exemption = Exemption::None;
            }
        }
        declared
    }

    /// A lookup fails with another error once its folder has become a file or a loop of links.
    fn rely_on_folders_of_failed_lookups(&mut self) {
        for id in 0..self.entries.len() {
            let entry = &self.entries[id];
            if entry.before.stat().is_none()
                && !entry.is_in_new_folder
                && entry.exemption == Exemption::None
            {
                let parent = entry.parent;
                // This is not a look of the step's own.
                let history = self.entries[parent].history;
                for route in entry.routes.clone() {
                    self.rely(parent, route, Need::Kind);
                }
                self.entries[parent].history = history;
            }
        }
    }

    /// Digests the files that the step learned of and left alone.
    fn digest_inputs(&mut self, reader: &mut Reader) {
        for start in (0..self.entries.len()).step_by(BATCH) {
            let mut wanted = Vec::new();
            for (id, entry) in self.entries.iter().enumerate().skip(start).take(BATCH) {
                if let Some(stat) = entry.before.stat()
                    && entry.is_input()
                    && entry.needs_digest()
                    && entry.path.as_bytes() != LOADER_CACHE
                    && let Some(name) = entry.names(&self.location).next()
                {
                    wanted.push((id, name, *stat));
                }
            }
            let to_read = Vec::from_iter(wanted.iter().map(|(_, name, stat)| (name, stat)));
            let digests = reader.digests(&to_read);
            reader.set_aside(&to_read);
            for ((id, name, stat), digest) in wanted.into_iter().zip(digests) {
                let entry = &mut self.entries[id];
                let objection = match digest {
                    Ok(digest) if entry.digest.replace(digest).is_none_or(|was| was == digest) => {
                        continue;
                    }
                    Err(error) if reader.files.stat_one(&name, Links::Keep) == Ok(stat) => {
                        if entry.is_read_denied(reader.files) {
                            continue;
                        }
                        unreadable(&name)(error)
                    }
                    _ => self.disturbed(id),
                };
                self.object(id, objection);
            }
        }
    }

    /// Compares the names that the step did not touch, unless the folder's fence holds. In a parallel build it often does not.
    fn is_listing_undisturbed(&self, files: &dyn Files, id: Id) -> Result<bool, Reason> {
        let entry = &self.entries[id];
        let Some((listed, left_out)) = entry.listing.as_deref() else {
            return Ok(true);
        };
        let has_fence = |stat| Fence::of_any_kind(stat, self.started).is_some();
        if entry.after == entry.before && entry.before.stat().is_some_and(has_fence) {
            return Ok(true);
        }
        let mut now = match entry.after.kind() {
            Some(Kind::Folder) => self.untouched_entries(files, id)?,
            _ => Vec::new(),
        };
        for &child in &entry.touched_children[*left_out..] {
            let Entry { path, before, .. } = &self.entries[child];
            now.extend(before.kind().map(|kind| (path.name().to_vec(), kind)));
        }
        now.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let caches = Vec::from_iter(self.unlisted_caches(entry));
        let counts = |(name, _): &&(Vec<u8>, Kind)| {
            !caches.contains(&&name[..])
                && self.is_listed(entry, name)
                && !files.is_ignored(&entry.path.join(name))
        };
        let is_same = now.iter().filter(counts).eq(listed.iter().filter(counts));
        Ok(is_same && (now.is_empty() || entry.before.kind() == Some(Kind::Folder)))
    }
}

impl Entry {
    /// Whether nothing but the step itself has changed what the step learned of this path.
    fn is_undisturbed(&self) -> bool {
        match (&self.before, &self.after) {
            _ if self.touched.is_some() || self.after.is_same_as(&self.before) => true,
            (Presence::Present(before), Presence::Present(after))
                if (before.kind, after.kind) == (Kind::File, Kind::File) =>
            {
                self.need <= Need::Kind
                    && TracedState::any_file(before) == TracedState::any_file(after)
            }
            _ => false,
        }
    }

    /// Whether the step added to a file that it did not start afresh. The tracer cannot tell the step's lines from those of other writers.
    pub(super) fn is_shared_log(&self) -> bool {
        let size = |presence: &Presence| presence.stat().map_or(0, |stat| stat.size);
        matches!(self.touched, Some((Act::Append { .. }, _)))
            && !(self.is_cleared || self.is_discarded || self.is_in_new_folder)
            && size(&self.after) != size(&self.before)
    }

    /// Whether the step left something else at the entry than it found.
    pub(super) fn is_changed(&self, started: i64) -> bool {
        let may_hide_a_change = |stat: &Stat| match stat.kind {
            Kind::File => !Fence::of(stat).is_settled(started),
            Kind::Folder | Kind::Link => self.is_time_set,
            Kind::Special => false,
        };
        self.touched.is_some()
            && (!self.after.is_same_as(&self.before)
                || self.after.stat().is_some_and(may_hide_a_change))
    }
}
