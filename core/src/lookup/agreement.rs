//! Frees a result from the clock, random numbers, the host's name and files' times, once two real runs have differed in them and agreed.

use std::collections::BTreeMap;

use crate::base::{Cause, Condition, Path, Reason, RecordId};
use crate::record::{
    Blob, Made, Observation, OutputTree, Record, Standing, State, TracedState, Transcript, Volatile,
};

/// The outcome of comparing a new run with the earlier runs that had the same inputs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Agreement {
    /// The earlier record that the new one makes needless.
    pub replaces: Option<RecordId>,
    /// Why the result is not worth storing. The new record then only says so.
    pub varies: Option<Reason>,
}

/// How the circumstances of an earlier run differed from the present ones. Each kind includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    /// The clock and random numbers.
    Moment,
    /// The host's name and files' times.
    Place,
    /// What was at the step's own outputs.
    OldOutputs,
}

/// If two runs can free a result from `seen`, the reason for the miss when it changes.
fn vouchable(seen: &Observation) -> Option<Reason> {
    match (&seen.state, seen.condition()) {
        (State::Traced(TracedState::SeenTime(_)), _) => Some(Cause::TimeChanged.about(&seen.path)),
        (_, Some(Condition::HostName)) => Some(Condition::HostName.changed()),
        _ => None,
    }
}

fn volatile_of(record: &Record) -> Option<&Volatile> {
    record.observations.iter().find_map(Observation::volatile)
}

/// Whether the record has a condition that two runs can free it from.
pub fn needs_agreement(record: &Record) -> bool {
    (record.observations.iter()).any(|seen| seen.volatile().is_some() || vouchable(seen).is_some())
}

/// Whether a reason is about the clock or random numbers.
pub fn is_about_moment(reason: &Reason) -> bool {
    [Cause::AwaitsSecondRun, Cause::ClockMoved, Cause::Varies]
        .iter()
        .any(|&cause| reason.is(cause))
}

/// `reasons` are why the `earlier` record does not apply now. `None` if its run had other inputs.
fn difference(earlier: &Record, reasons: &[Reason]) -> Option<Difference> {
    let of_place = Vec::from_iter(earlier.observations.iter().filter_map(vouchable));
    let is_at_output = |reason: &Reason| {
        let path = Path::new(reason.subject.as_bytes()).tidy();
        earlier
            .trees
            .iter()
            .any(|tree| match reason.is(Cause::NamesChanged) {
                true => {
                    path.is_within(&tree.named) || tree.named.parent().unwrap_or_default() == path
                }
                false => reason.kind.starts_with("file-") && path.is_within(&tree.named),
            })
    };
    let of = |reason: &Reason| {
        if is_about_moment(reason) {
            Some(Difference::Moment)
        } else if reason.is_among(&of_place) {
            Some(Difference::Place)
        } else {
            is_at_output(reason).then_some(Difference::OldOutputs)
        }
    };
    reasons
        .iter()
        .map(of)
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .max()
}

/// Whether a remote's record, which does not apply for these `reasons`, could agree with the run that is about to start.
pub fn is_worth_comparing(record: &Record, reasons: &[Reason]) -> bool {
    difference(record, reasons).is_some_and(|difference| difference < Difference::OldOutputs)
}

/// Revises the record of the `new` run. `earlier` are the key's records, newest first, each with the reasons why it did not apply
/// when that run started. `read` gives the bytes that either run printed.
pub fn agree(
    new: &mut Record,
    earlier: &[(RecordId, &Record, &[Reason])],
    read: &dyn Fn(Blob) -> Option<Vec<u8>>,
) -> Agreement {
    let own = volatile_of(new).cloned();
    let prints_durations = own.as_ref().is_some_and(|own| own.prints_durations);
    let mut alike = Vec::from_iter(
        (earlier.iter())
            .filter_map(|&(id, record, reasons)| Some((difference(record, reasons)?, id, record))),
    );
    alike.sort_by_key(|(difference, ..)| *difference);
    for (difference, id, record) in alike {
        let (differing, has_varied) = match volatile_of(record).map(|theirs| &theirs.standing) {
            Some(Standing::Varies(output)) => (Some(output.clone()), true),
            _ => (first_difference(new, record, prints_durations, read), false),
        };
        match (differing, &own) {
            (None, _) => {
                free(new, record);
                // A run that found old outputs may have kept them, and so says nothing about one that finds none.
                return Agreement {
                    replaces: (difference < Difference::OldOutputs).then_some(id),
                    varies: None,
                };
            }
            (Some(output), Some(own)) if difference == Difference::Moment || has_varied => {
                let varied = Volatile {
                    standing: Standing::Varies(output),
                    ..own.clone()
                };
                let varies = varied.objection(new.created, 0);
                set_volatile(new, Some(varied));
                (new.trees, new.artifacts, new.transcript) = Default::default();
                return Agreement {
                    replaces: Some(id),
                    varies,
                };
            }
            _ => {}
        }
    }
    Agreement::default()
}

