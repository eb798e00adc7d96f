//! Whether a traced record still applies.

use rustc_hash::FxHashSet;
use serde_bytes::ByteBuf;

use super::listing::{digest_of, entries, folder_of};
use super::modes::digest_of_umask;
use crate::base::{
    Access, Cause, Condition, Digest, Fields, FileError, FileResult, Files, Ignored, Kind, Links,
    Path, Reason, Stat,
};
use crate::check::{Reader, broken_by};
use crate::record::{Observation, OutputTree, Record, RestorePlan, State, Time, TracedState};

/// With fewer names than this, looking each one up costs no more than a fence.
const WORTH_A_FENCE: usize = 3;

/// How many of a record's outputs the quick test looks at.
const QUICK_OUTPUTS: usize = 4;

/// Observations that can only break when a folder's names change, which moves its stat data.
struct Names<'a> {
    folder: Path,
    observations: Vec<&'a Observation>,
}

impl Names<'_> {
    /// A hash that differs for any other set of observations in the same folder, and under other ignored paths.
    fn digest(&self, files: &dyn Files) -> Digest {
        let mut fields = Fields::default();
        for pattern in files.ignored().into_iter().flat_map(Ignored::patterns) {
            fields.push(pattern);
        }
        for observation in &self.observations {
            observation.state.encode(fields.push(&observation.path));
        }
        fields.digest("autocache 1 names")
    }
}

/// Whether what is at the record's outputs already shows that it does not apply. This is much quicker than [`check`].
pub(crate) fn has_other_outputs(files: &dyn Files, record: &Record) -> bool {
    let outputs = FxHashSet::from_iter(
        record
            .trees
            .iter()
            .take(QUICK_OUTPUTS)
            .map(|tree| &tree.named),
    );
    let mut at_outputs = record
        .observations
        .iter()
        .filter(|seen| seen.state == State::Absent && outputs.contains(&seen.path));
    at_outputs.any(|seen| files.stat_one(&seen.path, Links::Keep).is_ok())
}

/// Tests a traced record. Its observations cover what is at each output, so its trees are restored exactly as recorded.
pub(crate) fn check(reader: &mut Reader, record: &Record) -> Result<Vec<RestorePlan>, Vec<Reason>> {
    // These come first in a record, and rule most of another checkout's records out without a look at any file.
    let places = record.observations.iter();
    let places = Vec::from_iter(
        places.take_while(|seen| matches!(seen.condition(), Some(Condition::AnchorPath { .. }))),
    );
    let mut elsewhere = broken(reader, &places);
    if !elsewhere.is_empty() {
        elsewhere.truncate(1);
        return Err(elsewhere);
    }
    let (groups, mut singles) = group(record);
    let folders = groups.iter().map(|names| &names.folder);
    let stats = reader.files.stat_all(folders, Links::Follow);
    let mut reasons = Vec::new();
    for (names, stat) in groups.iter().zip(stats) {
        let Ok(stat) = stat else {
            singles.extend(&names.observations);
            continue;
        };
        // A listing has a fence of its own, beside that of the other names in the same folder.
        let is_listing = names.observations[0].path == names.folder;
        let suffix: &[u8] = if is_listing { b"/*\0" } else { b"/\0" };
        let name = [names.folder.as_bytes(), suffix].concat();
        let digest = names.digest(reader.files);
        if !reader.folder_fence_holds(&name, &stat, digest) {
            let broken = broken(reader, &names.observations);
            if broken.is_empty() {
                reader.remember(&name, &stat, digest);
            }
            reasons.extend(broken);
        }
    }
    reasons.extend(broken(reader, &singles));
    reasons.dedup();
    reasons.extend(changed_variables(reader.files, record, &reasons));
    if !reasons.is_empty() {
        return Err(reasons);
    }
    let mut plans = Vec::from_iter(record.trees.iter().map(OutputTree::replay));
    date_copies(reader.files, record, &mut plans);
    Ok(plans)
}

/// Gives each copy the time that its original has now.
fn date_copies(files: &dyn Files, record: &Record, plans: &mut [RestorePlan]) {
    for Observation { path, state } in &record.observations {
        if let State::Traced(TracedState::TimeOf { copy, grain }) = state
            && let Ok(Stat { mtime, .. }) = files.stat_one(path, Links::Keep)
        {
            let output = plans.iter_mut().find_map(|plan| {
                let rest = copy.strip(&plan.base)?;
                (plan.outputs.iter_mut()).find(|output| output.path.as_bytes() == rest)
            });
            let time = mtime.saturating_sub(mtime.checked_rem_euclid(*grain).unwrap_or(0));
            output
                .into_iter()
                .for_each(|output| output.time = Time::Set(time));
        }
    }
}

