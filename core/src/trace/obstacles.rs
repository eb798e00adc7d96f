//! What keeps a traced step from being stored. The log carries on past each, so that the user hears of them all at once.

use super::entry::{Exemption, Id, TOP};
use super::log::AccessLog;
use crate::base::{Cause, Reason};

/// More obstacles than this are counted, not listed.
const MOST_LISTED: usize = 20;

#[derive(Default)]
pub(super) struct Obstacles {
    /// Each with the entry that it is about, or else [`TOP`]. One about an entry lapses if the entry turns out to be exempt.
    found: Vec<(Id, Reason)>,
    general: usize,
    /// The log has stopped recording.
    is_full: bool,
}

impl AccessLog {
    /// Keeps the step from being stored.
    pub fn refuse(&mut self, reason: Reason) {
        let Obstacles { found, general, .. } = &mut self.obstacles;
        if *general <= MOST_LISTED && !found.iter().any(|(_, known)| *known == reason) {
            *general += 1;
            found.push((TOP, reason));
        }
    }

    /// Keeps the step from being stored because of one entry. Only its first reason is kept.
    pub(super) fn object(&mut self, id: Id, reason: Reason) {
        if !std::mem::replace(&mut self.entries[id].has_objection, true) {
            self.obstacles.found.push((id, reason));
        }
    }

    /// Does `work`, and takes its error for an obstacle.
    pub(super) fn attempt<T: Default>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Reason>,
    ) -> T {
        if self.obstacles.is_full {
            return T::default();
        }
        work(self).unwrap_or_else(|reason| {
            self.obstacles.is_full = reason.is(Cause::TooManyPaths);
            self.refuse(reason);
            T::default()
        })
    }

    fn standing(&self) -> impl Iterator<Item = &Reason> {
        let found = self.obstacles.found.iter();
        found.filter_map(|(id, reason)| {
            (self.entries[*id].exemption != Exemption::Whole).then_some(reason)
        })
    }

    /// Before the log is closed, this is certain only for a step that has no caches.
    pub fn has_obstacles(&self) -> bool {
        self.standing().next().is_some()
    }

    /// The first of each kind is sure to be listed.
    pub fn into_obstacles(self) -> Vec<Reason> {
        let (mut listed, mut more) = (Vec::<Reason>::new(), 0);
        for reason in self.standing() {
            if listed.len() < MOST_LISTED || listed.iter().all(|other| other.kind != reason.kind) {
                listed.push(reason.clone());
            } else {
                more += 1;
            }
        }
        listed.extend((more > 0).then(|| Cause::More.about(more)));
        listed
    }
}
