//! The files that go into a key: read before the step runs, and looked at again afterwards.

use autocache_core::base::{Cause, Digest, Path, Reason};
use autocache_core::check::{Declared, Scan, ScanError, inputs, summary};
use autocache_core::record::{Observation, State};

use crate::clock;
use crate::disk::Disk;
use crate::engine::{Engine, Fences, Reporter};
use crate::store::Hint;

/// Files that must not change while the step runs: its inputs, or its tool.
pub struct Watched<'a> {
    declared: Declared,
    fences: Fences<'a>,
    pub(crate) scan: Scan,
}

impl<'a> Watched<'a> {
    /// Scans the `declared` inputs, with the fences that are kept under `id`.
    pub(crate) fn scan(
        engine: &'a Engine,
        reporter: &Reporter,
        disk: &Disk,
        declared: Declared,
        id: Digest,
    ) -> Result<Self, ScanError> {
        let mut fences = Fences::load(engine, id, Hint::InputFences);
        let (mut scan, summary) = summary::scan(disk, &declared, &fences.document, clock::now())?;
        if let Some(summary) = summary {
            Fences::keep(engine, reporter, (id, Hint::Summary), &summary);
        }
        fences.update(scan.fences.take(), reporter);
        Ok(Self {
            declared,
            fences,
            scan,
        })
    }

    /// Hashes the file at the absolute `path`. Its fence is kept under that path, so every step shares it.
    pub fn file(
        engine: &'a Engine,
        reporter: &Reporter,
        disk: &Disk,
        path: Path,
    ) -> Result<(Self, Digest), ScanError> {
        let declared = Declared {
            inputs: vec![path.clone()],
            ..Declared::default()
        };
        let watched = Self::scan(engine, reporter, disk, declared, Digest::of(&path))?;
        match watched.scan.observations.last() {
            Some(&Observation {
                path: ref found,
                state: State::File { digest, .. },
            }) if *found == path => Ok((watched, digest)),
            _ => Err(Cause::SpecialFile.about(path).into()),
        }
    }

    /// Scans again, and names a file that has changed since the first scan. That scan's observations were `before`.
    pub(crate) fn check_unchanged(
        &self,
        reporter: &Reporter,
        disk: &Disk,
        before: &[Observation],
    ) -> Result<(), Reason> {
        let after = inputs::scan(disk, &self.declared, &self.fences.document, clock::now());
        let after = after.map_err(|error| match error {
            ScanError::Missing(path) | ScanError::NoMatch(path) | ScanError::NamedClass(path) => {
                Cause::InputDisturbed.about(path)
            }
            ScanError::Uncacheable(reason) => reason,
        })?;
        // Files that were too young for a fence before the run often have one now.
        if let Some(learned) = &after.fences {
            self.fences.save(learned, reporter);
        }
        let before = Scan {
            observations: before.into(),
            ..self.scan.clone()
        };
        inputs::disturbed(&before, &after, &self.declared.outputs).map_or(Ok(()), Err)
    }
}
