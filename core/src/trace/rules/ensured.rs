//! Folders that a step makes only if they are missing.
//!
//! In a parallel build it is chance which of several steps makes such a folder. So a record takes it to have been there all along,
//! and holds whether or not it is.

use super::accesses::Accesses;
use super::entry::{Ensuring, Entry};
use crate::base::Kind;
use crate::record::{Made, Output, OutputTree, Time};

/// Decides, once the outputs are known, which folders the step would have made had they been missing.
pub(super) fn settle(accesses: &mut Accesses) {
    let usual_mode = (accesses.policy.unasked.as_ref()).map(|unasked| 0o777 & !unasked.umask);
    for id in 0..accesses.entries.len() {
        let entry = &accesses.entries[id];
        let is_used = entry.ensuring == Ensuring::Yes
            || (entry.ensuring == Ensuring::IfUsed && accesses.has_output_in(entry));
        let folder = entry.after.stat().filter(|stat| stat.kind == Kind::Folder);
        // Under a folder with the set-group-ID bit, a new one has it too.
        let is_usual = folder.map(|stat| stat.mode & 0o777) == usual_mode;
        accesses.entries[id].ensuring = match is_used && is_usual && !entry.is_output {
            true => Ensuring::Yes,
            false => Ensuring::No,
        };
    }
}

/// A tree for each ensured folder that no output is in, since nothing else would make it.
pub(super) fn empty_trees(accesses: &Accesses) -> Vec<OutputTree> {
    let is_empty =
        |entry: &&Entry| entry.ensuring == Ensuring::Yes && !accesses.has_output_in(entry);
    let names = (accesses.entries.iter().filter(is_empty))
        .filter_map(|entry| entry.names(&accesses.trace.location).next());
    let tree = |named| OutputTree {
        named,
        outputs: vec![Output {
            path: Default::default(),
            made: Made::Folder { mode: None },
            time: Time::Now,
        }],
        ..OutputTree::default()
    };
    names.map(tree).collect()
}
