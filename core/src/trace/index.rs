//! Finds an access log's entries by their folder and name, without keeping a second copy of each name.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::entry::{Entry, Id, TOP};
use crate::base::Path;

/// It has every entry but that of `/`.
#[derive(Default)]
pub(super) struct Index(HashTable<Id>);

fn place(entry: &Entry) -> (Id, &[u8]) {
    (entry.parent, entry.path.name())
}

impl Index {
    pub(super) fn child(&self, entries: &[Entry], folder: Id, name: &[u8]) -> Option<Id> {
        let is_it = |id: &Id| place(&entries[*id]) == (folder, name);
        (self.0.find(FxBuildHasher.hash_one((folder, name)), is_it)).copied()
    }

    pub(super) fn find(&self, entries: &[Entry], path: &Path) -> Option<Id> {
        let top = path.is_absolute().then_some(TOP)?;
        (path.parts()).try_fold(top, |folder, name| self.child(entries, folder, name))
    }

    /// Adds the last of `entries`, whose path is new.
    pub(super) fn add_last(&mut self, entries: &[Entry]) {
        let hash = |id: &Id| FxBuildHasher.hash_one(place(&entries[*id]));
        let id = entries.len() - 1;
        self.0.insert_unique(hash(&id), id, hash);
    }
}
