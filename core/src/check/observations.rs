//! Whether the observations of a step that was not traced still hold. `trace` checks those of one that was.

use super::fence::Reader;
use super::inputs;
use crate::base::{Cause, FileError, FileResult, Kind, Links, Reason, Stat};
use crate::record::{Observation, State, TracedState, listing};

/// One reason for each observation that no longer holds.
pub fn broken(reader: &mut Reader, observations: &[Observation]) -> Vec<Reason> {
    let observations = Vec::from_iter(observations);
    broken_by(reader, &observations, Links::Follow, |reader, one, stat| {
        differs(reader, one, stat).map(|cause| cause.about(&one.path))
    })
}

/// Tests each observation against its stat data with `differs`, then reads the files that passed in one batch.
pub(crate) fn broken_by(
    reader: &mut Reader,
    observations: &[&Observation],
    links: Links,
    differs: impl Fn(&mut Reader, &Observation, &FileResult<Stat>) -> Option<Reason>,
) -> Vec<Reason> {
    if observations.is_empty() {
        return Vec::new();
    }
    let paths = observations.iter().map(|observation| &observation.path);
    let stats = reader.files.stat_all(paths, links);
    let mut reasons = Vec::new();
    let (mut to_read, mut expected) = (Vec::new(), Vec::new());
    for (observation, stat) in observations.iter().zip(&stats) {
        if let Some(reason) = differs(reader, observation, stat) {
            reasons.push(reason);
        } else if let (Some(digest), Ok(stat)) = (observation.state.digest(), stat) {
            to_read.push((&observation.path, stat));
            expected.push(digest);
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
    match (&observation.state, stat) {
        (State::Link(target), _) => {
            Cause::FileChanged.unless(files.read_link_one(path).as_ref() == Ok(target))
        }
        (State::Tree(content), _) => {
            Cause::FileChanged.unless(inputs::tree(reader, path) == Ok(*content))
        }
        (State::Absent | State::Replaceable | State::Deletable(_), Err(FileError::Absent)) => None,
        (State::Traced(TracedState::Modified(time)), _) => {
            let has_time =
                |stat: &FileResult<Stat>| stat.as_ref().is_ok_and(|stat| stat.mtime == *time);
            Cause::TimeChanged
                .unless(has_time(stat) || has_time(&files.stat_one(path, Links::Keep)))
        }
        (State::Traced(TracedState::Bytes(_)), Ok(stat)) => {
            Cause::FileChanged.unless(stat.kind == Kind::File)
        }
        (State::Traced(_), Ok(_)) => Some(Cause::Damaged),
        (State::Absent, Ok(_)) => Some(Cause::FileAdded),
        (_, Err(FileError::Absent)) => Some(Cause::FileRemoved),
        (_, Err(FileError::Other(_))) => Some(Cause::Unreadable),
        (State::File { .. }, Ok(stat)) if stat.kind != Kind::File => Some(Cause::FileChanged),
        (State::File { mode, .. } | State::Mode(mode), Ok(stat)) => {
            Cause::ModeChanged.unless(stat.mode == *mode)
        }
        (State::Kind(kind), Ok(stat)) => Cause::FileChanged.unless(stat.kind == *kind),
        (State::Replaceable | State::Deletable(_), Ok(stat)) => {
            Cause::OutputKindChanged.unless(stat.kind == Kind::File)
        }
        (State::Folder, Ok(stat)) => Cause::FileChanged.unless(stat.kind == Kind::Folder),
        (State::Listing(names), Ok(_)) => {
            Cause::NamesChanged.unless(files.list_one(path).map(listing) == Ok(*names))
        }
        (State::Alias(other), Ok(stat)) => {
            let same = files
                .stat_one(other, Links::Follow)
                .is_ok_and(|other| other.identity() == stat.identity());
            Cause::FileChanged.unless(same)
        }
    }
}
