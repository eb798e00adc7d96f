//! Applies the rules in turn: checks that the inputs did not change, and works out what the step depended on and what it made.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::accesses::Accesses;
use super::entry::{Entry, Exemption};
use super::listings::Listings;
use super::policy::{Scope, Writes};
use super::states::{LOADER_CACHE, observations};
use super::times::Times;
use super::{caches, circumstances, ensured, outputs, rerun};
use crate::base::{Access, BATCH, Cause, Files, Kind, Links, Reason, unreadable};
use crate::check::Reader;
use crate::record::{Observation, OutputTree, Record, TracedState};
use crate::trace::call::Need;
use crate::trace::data::Presence;

/// What a run depended on, and what it made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    pub observations: Vec<Observation>,
    pub trees: Vec<OutputTree>,
}

impl Effects {
    /// A copy of `record` that has these in place of its own, which are left as they were.
    pub fn in_place_of(self, record: &mut Record) -> Record {
        let own = (take(&mut record.observations), take(&mut record.trees));
        let copy = Record {
            observations: self.observations,
            trees: self.trees,
            ..record.clone()
        };
        (record.observations, record.trees) = own;
        copy
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Findings {
    pub effects: Effects,
    /// Those of a second run over this one's outputs, where they are known and differ.
    pub rerun: Option<Effects>,
    /// Why only this checkout may use the record, if that is so.
    pub pinned: Option<Reason>,
}

/// An error lists every obstacle to storing the step.
pub fn findings(
    mut accesses: Accesses,
    files: &dyn Files,
    scope: &Scope,
) -> Result<Findings, Vec<Reason>> {
    keep_declared(&mut accesses);
    // A compiler passes over a missing header in the same way whatever the error is.
    if scope.writes != Writes::Expected {
        rely_on_folders_of_failed_lookups(&mut accesses);
    }
    let caches = caches::of(&accesses, files, scope);
    for (&id, &exemption) in &caches.exemptions {
        accesses.entries[id].exemption = exemption;
    }
    let (circumstances, obstacles) = circumstances::observe(&accesses, files, scope.now);
    (caches.obstacles.into_iter().chain(obstacles))
        .for_each(|reason| accesses.obstacles.refuse(reason));
    if accesses.check().is_ok() {
        let mut reader = Reader::new(files, scope.fences, accesses.trace.started);
        digest_inputs(&mut accesses, &mut reader);
        reader.finish().into_iter().for_each(scope.keep_fences);
    }
    // Stat data is taken last, so that it also shows a change made while the digests were taken.
    look_again(&mut accesses, files);
    ensured::settle(&mut accesses);
    let listings = Listings::of(&accesses);
    object_to_inputs(&mut accesses, &listings, files);
    outputs::object(&mut accesses, scope);
    accesses.check()?;

    let (times, mut digests) = (
        Times::of(&accesses, scope, &caches.dated),
        FxHashMap::default(),
    );
    let effects = |accesses: &Accesses, digests: &mut _| {
        let mut observations = observations(accesses, (&listings, &times), files, scope)?;
        observations.extend(caches.observations.iter().chain(&circumstances).cloned());
        let trees = outputs::trees(accesses, files, &times.of_outputs, digests)?;
        Ok(Effects {
            observations,
            trees,
        })
    };
    let first = effects(&accesses, &mut digests).map_err(|reason: Reason| vec![reason])?;
    let pinned = accesses
        .bindings()
        .into_iter()
        .next()
        .map(|(_, reason)| reason);
    let can_predict = accesses.policy.is_any_command() && accesses.policy.crates.is_none();
    let has_rerun = can_predict && rerun::become_rerun(&mut accesses, &digests);
    Ok(Findings {
        rerun: has_rerun
            .then(|| effects(&accesses, &mut digests).ok())
            .flatten(),
        effects: first,
        pinned,
    })
}

/// A file that `--out` names is an output even if a pattern ignores it.
fn keep_declared(accesses: &mut Accesses) {
    for &id in &accesses.trace.declared {
        let entry = &mut accesses.entries[id];
        if [&entry.last, &entry.first]
            .iter()
            .any(|it| it.kind() == Some(Kind::File))
        {
            entry.exemption = Exemption::None;
        }
    }
}

/// A lookup fails with another error once its folder has become a file or a loop of links.
fn rely_on_folders_of_failed_lookups(accesses: &mut Accesses) {
    for id in 0..accesses.entries.len() {
        let entry = &accesses.entries[id];
        if entry.before.stat().is_none()
            && !entry.is_in_new_folder
            && entry.exemption == Exemption::None
            && !(accesses.policy.lookups).leads_to(
                &accesses.entries[entry.parent].path,
                &accesses.trace.location,
            )
        {
            let (routes, parent) = (entry.routes.clone(), entry.parent);
            for route in routes {
                accesses.entries[parent].rely(route, Need::Kind);
            }
        }
    }
}

/// Digests the files that the step learned of and left alone.
fn digest_inputs(accesses: &mut Accesses, reader: &mut Reader) {
    for entry in accesses
        .entries
        .iter_mut()
        .filter(|entry| entry.needs_digest())
    {
        entry.digest = entry.node.digest;
    }
    for start in (0..accesses.entries.len()).step_by(BATCH) {
        let mut wanted = Vec::new();
        for (id, entry) in accesses.entries.iter().enumerate().skip(start).take(BATCH) {
            if let Some(stat) = entry.before.stat()
                && entry.is_input()
                && entry.needs_digest()
                && entry.path.as_bytes() != LOADER_CACHE
                && let Some(name) = entry.names(&accesses.trace.location).next()
            {
                wanted.push((id, name, *stat));
            }
        }
        let to_read = Vec::from_iter(wanted.iter().map(|(_, name, stat)| (name, stat)));
        let digests = reader.digests(&to_read);
        reader.set_aside(&to_read);
        for ((id, name, stat), digest) in wanted.into_iter().zip(digests) {
            let entry = &mut accesses.entries[id];
            let objection = match digest {
                Ok(digest) if entry.digest.replace(digest).is_none_or(|was| was == digest) => {
                    continue;
                }
                Err(error) if reader.files.stat_one(&name, Links::Keep) == Ok(stat) => {
                    // The lack of permission is observed in place of the bytes.
                    entry.is_unreadable = !reader.files.permits(&entry.path, Access::Read);
                    if entry.is_unreadable {
                        continue;
                    }
                    unreadable(&name)(error)
                }
                _ => accesses.disturbed(id),
            };
            accesses.obstacles.object(id, objection);
        }
    }
}

/// Finds what is at each entry now, and so which are outputs.
fn look_again(accesses: &mut Accesses, files: &dyn Files) {
    let (crates, started) = (accesses.policy.crates.as_ref(), accesses.trace.started);
    let mut reached = Vec::from_iter(accesses.entries.iter_mut().filter(|entry| entry.is_reached));
    for batch in reached.chunks_mut(BATCH) {
        let stats = files.stat_all(batch.iter().map(|entry| &entry.path), Links::Keep);
        for (entry, stat) in batch.iter_mut().zip(stats) {
            let after = Presence::of(stat);
            entry.adopt(&after);
            let stats = entry
                .before
                .stat()
                .zip(after.stat())
                .filter(|_| entry.touched.is_none());
            let is_only_linked = crates.zip(stats).is_some_and(|(search, (before, after))| {
                search.is_only_linked(&entry.path, before, after)
            });
            entry.after = if after == entry.before || is_only_linked {
                entry.before.clone()
            } else {
                after
            };
            entry.is_output = entry.exemption == Exemption::None && entry.is_changed(started);
        }
    }
}

fn object_to_inputs(accesses: &mut Accesses, listings: &Listings, files: &dyn Files) {
    for id in 0..accesses.entries.len() {
        let entry = &accesses.entries[id];
        if entry.exemption == Exemption::Whole {
            continue;
        }
        let is_observed = entry.need > Need::Nothing || entry.touched.is_some();
        let objection = match listings.is_undisturbed(accesses, files, id) {
            Err(reason) => reason,
            Ok(is_same) if !is_same || !is_undisturbed(entry) => accesses.disturbed(id),
            _ if entry.placeholder.is_some() && entry.was_read() => accesses.disturbed(id),
            _ if is_observed && entry.before.kind() == Some(Kind::Special) => {
                Cause::SpecialFile.about(accesses.shown(id))
            }
            _ => continue,
        };
        accesses.obstacles.object(id, objection);
    }
}

/// Whether nothing but the step itself has changed what the step learned of this path.
fn is_undisturbed(entry: &Entry) -> bool {
    match (&entry.before, &entry.after) {
        _ if entry.touched.is_some() || entry.after.is_same_as(&entry.before) => true,
        (Presence::Present(before), Presence::Present(after))
            if before.is_file() && after.is_file() =>
        {
            entry.need <= Need::Kind
                && TracedState::any_file(before) == TracedState::any_file(after)
        }
        _ => false,
    }
}
