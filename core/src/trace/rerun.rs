//! Works out a second record, for running the step again over the outputs that it has just made.
//!
//! A step that looked at its outputs before it made them depends on what it found, and would miss once more to learn that it
//! does the same with them in place. That run is spared where only tools that are known not to mind did the looking.

use rustc_hash::FxHashMap;

use super::call::Act;
use super::entry::{Entry, Exemption, Id, Need, Presence};
use super::log::AccessLog;
use crate::base::{Digest, Kind};
use crate::tools::{Actor, Folders, Language, Rerun, Sign};

const OWNER_MAY_WRITE: u32 = 0o200;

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
pub(super) struct History {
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
    opens: u8,
}

impl History {
    /// Records that a call learned `need` of what was there before the step.
    pub(super) fn looked(&mut self, (actor, act): (Actor, Act), need: Need) {
        if !self.is_wiped {
            self.lookers.add(actor);
            self.is_probed |= act != Act::Make;
            self.is_read |= need == Need::Content || matches!(act, Act::Read | Act::Run);
        }
    }

    /// Records a call that ends at the path.
    pub(super) fn used(&mut self, actor: Actor, act: Act, is_absent: bool) {
        let wipes = actor.row().is_some_and(|row| row.folders == Folders::Wipes);
        let is_first = [Who::Nobody, Who::Only(actor)].contains(&self.lookers);
        // `rm -f` does not go on to remove what it finds missing.
        self.is_wiped |=
            wipes && is_first && (is_absent || matches!(act, Act::Remove | Act::RemoveFolder));
        match act {
            Act::List => self.listers.add(actor),
            Act::Read => self.opens = self.opens.saturating_add(1),
            _ => {}
        }
    }

    /// The history of a new entry in the folder that has this one.
    pub(super) fn of_child(&self) -> Self {
        Self {
            is_wiped: self.is_wiped,
            ..Self::default()
        }
    }

    pub(super) fn wrote(&mut self, actor: Actor) {
        if actor.row().is_none_or(|row| row.folders != Folders::Wipes) {
            self.writers.add(actor);
            self.first_writer.get_or_insert(actor);
        }
    }

    /// The row of the one tool that listed the folder, if only one did.
    pub(super) fn only_lister(&self) -> Option<&'static Rerun> {
        match self.listers {
            Who::Only(actor) => actor.row(),
            _ => None,
        }
    }

    fn writer(&self) -> Option<&'static Rerun> {
        self.first_writer?.row()
    }
}

