//! Where a step meets a remote: after a local miss, and after a store.

use autocache_core::candidates::Verdict;
use autocache_core::digest::RecordId;
use autocache_core::reason::Reason;

use super::{Attempt, Reuse};
use crate::remote::Asker;

/// The remote's record may differ from this checkout in hundreds of files.
const MAX_REASONS: usize = 3;

impl Attempt<'_> {
    /// Brings a record that applies here into the store, or says why there was none.
    pub(super) fn fetch(&self) -> Result<(), Vec<Reason>> {
        if self.choices.reuse == Reuse::Force {
            return Err(Vec::new());
        }
        let asker = || Asker {
            project: Some(self.reporter.identity.labels.project.clone()),
            outputs: self.declared.outputs.clone(),
            store: self.declared.store.clone(),
        };
        let fetched = self.store.fetch(self.key, asker, |document| {
            let Verdict {
                matched, rejected, ..
            } = self.select(document).unwrap_or_default();
            matched.map(|found| found.id).ok_or_else(|| {
                let closest = rejected.into_iter().min_by_key(|one| one.reasons.len());
                let reasons = closest.into_iter().flat_map(|closest| closest.reasons);
                let mark = |reason: Reason| reason.because("for the remote's result");
                reasons.take(MAX_REASONS).map(mark).collect()
            })
        });
        self.reporter.warn(fetched.warning);
        self.reporter.owe(fetched.upkeep.ok_or(fetched.reasons)?);
        self.reporter.fetched.set(true);
        Ok(())
    }

    pub(super) fn share(&self, id: RecordId) {
        self.reporter.warn(self.store.share(self.key, id));
    }
}
