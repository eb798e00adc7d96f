//! Stores a run of the compiler that failed, if a build tool made it to see whether it would.

use autocache_core::base::{Cause, Condition, Digest, Reason};
use autocache_core::front::build::is_probe_folder;
use autocache_core::record::{Exit, Observation};
use autocache_core::tools::{is_ordinary_failure, tests_the_compiler};

use super::step::CommandStep;
use crate::settings;
use crate::store::NewEntry;

impl CommandStep {
    /// Whether a failure of this step may be stored and replayed. Compilers differ in what they then do with an old output.
    pub(crate) fn is_probing(&self) -> bool {
        let is_inside = settings::build().is_some_and(|it| tests_the_compiler(it.step.as_bytes()));
        let mut outputs = self.declared.outputs.iter();
        (is_inside || is_probe_folder(&self.caller.location.folder))
            && outputs.all(|output| self.disk.resolve(output).symlink_metadata().is_err())
    }

    /// The answer to [`Condition::Probing`].
    pub(crate) fn digest_of_probing(&self) -> Digest {
        Digest::of([u8::from(self.is_probing())])
    }

    /// Marks the entry of a run that failed, or drops it unless the run left nothing but an ordinary diagnostic.
    pub(crate) fn settle_failure(
        &self,
        (exit, entry): (Exit, Result<NewEntry, Reason>),
    ) -> (Exit, Result<NewEntry, Reason>) {
        let failed = || Cause::Failed.about(exit);
        let settle = |mut entry: NewEntry| {
            let record = &mut entry.record;
            let messages = record.transcript.stderr.or(record.transcript.stdout);
            let messages = entry.blobs.iter().find(|it| Some(it.blob) == messages);
            let is_ordinary = messages
                .and_then(|it| it.read())
                .is_some_and(|it| is_ordinary_failure(&it));
            if !(is_ordinary
                && record.trees.is_empty()
                && record.artifacts.is_empty()
                && self.is_probing())
            {
                return Err(failed());
            }
            (record.observations).push(Observation::of(
                Condition::Probing,
                self.digest_of_probing(),
            ));
            Ok(entry)
        };
        match entry {
            Ok(entry) if exit != Exit::SUCCESS => (exit, settle(entry)),
            // What else kept such a run from being stored would only hide that it failed.
            Err(_) if exit == Exit::ERROR && self.is_probing() => {
                self.reporter.other_obstacles();
                (exit, Err(failed()))
            }
            entry => (exit, entry),
        }
    }
}
