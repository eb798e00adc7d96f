//! The flow that every front end shares: look a step up, and else run it and store what it did.

mod capture;
mod fences;
mod hit;
mod place;
mod remote;
mod report;
mod traced;

use std::path::PathBuf;
use std::time::Duration;

use autocache_core::candidates::{Match, Rejection};
use autocache_core::digest::{Key, RecordId};
use autocache_core::files::{Files, Kind};
use autocache_core::fingerprint::Step;
use autocache_core::inputs::Declared;
use autocache_core::path::Path;
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Record, Situation};
use autocache_core::survey::{self, Survey};

pub use capture::{Capture, Captured};
pub use fences::Fences;
pub use place::find_place;
pub use report::{Exit, Identity, Report, Reporter};

use self::traced::Rewrite;
use crate::clock;
use crate::error::CacheError;
use crate::store::{Claim, Draft, LinkMode, Note, Store, Suspect};

/// Whether a stored result may stand for a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reuse {
    #[default]
    Allowed,
    /// Run, and replace what was stored.
    Force,
    /// As `Force`, and report what differs from the stored result.
    Check,
}

/// The user's choices that are no part of a key.
#[derive(Debug, Clone, Copy)]
pub struct Choices {
    pub reuse: Reuse,
    pub link: LinkMode,
    /// How long to wait for another process that is running the same step.
    pub lock_wait: Duration,
    /// Whether stat data may stand for reading a file.
    pub fences: bool,
}

/// One step, about to be looked up.
pub struct Attempt<'a> {
    pub store: &'a Store,
    pub reporter: &'a Reporter,
    pub files: &'a dyn Files,
    /// Where a path of `files` is on the disk, for restoring to it.
    pub resolve: &'a dyn Fn(&Path) -> PathBuf,
    pub declared: &'a Declared,
    pub key: Key,
    pub step: Step,
    pub situation: Situation,
    pub choices: Choices,
    pub umask: u32,
}

/// How a real run ended.
#[derive(Debug)]
pub struct Ran {
    pub exit: Exit,
    /// What to store, or why nothing can be.
    pub result: Result<Draft, Reason>,
}

