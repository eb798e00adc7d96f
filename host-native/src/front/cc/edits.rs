//! Keeps and uses the outlines that let a record outlive a harmless edit to a header.

use std::process::Stdio;

use autocache_core::base::{Cause, Path};
use autocache_core::front::cc::{Family, Invocation, Outline, Preprocessor};
use autocache_core::lookup::Rejection;
use autocache_core::record::{Candidate, Record};

use super::compiler::question;
use crate::front::command::CommandStep;
use crate::store::Hint;

pub(super) struct Edits<'a> {
    pub step: &'a CommandStep,
    pub invocation: Invocation<'a>,
}

impl Preprocessor for Edits<'_> {
    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        std::fs::read(self.step.disk.resolve(path)).ok()
    }

    fn run(&self, arguments: &[&[u8]]) -> Option<Vec<u8>> {
        let mut command = question(&self.step.launch, arguments.iter().copied());
        let output = command.stderr(Stdio::piped()).output().ok()?;
        (output.status.success() && output.stderr.is_empty()).then_some(output.stdout)
    }
}

impl Edits<'_> {
    /// Keeps the outline of a compile that has just run.
    pub(super) fn prepare(&self, family: Family, record: &Record) {
        if let Some(outline) = Outline::of(&self.invocation, family, record, self) {
            self.keep(record, &outline);
        }
    }

    /// One of the `rejected` among `stored`, made to apply to the headers as they are now.
    pub(super) fn revise(&self, stored: Vec<Candidate>, rejected: &[Rejection]) -> Option<Record> {
        let hints = self.step.engine.store().hints();
        let mut edited = stored
            .into_iter()
            .filter_map(|Candidate { id, record, .. }| {
                let reasons = &rejected.iter().find(|one| one.id == Some(id))?.reasons;
                reasons
                    .iter()
                    .all(|reason| reason.is(Cause::FileChanged))
                    .then_some((record, reasons.len()))
            });
        edited.find_map(|(record, changes)| {
            let outline = Outline::from_bytes(&hints.get(Outline::id(&record), Hint::Outline)?)?;
            let revised = outline.revise(&self.invocation, record, changes, self)?;
            self.keep(&revised, &outline);
            Some(revised)
        })
    }

    fn keep(&self, record: &Record, outline: &Outline) {
        let hints = self.step.engine.store().hints();
        self.step.reporter.unless_trouble(hints.set(
            Outline::id(record),
            Hint::Outline,
            &outline.to_bytes(),
        ));
    }
}
