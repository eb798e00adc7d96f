//! Hints: small files kept between the runs of one step in one location. Losing one costs time or an explanation, but never
//! changes a result.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use autocache_core::base::{Digest, RecordId};

use super::layout::{self, STEPS};
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    /// The fences of its declared inputs, or of a tool.
    InputFences,
    /// A summary of the last scan of its inputs, if they are many.
    Summary,
    /// The fences of its records' observations.
    ObservedFences,
    /// What its last run was, for `explain`.
    LastRun,
    /// Present while its outputs may be hard links into the store.
    Linked,
}

/// The hints in the store at this path.
pub(crate) struct Hints<'a>(pub(super) &'a Path);

impl Hints<'_> {
    fn path(&self, step: Digest, hint: Hint) -> PathBuf {
        let extension = match hint {
            Hint::InputFences => "inputs",
            Hint::Summary => "summary",
            Hint::ObservedFences => "observed",
            Hint::LastRun => "last",
            Hint::Linked => "linked",
        };
        layout::sharded(self.0, STEPS, format_args!("{step}.{extension}"))
    }

    pub fn get(&self, step: Digest, hint: Hint) -> Option<Vec<u8>> {
        layout::read(&self.path(step, hint)).ok()
    }

    pub fn set(&self, step: Digest, hint: Hint, bytes: &[u8]) -> Result<()> {
        // On ext4 a rename over a file starts writing the new one to disk, which a hint is not worth.
        self.remove(step, hint)?;
        layout::write(self.0, &self.path(step, hint), bytes)
    }

    pub fn remove(&self, step: Digest, hint: Hint) -> Result<()> {
        layout::remove(&self.path(step, hint))
    }

    /// Stores the same `LastRun` hint under each of a step's ids, as hard links where possible.
    pub fn set_last_run(&self, ids: &[Digest], bytes: &[u8]) -> Result<()> {
        let Some((&first, others)) = ids.split_first() else {
            return Ok(());
        };
        self.set(first, Hint::LastRun, bytes)?;
        let from = self.path(first, Hint::LastRun);
        for &id in others {
            let to = self.path(id, Hint::LastRun);
            self.remove(id, Hint::LastRun)?;
            if layout::with_parents(self.0, &to, || fs::hard_link(&from, &to)).is_err() {
                self.set(id, Hint::LastRun, bytes)?;
            }
        }
        Ok(())
    }

    /// Whether the step's last run stored or hit `record`.
    pub fn last_run_was(&self, step: Digest, record: RecordId) -> bool {
        let mut head = [0; 32];
        let read = File::open(self.path(step, Hint::LastRun))
            .and_then(|mut file| file.read_exact(&mut head));
        read.is_ok() && head == *record.as_bytes()
    }
}
