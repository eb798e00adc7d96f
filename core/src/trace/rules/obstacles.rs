//! What keeps a traced step from being stored. The rules carry on past each, so that the user hears of them all at once.

use std::collections::BTreeSet;

use super::entry::{Entry, Exemption};
use crate::base::{Cause, Reason};
use crate::trace::visit::Id;

/// More obstacles than this are counted, not listed.
const MOST_LISTED: usize = 20;

#[derive(Default)]
pub(super) struct Obstacles {
    /// Each with the entry that it is about, if there is one. It lapses if that entry turns out to be exempt.
    found: Vec<(Option<Id>, Reason)>,
    objected: BTreeSet<Id>,
}

impl Obstacles {
    pub(super) fn refuse(&mut self, reason: Reason) {
        if !self
            .found
            .iter()
            .take(MOST_LISTED)
            .any(|(_, known)| *known == reason)
        {
            self.found.push((None, reason));
        }
    }

    /// Only an entry's first reason is kept.
    pub(super) fn object(&mut self, id: Id, reason: Reason) {
        if self.objected.insert(id) {
            self.found.push((Some(id), reason));
        }
    }

    /// Whether the objection to a `folder` stands for the entry `id` in it too.
    pub(super) fn extend_to(&mut self, folder: Id, id: Id) -> bool {
        let has_objection = self.objected.contains(&folder);
        self.objected.extend(has_objection.then_some(id));
        has_objection
    }

    /// An error lists them. The first of each kind is sure to be there.
    pub(super) fn check(&self, entries: &[Entry]) -> Result<(), Vec<Reason>> {
        let (mut listed, mut more) = (Vec::<Reason>::new(), 0);
        for (id, reason) in &self.found {
            if id.is_some_and(|id| entries[id].exemption == Exemption::Whole) {
                continue;
            } else if listed.len() < MOST_LISTED
                || listed.iter().all(|other| other.kind != reason.kind)
            {
                listed.push(reason.clone());
            } else {
                more += 1;
            }
        }
        listed.extend((more > 0).then(|| Cause::More.about(more)));
        if listed.is_empty() {
            Ok(())
        } else {
            Err(listed)
        }
    }
}
