//! Works out a second record, for running the step again over the outputs that it has just made.
//!
//! A step that looked at its outputs before it made them depends on what it found, and would miss once more to learn that it
//! does the same with them in place. That run is spared where only known tools did the looking, and their rows say that they do not mind.

use rustc_hash::FxHashMap;

use super::accesses::Accesses;
use super::entry::{Entry, Exemption};
use crate::base::pattern::matches;
use crate::base::{Digest, Kind};
use crate::tools::{Ask, Folders, Rerun};
use crate::trace::call::{Act, Need};
use crate::trace::data::{Listing, Presence};
use crate::trace::visit::{Id, Role};

const OWNER_MAY_WRITE: u32 = 0o200;

/// A known tool, or `None` for any other program.
type Actor = Option<&'static Rerun>;

/// Who did something.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Who {
    #[default]
    Nobody,
    Only(Actor),
    Several,
}

impl Who {
    fn add(&mut self, actor: Actor) {
        *self = match *self {
            Self::Nobody => Self::Only(actor),
            Self::Only(first) if first == actor => *self,
            _ => Self::Several,
        };
    }
}

/// Who has done what with one path.
#[derive(Debug, Clone, Copy, Default)]
struct History {
    is_started: bool,
    /// They learned something of what was there before.
    lookers: Who,
    listers: Who,
    writers: Who,
    first_writer: Option<Actor>,
    /// The looking went beyond an attempt to make the path.
    is_probed: bool,
    /// It went as far as an attempt to read.
    is_read: bool,
    /// Before anything looked at it, a tool removed whatever was there, or at a folder above.
    is_wiped: bool,
}

fn histories(accesses: &Accesses) -> Vec<History> {
    let mut all = vec![History::default(); accesses.entries.len()];
    for one in &accesses.uses {
        let (actor, act) = (
            accesses.program(one).rerun,
            accesses.trace.calls.get(one.call).act,
        );
        let wipes = actor.is_some_and(|row| row.folders == Folders::Wipes);
        if !all[one.id].is_started {
            all[one.id].is_wiped = accesses
                .trace
                .nodes
                .lineage(one.id)
                .any(|above| all[above].is_wiped);
        }
        let history = &mut all[one.id];
        history.is_started = true;
        // `rm -f` does not go on to remove what it finds missing.
        history.is_wiped |= wipes
            && matches!(one.role, Role::End(_))
            && [Who::Nobody, Who::Only(actor)].contains(&history.lookers)
            && (one.found.is_absent || matches!(act, Act::Remove | Act::RemoveFolder));
        if one.does(Act::List) {
            history.listers.add(actor);
        }
        if one.learned > Need::Nothing && !history.is_wiped {
            history.lookers.add(actor);
            history.is_probed |= act != Act::Make;
            history.is_read |= one.learned == Need::Content || matches!(act, Act::Read | Act::Run);
        }
        if one.changes && !wipes {
            history.writers.add(actor);
            history.first_writer.get_or_insert(actor);
        }
    }
    all
}

/// Turns the accesses into those of a second run, if it is known what that run would do and its record would differ.
/// `digests` are those of the files that the step made.
pub(super) fn become_rerun(accesses: &mut Accesses, digests: &FxHashMap<Id, Digest>) -> bool {
    let rule = Rule {
        histories: histories(accesses),
        accesses,
    };
    let ids = 0..accesses.entries.len();
    let relisted = Vec::from_iter(
        ids.clone()
            .filter(|&id| rule.later_changes(id).next().is_some()),
    );
    let found =
        Vec::from_iter(ids.clone().filter(|&id| {
            accesses.entries[id].is_output && accesses.entries[id].need > Need::Nothing
        }));
    let Some(keeper) = rule.keeper() else {
        return false;
    };
    if (found.is_empty() && relisted.is_empty())
        || !found.iter().all(|&id| rule.is_unminded(id))
        || !relisted.iter().all(|&id| rule.is_listing_unminded(id))
    {
        return false;
    }

    let (histories, nodes) = (rule.histories, &accesses.trace.nodes);
    // For each entry, whether it is a folder that has to hold nothing but the step's outputs.
    let mut is_exact = vec![false; histories.len()];
    for id in ids {
        let History {
            is_probed,
            is_read,
            is_wiped,
            first_writer,
            ..
        } = histories[id];
        let parent = &accesses.entries[nodes[id].parent];
        let is_in_new_folder =
            parent.is_in_new_folder || parent.before.kind() != Some(Kind::Folder);
        let entry = &mut accesses.entries[id];
        is_exact[id] = entry.is_output
            && entry.after.kind() == Some(Kind::Folder)
            && (is_exact[entry.parent] || is_wiped || is_probed);
        entry.is_in_new_folder = is_in_new_folder;
        if is_exact[id] || relisted.binary_search(&id).is_ok() {
            let listing = entry
                .listed
                .take()
                .filter(|_| !is_exact[id])
                .unwrap_or_default();
            let untouched =
                (listing.entries.iter()).filter(|(name, _)| !nodes.is_touched(id, name));
            entry.listed = Some(Listing {
                entries: Vec::from_iter(untouched.cloned()).into(),
                left_out: entry.touched_children.len(),
            });
        }
        let is_kept = keeper.is_some() && first_writer == Some(keeper);
        if entry.is_output && (entry.need > Need::Nothing || is_wiped || is_kept) {
            entry.before = entry.after.clone();
            // A link comes to the same over the output of another branch's link.
            entry.is_only_tested = !is_read
                && entry.after.kind() == Some(Kind::File)
                && first_writer.flatten().is_some_and(|tool| tool.replaces);
            entry.digest = digests.get(&id).copied().filter(|_| !entry.is_only_tested);
            entry.need = if entry.digest.is_some() {
                Need::Content
            } else {
                Need::Kind
            };
            entry.is_output = entry.after != Presence::Absent && !is_kept;
        }
    }
    true
}

