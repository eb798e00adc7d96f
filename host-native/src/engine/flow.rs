//! The engine's operations: `perform` a step, `get` an entry, `put` one, and `remove` one.

use std::time::Duration;

use autocache_core::base::{Cause, Digest, Key, Reason, RecordId};
use autocache_core::lookup::{Agreement, Match, is_about_moment};
use autocache_core::record::{Artifact, Provenance, Visibility};
use autocache_core::trace::Effects;

use super::attempt::{Attempt, Keyed};
use super::front_end::{FrontEnd, NoKey, Ran, Reuse};
use super::handle::Engine;
use super::lookup::{Hit, Lookup, Miss};
use super::report::{Report, Reporter};
use crate::error::Result;
use crate::remote::{pass_outward, take_from_inner_steps};
use crate::store::{Content, CountedStep, Maintenance, NewEntry, Outcome, StagedBlob};

/// Calls `look` with the lookup of a front end's step.
fn with_lookup<F: FrontEnd, T>(
    front: &F,
    attempt: &Attempt,
    prepared: &F::Prepared,
    look: impl FnOnce(&Lookup<F::Output>) -> T,
) -> T {
    look(&Lookup {
        attempt,
        reuse: attempt.reuse(front.reuse()),
        check: &|document| front.check(attempt, prepared, document),
        restore: &|found| front.restore(attempt, prepared, found),
    })
}

impl Engine {
    /// Restores the step's result, or else runs the step and stores it. Trouble in the cache never fails the step.
    pub fn perform<F: FrontEnd>(&self, reporter: &Reporter, mut front: F) -> Report<F::Output> {
        if let Some(reason) = &self.off {
            return reporter.report(Outcome::Bypass, front.run_uncached(), vec![reason.clone()]);
        }
        if let Some((keyed, prepared)) = front.quick_key() {
            let attempt = Attempt::new(self, reporter, keyed);
            if let Ok(hit) = with_lookup(&front, &attempt, &prepared, |lookup| lookup.in_store()) {
                return self.count_hit(&attempt, hit);
            }
        }
        let (attempt, prepared) = match front.key() {
            Ok((keyed, prepared)) => (Attempt::new(self, reporter, keyed), prepared),
            Err(NoKey::WrongCall(output)) => {
                return reporter.report(Outcome::Bypass, output, Vec::new());
            }
            Err(NoKey::Uncacheable(reason)) => {
                return self.count(
                    reporter,
                    Outcome::Bypass,
                    front.run_uncached(),
                    vec![reason],
                );
            }
        };
        let (mut lock, mut lease) = (None, None);
        let looked_up = with_lookup(&front, &attempt, &prepared, |lookup| {
            let key_holds = || front.key_holds(&attempt, &prepared);
            let after_waiting = |miss: Box<Miss>| {
                let name = front.lock_scope().map_or(attempt.key, |scope| {
                    Key::from_bytes(
                        *Digest::of([*attempt.key.as_bytes(), *scope.as_bytes()].concat())
                            .as_bytes(),
                    )
                });
                let label = &reporter.identity.labels.name;
                lock =
                    reporter.unless_trouble(self.store.locks().step(name, label, self.lock_wait));
                // Whoever held the lock may have stored the result.
                let is_new = self
                    .store
                    .document(attempt.key)
                    .is_ok_and(|now| now != miss.document);
                if is_new && key_holds() {
                    lookup.in_store()
                } else {
                    Err(miss)
                }
            };
            let after_revising = |miss: Box<Miss>| {
                let revised = (!miss.rejected.is_empty())
                    .then(|| front.revise(&attempt, &prepared, &miss.rejected));
                let entry = revised.flatten().map(|record| NewEntry {
                    record,
                    blobs: Vec::new(),
                });
                match entry.and_then(|entry| reporter.unless_trouble(self.commit(reporter, entry)))
                {
                    Some(_) => lookup.in_store(),
                    None => Err(miss),
                }
            };
            let local = lookup
                .in_store()
                .or_else(after_waiting)
                .or_else(after_revising);
            local.or_else(|miss| {
                lookup.on_remote_in_turn(miss, front.declared(), key_holds, &mut lease)
            })
        });
        match looked_up {
            Ok(hit) => {
                drop((lock, lease));
                self.count_hit(&attempt, hit)
            }
            Err(miss) => self.run(front, &attempt, prepared, &miss, (lock, lease)),
        }
    }

