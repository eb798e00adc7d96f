//! Whether the observations of a step that was not traced still hold. `trace` checks those of one that was.

use super::fence::Reader;
use super::inputs;
use crate::base::{Cause, FileError, FileResult, Kind, Links, Path, Reason, Stat};
use crate::record::{Observation, State, listing};

/// One reason for each observation that no longer holds.
pub fn broken(reader: &mut Reader, observations: &[Observation]) -> Vec<Reason> {
    if observations.is_empty() {
        return Vec::new();
    }
    let paths: Vec<&Path> = observations
        .iter()
        .map(|observation| &observation.path)
        .collect();
    let stats = reader.files.stat(&paths, Links::Follow);
    let mut reasons = Vec::new();
    let (mut to_read, mut expected) = (Vec::new(), Vec::new());
    for (observation, stat) in observations.iter().zip(&stats) {
        if let Some(cause) = differs(reader, observation, stat) {
            reasons.push(cause.about(&observation.path));
        } else if let (State::File { digest, .. } | State::Deletable(digest), Ok(stat)) =
            (&observation.state, stat)
        {
            to_read.push((&observation.path, stat));
            expected.push(*digest);
        }
    }
    for (((path, _), expected), found) in to_read.iter().zip(expected).zip(reader.digests(&to_read))
    {
        if found != Ok(expected) {
            reasons.push(Cause::FileChanged.about(path));
        }
    }
    reasons
}

/// Tests everything but a file's bytes, which are read in one batch.
fn differs(
    reader: &mut Reader,
    observation: &Observation,
    stat: &FileResult<Stat>,
) -> Option<Cause> {
    let (files, path) = (reader.files, &observation.path);
    let unless = |holds: bool, cause: Cause| (!holds).then_some(cause);
    match (&observation.state, stat) {
        (State::Link(target), _) => unless(
            files.read_link_one(path).as_ref() == Ok(target),
            Cause::FileChanged,
        ),
        (State::Tree(content), _) => unless(
            inputs::tree(reader, path) == Ok(*content),
            Cause::FileChanged,
        ),
        (State::Absent | State::Replaceable | State::Deletable(_), Err(FileError::Absent)) => None,
        (State::Traced(_), _) => Some(Cause::Damaged),
        (State::Absent, Ok(_)) => Some(Cause::FileAdded),
        (_, Err(FileError::Absent)) => Some(Cause::FileRemoved),
        (_, Err(FileError::Other(_))) => Some(Cause::Unreadable),
        (State::File { .. }, Ok(stat)) if stat.kind != Kind::File => Some(Cause::FileChanged),
        (State::File { mode, .. } | State::Mode(mode), Ok(stat)) => {
            unless(stat.mode == *mode, Cause::ModeChanged)
        }
        (State::Kind(kind), Ok(stat)) => unless(stat.kind == *kind, Cause::FileChanged),
        (State::Replaceable | State::Deletable(_), Ok(stat)) => {
            unless(stat.kind == Kind::File, Cause::OutputKindChanged)
        }
        (State::Folder, Ok(stat)) => unless(stat.kind == Kind::Folder, Cause::FileChanged),
        (State::Listing(names), Ok(_)) => unless(
            files.list_one(path).map(listing) == Ok(*names),
            Cause::NamesChanged,
        ),
        (State::Alias(other), Ok(stat)) => {
            let same = files
                .stat_one(other, Links::Follow)
                .is_ok_and(|other| other.identity() == stat.identity());
            unless(same, Cause::FileChanged)
        }
    }
}
