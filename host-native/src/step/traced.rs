//! Where a traced step's look-up and restore differ from those of one that declares its files.

use std::path::PathBuf;

use autocache_core::candidates::Match;
use autocache_core::digest::Digest;
use autocache_core::fingerprint::label;
use autocache_core::trace;

use super::{Attempt, Fences};
use crate::store::{LinkMode, Note, Restore, RestoreError};

/// Makes a stored artifact into a file's absolute path and its bytes. `None` if it is damaged.
pub(super) type Rewrite<'a> = &'a dyn Fn(&[u8]) -> Option<(PathBuf, Vec<u8>)>;

impl Attempt<'_> {
    pub(super) fn is_traced(&self) -> bool {
        trace::is_traced(&self.step)
    }

    /// A traced step that has no fences of its own starts from those of the last to use its tool.
    /// That spares each new step, and each new checkout, from reading the compiler and its libraries.
    pub fn observed_fences(&self) -> Fences<'_> {
        let load = |id| Fences::load(self.store, &self.choices, id, Note::ObservedFences);
        let mut fences = load(self.reporter.identity.id());
        if fences.document.is_empty() && self.is_traced() {
            fences.document = load(self.tool_id()).document;
        }
        fences
    }

    /// Leaves fences for [`Self::observed_fences`] to give to other steps.
    pub fn share_fences(&self, document: &[u8]) {
        if self.choices.fences {
            self.reporter.unless_trouble(self.store.set_note(
                self.tool_id(),
                Note::ObservedFences,
                document,
            ));
        }
    }

    fn tool_id(&self) -> Digest {
        let tool = self
            .step
            .context
            .iter()
            .find(|part| part.label == label::TOOL);
        Digest::of(tool.map_or(&[][..], |tool| &tool.value))
    }

    pub(super) fn stage_traced(
        &self,
        restore: &mut Restore,
        found: &Match,
        rewrite: Rewrite,
    ) -> Result<(), RestoreError> {
        let record = &found.record;
        for plan in &found.plans {
            // Only a declared output is detached before a run, and a link's mode would break any other observation.
            let base = (self.resolve)(&plan.base);
            let is_declared = || {
                self.declared
                    .outputs
                    .iter()
                    .any(|output| base.starts_with((self.resolve)(output)))
            };
            let link = match self.choices.link {
                LinkMode::Hard if !(is_declared() && trace::is_replaced(record, &plan.base)) => {
                    LinkMode::Auto
                }
                chosen => chosen,
            };
            restore.stage(&base, plan, link)?;
        }
        for artifact in &record.artifacts {
            let made = self
                .store
                .blobs
                .read(artifact.blob)
                .and_then(|stored| rewrite(&stored));
            let (path, bytes) =
                made.ok_or_else(|| RestoreError::Damaged(artifact.name.clone().into()))?;
            restore.stage_bytes(&path, &bytes, artifact.mode)?;
        }
        Ok(())
    }
}
