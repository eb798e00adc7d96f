//! Folders that a step makes only if they are missing.
//!
//! In a parallel build it is chance which of several steps makes such a folder. So the log takes it to have been there all along,
//! and the record holds whether or not it is.

use super::call::Act;
use super::entry::{Entry, Id, Need, Presence};
use super::log::AccessLog;
use crate::base::Kind;
use crate::record::{Made, Output, OutputTree, Time};
use crate::tools::Folders;

/// A folder that a tool makes for its own files, beside its output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnFolder {
    pub name: &'static [u8],
    /// The starts of the names that matter to the tool when it lists the folder.
    pub listed: Vec<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Ensuring {
    #[default]
    No,
    /// It is the tool's own folder, which the tool has not yet tried to make.
    IfUsed,
    Yes,
}

impl AccessLog {
    pub(super) fn own_folder(&self, entry: &Entry) -> Option<&OwnFolder> {
        let own = self.unasked.as_ref()?.own_folder.as_ref();
        own.filter(|own| own.name == entry.path.name())
    }

    /// Whether the call that is being recorded makes a folder, and does not mind if it is there.
    pub(super) fn is_ensuring_call(&self) -> bool {
        self.call.1 == Act::Make && self.call.0.only_ensures_folders()
    }

    /// Call it for a new entry. `is_last` says that the call's path ends there.
    pub(super) fn notice_ensuring(&mut self, id: Id, is_last: bool) {
        let entry = &self.entries[id];
        let can_be = self.unasked.is_some()
            && matches!(entry.before.kind(), None | Some(Kind::Folder))
            && entry.before != Presence::Denied
            && !entry.is_in_new_folder
            && self.entries[entry.parent].listing.is_none();
        // Compilers make files with the same kind of call as folders.
        let is_mkdir = self
            .call
            .0
            .row()
            .is_some_and(|row| row.folders == Folders::Makes);
        self.entries[id].ensuring = match can_be {
            true if is_last && is_mkdir && self.is_ensuring_call() => Ensuring::Yes,
            true if self.own_folder(entry).is_some() => Ensuring::IfUsed,
            _ => Ensuring::No,
        };
    }

    /// Decides, once the step has ended, which folders it would have made had they been missing.
    pub(super) fn settle_ensured(&mut self) {
        let usual_mode = self.unasked.as_ref().map(|unasked| 0o777 & !unasked.umask);
        for id in (0..self.entries.len()).rev() {
            let entry = &self.entries[id];
            if entry.ensuring == Ensuring::No {
                continue;
            }
            let mut inside = entry.touched_children.iter();
            let is_used = entry.ensuring == Ensuring::Yes
                || inside.any(|&child| self.entries[child].is_output);
            let mode = entry
                .after
                .stat()
                .filter(|stat| stat.kind == Kind::Folder)
                .map(|stat| stat.mode);
            // Under a folder with the set-group-ID bit, a new one has it too.
            let is_usual = mode.map(|mode| mode & 0o777) == usual_mode;
            let entry = &mut self.entries[id];
            entry.ensuring = match is_used && is_usual && !entry.is_output {
                true => Ensuring::Yes,
                false => Ensuring::No,
            };
        }
    }

    /// The names of the folders in `folder` that a hit makes if they are missing.
    pub(super) fn ensured_in(&self, folder: Id) -> impl Iterator<Item = &[u8]> {
        // Only a step that was found in a build has any, so others are spared the search.
        let later = self
            .unasked
            .iter()
            .flat_map(move |_| &self.entries[folder..]);
        let ensured =
            later.filter(move |entry| entry.ensuring == Ensuring::Yes && entry.parent == folder);
        ensured.map(|entry| entry.path.name())
    }

    /// A tree for each ensured folder that no output is in, since nothing else would make it.
    pub(super) fn empty_ensured_trees(&self) -> impl Iterator<Item = OutputTree> {
        let is_empty = |entry: &&Entry| {
            let mut inside = entry.touched_children.iter();
            entry.ensuring == Ensuring::Yes && !inside.any(|&child| self.entries[child].is_output)
        };
        let names = self
            .entries
            .iter()
            .filter(is_empty)
            .filter_map(|entry| entry.names(&self.location).next());
        names.map(|named| OutputTree {
            named,
            outputs: vec![Output {
                path: Default::default(),
                made: Made::Folder { mode: None },
                time: Time::Now,
            }],
            ..OutputTree::default()
        })
    }
}

impl Entry {
    /// Takes an ensured folder that has appeared to have been there all along. `now` is what is there.
    pub(super) fn adopt(&mut self, now: &Presence) {
        if self.ensuring != Ensuring::No
            && self.before == Presence::Absent
            && now.kind() == Some(Kind::Folder)
        {
            self.before = now.clone();
            self.need = self.need.max(Need::Kind);
        }
    }
}
