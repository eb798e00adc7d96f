//! What has to be at a path for a traced step to do the same again.

use super::accesses::Accesses;
use super::entry::{Ensuring, Entry, Exemption};
use super::listings::Listings;
use super::policy::{Scope, Writes};
use super::times::Times;
use super::twins::twins;
use super::worktrees;
use crate::base::{
    Access, Cause, Digest, Files, Kind, Links, Path, Reason, STAGED_PREFIX, Stat, unreadable,
};
use crate::record::{Observation, State, TracedState};
use crate::trace::call::{Act, Expected, Need};
use crate::trace::data::{Presence, TOP};
use crate::trace::listing::folder_of;
use crate::trace::route::Route;
use crate::trace::visit::Id;

/// The loader's index changes with every package installed. The libraries that it led to are observed.
pub(super) const LOADER_CACHE: &[u8] = b"/etc/ld.so.cache";

pub(super) fn observations(
    accesses: &Accesses,
    (listings, times): (&Listings, &Times),
    files: &dyn Files,
    scope: &Scope,
) -> Result<Vec<Observation>, Reason> {
    let (location, mut times) = (&accesses.trace.location, times.states(accesses, files));
    let mut observations = Vec::new();
    for (id, entry) in accesses.entries.iter().enumerate() {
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
            && let Some(path) = Route::climb_to(location, &entry.path)
        {
            observations.push(Observation::new(path, State::Alias(entry.path.clone())));
        }
        let is_git = listings.1 == Some(entry.parent) && entry.path.name() == worktrees::NAME;
        if is_git && entry.before.stat().is_some() {
            continue;
        }
        let mut states = states(accesses, listings, files, id, scope)?;
        if !states.is_empty() {
            states.extend(times.remove(&id).into_iter().flatten().map(State::Traced));
        }
        states.extend(permission_states(accesses, entry, scope));
        if let Some(placeholder) = &entry.placeholder {
            let [file, folder] = (**placeholder).clone();
            observations.extend(
                states
                    .into_iter()
                    .map(|state| Observation::new(file.clone(), state)),
            );
            observations.push(Observation::new(folder, State::Folder));
            continue;
        }
        states.retain(|state| !is_implied(accesses, entry, state));
        for path in entry.names(location) {
            observations.extend(
                states
                    .iter()
                    .map(|state| Observation::new(path.clone(), state.clone())),
            );
        }
    }
    if let Some(root) = listings.1 {
        let git = accesses.trace.nodes.child(root, worktrees::NAME);
        let was_seen = accesses.entries[root].listed.is_some()
            || git.is_some_and(|git| accesses.entries[git].is_reached);
        let state = match files.stat_one(&location.root.join(worktrees::NAME), Links::Keep) {
            Ok(_) => State::Traced(TracedState::Present),
            Err(_) => State::Absent,
        };
        observations.extend(was_seen.then(|| Observation::new(Path::new(worktrees::NAME), state)));
    }
    if scope.writes == Writes::Expected || accesses.policy.may_compile {
        observations.extend(twins(accesses)?);
    }
    // Observations in one folder are kept together, so that one folder fence can cover them.
    observations.sort_by(|one, other| {
        let [one, other] = [one, other].map(|seen| (folder_of(&seen.path), &seen.path));
        one.cmp(&other)
    });
    Ok(observations)
}

/// Whether `state` needs no observation. The root, the current folder and their ancestors are folders in every checkout,
/// and the folders above an output that has a placeholder differ from call to call.
fn is_implied(accesses: &Accesses, entry: &Entry, state: &State) -> bool {
    *state == State::Folder
        && (accesses.holds_location(entry)
            || (entry.is_above_placeholder && entry.need <= Need::Kind && !entry.is_climbed))
}

