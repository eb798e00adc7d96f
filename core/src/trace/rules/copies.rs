//! A copy that keeps the time of its original. A hit gives it the time that the original has then, so the result does not depend on that.

use std::collections::BTreeMap;

use super::accesses::Accesses;
use super::entry::Use;
use crate::base::Stat;
use crate::record::SECOND;
use crate::tools::{Kind, Trait};
use crate::trace::call::{Act, CommandId};
use crate::trace::visit::Id;

/// In nanoseconds. A tool may drop the rest of a time.
const GRAINS: [i64; 3] = [1, 1000, SECOND];

fn grain(original: &Stat, copy: &Stat) -> Option<i64> {
    let fits = |grain: &i64| original.mtime - original.mtime.rem_euclid(*grain) == copy.mtime;
    GRAINS.into_iter().find(fits)
}

/// For each such output, its original and the grain of the time. One that may be the copy of two files is left out.
pub(super) fn dated_copies(accesses: &Accesses) -> BTreeMap<Id, (Id, i64)> {
    let (entries, mut copies) = (&accesses.entries, BTreeMap::new());
    // A Rust step's paths are renamed afterwards.
    let mut kinds = accesses.programs.iter().map(|program| program.kind());
    if kinds.any(|kind| matches!(kind, Some(Kind::Rustc | Kind::BuildScript))) {
        return copies;
    }
    let is_copier = |one: &&Use| {
        accesses.program(one).is_known && accesses.program(one).has(Trait::CopiesTimes)
    };
    let mut read = BTreeMap::<(CommandId, u64), Vec<(Id, &Stat)>>::new();
    for one in accesses
        .uses
        .iter()
        .filter(|one| one.does(Act::Read))
        .filter(is_copier)
    {
        if let Some(stat) = entries[one.id]
            .before
            .stat()
            .filter(|_| entries[one.id].is_input())
        {
            read.entry((one.command, stat.size))
                .or_default()
                .push((one.id, stat));
        }
    }
    for one in accesses.uses.iter().filter(|one| one.does(Act::SetTime)) {
        let copy = &entries[one.id];
        // A later call may have given it another file's time.
        copies.remove(&one.id);
        let Some(made) = copy
            .after
            .stat()
            .filter(|made| copy.is_output && made.is_file())
        else {
            continue;
        };
        let alike = read.get(&(one.command, made.size)).into_iter().flatten();
        let mut originals =
            Vec::from_iter(alike.filter_map(|(id, stat)| Some((*id, grain(stat, made)?))));
        originals.sort_unstable();
        originals.dedup();
        if originals.len() > 1 {
            originals.retain(|(id, _)| entries[*id].path.name() == copy.path.name());
        }
        if let [original] = originals[..] {
            copies.insert(one.id, original);
        }
    }
    copies
}