    /// Runs a step that missed, and holds its `lock` until the result is stored.
    fn run<F: FrontEnd>(
        &self,
        mut front: F,
        attempt: &Attempt,
        prepared: F::Prepared,
        miss: &Miss,
        lock: impl Sized,
    ) -> Report<F::Output> {
        let (reporter, reuse) = (attempt.reporter, attempt.reuse(front.reuse()));
        let mut reasons = miss.explain(attempt);
        front.missed(&mut reasons);
        let variables = front.own_variables();
        let mut ran = front.run(attempt, prepared);
        let inherited = take_from_inner_steps(&self.store);
        if let Ok(entry) = &mut ran.entry {
            self.note_provenance(entry, inherited, &variables);
        }
        let forced_aside = miss.unused.as_ref().filter(|_| reuse != Reuse::Allowed);
        let differences = forced_aside.and_then(|stored| self.retire(attempt, stored, reuse, &ran));
        let stored = ran.entry.and_then(|mut entry| {
            let Agreement { replaces, varies } =
                self.compare(attempt, &mut entry, &mut ran.rerun, miss);
            let id = self.commit_with_rerun(reporter, entry, ran.rerun);
            let id = id.map_err(|error| reporter.not_stored(error))?;
            if let Some(earlier) = replaces.filter(|&earlier| earlier != id) {
                reporter.unless_trouble(self.store.forget(attempt.key, earlier));
            }
            varies.map_or(Ok(id), Err)
        });
        attempt.remember(&attempt.step, stored.as_ref().ok().copied());
        drop(lock);

        let outcome = if stored.is_ok() {
            Outcome::Miss
        } else {
            Outcome::Bypass
        };
        if let Err(reason) = stored {
            let is_outdated = |other: &Reason| {
                other.is(Cause::LastNotStored)
                    || (reason.is(Cause::Varies) && is_about_moment(other))
            };
            reasons.retain(|other| !is_outdated(other));
            reasons.splice(..0, [reason].into_iter().chain(reporter.other_obstacles()));
        }
        Report {
            differences,
            ..self.count(reporter, outcome, ran.output, reasons)
        }
    }

    /// Looks up an entry that is only artifacts. `take` gives `None` if they are damaged, and its errors end the call.
    pub fn get<T>(
        &self,
        reporter: &Reporter,
        keyed: Keyed,
        take: impl Fn(&[Artifact]) -> Result<Option<T>>,
    ) -> Result<Report<Option<T>>> {
        if let Some(reason) = &self.off {
            return Ok(reporter.report(Outcome::Bypass, None, vec![reason.clone()]));
        }
        let attempt = &Attempt::new(self, reporter, keyed);
        let lookup = Lookup {
            attempt,
            reuse: Reuse::Allowed,
            check: &|document| attempt.newest(document),
            restore: &|found| {
                take(&found.record.artifacts)
                    .transpose()
                    .ok_or_else(|| Cause::Damaged.reason())
            },
        };
        Ok(
            match lookup
                .in_store()
                .or_else(|miss| lookup.on_remote(miss, None, || true))
            {
                Ok(Hit {
                    output,
                    found,
                    is_remote,
                }) => self.count_hit(
                    attempt,
                    Hit {
                        output: Some(output?),
                        found,
                        is_remote,
                    },
                ),
                Err(miss) => self.count(reporter, Outcome::Miss, None, miss.explain(attempt)),
            },
        )
    }

    /// Stores named files as one entry, in place of what was under the key. With the cache off it returns no artifacts.
    pub fn put(
        &self,
        reporter: &Reporter,
        keyed: Keyed,
        files: &[(&str, Content)],
    ) -> Result<Vec<Artifact>> {
        if !self.is_on() {
            return Ok(Vec::new());
        }
        let attempt = Attempt::new(self, reporter, keyed);
        let mut entry = attempt.new_entry(Duration::ZERO);
        entry.add_artifacts(&self.store, files)?;
        self.note_provenance(&mut entry, Provenance::default(), &[]);
        let artifacts = entry.record.artifacts.clone();
        attempt.remember(&attempt.step, Some(self.commit(reporter, entry)?));
        self.finish(reporter, None);
        Ok(artifacts)
    }

