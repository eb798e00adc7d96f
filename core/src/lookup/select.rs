//! Finds the newest of a key's records that applies.

use crate::base::{Cause, Files, Key, Reason, RecordId};
use crate::check::{self, Reader, Snapshot};
use crate::front::plugin;
use crate::record::{
    Candidate, CurrentConditions, Discovery, Record, RestorePlan, StepKind, candidates,
};
use crate::trace;

/// Everything that a lookup needs to choose a record.
#[derive(Debug, Clone, Copy)]
pub struct Lookup<'a> {
    pub key: Key,
    /// The key's candidates. Empty when it has none.
    pub document: &'a [u8],
    pub current: CurrentConditions,
    /// What is at the declared outputs now. A record may write nowhere else.
    pub outputs: &'a [Snapshot],
    /// What an earlier lookup of this step returned in [`Verdict::fences`].
    pub fences: &'a [u8],
    pub now: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Verdict {
    /// It is a hit if the host finds its blobs intact.
    pub matched: Option<Match>,
    /// The candidates that were tried and did not apply, newest first. After a match, some may have no reasons.
    pub rejected: Vec<Rejection>,
    /// The fences to keep for next time, if they changed.
    pub fences: Option<Vec<u8>>,
}

impl Verdict {
    /// Of a remote's records, the one to download, or why the closest does not apply.
    pub fn remote_choice(self) -> Result<Match, Vec<Reason>> {
        /// The remote's record may differ from this checkout in hundreds of files.
        const MAX_REASONS: usize = 3;
        self.matched.ok_or_else(|| {
            let closest = (self.rejected.into_iter()).min_by_key(|one| one.reasons.len());
            let reasons = closest.into_iter().flat_map(|closest| closest.reasons);
            let mark = |reason: Reason| reason.because("for the remote's result");
            reasons.take(MAX_REASONS).map(mark).collect()
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Match {
    pub id: RecordId,
    /// Without its declared inputs.
    pub record: Record,
    pub plans: Vec<RestorePlan>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    /// `None` for a damaged candidate.
    pub id: Option<RecordId>,
    pub reasons: Vec<Reason>,
}

impl Rejection {
    /// Whether the record is kept to another checkout or build folder.
    pub fn is_bound_elsewhere(&self) -> bool {
        let mut reasons = self.reasons.iter();
        reasons.any(|reason| reason.is(Cause::NotShared) || reason.is(Cause::OtherCheckout))
    }
}

/// Finds the newest candidate that applies.
pub fn select(files: &dyn Files, lookup: &Lookup) -> Verdict {
    let mut reader = Reader::new(files, lookup.fences, lookup.now);
    let mut verdict = Verdict::default();
    let mut verified = plugin::Verified::default();
    // A record that plainly does not apply is tested only for its reasons, so only on a miss.
    let mut put_off = Vec::new();
    for candidate in candidates::lazily(lookup.key, lookup.document) {
        let Some(Candidate { id, mut record, .. }) = candidate else {
            verdict.rejected.push(Rejection {
                id: None,
                reasons: vec![Cause::Damaged.reason()],
            });
            continue;
        };
        trace::localize_modes(&mut record, files);
        let reasons = if StepKind::of(&record.step).is_some_and(StepKind::is_traced_command)
            && trace::has_other_outputs(files, &record)
        {
            put_off.push((verdict.rejected.len(), record));
            Vec::new()
        } else {
            match check(&mut reader, &mut verified, &record, lookup) {
                Ok(plans) => {
                    verdict.matched = Some(Match { id, record, plans });
                    break;
                }
                Err(reasons) => reasons,
            }
        };
        verdict.rejected.push(Rejection {
            id: Some(id),
            reasons,
        });
    }
    for (at, record) in put_off.iter().filter(|_| verdict.matched.is_none()) {
        let reasons = check(&mut reader, &mut verified, record, lookup).err();
        verdict.rejected[*at].reasons = reasons.unwrap_or_default();
    }
    Verdict {
        fences: reader.finish(),
        ..verdict
    }
}

fn check(
    reader: &mut Reader,
    verified: &mut plugin::Verified,
    record: &Record,
    lookup: &Lookup,
) -> Result<Vec<RestorePlan>, Vec<Reason>> {
    if let Some(reason) = record.unmet_condition(&lookup.current) {
        return Err(vec![reason]);
    }
    match StepKind::of(&record.step).map_or(Discovery::Declared, StepKind::discovery) {
        Discovery::Declared => check::outputs::check(reader, record, lookup.outputs),
        Discovery::Traced => trace::check(reader, record),
        Discovery::Sandboxed => plugin::check(reader, verified, record),
    }
}
