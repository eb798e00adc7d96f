//! The front end for a value that a closure builds in this process, and that is stored as artifacts.

use std::time::Instant;

use autocache_core::base::{Cause, Files, Reason};
use autocache_core::lookup::{Lookup, Match, Verdict};
use autocache_core::record::{Artifact, CurrentConditions};

use crate::clock;
use crate::engine::{Attempt, Fences, FrontEnd, Keyed, NoKey, Ran};
use crate::error::Result;
use crate::store::{Hint, NewEntry};

pub struct Build<'a, T, B> {
    pub keyed: Keyed,
    /// What the entries' observations are checked against, if `save` adds any.
    pub files: Option<&'a dyn Files>,
    /// Makes the value from stored artifacts. `None` if they are damaged.
    pub load: &'a dyn Fn(&[Artifact]) -> Option<T>,
    /// Adds the value's artifacts to an entry.
    pub save: &'a dyn Fn(&T, &mut NewEntry) -> Result<()>,
    pub build: B,
}

impl<T, E, B: FnOnce() -> Result<T, E>> FrontEnd for Build<'_, T, B> {
    type Output = Result<T, E>;
    type Prepared = ();

    fn key(&mut self) -> Result<(Keyed, ()), NoKey<Self::Output>> {
        Ok((self.keyed.clone(), ()))
    }

    fn check(&self, attempt: &Attempt, (): &(), document: &[u8]) -> Result<Verdict, Reason> {
        let Some(files) = self.files else {
            return attempt.newest(document);
        };
        let (engine, reporter) = (attempt.engine, attempt.reporter);
        let mut fences = Fences::load(engine, reporter.identity.id(), Hint::ObservedFences);
        let lookup = Lookup {
            key: attempt.key,
            document,
            current: CurrentConditions::NONE,
            outputs: &[],
            fences: &fences.document,
            now: clock::now(),
        };
        let mut verdict = engine.store().core().select(files, &lookup);
        fences.update(verdict.fences.take(), reporter);
        Ok(verdict)
    }

    fn restore(&self, _: &Attempt, (): &(), found: &Match) -> Result<Self::Output, Reason> {
        (self.load)(&found.record.artifacts)
            .map(Ok)
            .ok_or_else(|| Cause::Damaged.reason())
    }

    fn run(self, attempt: &Attempt, (): ()) -> Ran<Self::Output> {
        let started = Instant::now();
        let output = (self.build)();
        let mut entry = attempt.new_entry(started.elapsed());
        let saved = match &output {
            Ok(value) => {
                (self.save)(value, &mut entry).map_err(|error| attempt.reporter.not_stored(error))
            }
            Err(_) => Err(Cause::Failed.about("an error")),
        };
        Ran {
            rerun: None,
            has_failed: output.is_err(),
            output,
            entry: saved.map(|()| entry),
        }
    }

    fn run_uncached(self) -> Self::Output {
        (self.build)()
    }
}
