//! Closes a ledger: did the inputs stand still, what did the step depend on, and what did it make?

use serde_bytes::ByteBuf;

use super::call::{Act, Expected, Follow, Request};
use super::entry::{Entry, Id, Need, Presence, TOP};
use super::listing::digest_of;
use super::log::AccessLog;
use super::walk::Route;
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
    /// Whether the key already stands for what is at an absolute path.
    pub is_keyed: &'a dyn Fn(&Path) -> bool,
    /// Whether a file's modification time is an input.
    pub is_dated: &'a dyn Fn(&Path) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writes<'a> {
    /// Anything in the root, and these declared outputs, which it has to leave.
    Root(&'a [Path]),
    /// Only what was named to [`AccessLog::expect_output`].
    Expected,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Findings {
    pub observations: Vec<Observation>,
    pub trees: Vec<OutputTree>,
    /// What keeps the record to this checkout.
    pub pinned: Option<Reason>,
}

/// An entry with what is there now that the step has ended.
#[derive(Clone, Copy)]
pub(super) struct Ended<'a> {
    pub entry: &'a Entry,
    pub after: &'a Presence,
}

impl AccessLog {
    pub fn close(mut self, reader: &mut Reader, scope: &Scope) -> Result<Findings, Reason> {
        let files = reader.files;
        if let Some(reason) = self.refusal.take() {
            return Err(reason);
        }
        let declared = self.find_declared(files, scope)?;
        self.digest_inputs(reader)?;
        // Stat data is taken last, so that it also vouches for the digests.
        let paths: Vec<&Path> = self.paths().collect();
        let after: Vec<Presence> = files
            .stat(&paths, Links::Keep)
            .into_iter()
            .map(Presence::of)
            .collect();

        let mut observations = Vec::new();
        for (id, (entry, after)) in self.entries.iter().zip(&after).enumerate() {
            let ended = Ended { entry, after };
            if !ended.stood_still() || !self.listing_stood_still(files, id, after)? {
                return Err(self.disturbed(id));
            }
            if entry.is_in_new_folder
                || entry.path.as_bytes() == LOADER_CACHE
                || (scope.is_keyed)(&entry.path)
            {
                continue;
            }
            // A shell spells `cd ..` as an absolute path. Another checkout has to come to the same folder that way.
            if entry.is_entered
                && entry.before.kind() == Some(Kind::Folder)
                && entry.routes.contains(&Route::Absolute)
                && let Some(path) = Route::climb_to(&self.location, &entry.path)
            {
                observations.push(Observation {
                    path,
                    state: State::Alias(entry.path.clone()),
                });
            }
            let states = self.states(files, id, ended, scope)?;
            if let Some(placeholder) = entry.placeholder {
                if entry.need == Need::Content {
                    return Err(self.disturbed(id));
                }
                observations.extend(states.into_iter().map(|state| Observation {
                    path: Path::new(placeholder.file),
                    state,
                }));
                observations.push(Observation {
                    path: Path::new(placeholder.folder),
                    state: State::Folder,
                });
                continue;
            }
            for &route in &entry.routes {
                let Some(path) = route.name(&self.location, &entry.path) else {
                    continue;
                };
                let needed = states
                    .iter()
                    .filter(|state| !self.goes_without_saying(entry, state));
                observations.extend(needed.map(|state| Observation {
                    path: path.clone(),
                    state: state.clone(),
                }));
            }
        }
        if scope.writes == Writes::Expected {
            observations.extend(self.twins()?);
        }
        // The names in one folder stand together, so that a check can take them at once.
        observations.sort_by_cached_key(|observation| {
            (observation.path.parent(), observation.path.clone())
        });
        let trees = self.trees(files, &after, &declared, scope)?;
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
                let found = self.walk(
                    files,
                    Request::known(absolute.as_bytes(), follow),
                    Act::Probe,
                )?;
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
            if let Some(stat) = entry.before.stat().filter(|stat| stat.kind == Kind::File)
                && entry.touched.is_none()
                && entry.need >= Need::Status
                && entry.path.as_bytes() != LOADER_CACHE
                && let Some(name) = entry
                    .routes
                    .iter()
                    .find_map(|route| route.name(&self.location, &entry.path))
            {
                wanted.push((id, name, *stat));
            }
        }
        let digests = reader.digests(
            &wanted
                .iter()
                .map(|(_, name, stat)| (name, stat))
                .collect::<Vec<_>>(),
        );
        for ((id, name, stat), digest) in wanted.into_iter().zip(digests) {
            let digest = match digest {
                Ok(digest) => digest,
                Err(_) if reader.files.stat_one(&name, Links::Keep) != Ok(stat) => {
                    return Err(self.disturbed(id));
                }
                Err(error) => return Err(unreadable(&name, error)),
            };
            if self.entries[id]
                .digest
                .replace(digest)
                .is_some_and(|earlier| earlier != digest)
            {
                return Err(self.disturbed(id));
            }
        }
        Ok(())
    }

    /// Compares names, less the step's own: in a parallel build a folder's stat data never stands still.
    fn listing_stood_still(
        &self,
        files: &dyn Files,
        id: Id,
        after: &Presence,
    ) -> Result<bool, Reason> {
        let entry = &self.entries[id];
        let Some((listed, left_out)) = &entry.listing else {
            return Ok(true);
        };
        let mut now = match after.kind() {
            Some(Kind::Folder) => self.untouched_entries(files, id)?,
            _ => Vec::new(),
        };
        let touched_since = entry.touched_children[*left_out..]
            .iter()
            .map(|&child| &self.entries[child]);
        now.extend(
            touched_since
                .filter_map(|child| Some((child.path.name().to_vec(), child.before.kind()?))),
        );
        now.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Ok(now == *listed && (now.is_empty() || entry.before.kind() == Some(Kind::Folder)))
    }

    /// The root, the current folder and whatever holds them are folders in every checkout. Those
    /// on the way to an output with a role are each call's own.
    fn goes_without_saying(&self, entry: &Entry, state: &State) -> bool {
        let holds_location = [&self.location.root, &self.location.folder]
            .iter()
            .any(|own| own.is_within(&entry.path));
        *state == State::Folder
            && (holds_location
                || (entry.is_above_placeholder && entry.need <= Need::Kind && !entry.is_climbed))
    }

    /// What has to be at an entry for the step to do the same again.
    fn states(
        &self,
        files: &dyn Files,
        id: Id,
        ended: Ended,
        scope: &Scope,
    ) -> Result<Vec<State>, Reason> {
        let entry = ended.entry;
        if entry.need == Need::Nothing && entry.touched.is_none() {
            return Ok(Vec::new());
        }
        let stat = match &entry.before {
            Presence::Denied => return Ok(vec![State::Traced(TracedState::Denied)]),
            Presence::Absent => return Ok(Vec::from_iter(self.state_of_absence(ended, scope))),
            Presence::Present(stat) => stat,
        };
        Ok(match stat.kind {
            Kind::Special => return Err(Cause::SpecialFile.about(self.shown(id))),
            Kind::Link => vec![State::Link(
                entry.target.clone().ok_or_else(|| self.disturbed(id))?,
            )],
            Kind::File => {
                let digest = match entry.digest {
                    // The change failed, or came within one tick of the last. Either way these bytes give this result.
                    None if entry.touched.is_some() && *ended.after == entry.before => Some(
                        files
                            .digest_one(&entry.path)
                            .map_err(|error| unreadable(&entry.path, error))?,
                    ),
                    known => known,
                };
                ended.states_of_file(stat, digest, scope)
            }
            Kind::Folder => {
                let mut states = vec![State::Folder];
                let may_pass_mode_on =
                    entry.need >= Need::Status && scope.writes != Writes::Expected && id != TOP;
                if may_pass_mode_on || (entry.touched.is_some() && ended.after.is_as(&entry.before))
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

    fn state_of_absence(&self, ended: Ended, scope: &Scope) -> Option<State> {
        let entry = ended.entry;
        match (entry.touched, ended.after) {
            // A temporary file. Any other would have clobbered, or failed on, one of the same name.
            (Some((act, _)), Presence::Absent) => {
                let is_in_root = Route::of(&self.location, &entry.path) != Route::Absolute;
                let is_temporary =
                    scope.writes == Writes::Expected || (act == Act::Make && !is_in_root);
                (!is_temporary).then_some(State::Absent)
            }
            (Some((act, _)), Presence::Present(made))
                if entry.need == Need::Nothing && made.kind == Kind::File =>
            {
                Some(State::Traced(ended.blind_write(act, made)))
            }
            _ => Some(State::Absent),
        }
    }
}

impl Ended<'_> {
    fn stood_still(&self) -> bool {
        let Self { entry, after } = *self;
        match (&entry.before, after) {
            _ if entry.touched.is_some() || after.is_as(&entry.before) => true,
            (Presence::Present(before), Presence::Present(after))
                if (before.kind, after.kind) == (Kind::File, Kind::File) =>
            {
                entry.need <= Need::Kind
                    && TracedState::any_file(before) == TracedState::any_file(after)
            }
            _ => false,
        }
    }

    /// Whether the step left something else at the entry than it found.
    pub(super) fn is_changed(&self, started: i64) -> bool {
        let is_young =
            |stat: &Stat| stat.kind == Kind::File && !Fence::of(stat).is_settled(started);
        self.entry.touched.is_some()
            && (!self.after.is_as(&self.entry.before) || self.after.stat().is_some_and(is_young))
    }

    /// For a file that the step wrote without asking what was there.
    fn blind_write(&self, act: Act, made: &Stat) -> TracedState {
        match act {
            _ if self.entry.expected == Some(Expected::Replaced) => TracedState::Replaceable {
                mode_if_empty: Some(made.mode),
            },
            Act::Overwrite { .. } => TracedState::Overwritable { mode: made.mode },
            // `objcopy` writes split debug information as an assembler writes an object.
            _ => TracedState::Replaceable {
                mode_if_empty: self.entry.expected.map(|_| made.mode),
            },
        }
    }

    fn states_of_file(&self, stat: &Stat, digest: Option<Digest>, scope: &Scope) -> Vec<State> {
        let entry = self.entry;
        let replacement = self
            .after
            .stat()
            .filter(|made| made.kind == Kind::File && entry.is_discarded && *made != stat);
        if let Some(digest) =
            digest.filter(|_| entry.need == Need::Content || replacement.is_none())
        {
            let mut states = vec![State::File {
                digest,
                mode: stat.mode,
            }];
            states.extend(
                (scope.is_dated)(&entry.path)
                    .then_some(State::Traced(TracedState::Modified(stat.mtime))),
            );
            return states;
        }
        // Writing in place keeps the old mode, which matters unless a new file would have had it too.
        let keeps_mode = match entry.touched {
            Some((Act::Overwrite { creates }, _)) => {
                entry.need > Need::Nothing
                    || creates.map(|mode| mode & !scope.umask) != Some(stat.mode)
            }
            _ => false,
        };
        match (entry.touched, replacement) {
            _ if keeps_mode => vec![
                State::Traced(TracedState::any_file(stat)),
                State::Mode(stat.mode),
            ],
            (Some((act, _)), Some(made)) if entry.need == Need::Nothing => {
                vec![State::Traced(self.blind_write(act, made))]
            }
            _ => vec![State::Traced(TracedState::any_file(stat))],
        }
    }
}