impl Attempt<'_> {
    /// Restores the step's result, or calls `run` with what was at the outputs before it.
    pub fn perform(&self, run: impl FnOnce(&[Survey]) -> Ran) -> Report {
        self.perform_while(|| true, run)
    }

    /// As [`Self::perform`], for a key made from files. After a wait, `key_holds` says whether they are still as they were.
    pub fn perform_while(
        &self,
        key_holds: impl Fn() -> bool,
        run: impl FnOnce(&[Survey]) -> Ran,
    ) -> Report {
        self.perform_rewriting(key_holds, &|_| None, run)
    }

    /// As [`Self::perform_while`], for a traced step whose artifacts are made into files for each hit.
    pub(crate) fn perform_rewriting(
        &self,
        key_holds: impl Fn() -> bool,
        rewrite: Rewrite,
        run: impl FnOnce(&[Survey]) -> Ran,
    ) -> Report {
        let mut miss = match self.try_hit(rewrite) {
            Ok(report) => return report,
            Err(miss) => miss,
        };
        let lock = self
            .reporter
            .unless_trouble(self.store.lock_step(self.key, self.choices.lock_wait));
        // Whoever held the lock may have stored the result.
        if self
            .store
            .document(self.key)
            .is_ok_and(|document| document != miss.document)
            && key_holds()
        {
            miss = match self.try_hit(rewrite) {
                Ok(report) => return report,
                Err(miss) => miss,
            };
        }
        let fetched = if miss.passed_over.is_none() {
            self.fetch()
        } else {
            Err(Vec::new())
        };
        if fetched.is_ok() && key_holds() {
            miss = match self.try_hit(rewrite) {
                Ok(report) => return report,
                Err(miss) => miss,
            };
        }
        let mut reasons = miss.reasons.unwrap_or_else(|| self.explain(&miss.rejected));
        reasons.extend(fetched.err().into_iter().flatten());

        let claim = self.claim();
        let baseline = self.prepare_outputs();
        let Ran { exit, result } = run(baseline.as_deref().unwrap_or_default());
        let differences = miss
            .passed_over
            .as_ref()
            .and_then(|stored| self.retire(stored, exit, result.as_ref().ok()));
        let undisturbed = claim.and_then(|claim| {
            claim
                .and_then(|claim| claim.is_shared())
                .filter(|_| !self.is_traced())
                .map_or(Ok(()), Err)
        });
        let stored = baseline
            .and(result)
            .and_then(|draft| undisturbed.and_then(|()| self.commit(draft)));
        self.remember(&self.step, stored.as_ref().ok().copied());
        drop(lock);

        let report = match stored {
            Ok(_) => self.reporter.missed(self.store, reasons),
            Err(reason) => {
                reasons.retain(|reason| !reason.is(Cause::LastNotStored));
                reasons.insert(0, reason);
                self.reporter.bypassed(Some(self.store), exit, reasons)
            }
        };
        Report {
            differences,
            ..report
        }
    }

    /// A record of this step with no results yet, for `run` to fill in.
    pub fn record(&self, duration: Duration) -> Record {
        let duration = duration.as_nanos().try_into().unwrap_or(u64::MAX);
        Record::new(
            self.key,
            self.step.clone(),
            self.reporter.identity.labels.clone(),
            clock::now(),
            duration,
        )
    }

    fn explain(&self, rejected: &[Rejection]) -> Vec<Reason> {
        let last_run = self
            .reporter
            .identity
            .ids
            .iter()
            .find_map(|&id| self.store.note(id, Note::LastRun));
        self.store
            .core
            .explain(&self.step, &last_run.unwrap_or_default(), rejected)
    }

    fn claim(&self) -> Result<Option<Claim>, Reason> {
        let outputs = &self.declared.outputs;
        let claim =
            (!outputs.is_empty()).then(|| self.store.claim(outputs.iter().map(self.resolve)));
        claim
            .transpose()
            .map_err(|error| self.reporter.trouble(error))
    }

    /// Whether a read-only output may be a hard link whose blob has since been evicted.
    fn may_have_linked(&self) -> bool {
        let note = || self.store.note(self.reporter.identity.id(), Note::Linked);
        self.choices.link == LinkMode::Hard || note().is_some()
    }

    /// Detaches hard links to the store, which a tool that writes in place would write through.
    fn prepare_outputs(&self) -> Result<Vec<Survey>, Reason> {
        let baseline = survey::baseline(self.files, self.declared, clock::now())?;
        let may_have_linked = self.may_have_linked();
        let suspect = if may_have_linked {
            Suspect::AllReadOnly
        } else {
            Suspect::Blobs
        };
        let any = detach_outputs(
            self.store,
            self.reporter,
            &baseline,
            self.resolve,
            suspect,
            self.umask,
        );
        if may_have_linked {
            let id = self.reporter.identity.id();
            self.reporter
                .unless_trouble(self.store.remove_note(id, Note::Linked));
        }
        if any {
            survey::baseline(self.files, self.declared, clock::now())
        } else {
            Ok(baseline)
        }
    }

    /// Drops the record that `--force` or `--check` passed over. For `--check`, returns what differs from it.
    fn retire(&self, stored: &Match, exit: Exit, new: Option<&Draft>) -> Option<Vec<String>> {
        let differences = match new {
            Some(new) => Some(new.record.differences(&stored.record)),
            None => (exit != Exit::SUCCESS).then(|| vec!["the exit status".into()]),
        };
        if self.choices.reuse == Reuse::Force
            || differences.as_ref().is_some_and(|names| !names.is_empty())
        {
            self.reporter
                .unless_trouble(self.store.forget(self.key, stored.id));
        }
        differences.filter(|_| self.choices.reuse == Reuse::Check)
    }

    fn commit(&self, draft: Draft) -> Result<RecordId, Reason> {
        let (id, upkeep) = self.store.commit(draft).map_err(|error| match error {
            CacheError::TooLarge { .. } => Cause::TooLarge.reason(),
            error => self.reporter.trouble(error),
        })?;
        self.reporter.owe(upkeep);
        self.share(id);
        Ok(id)
    }

    /// Keeps this run for the next miss to be compared with.
    fn remember(&self, step: &Step, record: Option<RecordId>) {
        let note = self.store.core.last_run(step, record);
        self.reporter
            .unless_trouble(self.store.set_last_run(&self.reporter.identity.ids, &note));
    }
}

/// Detaches the suspect files among `outputs`. False if there was no read-only file to look at.
pub fn detach_outputs(
    store: &Store,
    reporter: &Reporter,
    outputs: &[Survey],
    resolve: &dyn Fn(&Path) -> PathBuf,
    suspect: Suspect,
    umask: u32,
) -> bool {
    let mut any = false;
    for survey in outputs {
        for found in survey
            .found
            .iter()
            .filter(|found| found.stat.kind == Kind::File && found.stat.mode & 0o222 == 0)
        {
            any = true;
            reporter.unless_trouble(store.blobs.detach(
                &resolve(&survey.base.join(&found.path)),
                suspect,
                umask,
            ));
        }
    }
    any
}
