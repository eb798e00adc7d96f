//! Closes an access log: checks that the inputs did not change, and works out what the step depended on and what it made.

use super::call::{Act, Follow, Request};
use super::entry::{Entry, Id, Need, Presence};
use super::log::AccessLog;
use super::route::Route;
use crate::base::{Cause, Files, Kind, Links, Path, Reason, Stat, unreadable};
use crate::check::{Fence, Reader};
use crate::record::{Observation, OutputTree, State, TracedState};

/// The loader's index changes with every package installed. The libraries that it led to are observed.
const LOADER_CACHE: &[u8] = b"/etc/ld.so.cache";

/// What a step may write, and what needs no observation.
pub struct Scope<'a> {
    pub writes: Writes<'a>,
    /// Absolute. A step that writes there is not stored.
    pub store: Option<&'a Path>,
    /// The time, read after the step has ended.
    pub now: i64,
    /// Whether the key already covers what is at an absolute path.
    pub is_keyed: &'a dyn Fn(&Path) -> bool,
    /// Whether a file's modification time is an input, beyond what is known of the step's tools.
    pub is_dated: &'a dyn Fn(&Path) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writes<'a> {
    /// Anything in the root, and these declared outputs, which have to exist when the step ends.
    Root(&'a [Path]),
    /// Only what was named to [`AccessLog::expect_output`].
    Expected,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Findings {
    pub observations: Vec<Observation>,
    pub trees: Vec<OutputTree>,
    /// Why only this checkout may use the record, if that is so.
    pub pinned: Option<Reason>,
}

impl AccessLog {
    pub fn close(mut self, reader: &mut Reader, scope: &Scope) -> Result<Findings, Reason> {
        let files = reader.files;
        if let Some(reason) = self.refusal.take() {
            return Err(reason);
        }
        let declared = self.find_declared(files, scope)?;
        // A compiler passes over a missing header in the same way whatever the error is.
        if scope.writes != Writes::Expected {
            self.rely_on_folders_of_failed_lookups();
        }
        self.digest_inputs(reader)?;
        // Stat data is taken last, so that it also shows a change made while the digests were taken.
        let stats = files.stat_all(self.paths(), Links::Keep);
        for (entry, stat) in self.entries.iter_mut().zip(stats) {
            entry.after = Presence::of(stat);
        }

        let times = self.output_times(scope);
        let file_times = self.file_times(scope);
        let mut observations = Vec::new();
        for (id, entry) in self.entries.iter().enumerate() {
            if !entry.is_undisturbed() || !self.is_listing_undisturbed(files, id)? {
                return Err(self.disturbed(id));
            }
            if entry.is_in_new_folder
                || entry.path.as_bytes() == LOADER_CACHE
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
                    self.time_state(entry, &file_times, scope)
                        .map(State::Traced),
                );
            }
            states.extend(self.permission_states(entry, scope));
            if let Some(placeholder) = entry.placeholder {
                if entry.need == Need::Content {
                    return Err(self.disturbed(id));
                }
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
        observations.sort_by_cached_key(|observation| {
            (observation.path.parent(), observation.path.clone())
        });
        let trees = self.trees(files, &declared, &times, scope)?;
        Ok(Findings {
            observations,
            trees,
            pinned: self.pinned.map(|path| {
                Cause::NotShared
                    .about(path)
                    .because("the step came to it by a path that leaves the root")
            }),
        })
    }

    fn find_declared(&mut self, files: &dyn Files, scope: &Scope) -> Result<Vec<Id>, Reason> {
        let Writes::Root(outputs) = scope.writes else {
            return Ok(Vec::new());
        };
        let mut declared = Vec::new();
        for output in outputs {
            let absolute = self.location.absolute(output);
            for follow in [Follow::No, Follow::Yes] {
                let request = Request::known(absolute.as_bytes(), follow);
                let found = self.walk(files, request, Act::Probe)?;
                match found.filter(|&(id, _)| self.entries[id].now.stat().is_some()) {
                    Some((id, _)) => declared.push(id),
                    None if follow == Follow::No => return Err(Cause::OutputMissing.about(output)),
                    None => {}
                }
            }
        }
        Ok(declared)
    }

    /// A lookup fails with another error once its folder has become a file or a loop of links.
    fn rely_on_folders_of_failed_lookups(&mut self) {
        for id in 0..self.entries.len() {
            let entry = &self.entries[id];
            if entry.before.stat().is_none() && !entry.is_in_new_folder {
                let parent = entry.parent;
                for route in entry.routes.clone() {
                    self.rely(parent, route, Need::Kind);
                }
            }
        }
    }

    /// Digests the files that the step learned of and left alone.
    fn digest_inputs(&mut self, reader: &mut Reader) -> Result<(), Reason> {
        let mut wanted = Vec::new();
        for (id, entry) in self.entries.iter().enumerate() {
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
        for ((id, name, stat), digest) in wanted.into_iter().zip(digests) {
            let digest = match digest {
                Ok(digest) => digest,
                Err(_) if reader.files.stat_one(&name, Links::Keep) != Ok(stat) => {
                    return Err(self.disturbed(id));
                }
                Err(_) if self.entries[id].is_read_denied(reader.files) => continue,
                Err(error) => return Err(unreadable(&name)(error)),
            };
            let earlier = self.entries[id].digest.replace(digest);
            if earlier.is_some_and(|earlier| earlier != digest) {
                return Err(self.disturbed(id));
            }
        }
        Ok(())
    }

    /// Compares the names that the step did not touch. Stat data would not do: in a parallel build a folder's keeps changing.
    fn is_listing_undisturbed(&self, files: &dyn Files, id: Id) -> Result<bool, Reason> {
        let entry = &self.entries[id];
        let Some((listed, left_out)) = &entry.listing else {
            return Ok(true);
        };
        let mut now = match entry.after.kind() {
            Some(Kind::Folder) => self.untouched_entries(files, id)?,
            _ => Vec::new(),
        };
        for &child in &entry.touched_children[*left_out..] {
            let Entry { path, before, .. } = &self.entries[child];
            now.extend(before.kind().map(|kind| (path.name().to_vec(), kind)));
        }
        now.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Ok(now == *listed && (now.is_empty() || entry.before.kind() == Some(Kind::Folder)))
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