/// Which variables matter follows from the step's code, so there is no answer once an input has changed for one of the `reasons`.
fn changed_variables(files: &dyn Files, record: &Record, reasons: &[Reason]) -> Vec<Reason> {
    let is_of_input = |reason: &Reason| {
        let path = Path::new(reason.subject.as_bytes());
        reason.is(Cause::FileChanged) && !record.trees.iter().any(|it| path.is_within(&it.named))
    };
    let mut states = record.observations.iter().rev().map(|seen| &seen.state);
    match states.find(|state| matches!(state, State::Traced(TracedState::Variables(_)))) {
        Some(State::Traced(TracedState::Variables(seen))) if !reasons.iter().any(is_of_input) => {
            let all = record.observations.iter();
            let mut inputs = all.filter_map(|one| Some((&one.path, one.state.content()?)));
            files.changed_variables(seen, &mut inputs)
        }
        _ => Vec::new(),
    }
}

fn group(record: &Record) -> (Vec<Names<'_>>, Vec<&Observation>) {
    // A hit changes the folders that it restores into, so a fence there would be rewritten every time.
    let written = FxHashSet::from_iter(record.trees.iter().map(|tree| folder_of(&tree.named)));
    let is_written = |folder: &[u8]| written.contains(folder);
    let (mut groups, mut singles) = (Vec::new(), Vec::new());
    for run in record
        .observations
        .chunk_by(|one, other| folder_of(&one.path) == folder_of(&other.path))
    {
        let mut names = Vec::new();
        for observation in run {
            let path = &observation.path;
            match observation.state {
                State::Traced(TracedState::Entries { .. }) if !is_written(path.as_bytes()) => {
                    groups.push(Names {
                        folder: path.clone(),
                        observations: vec![observation],
                    });
                }
                State::Absent | State::Folder | State::Link(_)
                    if !matches!(path.name(), [] | b".." | [0, ..]) =>
                {
                    names.push(observation);
                }
                _ => singles.push(observation),
            }
        }
        let folder = folder_of(&run[0].path);
        if names.len() < WORTH_A_FENCE || is_written(folder) {
            singles.extend(names);
        } else {
            groups.push(Names {
                folder: Path::new(folder),
                observations: names,
            });
        }
    }
    (groups, singles)
}

/// One reason for each observation that no longer holds. No final link is followed: the tracer saw each one.
fn broken(reader: &mut Reader, observations: &[&Observation]) -> Vec<Reason> {
    broken_by(reader, observations, Links::Keep, |reader, one, stat| {
        let files = reader.files;
        match &one.state {
            State::Traced(TracedState::Condition(condition, digest)) => {
                let now = match **condition {
                    Condition::Umask => files.umask().map(digest_of_umask),
                    _ => files.answer(condition),
                };
                (now != Some(*digest)).then(|| condition.changed())
            }
            State::Traced(TracedState::Volatile(volatile)) => {
                volatile.objection(reader.now, files.utc_offset())
            }
            State::Traced(TracedState::Variables(_) | TracedState::Templates(_)) => None,
            _ => differs(files, one, stat, reader.now).map(|cause| cause.about(&one.path)),
        }
    })
}

