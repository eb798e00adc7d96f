//! Finds an access log's entries by their paths, without keeping a second copy of each path.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::entry::{Entry, Id};

#[derive(Default)]
pub(super) struct Index(HashTable<Id>);

impl Index {
    pub(super) fn find(&self, entries: &[Entry], path: &[u8]) -> Option<Id> {
        let is_it = |id: &Id| entries[*id].path.as_bytes() == path;
        self.0.find(FxBuildHasher.hash_one(path), is_it).copied()
    }

    /// Adds the last of `entries`, whose path is new.
    pub(super) fn add_last(&mut self, entries: &[Entry]) {
        let hash = |id: &Id| FxBuildHasher.hash_one(entries[*id].path.as_bytes());
        let id = entries.len() - 1;
        self.0.insert_unique(hash(&id), id, hash);
    }
}
