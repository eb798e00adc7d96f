//! Whether a traced record still applies.

use rustc_hash::FxHashSet;

use super::ambient::Ambient;
use super::listing::{digest_of, entries};
use super::virtual_input::VirtualInput;
use crate::base::{
    Cause, Digest, Fields, FileError, FileResult, Files, Kind, Links, Path, Reason, Stat,
};
use crate::check::Reader;
use crate::record::{Observation, OutputTree, Record, RestorePlan, State, TracedState};

/// With fewer names than this, looking each one up costs no more than a fence.
const WORTH_A_FENCE: usize = 3;

/// Observations that can only break when a folder's names change, which moves its stat data.
struct Names<'a> {
    folder: Path,
    observations: Vec<&'a Observation>,
}

impl Names<'_> {
    /// Tells this set of claims from any other about the same folder.
    fn digest(&self) -> Digest {
        let mut fields = Fields::default();
        for observation in &self.observations {
            observation.state.encode(fields.push(&observation.path));
        }
        Digest::from_bytes(fields.hash("autocache 1 names"))
    }
}

/// The record's observations say what is at each of its outputs, so its trees are the plans.
pub(crate) fn check(reader: &mut Reader, record: &Record) -> Result<Vec<RestorePlan>, Vec<Reason>> {
    let (groups, mut singles) = group(record);
    let folders: Vec<&Path> = groups.iter().map(|names| &names.folder).collect();
    let mut reasons = Vec::new();
    for (names, stat) in groups
        .iter()
        .zip(reader.files.stat(&folders, Links::Follow))
    {
        let Ok(stat) = stat else {
            singles.extend(&names.observations);
            continue;
        };
        // A listing has a fence of its own, beside that of the other names in the same folder.
        let is_listing = names.observations[0].path == names.folder;
        let name = [
            names.folder.as_bytes(),
            if is_listing { b"/*\0" } else { b"/\0" },
        ]
        .concat();
        let digest = names.digest();
        if !reader.vouches_for_folder(&name, &stat, digest) {
            let broken = broken(reader, &names.observations);
            if broken.is_empty() {
                reader.fence_folder(name, &stat, digest);
            }
            reasons.extend(broken);
        }
    }
    reasons.extend(broken(reader, &singles));
    reasons.dedup();
    if !reasons.is_empty() {
        return Err(reasons);
    }
    Ok(record.trees.iter().map(OutputTree::replay).collect())
}

fn folder_of(path: &Path) -> &[u8] {
    let bytes = path.as_bytes();
    &bytes[..memchr::memrchr(b'/', bytes).map_or(0, |slash| slash.max(1))]
}

fn group(record: &Record) -> (Vec<Names<'_>>, Vec<&Observation>) {
    // A hit changes the folders that it restores into, so a fence there would be rewritten every time.
    let written: FxHashSet<&[u8]> = record
        .trees
        .iter()
        .map(|tree| folder_of(&tree.named))
        .collect();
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
                    if path
                        .parts()
                        .next_back()
                        .is_some_and(|name| name != b".." && name[0] != 0) =>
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
    let paths: Vec<&Path> = observations
        .iter()
        .map(|observation| &observation.path)
        .collect();
    let stats = reader.files.stat(&paths, Links::Keep);
    let mut reasons = Vec::new();
    let (mut to_read, mut expected) = (Vec::new(), Vec::new());
    for (observation, stat) in observations.iter().zip(&stats) {
        if let Some(cause) = differs(reader.files, observation, stat) {
            let ambient = Ambient::at(&observation.path).map(|lookup| lookup.changed());
            reasons.push(ambient.unwrap_or_else(|| cause.about(&observation.path)));
        } else if let (State::File { digest, .. }, Ok(stat)) = (&observation.state, stat) {
            to_read.push((&observation.path, stat));
            expected.push(*digest);
        }
    }
    let found = reader.digests(&to_read);
    let changed = to_read
        .iter()
        .zip(expected)
        .zip(found)
        .filter(|((_, expected), found)| *found != Ok(*expected));
    reasons.extend(changed.map(|(((path, _), _), _)| Cause::FileChanged.about(path)));
    reasons
}

/// Tests everything but a file's bytes.
fn differs(files: &dyn Files, observation: &Observation, stat: &FileResult<Stat>) -> Option<Cause> {
    let unless = |holds: bool, cause: Cause| (!holds).then_some(cause);
    let Observation { path, state } = observation;
    if let State::Traced(TracedState::VirtualInput(digest)) = state {
        let cause = match VirtualInput::at(path) {
            Some(VirtualInput::Display) => Cause::DisplayChanged,
            Some(VirtualInput::Tracer) => Cause::TracerGained,
            _ => Cause::ContextChanged,
        };
        return unless(files.digest_one(path) == Ok(*digest), cause);
    }
    let stat = match (state, stat) {
        (
            State::Absent
            | State::Traced(TracedState::Replaceable { .. } | TracedState::Overwritable { .. }),
            Err(FileError::Absent),
        )
        | (State::Traced(TracedState::Denied), Err(FileError::Other(_))) => return None,
        (_, Err(FileError::Absent)) => return Some(Cause::FileRemoved),
        (_, Err(FileError::Other(_))) => return Some(Cause::Unreadable),
        (_, Ok(stat)) => stat,
    };
    let is_file = stat.kind == Kind::File;
    match state {
        State::Absent | State::Traced(TracedState::Denied) => Some(Cause::FileAdded),
        State::Folder => unless(stat.kind == Kind::Folder, Cause::FileChanged),
        State::Link(target) => unless(
            files.read_link_one(path).as_ref() == Ok(target),
            Cause::FileChanged,
        ),
        State::Alias(other) => unless(
            files
                .stat_one(other, Links::Keep)
                .is_ok_and(|other| other.may_be_same_file(stat)),
            Cause::FileChanged,
        ),
        State::File { .. } if !is_file => Some(Cause::FileChanged),
        State::Traced(TracedState::Replaceable { .. } | TracedState::Overwritable { .. })
            if !is_file =>
        {
            Some(Cause::OutputKindChanged)
        }
        State::File { mode, .. }
        | State::Mode(mode)
        | State::Traced(TracedState::Overwritable { mode }) => {
            unless(stat.mode == *mode, Cause::ModeChanged)
        }
        State::Traced(TracedState::Replaceable { mode_if_empty }) => unless(
            stat.size > 0 || mode_if_empty.is_none_or(|mode| mode == stat.mode),
            Cause::ModeChanged,
        ),
        State::Traced(seen @ TracedState::File { .. }) => unless(
            is_file && TracedState::any_file(stat) == *seen,
            Cause::FileChanged,
        ),
        State::Traced(TracedState::Twin { of, likeness }) => unless(
            files
                .stat_one(of, Links::Keep)
                .is_ok_and(|twin| TracedState::likeness(stat, &twin) == *likeness),
            Cause::TwinChanged,
        ),
        State::Traced(TracedState::Modified(time)) => {
            unless(stat.mtime == *time, Cause::TimeChanged)
        }
        State::Traced(TracedState::Entries { digest, except }) => {
            let is_own = |name: &[u8]| except.binary_search_by(|own| own[..].cmp(name)).is_ok();
            unless(
                entries(files, path, is_own).is_ok_and(|now| digest_of(&now) == *digest),
                Cause::NamesChanged,
            )
        }
        State::Traced(TracedState::VirtualInput(_))
        | State::Listing(_)
        | State::Tree(_)
        | State::Kind(_)
        | State::Replaceable
        | State::Deletable(_) => Some(Cause::Damaged),
    }
}
