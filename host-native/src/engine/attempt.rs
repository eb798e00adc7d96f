//! A step that has its key, as a front end sees it during a lookup and a run.

use std::time::Duration;

use autocache_core::base::{Cause, Digest, Key, Reason, RecordId};
use autocache_core::front::named;
use autocache_core::lookup::{Match, Verdict};
use autocache_core::record::{Candidate, Record, Step, Visibility, label};

use super::front_end::Reuse;
use super::handle::Engine;
use super::report::Reporter;
use crate::remote::team_records;
use crate::store::{Hint, NewEntry};
use crate::{clock, settings};

/// A step, and the key that its records are stored under.
#[derive(Debug, Clone)]
pub struct Keyed {
    pub key: Key,
    pub step: Step,
}

impl Keyed {
    pub fn new(engine: &Engine, step: Step) -> Self {
        let core = engine.store.core();
        let key = core.key(&core.fingerprint(step.content, &step.context, &step.dependencies));
        Self { key, step }
    }

    /// For an entry under a key of the caller's own.
    pub fn named(caller_key: &str) -> Self {
        Self {
            key: named::key(caller_key),
            step: named::step(caller_key),
        }
    }
}

pub struct Attempt<'a> {
    pub engine: &'a Engine,
    pub reporter: &'a Reporter,
    pub key: Key,
    pub step: Step,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        reporter: &'a Reporter,
        Keyed { key, step }: Keyed,
    ) -> Self {
        reporter.warn(engine.mistake.clone());
        Self {
            engine,
            reporter,
            key,
            step,
        }
    }

    /// What a front end `asked` for, unless `autocache --check` overrides that. An internal entry is not a step to check.
    pub(crate) fn reuse(&self, asked: Reuse) -> Reuse {
        let is_step = self.reporter.identity.kind.visibility() == Visibility::Public;
        match asked {
            Reuse::Allowed if is_step && settings::is_every_step_checked() => Reuse::Check,
            asked => asked,
        }
    }

    /// An entry for a run that has just ended, for the front end to fill with results.
    pub fn new_entry(&self, duration: Duration) -> NewEntry {
        let labels = self.reporter.identity.labels.clone();
        let duration = duration.as_nanos().try_into().unwrap_or(u64::MAX);
        NewEntry {
            record: Record::new(self.key, self.step.clone(), labels, clock::now(), duration),
            blobs: Vec::new(),
        }
    }

    /// The check for entries that depend on nothing but their key: the newest intact record applies.
    pub(crate) fn newest(&self, document: &[u8]) -> Result<Verdict, Reason> {
        let mut intact = self
            .engine
            .store
            .core()
            .candidates(self.key, document)
            .intact
            .into_iter();
        let Candidate { id, record, .. } = intact.next().ok_or_else(|| Cause::Damaged.reason())?;
        Ok(Verdict {
            matched: Some(Match {
                id,
                record,
                plans: Vec::new(),
            }),
            ..Verdict::default()
        })
    }

    /// The names of the hints of the step's last run, best first. A step that is kept to its checkout has no use for another's.
    fn ids(&self) -> Vec<Digest> {
        let identity = &self.reporter.identity;
        let is_shared = self.step.part(label::PLACE).is_none();
        let anywhere = identity.anywhere.filter(|_| is_shared);
        identity.ids.iter().copied().chain(anywhere).collect()
    }

    /// The hint of the step's last run here, or else in another checkout. It is empty if there was none.
    pub(super) fn last_run(&self) -> Vec<u8> {
        let mut ids = self.ids().into_iter();
        (ids.find_map(|id| self.engine.store.hints().get(id, Hint::LastRun))).unwrap_or_default()
    }

    /// What the last pull brought for steps of this name.
    pub(super) fn team_records(&self) -> Vec<Record> {
        let labels = &self.reporter.identity.labels;
        team_records(
            &self.engine.store,
            &labels.project,
            &labels.name,
            &self.step,
        )
    }

    /// Keeps this run for the next miss to be compared with. `record` is the one that it stored or hit.
    pub(super) fn remember(&self, step: &Step, record: Option<RecordId>) {
        let (store, ids) = (&self.engine.store, &self.ids());
        if !ids.is_empty() {
            let hint = store.core().last_run(step, record);
            self.reporter
                .unless_trouble(store.hints().set_last_run(ids, &hint));
        }
    }

    /// As [`Self::remember`]. Most hits repeat the last run, and write nothing.
    pub(super) fn remember_hit(&self, record: RecordId) {
        let (store, id) = (&self.engine.store, self.reporter.identity.ids.first());
        if id.is_none_or(|&id| store.hints().last_run_was(id, record)) {
            return;
        }
        let mut step = self.step.clone();
        // A quick key never built the list of inputs, so load it from the record.
        if step.inputs.is_empty() {
            let stored = store
                .candidates(self.key)
                .intact
                .into_iter()
                .filter(|stored| stored.id == record);
            step.inputs
                .extend(stored.flat_map(|stored| stored.record.step.inputs));
        }
        self.remember(&step, Some(record));
    }
}