/// Takes out of `new` what the `earlier` run, which had the same result, differed in.
fn free(new: &mut Record, earlier: &Record) {
    let shared = earlier
        .observations
        .iter()
        .filter(|seen| vouchable(seen).is_some());
    let shared = BTreeMap::from_iter(shared.map(|seen| (&seen.path, &seen.state)));
    new.observations
        .retain(|seen| vouchable(seen).is_none() || shared.get(&seen.path) == Some(&&seen.state));
    let agreed = volatile_of(new).and_then(|own| {
        let latest = own.first_run?;
        Some(Volatile {
            // If the earlier run did not read the clock, the result holds whatever the time is.
            first_run: Some(volatile_of(earlier)?.first_run?),
            standing: Standing::Agreed(latest),
            ..own.clone()
        })
    });
    set_volatile(new, agreed);
}

fn set_volatile(record: &mut Record, volatile: Option<Volatile>) {
    record.observations.retain(|seen| seen.volatile().is_none());
    let state = volatile.map(|volatile| TracedState::Volatile(volatile.into()));
    record
        .observations
        .extend(state.map(Observation::without_path));
}

/// The name of a result in which two runs differ.
fn first_difference(
    one: &Record,
    other: &Record,
    prints_durations: bool,
    read: &dyn Fn(Blob) -> Option<Vec<u8>>,
) -> Option<String> {
    let is_only_duration = |name: &str| {
        let printed = |Transcript { stdout, stderr, .. }: &Transcript| match name {
            "stdout" => Some(without_durations(&read((*stdout)?)?)),
            "stderr" => Some(without_durations(&read((*stderr)?)?)),
            _ => None,
        };
        prints_durations
            && printed(&one.transcript).is_some_and(|text| Some(text) == printed(&other.transcript))
    };
    let mut names = one.differences(other).into_iter();
    let new_folder = || {
        made_folders(one)
            .find(|path| !has_folder(other, path))
            .map(|path| path.to_string())
    };
    names
        .find(|name| !is_only_duration(name))
        .or_else(new_folder)
}

fn made_folders(record: &Record) -> impl Iterator<Item = Path> {
    let made = record.trees.iter().flat_map(OutputTree::paths);
    made.filter_map(|(path, made)| matches!(made, Made::Folder { mode: Some(_) }).then_some(path))
}

/// Whether the run made that folder, wrote in it or found it there.
fn has_folder(record: &Record, folder: &Path) -> bool {
    let mut found = record.observations.iter();
    made_folders(record).any(|path| path == *folder)
        || record.trees.iter().any(|tree| tree.named.is_within(folder))
        || found.any(|seen| seen.path == *folder && seen.state == State::Folder)
}

/// The text without figures such as `12 ms` and `1.5s`.
fn without_durations(mut text: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Some(start) = text.iter().position(u8::is_ascii_digit) {
        kept.extend_from_slice(&text[..start]);
        let length = text[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit() || **byte == b'.')
            .count();
        let (figure, rest) = text[start..].split_at(length);
        let unit = rest.strip_prefix(b" ").unwrap_or(rest);
        let after_unit = unit.strip_prefix(b"ms").or(unit.strip_prefix(b"s"));
        text = match after_unit
            .filter(|after| !after.first().is_some_and(u8::is_ascii_alphanumeric))
        {
            Some(after) => after,
            None => {
                kept.extend_from_slice(figure);
                rest
            }
        };
    }
    [&kept, text].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_figure_with_a_unit_of_time_is_a_duration() {
        assert_eq!(without_durations(b"in 12 ms, in 1.5s."), b"in , in .");
        assert_eq!(without_durations(b"2 sources, 12:30"), b"2 sources, 12:30");
    }
}
