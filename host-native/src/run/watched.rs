//! The files that go into a command's key: read before it runs, and looked at again afterwards.

use autocache_core::digest::{ContentHash, Digest};
use autocache_core::inputs::{self, Declared, Scan, ScanError};
use autocache_core::observation::State;
use autocache_core::reason::{Cause, Reason};
use autocache_core::{path, summary};

use super::CommandStep;
use crate::clock;
use crate::disk::core_path;
use crate::step::Fences;
use crate::store::Note;

/// Files that have to stand still while the step runs: its inputs, or its tool.
pub(super) struct Watched<'a> {
    declared: Declared,
    fences: Fences<'a>,
    pub scan: Scan,
}

impl CommandStep<'_> {
    /// The content of the inputs, if the summary of their last scan still stands.
    pub(super) fn recall(&self) -> Option<ContentHash> {
        let summary = Fences::load(
            &self.store,
            &self.choices,
            self.reporter.identity.id(),
            Note::Summary,
        );
        summary::recall(&self.disk, &self.declared, &summary.document, clock::now())
    }

    pub(super) fn watch(&self, declared: Declared, id: Digest) -> Result<Watched<'_>, ScanError> {
        let mut fences = Fences::load(&self.store, &self.choices, id, Note::InputFences);
        let (mut scan, summary) =
            summary::scan(&self.disk, &declared, &fences.document, clock::now())?;
        if let Some(summary) = summary.filter(|_| self.choices.fences) {
            self.reporter
                .unless_trouble(self.store.set_note(id, Note::Summary, &summary));
        }
        fences.update(scan.fences.take(), &self.reporter);
        Ok(Watched {
            declared,
            fences,
            scan,
        })
    }

    /// A tool's fence is kept under its path, so every step that uses the tool shares it.
    pub(super) fn watch_tool(&self) -> Result<(Watched<'_>, Digest), Reason> {
        let name = || path::show(&self.words[0]);
        let program = core_path(
            &self.disk.resolve(&self.place.current()).join(
                self.launch
                    .program()
                    .ok_or_else(|| Cause::NotFound.about(name()))?,
            ),
        );
        let id = Digest::of(&program);
        let tool = self.watch(
            Declared {
                inputs: vec![program],
                ..Declared::default()
            },
            id,
        );
        let tool = tool.map_err(|error| Cause::Unreadable.about(name()).because(error))?;
        match tool
            .scan
            .observations
            .last()
            .map(|observation| &observation.state)
        {
            Some(&State::File { digest, .. }) => Ok((tool, digest)),
            _ => Err(Cause::NotFound.about(name())),
        }
    }

    pub(super) fn stood_still(&self, watched: &Watched, before: &Scan) -> Result<(), Reason> {
        let after = inputs::scan(
            &self.disk,
            &watched.declared,
            &watched.fences.document,
            clock::now(),
        )
        .map_err(|error| match error {
            ScanError::Missing(path) | ScanError::NoMatch(path) | ScanError::NamedClass(path) => {
                Cause::InputDisturbed.about(path)
            }
            ScanError::Uncacheable(reason) => reason,
        })?;
        // Files that were too young for a fence before the run often have one now.
        watched.fences.keep(after.fences.as_deref(), &self.reporter);
        inputs::disturbed(before, &after, &self.declared.outputs).map_or(Ok(()), Err)
    }
}