struct Rule<'a, 't> {
    accesses: &'a Accesses<'t>,
    histories: Vec<History>,
}

impl Rule<'_, '_> {
    fn entry(&self, id: Id) -> &Entry<'_> {
        &self.accesses.entries[id]
    }

    fn is_written_by(&self, id: Id, tool: &'static Rerun) -> bool {
        self.histories[id].first_writer == Some(Some(tool))
    }

    /// The tool that will find its outputs up to date and leave them alone, if there is one. `None` if it would be misled.
    fn keeper(&self) -> Option<Actor> {
        let all = || self.accesses.entries.iter().zip(&self.histories);
        let keeps_state = |(entry, history): (&Entry, &History)| {
            let writer = history
                .first_writer?
                .filter(|_| entry.is_output && !history.is_wiped)?;
            matches(writer.keeps_state_in.as_bytes(), entry.path.name()).then_some(writer)
        };
        let Some(keeper) = all().find_map(keeps_state) else {
            return Some(None);
        };
        let mut own = all().filter(|(_, history)| history.first_writer == Some(Some(keeper)));
        // It would not make again a file that another program changes or removes.
        let is_intact = own.all(|(entry, history)| {
            history.writers != Who::Several && !(entry.is_output && history.is_wiped)
        });
        is_intact.then_some(Some(keeper))
    }

    /// Whether the step would do the same if it found at an output what it has left there.
    fn is_unminded(&self, id: Id) -> bool {
        let (entry, history) = (self.entry(id), &self.histories[id]);
        let kinds = [entry.before.kind(), entry.after.kind()];
        let row = match history.lookers {
            _ if kinds[1] == Some(Kind::Link) => return false,
            _ if history.is_wiped => return true,
            Who::Only(Some(row)) if self.is_written_by(id, row) => row,
            _ => return false,
        };
        let is = |pattern: &str| matches(pattern.as_bytes(), entry.path.name());
        match kinds {
            [Some(before), Some(after)] if before != after => false,
            _ if kinds.contains(&Some(Kind::Folder)) => {
                row.folders == Folders::Fills
                    || (row.folders == Folders::Makes && !history.is_probed)
            }
            _ => {
                is(row.looks_for)
                    && (!history.is_read
                        || is(row.reads)
                        || (kinds[0].is_none() && is(row.compares)))
                    && (entry.after.stat()).is_none_or(|made| made.mode & OWNER_MAY_WRITE != 0)
            }
        }
    }

    /// The names that the step added to a folder, or took from it, after it had listed the folder.
    fn later_changes(&self, id: Id) -> impl Iterator<Item = Id> {
        let entry = self.entry(id);
        let listing = entry
            .listed
            .as_ref()
            .filter(|_| entry.exemption == Exemption::None);
        let later = listing.map_or(&[][..], |listing| {
            &entry.touched_children[listing.left_out..]
        });
        later.iter().copied().filter(|&child| {
            self.entry(child).is_output
                && self.entry(child).before.kind() != self.entry(child).after.kind()
        })
    }

    fn is_listing_unminded(&self, id: Id) -> bool {
        let lister = match self.histories[id].listers {
            _ if self.histories[id].is_wiped => return true,
            Who::Only(Some(lister)) => lister,
            _ => return false,
        };
        let skips_folders = lister.skips_folders
            && !(lister.name == "tsc" && self.accesses.has_ask(Ask::OwnExclusions));
        self.later_changes(id).all(|id| {
            let child = self.entry(id);
            match (child.before.kind(), child.after.kind()) {
                (None, Some(Kind::File)) => {
                    self.is_written_by(id, lister)
                        && matches(lister.skips_files.as_bytes(), child.path.name())
                }
                (None, Some(Kind::Folder)) => skips_folders && self.is_filled_by(child, lister),
                _ => false,
            }
        })
    }

    /// Whether `tool` wrote all the files under a new folder, so that it is the tool's output folder and holds no source.
    fn is_filled_by(&self, folder: &Entry, tool: &'static Rerun) -> bool {
        folder
            .touched_children
            .iter()
            .all(|&id| match self.entry(id).after.kind() {
                Some(Kind::Folder) => self.is_filled_by(self.entry(id), tool),
                _ => !self.entry(id).is_output || self.is_written_by(id, tool),
            })
    }
}
