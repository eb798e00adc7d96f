//! Readies a command's declared outputs for a run, and guards them during it.

use autocache_core::base::{Kind, Reason};
use autocache_core::check::{Snapshot, snapshot};
use autocache_core::record::{Exit, Record};
use autocache_core::trace::Inheritance;

use super::check::Workspace;
use super::view::View;
use crate::clock;
use crate::disk::core_path;
use crate::engine::{Attempt, Engine, Reporter};
use crate::platform::tracer::outer;
use crate::store::{Detach, Hint, NewEntry};

impl Workspace<'_> {
    /// Calls `run` with what is at the declared outputs. Its entry is dropped if another step wrote there meanwhile.
    pub(crate) fn guard_outputs(
        &self,
        run: impl FnOnce(&[Snapshot]) -> (Exit, Result<NewEntry, Reason>),
    ) -> (Exit, Result<NewEntry, Reason>) {
        outer::look_away();
        let outputs = self
            .declared
            .outputs
            .iter()
            .map(|path| self.files.resolve(path));
        let claim = self
            .attempt
            .engine
            .claim(self.attempt.reporter, outputs.collect());
        let baseline = self.prepare_outputs();
        let (exit, entry) = run(baseline.as_deref().unwrap_or_default());
        // The tracer tells a step's own writes from its neighbours'.
        let shared = claim.map(|claim| claim?.is_shared().filter(|_| !self.is_traced()));
        let entry = baseline
            .and(entry)
            .and_then(|entry| shared?.map_or(Ok(entry), Err));
        self.bequeath(entry.as_ref().map(|entry| &entry.record));
        (exit, entry)
    }

    /// Tells the step that this one is inside, if there is one, what it has to inherit.
    pub(crate) fn bequeath(&self, result: Result<&Record, &Reason>) {
        if outer::is_entered() {
            outer::bequeath(Inheritance::of(result, |path| {
                core_path(&self.files.resolve(path))
            }));
        }
    }

    /// Detaches hard links to the store, which a tool that writes in place would write through.
    fn prepare_outputs(&self) -> Result<Vec<Snapshot>, Reason> {
        let Attempt {
            engine, reporter, ..
        } = self.attempt;
        let take = || snapshot::baseline(&*self.files, self.declared, clock::now());
        let baseline = take()?;
        let which = if self.may_have_linked() {
            Detach::AllReadOnly
        } else {
            Detach::Blobs
        };
        let any = detach_outputs(engine, reporter, &*self.files, &baseline, which, self.umask);
        if which == Detach::AllReadOnly {
            reporter.unless_trouble(
                engine
                    .store()
                    .hints()
                    .remove(reporter.identity.id(), Hint::Linked),
            );
        }
        if any { take() } else { Ok(baseline) }
    }
}

/// Detaches the read-only files among `outputs`. False if there was none to look at.
pub(crate) fn detach_outputs(
    engine: &Engine,
    reporter: &Reporter,
    files: &dyn View,
    outputs: &[Snapshot],
    which: Detach,
    umask: u32,
) -> bool {
    let mut any = false;
    for snapshot in outputs {
        for found in &snapshot.found {
            if found.stat.kind == Kind::File && found.stat.mode & 0o222 == 0 {
                any = true;
                let path = files.resolve(&snapshot.base.join(&found.path));
                reporter.unless_trouble(engine.store().blobs().detach(&path, which, umask));
            }
        }
    }
    any
}
