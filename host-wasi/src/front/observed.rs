//! Turns what a guest read into a record's observations.

use autocache_core::base::{Cause, Digest, Kind, Path, Reason, show};
use autocache_core::check::Fence;
use autocache_core::record::{Observation, State, listing};

use super::files::names;
use crate::sandbox::{Grants, Log, Observed, Problem, observe};

pub(super) fn observations(grants: &Grants, log: &Log) -> Vec<Observation> {
    // A listing already implies that its path is a folder, so that path needs no second observation.
    let unlisted = log
        .found
        .iter()
        .filter(|(path, _)| !log.listings.contains_key(*path));
    let found = unlisted.map(|(path, found)| {
        let state = match (found, log.sources.get(path)) {
            (_, Some(source)) if source.gives_mode => State::File {
                digest: Digest::from_bytes(source.digest.into()),
                mode: source.stat.mode,
            },
            // A guest cannot see modes.
            (_, Some(source)) => State::bytes(Digest::from_bytes(source.digest.into())),
            (Observed::Absent, _) => State::Absent,
            (Observed::File, _) => State::Kind(Kind::File),
            (Observed::Folder, _) => State::Folder,
            (Observed::Link(target), _) => State::Link(target.clone()),
            (Observed::Special, _) => State::Kind(Kind::Special),
            (Observed::Replaced, _) => State::Replaceable,
        };
        (path, state)
    });
    let listed = log
        .listings
        .iter()
        .map(|(path, entries)| (path, State::Listing(listing(names(entries)))));
    let observation = |(path, state): (&Vec<u8>, State)| Observation {
        path: Path::new(path.clone()),
        state,
    };
    // The key has all of a whole folder but its modes.
    let is_in_key = |(path, state): &(&Vec<u8>, State)| {
        grants.locate(path).1.is_whole && !matches!(state, State::File { .. })
    };
    let all = found.chain(listed).filter(|seen| !is_in_key(seen));
    let mut all: Vec<_> = all.map(observation).collect();
    all.sort_by(|one, other| one.path.cmp(&other.path));
    all
}

/// Checks that everything the guest read is unchanged. Call it before the guest's changes are written to disk.
pub(super) fn check_unchanged(grants: &Grants, log: &Log) -> Result<(), Reason> {
    let disturbed = |path: &[u8]| Err(Cause::InputDisturbed.about(Path::new(path)));
    match &log.problem {
        Some(Problem::Changed(path)) => return disturbed(path),
        Some(Problem::Unreadable(path, error)) => {
            return Err(Cause::Unreadable.about(show(path)).because(error));
        }
        None => {}
    }
    let mut reader = grants.stat_reader();
    for (path, found) in &log.found {
        let is_same = match log.sources.get(path) {
            Some(source) => reader
                .stat(path)
                .is_ok_and(|now| now.is_some_and(|now| Fence::of(&source.stat).holds(&now))),
            None => {
                *found == Observed::Replaced || observe(grants, path).is_ok_and(|now| now == *found)
            }
        };
        if !is_same {
            return disturbed(path);
        }
    }
    let changed = log
        .listings
        .iter()
        .find(|(path, entries)| !grants.list(path).is_ok_and(|now| now == **entries));
    changed.map_or(Ok(()), |(path, _)| disturbed(path))
}