/// What has to be at an entry for the step to do the same again.
fn states(
    accesses: &Accesses,
    listings: &Listings,
    files: &dyn Files,
    id: Id,
    scope: &Scope,
) -> Result<Vec<State>, Reason> {
    let entry = &accesses.entries[id];
    if entry.need == Need::Nothing && entry.touched.is_none() {
        return Ok(Vec::new());
    }
    let stat = match &entry.before {
        Presence::Denied => return Ok(vec![State::Traced(TracedState::Denied)]),
        Presence::Absent => return Ok(Vec::from_iter(state_of_absence(accesses, entry, scope))),
        Presence::Present(stat) => stat,
    };
    Ok(match stat.kind {
        Kind::Special => return Err(Cause::SpecialFile.about(accesses.shown(id))),
        Kind::Link => vec![State::Link(
            entry.target.clone().ok_or_else(|| accesses.disturbed(id))?,
        )],
        Kind::File => {
            let digest = match entry.digest {
                // The stat data is unchanged, so the write failed or came within one clock tick of the last. Either way these bytes give this result.
                None if entry.touched.is_some()
                    && entry.after == entry.before
                    && !entry.is_only_tested =>
                {
                    files
                        .permits(&entry.path, Access::Read)
                        .then(|| {
                            files
                                .digest_one(&entry.path)
                                .map_err(unreadable(&entry.path))
                        })
                        .transpose()?
                }
                known => known,
            };
            entry.states_of_file(stat, digest)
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
            if entry.ensuring == Ensuring::Yes {
                states = vec![State::Traced(TracedState::FolderIfAny { mode: stat.mode })];
            }
            states.extend(listings.state(accesses, id).map(State::Traced));
            states
        }
    })
}

fn state_of_absence(accesses: &Accesses, entry: &Entry, scope: &Scope) -> Option<State> {
    match (entry.touched, &entry.after) {
        // The step made a file and removed it. Unless that was a temporary, it would have overwritten, or failed on, an existing file.
        (Some((act, _)), Presence::Absent) => {
            let is_in_root = Route::of(&accesses.trace.location, &entry.path) != Route::Absolute;
            let is_temporary = scope.writes == Writes::Expected
                || accesses.policy.crates.is_some()
                || (act == Act::Make && !is_in_root);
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

/// The permissions that a hit has to ask for again.
fn permission_states(
    accesses: &Accesses,
    entry: &Entry,
    scope: &Scope,
) -> impl Iterator<Item = State> {
    // A compile that is denied anything fails. A restore that changes a folder's names fails without the right to.
    let is_compile = scope.writes == Writes::Expected;
    let is_restored_into = accesses.has_output_in(entry);
    let is_blindly_written = entry.need == Need::Nothing && entry.before.kind() == Some(Kind::File);
    let matters = move |&&(access, is_granted): &&(Access, bool)| {
        !is_granted
            || !(is_compile
                || (access == Access::Write && (is_restored_into || is_blindly_written)))
    };
    entry
        .permissions
        .iter()
        .chain(entry.is_unreadable.then_some(&(Access::Read, false)))
        .filter(matters)
        .map(|&(access, is_granted)| State::Traced(TracedState::Access(access, is_granted)))
}

impl Entry<'_> {
    /// For a file that the step wrote without asking what was there.
    fn blind_write(&self, act: Act, made: &Stat) -> TracedState {
        match act {
            _ if self.expected == Some(Expected::Replaced) => TracedState::Replaceable {
                mode_if_empty: Some(made.mode),
            },
            Act::Overwrite { .. } => TracedState::Overwritable {
                mode: self.next.stat().unwrap_or(made).mode,
            },
            // `objcopy` writes split debug information as an assembler writes an object.
            _ => TracedState::Replaceable {
                mode_if_empty: self.expected.map(|_| made.mode),
            },
        }
    }

    fn states_of_file(&self, stat: &Stat, digest: Option<Digest>) -> Vec<State> {
        let replacement = self
            .after
            .stat()
            .filter(|made| made.kind == Kind::File && self.is_discarded && *made != stat);
        // The old bytes of a file that the step only looked at and then replaced are no input, or no linker would ever hit.
        if self.need == Need::Content || replacement.is_none() {
            if let Some(digest) = digest {
                return vec![State::file(digest, stat.mode)];
            }
            if self.need >= Need::Status {
                let [size, time] = [
                    TracedState::Size(stat.size),
                    TracedState::Modified(stat.mtime),
                ]
                .map(State::Traced);
                return vec![size, time, State::Mode(stat.mode)];
            }
        }
        // Writing in place keeps the old mode, which matters unless a new file would have had it too.
        let keeps_mode = match self.touched {
            Some((Act::Overwrite { creates }, _)) => {
                self.need > Need::Nothing || creates != Some(stat.mode) || replacement.is_none()
            }
            _ => self.is_only_tested || (self.need >= Need::Status && self.expected.is_none()),
        };
        match (self.touched, replacement) {
            _ if self.is_size_seen && self.need >= Need::Status => vec![
                State::Traced(TracedState::Size(stat.size)),
                State::Mode(stat.mode),
            ],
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