    /// Removes every record under `key`. False if there was none.
    pub fn remove(&self, reporter: &Reporter, key: Key) -> Result<bool> {
        let is_removed = self.store.forget_all(key)?;
        if is_removed {
            self.schedule_maintenance(Maintenance::Fold);
            self.maintain(reporter);
        }
        Ok(is_removed)
    }

    /// The record of a second run goes in first, with the blobs. A lookup then tries the other first, which is quicker to rule out.
    fn commit_with_rerun(
        &self,
        reporter: &Reporter,
        mut entry: NewEntry,
        rerun: Option<Effects>,
    ) -> Result<RecordId> {
        if let Some(effects) = rerun {
            let record = effects.in_place_of(&mut entry.record);
            let needed = record.blobs();
            let is_needed = |staged: &mut StagedBlob| {
                needed
                    .binary_search_by_key(&staged.blob.digest, |blob| blob.digest)
                    .is_ok()
            };
            let blobs = entry.blobs.extract_if(.., is_needed).collect();
            self.commit(reporter, NewEntry { record, blobs })?;
        }
        self.commit(reporter, entry)
    }

    fn commit(&self, reporter: &Reporter, entry: NewEntry) -> Result<RecordId> {
        let (key, is_for_others) = (entry.record.key, entry.record.is_for_others());
        let (id, work) = self.store.commit(entry)?;
        self.schedule_maintenance(work);
        if is_for_others && reporter.identity.kind.visibility() == Visibility::Public {
            reporter.warn(self.remote().and_then(|remote| remote.share(key, id)));
        }
        Ok(id)
    }

    /// Drops the record that `--force` or `--check` did not use. For `--check`, returns what differs from it.
    fn retire<T>(
        &self,
        attempt: &Attempt,
        stored: &Match,
        reuse: Reuse,
        ran: &Ran<T>,
    ) -> Option<Vec<String>> {
        let differences = match &ran.entry {
            Ok(new) => Some((attempt.reporter).with_paths(new.record.differences(&stored.record))),
            Err(_) => ran.has_failed.then(|| vec!["the exit status".into()]),
        };
        if reuse == Reuse::Force || differences.as_ref().is_some_and(|names| !names.is_empty()) {
            attempt
                .reporter
                .unless_trouble(self.store.forget(attempt.key, stored.id));
        }
        differences.filter(|_| reuse == Reuse::Check)
    }

    fn count_hit<T>(&self, attempt: &Attempt, hit: Hit<T>) -> Report<T> {
        attempt.remember_hit(hit.found.id);
        pass_outward(&self.store, &hit.found.record);
        let counted = attempt.reporter.counted_hit(&hit.found, hit.is_remote);
        let saved = counted.saved;
        self.finish(attempt.reporter, Some(counted));
        Report {
            saved,
            ..attempt
                .reporter
                .report(Outcome::Hit, hit.output, Vec::new())
        }
    }

    fn count<T>(
        &self,
        reporter: &Reporter,
        outcome: Outcome,
        output: T,
        reasons: Vec<Reason>,
    ) -> Report<T> {
        let reasons = reporter.for_the_user(reasons);
        self.finish(reporter, Some(reporter.counted(outcome, &reasons)));
        reporter.report(outcome, output, reasons)
    }

    /// Counts a call, and does the maintenance that is due. An internal entry leaves both to the step that uses it.
    fn finish(&self, reporter: &Reporter, step: Option<CountedStep>) {
        let (journal, is_public) = (
            self.store.journal(),
            reporter.identity.kind.visibility() == Visibility::Public,
        );
        let counted = match step {
            Some(step) if is_public => journal.count(step),
            Some(CountedStep {
                used: Some((key, id)),
                ..
            }) => journal.count_use(key, id),
            _ => Ok(Maintenance::None),
        };
        self.schedule_maintenance(
            reporter
                .unless_trouble(counted)
                .unwrap_or(Maintenance::None),
        );
        if is_public {
            self.maintain(reporter);
        }
    }
}
