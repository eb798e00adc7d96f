//! The front end for a value that a closure builds in this process, and that is stored as artifacts.

use std::time::Instant;

use autocache_core::base::{Cause, Reason};
use autocache_core::lookup::{Match, Verdict};
use autocache_core::record::Artifact;

use crate::engine::{Attempt, FrontEnd, Keyed, NoKey, Ran};
use crate::error::Result;
use crate::store::NewEntry;

pub struct Build<'a, T, B> {
    pub keyed: Keyed,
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
        attempt.newest(document)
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
