//! Compares a run that has just ended with the stored ones that had the same inputs.

use autocache_core::base::RecordId;
use autocache_core::lookup::{Agreement, Rejection, agree, is_worth_comparing, needs_agreement};
use autocache_core::record::{Blob, Record, candidates};
use autocache_core::trace::Effects;

use super::attempt::Attempt;
use super::handle::Engine;
use super::lookup::Miss;
use crate::store::NewEntry;

impl Engine {
    /// Revises the new `entry` by what the comparison shows.
    pub(super) fn compare(
        &self,
        attempt: &Attempt,
        entry: &mut NewEntry,
        rerun: &mut Option<Effects>,
        miss: &Miss,
    ) -> Agreement {
        if !needs_agreement(&entry.record) {
            return Agreement::default();
        }
        let stored = self.comparable(attempt, &miss.document, &miss.rejected);
        let earlier = Vec::from_iter(
            stored
                .iter()
                .map(|(id, record, why)| (*id, record, &why.reasons[..])),
        );
        let read = |blob: Blob| match entry.blobs.iter().find(|staged| staged.blob == blob) {
            Some(staged) => staged.read(),
            None => self.store.blobs().read(blob),
        };
        let agreement = agree(&mut entry.record, &earlier, &read);
        // What a second run would do is known only of known tools.
        *rerun = None;
        entry.blobs.retain(|_| agreement.varies.is_none());
        agreement
    }

    /// Of a remote's records that were `rejected`, one that the run which is about to start could agree with.
    pub(super) fn worth_fetching(
        attempt: &Attempt,
        document: &[u8],
        rejected: &[Rejection],
    ) -> Option<RecordId> {
        let mut all = with_reasons(attempt, document, rejected);
        all.find_map(|(id, record, why)| is_worth_comparing(&record, &why.reasons).then_some(id))
    }

    fn comparable<'r>(
        &self,
        attempt: &Attempt,
        document: &[u8],
        rejected: &'r [Rejection],
    ) -> Vec<(RecordId, Record, &'r Rejection)> {
        let all = with_reasons(attempt, document, rejected);
        all.filter(|(_, record, _)| self.trusted.objection(record).is_none())
            .collect()
    }
}

fn with_reasons<'r>(
    attempt: &Attempt,
    document: &[u8],
    rejected: &'r [Rejection],
) -> impl Iterator<Item = (RecordId, Record, &'r Rejection)> + use<'r> {
    let all = candidates::read(attempt.key, document).intact.into_iter();
    all.filter_map(|one| {
        Some((
            one.id,
            one.record,
            rejected.iter().find(|why| why.id == Some(one.id))?,
        ))
    })
}