/// Tests everything but a file's bytes.
fn differs(
    files: &dyn Files,
    observation: &Observation,
    stat: &FileResult<Stat>,
    now: i64,
) -> Option<Cause> {
    let Observation { path, state } = observation;
    let stat = match (state, stat) {
        (
            State::Absent
            | State::Traced(
                TracedState::Replaceable { .. }
                | TracedState::Overwritable { .. }
                | TracedState::Access(..)
                | TracedState::FolderIfAny { .. },
            ),
            Err(FileError::Absent),
        )
        | (State::Traced(TracedState::Denied), Err(FileError::Other(_))) => return None,
        (State::Traced(TracedState::EntriesLike { digest, .. }), Err(FileError::Absent)) => {
            return Cause::FileRemoved.unless(*digest == digest_of([]));
        }
        (_, Err(FileError::Absent)) => return Some(Cause::FileRemoved),
        (_, Err(FileError::Other(_))) => return Some(Cause::Unreadable),
        (_, Ok(stat)) => stat,
    };
    let is_file = stat.kind == Kind::File;
    let names_differ = |starts: &[ByteBuf], digest: &Digest, except: &[ByteBuf]| {
        let is_left_out = |name: &[u8]| {
            except.binary_search_by(|own| own[..].cmp(name)).is_ok()
                || !starts.iter().any(|start| name.starts_with(start))
        };
        let found = entries(files, files.ignored(), path, is_left_out);
        Cause::NamesChanged.unless(found.is_ok_and(|found| digest_of(&found) == *digest))
    };
    match state {
        State::Absent | State::Traced(TracedState::Denied) => Some(Cause::FileAdded),
        State::Folder => Cause::FileChanged.unless(stat.kind == Kind::Folder),
        State::Link(target) => {
            Cause::FileChanged.unless(files.read_link_one(path).as_ref() == Ok(target))
        }
        State::Alias(other) => {
            let other = files.stat_one(other, Links::Keep);
            Cause::FileChanged.unless(other.is_ok_and(|other| other.may_be_same_file(stat)))
        }
        State::Traced(TracedState::Bytes(_) | TracedState::WarmCache(_)) => {
            Cause::FileChanged.unless(is_file)
        }
        State::Traced(TracedState::Marked { digest, mode }) => Cause::FileChanged
            .unless(is_file && files.marked_digest(path) == Some(*digest))
            .or(Cause::ModeChanged.unless(stat.mode == *mode)),
        State::Traced(TracedState::Present | TracedState::TimeOf { .. }) => None,
        State::File { .. } if !is_file => Some(Cause::FileChanged),
        State::Traced(TracedState::Replaceable { .. } | TracedState::Overwritable { .. })
            if !is_file =>
        {
            Some(Cause::OutputKindChanged)
        }
        State::File { mode, .. } | State::Mode(mode) => {
            Cause::ModeChanged.unless(stat.mode == *mode)
        }
        State::Traced(TracedState::Overwritable { mode }) => Cause::ModeChanged
            .unless(stat.mode == *mode)
            .or_else(|| Cause::AccessChanged.unless(files.permits(path, Access::Write))),
        State::Traced(TracedState::Access(access, is_granted)) => {
            Cause::AccessChanged.unless(files.permits(path, *access) == *is_granted)
        }
        State::Traced(TracedState::Size(size)) => {
            Cause::FileChanged.unless(is_file && stat.size == *size)
        }
        State::Traced(TracedState::ModifiedBetween(first, last)) => {
            Cause::TimeChanged.unless((first..=last).contains(&&stat.mtime))
        }
        State::Traced(TracedState::Replaceable { mode_if_empty }) => Cause::ModeChanged
            .unless(stat.size > 0 || mode_if_empty.is_none_or(|mode| mode == stat.mode)),
        State::Traced(seen @ TracedState::File { .. }) => {
            Cause::FileChanged.unless(is_file && TracedState::any_file(stat) == *seen)
        }
        State::Traced(TracedState::Twin { of, likeness }) => {
            let twin = files.stat_one(of, Links::Keep);
            Cause::TwinChanged
                .unless(twin.map(|twin| TracedState::likeness(stat, &twin)) == Ok(*likeness))
        }
        State::Traced(TracedState::Newer { than, is_newer }) => {
            let other = files.stat_one(than, Links::Keep);
            // If the other file is gone, its own observation says so.
            Cause::TimeChanged.unless(
                other
                    .ok()
                    .is_none_or(|other| (stat.mtime > other.mtime) == *is_newer),
            )
        }
        State::Traced(seen @ TracedState::Identity { .. }) => {
            Cause::FileChanged.unless(TracedState::identity(stat) == *seen)
        }
        State::Traced(TracedState::Owner(user, group)) => {
            Cause::OwnerChanged.unless(files.owner(path) == Some((*user, *group)))
        }
        State::Traced(TracedState::Modified(time) | TracedState::SeenTime(time)) => {
            Cause::TimeChanged.unless(stat.mtime == *time)
        }
        State::Traced(TracedState::Past) => Cause::TimeChanged.unless(stat.mtime < now),
        State::Traced(TracedState::FolderIfAny { mode }) => Cause::FileChanged
            .unless(stat.kind == Kind::Folder)
            .or(Cause::ModeChanged.unless(stat.mode == *mode)),
        State::Traced(TracedState::Entries { digest, except }) => {
            names_differ(&[ByteBuf::new()], digest, except)
        }
        State::Traced(TracedState::EntriesLike {
            starts,
            digest,
            except,
        }) => names_differ(starts, digest, except),
        State::Traced(
            TracedState::Retired(_)
            | TracedState::Condition(..)
            | TracedState::Volatile(_)
            | TracedState::Variables(_)
            | TracedState::Templates(_),
        )
        | State::Listing(_)
        | State::Tree(_)
        | State::Kind(_)
        | State::Replaceable
        | State::Deletable(_) => Some(Cause::Damaged),
    }
}
