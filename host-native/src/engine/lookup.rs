//! One lookup: in the store, and then on the remote.

use autocache_core::base::{Cause, Reason, RecordId};
use autocache_core::check::Declared;
use autocache_core::lookup::{Match, Rejection, Verdict, last_key, with_remote, with_team};
use autocache_core::record::Visibility;

use super::attempt::Attempt;
use super::front_end::Reuse;
use super::handle::Engine;
use crate::remote::{Lease, Requester, SLOW_STEP};
use crate::waiting::waiting_for;

pub(super) struct Hit<T> {
    pub output: T,
    pub found: Box<Match>,
    pub is_remote: bool,
}

#[derive(Default)]
pub(super) struct Miss {
    /// The candidates as they were read.
    pub document: Vec<u8>,
    /// A record that applied, but was forced aside or could not be restored.
    pub unused: Option<Box<Match>>,
    pub rejected: Vec<Rejection>,
    /// Set when the cause is known without comparing the step with its last run.
    reason: Option<Reason>,
    remote_reasons: Vec<Reason>,
}

/// The calls of a front end that a lookup needs.
pub(super) struct Lookup<'a, T> {
    pub attempt: &'a Attempt<'a>,
    pub reuse: Reuse,
    pub check: &'a dyn Fn(&[u8]) -> Result<Verdict, Reason>,
    pub restore: &'a dyn Fn(&Match) -> Result<T, Reason>,
}

