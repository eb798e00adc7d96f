//! What a traced step wrote and deleted, as trees that a host can restore.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::accesses::Accesses;
use super::ensured;
use super::policy::{Scope, Writes};
use crate::base::{Cause, Digest, Files, Kind, Path, Reason, Stat, unreadable};
use crate::record::{Blob, Deletion, Made, Output, OutputTree, Time};
use crate::trace::data::Presence;
use crate::trace::visit::Id;

/// One tree for each changed path that is not under another changed path. `digests` keeps those of the files.
pub(super) fn trees(
    accesses: &Accesses,
    files: &dyn Files,
    times: &[Time],
    digests: &mut FxHashMap<Id, Digest>,
) -> Result<Vec<OutputTree>, Reason> {
    let is_changed = |id: Id| accesses.entries[id].is_output;
    let mut groups: BTreeMap<Id, BTreeSet<Id>> = BTreeMap::new();
    for id in (0..accesses.entries.len()).filter(|&id| is_changed(id)) {
        let mut line: Vec<Id> = accesses.trace.nodes.lineage(id).collect();
        while line.pop_if(|&mut above| !is_changed(above)).is_some() {}
        groups.entry(line[line.len() - 1]).or_default().extend(line);
    }
    let mut trees = ensured::empty_trees(accesses);
    for (top, members) in groups {
        let base = &accesses.entries[top];
        let name = base
            .touched
            .and_then(|(_, route)| route.name(&accesses.trace.location, &base.path));
        let named = (base
            .placeholder
            .as_ref()
            .map(|placeholder| placeholder[0].clone())
            .or(name))
        .filter(|_| !accesses.trace.location.root.is_within(&base.path))
        .ok_or_else(|| Cause::WroteOutside.about(&base.path))?;
        let mut tree = OutputTree {
            named,
            ..OutputTree::default()
        };
        for id in members {
            let entry = &accesses.entries[id];
            let path = Path::new(entry.path.strip(&base.path).unwrap_or_default());
            if let Some(kind) = entry.before.kind()
                && entry.after.kind() != Some(kind)
            {
                let path = path.clone();
                tree.deletions.push(Deletion { path, kind });
            }
            let made = match entry.after.stat() {
                None => continue,
                Some(stat) if is_changed(id) => made(accesses, files, id, stat, digests)?,
                Some(_) => Made::Folder { mode: None },
            };
            tree.outputs.push(Output {
                path,
                made,
                time: times[id],
            });
        }
        tree.deletions.reverse();
        trees.push(tree);
    }
    trees.sort_unstable_by(|one, other| one.named.cmp(&other.named));
    Ok(trees)
}

/// Objects to each change that cannot be stored, unless it is under a folder that was objected to.
pub(super) fn object(accesses: &mut Accesses, scope: &Scope) {
    for id in 0..accesses.entries.len() {
        let entry = &accesses.entries[id];
        if entry.is_output
            && let Err(reason) = check_allowed(accesses, id, scope)
            && !(accesses.entries[entry.parent].is_output
                && accesses.obstacles.extend_to(entry.parent, id))
        {
            accesses.obstacles.object(id, reason);
        }
    }
}

fn check_allowed(accesses: &Accesses, id: Id, scope: &Scope) -> Result<(), Reason> {
    let (entry, declared) = (&accesses.entries[id], &accesses.trace.declared);
    let is_in_root = entry.path.is_within(&accesses.trace.location.root);
    let is_declared = || {
        accesses
            .trace
            .nodes
            .lineage(id)
            .any(|above| declared.contains(&above))
            || declared.iter().any(|&output| {
                accesses
                    .trace
                    .nodes
                    .lineage(output)
                    .any(|above| above == id)
            })
    };
    // gcc removes the counts of an earlier build when it writes coverage notes.
    let is_old_coverage = entry.after == Presence::Absent && entry.path.name().ends_with(b".gcda");
    let is_in_store = scope.store.is_some_and(|store| entry.path.is_within(store));
    let refusal = match scope.writes {
        _ if entry.after == Presence::Denied => Cause::Unreadable,
        _ if entry.after.kind() == Some(Kind::Special) => Cause::SpecialFile,
        _ if is_in_store => Cause::WroteOutside,
        _ if is_in_root && entry.is_shared_log() => Cause::Appended,
        _ if entry.after.kind() == Some(Kind::File) && (scope.has_other_names)(&entry.path) => {
            Cause::HardLinked
        }
        Writes::Expected if entry.expected.is_some() || is_old_coverage => return Ok(()),
        Writes::Expected if accesses.policy.allows_side_files => return Ok(()),
        Writes::Expected => Cause::UnexpectedOutput,
        Writes::Root if is_declared() && entry.is_shared_log() => Cause::Appended,
        Writes::Root if is_in_root || is_declared() => return Ok(()),
        Writes::Root => Cause::WroteOutside,
    };
    Err(refusal.about(if is_in_root {
        accesses.shown(id)
    } else {
        entry.path.clone()
    }))
}

fn made(
    accesses: &Accesses,
    files: &dyn Files,
    id: Id,
    stat: &Stat,
    digests: &mut FxHashMap<Id, Digest>,
) -> Result<Made, Reason> {
    let path = &accesses.entries[id].path;
    let failed = |error| unreadable(&accesses.shown(id))(error);
    Ok(match stat.kind {
        Kind::File => Made::File {
            blob: Blob {
                digest: match digests.get(&id) {
                    Some(known) => *known,
                    None => *digests
                        .entry(id)
                        .or_insert(files.digest_one(path).map_err(failed)?),
                },
                size: stat.size,
            },
            mode: stat.mode,
        },
        Kind::Folder => Made::Folder {
            mode: Some(stat.mode),
        },
        Kind::Link => Made::Link(files.read_link_one(path).map_err(failed)?),
        Kind::Special => return Err(Cause::SpecialFile.about(accesses.shown(id))),
    })
}
