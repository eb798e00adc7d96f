//! Closes an access log: checks that the inputs did not change, and works out what the step depended on and what it made.

use serde_bytes::ByteBuf;

use super::call::{Act, Expected, Follow, Request};
use super::entry::{Entry, Id, Need, Presence, TOP};
use super::listing::digest_of;
use super::log::AccessLog;
use super::route::Route;
use crate::base::{Cause, Digest, Files, Kind, Links, Path, Reason, Stat, unreadable};
use crate::check::{Fence, Reader};
use crate::record::{Observation, OutputTree, State, TracedState};

/// The loader's index changes with every package installed. The libraries that it led to are observed.
const LOADER_CACHE: &[u8] = b"/etc/ld.so.cache";

/// What a step may write, and what needs no observation.
pub struct Scope<'a> {
    pub writes: Writes<'a>,
    /// Absolute. A step that writes there is not stored.
    pub store: Option<&'a Path>,
    pub umask: u32,
    /// Whether the key already covers what is at an absolute path.
    pub is_keyed: &'a dyn Fn(&Path) -> bool,
    /// Whether a file's modification time is an input.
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
        self.digest_inputs(reader)?;
        // Stat data is taken last, so that it also shows a change made while the digests were taken.
        let stats = files.stat_all(self.paths(), Links::Keep);
        for (entry, stat) in self.entries.iter_mut().zip(stats) {
            entry.after = Presence::of(stat);
        }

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
        let trees = self.trees(files, &declared, scope)?;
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

    /// Digests the files that the step learned of and left alone.
    fn digest_inputs(&mut self, reader: &mut Reader) -> Result<(), Reason> {
        let mut wanted = Vec::new();
        for (id, entry) in self.entries.iter().enumerate() {
            if let Some(stat) = entry.before.stat()
                && entry.is_input()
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

    /// Whether `state` needs no observation. The root, the current folder and their ancestors are folders in every checkout,
    /// and the folders above an output that has a placeholder differ from call to call.
    fn is_implied(&self, entry: &Entry, state: &State) -> bool {
        let holds_location = [&self.location.root, &self.location.folder]
            .iter()
            .any(|own| own.is_within(&entry.path));
        *state == State::Folder
            && (holds_location
                || (entry.is_above_placeholder && entry.need <= Need::Kind && !entry.is_climbed))
    }

    /// What has to be at an entry for the step to do the same again.
    fn states(&self, files: &dyn Files, id: Id, scope: &Scope) -> Result<Vec<State>, Reason> {
        let entry = &self.entries[id];
        if entry.need == Need::Nothing && entry.touched.is_none() {
            return Ok(Vec::new());
        }
        let stat = match &entry.before {
            Presence::Denied => return Ok(vec![State::Traced(TracedState::Denied)]),
            Presence::Absent => return Ok(Vec::from_iter(self.state_of_absence(entry, scope))),
            Presence::Present(stat) => stat,
        };
        Ok(match stat.kind {
            Kind::Special => return Err(Cause::SpecialFile.about(self.shown(id))),
            Kind::Link => vec![State::Link(
                entry.target.clone().ok_or_else(|| self.disturbed(id))?,
            )],
            Kind::File => {
                let digest = match entry.digest {
                    // The stat data is unchanged, so the write failed or came within one clock tick of the last. Either way these bytes give this result.
                    None if entry.touched.is_some() && entry.after == entry.before => {
                        Some(entry.read_digest(files)?)
                    }
                    known => known,
                };
                entry.states_of_file(stat, digest, scope)
            }
            Kind::Folder => {
                let mut states = vec![State::Folder];
                let may_pass_mode_on =
                    entry.need >= Need::Status && scope.writes != Writes::Expected && id != TOP;
                if may_pass_mode_on
                    || (entry.touched.is_some() && entry.after.is_same_as(&entry.before))
                {
                    states.push(State::Mode(stat.mode));
                }
                if let Some((listed, left_out)) = &entry.listing {
                    let own = entry.touched_children[..*left_out].iter();
                    let mut except: Vec<ByteBuf> = own
                        .map(|&child| ByteBuf::from(self.entries[child].path.name()))
                        .collect();
                    except.sort_unstable();
                    states.push(State::Traced(TracedState::Entries {
                        digest: digest_of(listed),
                        except,
                    }));
                }
                states
            }
        })
    }

    fn state_of_absence(&self, entry: &Entry, scope: &Scope) -> Option<State> {
        match (entry.touched, &entry.after) {
            // The step made a file and removed it. Unless that was a temporary, it would have overwritten, or failed on, an existing file.
            (Some((act, _)), Presence::Absent) => {
                let is_in_root = Route::of(&self.location, &entry.path) != Route::Absolute;
                let is_temporary =
                    scope.writes == Writes::Expected || (act == Act::Make && !is_in_root);
                (!is_temporary).then_some(State::Absent)
            }
            (Some((act, _)), Presence::Present(made))
                if entry.need == Need::Nothing && made.kind == Kind::File =>
            {
                Some(State::Traced(entry.blind_write(act, made)))
            }
            _ => Some(State::Absent),
        }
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

    /// Whether the step left something else at the entry than it found.
    pub(super) fn is_changed(&self, started: i64) -> bool {
        let is_young =
            |stat: &Stat| stat.kind == Kind::File && !Fence::of(stat).is_settled(started);
        self.touched.is_some()
            && (!self.after.is_same_as(&self.before) || self.after.stat().is_some_and(is_young))
    }

    /// For a file that the step wrote without asking what was there.
    fn blind_write(&self, act: Act, made: &Stat) -> TracedState {
        match act {
            _ if self.expected == Some(Expected::Replaced) => TracedState::Replaceable {
                mode_if_empty: Some(made.mode),
            },
            Act::Overwrite { .. } => TracedState::Overwritable { mode: made.mode },
            // `objcopy` writes split debug information as an assembler writes an object.
            _ => TracedState::Replaceable {
                mode_if_empty: self.expected.map(|_| made.mode),
            },
        }
    }

    fn states_of_file(&self, stat: &Stat, digest: Option<Digest>, scope: &Scope) -> Vec<State> {
        let replacement = self
            .after
            .stat()
            .filter(|made| made.kind == Kind::File && self.is_discarded && *made != stat);
        if let Some(digest) = digest.filter(|_| self.need == Need::Content || replacement.is_none())
        {
            let mut states = vec![State::file(digest, stat.mode)];
            states.extend(
                (scope.is_dated)(&self.path)
                    .then_some(State::Traced(TracedState::Modified(stat.mtime))),
            );
            return states;
        }
        // Writing in place keeps the old mode, which matters unless a new file would have had it too.
        let keeps_mode = match self.touched {
            Some((Act::Overwrite { creates }, _)) => {
                self.need > Need::Nothing
                    || creates.map(|mode| mode & !scope.umask) != Some(stat.mode)
            }
            _ => false,
        };
        match (self.touched, replacement) {
            _ if keeps_mode => vec![
                State::Traced(TracedState::any_file(stat)),
                State::Mode(stat.mode),
            ],
            (Some((act, _)), Some(made)) if self.need == Need::Nothing => {
                vec![State::Traced(self.blind_write(act, made))]
            }
            _ => vec![State::Traced(TracedState::any_file(stat))],
        }
    }
}