impl<T> Lookup<'_, T> {
    /// The whole of a hit: read the key's candidates, check them, and restore the first that applies.
    pub(super) fn in_store(&self) -> Result<Hit<T>, Box<Miss>> {
        let Attempt {
            engine,
            reporter,
            key,
            ..
        } = self.attempt;
        let document = reporter
            .unless_trouble(engine.store.document(*key))
            .unwrap_or_default();
        if document.is_empty() {
            return Err(Box::default());
        }
        let mut miss = Miss::default();
        match self.check_trusted(&document) {
            Err(reason) => miss.reason = Some(reason),
            Ok(Verdict {
                matched: None,
                rejected,
                ..
            }) => miss.rejected = rejected,
            Ok(Verdict {
                matched: Some(found),
                ..
            }) => {
                let restored = match self.reuse {
                    Reuse::Allowed => (self.restore)(&found),
                    Reuse::Force => Err(Cause::Forced.about("--force")),
                    Reuse::Check => Err(Cause::Forced.about("--check")),
                };
                match restored {
                    Ok(output) => {
                        return Ok(Hit {
                            output,
                            found: found.into(),
                            is_remote: false,
                        });
                    }
                    Err(reason) => (miss.reason, miss.unused) = (Some(reason), Some(found.into())),
                }
            }
        }
        Err(Miss { document, ..miss }.into())
    }

    /// Checks the store's candidates, and rejects those that the trusted keys do not allow now.
    fn check_trusted(&self, document: &[u8]) -> Result<Verdict, Reason> {
        let Attempt { engine, key, .. } = self.attempt;
        let verdict = (self.check)(document)?;
        let objection = |found: &Match| Some((found.id, engine.trusted.objection(&found.record)?));
        let Some((id, objection)) = verdict.matched.as_ref().and_then(objection) else {
            return Ok(verdict);
        };
        let others = engine.store.core().without(*key, document, &[id]);
        let next = (!others.is_empty()).then(|| self.check_trusted(&others).ok());
        next.flatten()
            .filter(|next| next.matched.is_some())
            .ok_or(objection)
    }

    /// Follows a miss in the store: fetches a record that applies, and if `key_holds` after that wait, looks again.
    pub(super) fn on_remote(
        &self,
        mut miss: Box<Miss>,
        declared: Option<&Declared>,
        key_holds: impl FnOnce() -> bool,
    ) -> Result<Hit<T>, Box<Miss>> {
        let Attempt {
            engine,
            reporter,
            key,
            ..
        } = self.attempt;
        let is_wanted = reporter.identity.kind.visibility() == Visibility::Public
            && (self.reuse == Reuse::Allowed
                || self.reuse == Reuse::Check && miss.unused.is_none());
        let Some(remote) = engine.remote().filter(|_| is_wanted) else {
            if let Some(mistake) = engine.mistake.as_ref().filter(|_| is_wanted) {
                miss.remote_reasons = vec![Cause::RemoteUnavailable.reason().because(mistake)];
            }
            return Err(miss);
        };
        let requester = Requester {
            project: Some(reporter.identity.labels.project.clone()).filter(|name| !name.is_empty()),
            outputs: declared.map_or(Vec::new(), |declared| declared.outputs.clone()),
            store: declared.and_then(|declared| declared.store.clone()),
        };
        let what = format!(
            "the remote's result of the step `{}`",
            reporter.identity.labels.name
        );
        let fetched = waiting_for(&what, || {
            remote.fetch(*key, requester, |document| self.choose(document, &miss))
        });
        reporter.warn(fetched.warning);
        miss.remote_reasons = fetched.reasons;
        if let Some(work) = fetched.maintenance {
            engine.schedule_maintenance(work);
            if key_holds() {
                return self.in_store().map(|hit| Hit {
                    is_remote: true,
                    ..hit
                });
            }
        }
        Err(miss)
    }

    /// As [`Self::on_remote`]. If another machine is running the step, it waits and looks again. `lease` is to be kept until the
    /// step's own result is stored.
    pub(super) fn on_remote_in_turn(
        &self,
        miss: Box<Miss>,
        declared: Option<&Declared>,
        key_holds: impl Fn() -> bool,
        lease: &mut Option<Lease>,
    ) -> Result<Hit<T>, Box<Miss>> {
        let Attempt {
            engine,
            reporter,
            key,
            ..
        } = self.attempt;
        let is_shared = self.reuse == Reuse::Allowed
            && reporter.identity.kind.visibility() == Visibility::Public;
        let remote = engine.remote().filter(|_| is_shared);
        *lease = (remote.as_ref()).and_then(|remote| remote.ask_for_lease(*key, engine.lock_wait));
        let miss = match self.on_remote(miss, declared, &key_holds) {
            Ok(hit) => return Ok(hit),
            Err(miss) => miss,
        };
        let asked = remote.zip(lease.as_mut());
        let has_waited = asked.is_some_and(|(remote, lease)| {
            let what = format!(
                "another machine that is running the step `{}`",
                reporter.identity.labels.name
            );
            waiting_for(&what, || remote.await_turn(lease, self.was_slow()))
        });
        if !has_waited {
            return Err(miss);
        }
        self.on_remote(miss, declared, key_holds)
            .map_err(|mut miss| {
                miss.remote_reasons.push(Cause::RemoteWaited.reason());
                miss
            })
    }

    /// Whether the step's last run here took long, or else the team's.
    fn was_slow(&self) -> bool {
        let last = last_key(&self.attempt.last_run());
        let own = last.and_then(|key| self.attempt.engine.store.newest(key));
        let earlier = own.or_else(|| self.attempt.team_records().into_iter().next());
        earlier.is_some_and(|record| u128::from(record.duration) > SLOW_STEP.as_nanos())
    }

    /// The remote's record to download, or why its closest one does not apply. If none applies and the store has none to compare
    /// the run with, one of those will do.
    fn choose(&self, document: &[u8], miss: &Miss) -> Result<RecordId, Vec<Reason>> {
        let verdict = (self.check)(document).unwrap_or_default();
        let to_compare =
            |document, rejected| Engine::worth_fetching(self.attempt, document, rejected);
        let other = (verdict.matched.is_none())
            .then(|| to_compare(document, &verdict.rejected))
            .flatten();
        match other.filter(|_| to_compare(&miss.document, &miss.rejected).is_none()) {
            Some(id) => Ok(id),
            None => verdict.remote_choice().map(|found| found.id),
        }
    }
}

impl Miss {
    /// Every reason for the miss.
    pub(super) fn explain(&self, attempt: &Attempt) -> Vec<Reason> {
        let Attempt { engine, step, .. } = attempt;
        let compare = || {
            let own = (engine.store.core()).explain(step, &attempt.last_run(), &self.rejected);
            with_team(own, step, &attempt.team_records())
        };
        let local = (self.reason.clone()).map_or_else(compare, |reason| vec![reason]);
        with_remote(local, &self.remote_reasons)
    }
}