impl AccessLog {
    /// Turns a closed log into that of a second run, if it is known what that run would do and its record would differ.
    /// `digests` are those of the files that the step made.
    pub(super) fn become_rerun(&mut self, digests: &FxHashMap<Id, Digest>) -> bool {
        let ids = 0..self.entries.len();
        let is_output = |id: &Id| self.entries[*id].is_output;
        let looked_at = |id: &Id| self.entries[*id].need > Need::Nothing;
        let relisted = Vec::from_iter(
            ids.clone()
                .filter(|&id| self.later_changes(id).next().is_some()),
        );
        let Some(keeper) = self.keeper() else {
            return false;
        };
        let mut found = ids.clone().filter(is_output).filter(looked_at).peekable();
        if (found.peek().is_none() && relisted.is_empty())
            || !found.all(|id| self.is_unminded(id))
            || !relisted.iter().all(|&id| self.is_listing_unminded(id))
        {
            return false;
        }

        // For each entry, whether it is a folder that has to hold nothing but the step's outputs.
        let mut is_exact = vec![false; self.entries.len()];
        for id in ids {
            let (entry, parent) = (&self.entries[id], &self.entries[self.entries[id].parent]);
            let History {
                is_probed,
                is_wiped,
                ..
            } = entry.history;
            let is_made_by_script = matches!(entry.history.lookers, Who::Only(Actor::Script(_)));
            is_exact[id] = entry.is_output
                && entry.after.kind() == Some(Kind::Folder)
                && (is_exact[entry.parent] || is_wiped || (is_probed && !is_made_by_script));
            let is_in_new_folder =
                parent.is_in_new_folder || parent.before.kind() != Some(Kind::Folder);
            let touched = entry.touched_children.iter();
            let touched =
                Vec::from_iter(touched.map(|&child| self.entries[child].path.name().to_vec()));
            let entry = &mut self.entries[id];
            entry.is_in_new_folder = is_in_new_folder;
            if is_exact[id] || relisted.binary_search(&id).is_ok() {
                let mut names = entry
                    .listing
                    .take()
                    .filter(|_| !is_exact[id])
                    .unwrap_or_default()
                    .0;
                names.retain(|(name, _)| !touched.contains(name));
                entry.listing = Some((names, touched.len()).into());
            }
            let is_kept = keeper.is_some_and(|keeper| entry.history.first_writer == Some(keeper));
            if entry.is_output && (entry.need > Need::Nothing || is_wiped || is_kept) {
                entry.before = entry.after.clone();
                entry.digest = digests.get(&id).copied();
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

    /// The tool that will find its outputs up to date and leave them alone, if there is one. `None` if it would be misled.
    fn keeper(&self) -> Option<Option<Actor>> {
        let outputs = || self.entries.iter().filter(|entry| entry.is_output);
        let is_state = |entry: &&Entry| {
            let keeps = |row: &Rerun| row.keeps_state_in(entry.path.name());
            entry.history.writer().is_some_and(keeps) && !entry.history.is_wiped
        };
        let Some(keeper) = outputs()
            .find(is_state)
            .and_then(|state| state.history.first_writer)
        else {
            return Some(None);
        };
        let mut own = outputs().filter(|entry| entry.history.first_writer == Some(keeper));
        let is_intact =
            |entry: &Entry| entry.history.writers == Who::Only(keeper) && !entry.history.is_wiped;
        // It would not make again a file that the step removes, unless it makes them all.
        let is_removed = |entry: &Entry| {
            entry.history.first_writer == Some(keeper)
                && !entry.is_output
                && entry.history.writers == Who::Several
        };
        (own.all(is_intact) && !self.entries.iter().any(is_removed)).then_some(Some(keeper))
    }

    /// Whether the step would do the same if it found at an output what it has left there.
    fn is_unminded(&self, id: Id) -> bool {
        let entry = &self.entries[id];
        let history = &entry.history;
        let kinds = [entry.before.kind(), entry.after.kind()];
        let actor = match history.lookers {
            _ if kinds[1] == Some(Kind::Link) => return false,
            _ if history.is_wiped => return true,
            Who::Only(actor) if history.first_writer == Some(actor) => actor,
            _ => return false,
        };
        let is_folder = kinds.contains(&Some(Kind::Folder));
        let name = entry.path.name();
        match (actor, actor.row()) {
            _ if kinds[0].is_some() && kinds[1].is_some() && kinds[0] != kinds[1] => false,
            (Actor::Script(language), _) => {
                is_folder && self.makes_folder_if_missing(entry, language)
            }
            (_, Some(row)) if is_folder => {
                row.folders == Folders::Fills
                    || (row.folders == Folders::Makes && !history.is_probed)
            }
            (_, Some(row)) => {
                let is_new = kinds[0].is_none();
                row.looks_for(name)
                    && (!history.is_read || row.reads(name, is_new))
                    && !(row.has_plugins && is_new && !entry.is_in_new_folder)
                    && entry
                        .after
                        .stat()
                        .is_none_or(|made| made.mode & OWNER_MAY_WRITE != 0)
            }
            _ => false,
        }
    }

    fn makes_folder_if_missing(&self, entry: &Entry, language: Language) -> bool {
        let signs = self.signs_of(language);
        // Python's `makedirs` asks whether the folders above its own are there.
        let mut children = entry.touched_children.iter();
        let is_on_the_way = !signs.has(Sign::TestsForFolders)
            && children.any(|&child| self.entries[child].after.kind() == Some(Kind::Folder));
        entry.before == Presence::Absent
            && signs.has(Sign::MakesFolderIfMissing)
            && !signs.has(Sign::NeedsFolderMissing)
            && !entry.history.is_read
            && (!entry.history.is_probed || is_on_the_way)
    }

    /// The names that the step added to a folder, or took from it, after it had listed the folder.
    fn later_changes(&self, id: Id) -> impl Iterator<Item = &Entry> {
        let entry = &self.entries[id];
        let listing = entry
            .listing
            .as_deref()
            .filter(|_| entry.exemption == Exemption::None);
        let later = listing.map_or(&[][..], |(_, left_out)| {
            &entry.touched_children[*left_out..]
        });
        let later = later.iter().map(|&child| &self.entries[child]);
        later.filter(|child| child.is_output && child.before.kind() != child.after.kind())
    }

    fn is_listing_unminded(&self, id: Id) -> bool {
        let folder = &self.entries[id];
        let lister = match folder.history.listers {
            _ if folder.history.is_wiped => return true,
            Who::Only(lister) => lister,
            _ => return false,
        };
        let mut changes = self.later_changes(id);
        match (lister, lister.row()) {
            (Actor::Script(language), _) => {
                self.is_listed_to_import(folder, language)
                    && changes.all(|child| self.is_no_module(child))
            }
            (_, Some(row)) => {
                let skips_folders = row
                    .skips_folders
                    .is_some_and(|unless| !unless.is_some_and(|sign| self.has_sign(sign)));
                self.is_emptied(folder, lister)
                    || changes.all(|child| match (child.before.kind(), child.after.kind()) {
                        _ if child.history.first_writer != Some(lister)
                            && child.after.kind() != Some(Kind::Folder) =>
                        {
                            false
                        }
                        (None, Some(Kind::File)) => row.skips_file(child.path.name()),
                        (None, Some(Kind::Folder)) => {
                            skips_folders && self.is_filled_by(child, lister)
                        }
                        _ => false,
                    })
            }
            _ => false,
        }
    }

    /// Whether `actor` listed the folder to remove all that was in it.
    fn is_emptied(&self, folder: &Entry, actor: Actor) -> bool {
        let is_removed = |(name, _): &(Vec<u8>, Kind)| {
            let child = self.index.find(&self.entries, &folder.path.join(name));
            child
                .map(|child| &self.entries[child])
                .is_some_and(|child| {
                    matches!(child.touched, Some((Act::Remove | Act::RemoveFolder, _)))
                        && child.history.first_writer == Some(actor)
                })
        };
        let listing = folder.listing.as_deref();
        listing.is_some_and(|(names, _)| !names.is_empty() && names.iter().all(is_removed))
    }

    /// Whether `actor` wrote all the files under a new folder, so that it is the tool's output folder and holds no source.
    fn is_filled_by(&self, folder: &Entry, actor: Actor) -> bool {
        let mut children = folder
            .touched_children
            .iter()
            .map(|&child| &self.entries[child]);
        children.all(|child| match child.after.kind() {
            Some(Kind::Folder) => self.is_filled_by(child, actor),
            _ => !child.is_output || child.history.first_writer == Some(actor),
        })
    }

    /// Whether the one listing of a folder was the interpreter's, to find modules.
    fn is_listed_to_import(&self, folder: &Entry, language: Language) -> bool {
        let signs = self.signs_of(language);
        let holds_script = |name: &Vec<u8>| {
            self.index
                .find(&self.entries, &folder.path.join(name))
                .is_some_and(|id| self.entries[id].was_read())
        };
        let is_searched = self.main_scripts.iter().any(holds_script)
            || (signs.has(Sign::ImportsFromHere) && folder.path == self.location.folder);
        language.lists_to_import()
            && is_searched
            && folder.history.opens == 1
            && !signs.has(Sign::ListsFolders)
    }

    fn is_no_module(&self, entry: &Entry) -> bool {
        let mut inside = entry
            .touched_children
            .iter()
            .map(|&child| &self.entries[child]);
        entry.before == Presence::Absent
            && !Language::is_module(entry.path.name())
            && !inside.any(|child| child.path.name().starts_with(b"__init__."))
    }
}
