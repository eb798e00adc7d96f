//! What is kept of one step in one place between its runs. Losing a note costs time or an explanation, never an answer.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use autocache_core::digest::{Digest, RecordId};

use super::Store;
use super::layout::{self, STEPS};
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Note {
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

impl Store {
    fn note_path(&self, step: Digest, note: Note) -> PathBuf {
        let extension = match note {
            Note::InputFences => "inputs",
            Note::Summary => "summary",
            Note::ObservedFences => "observed",
            Note::LastRun => "last",
            Note::Linked => "linked",
        };
        layout::sharded(&self.folder, STEPS, format_args!("{step}.{extension}"))
    }

    pub fn note(&self, step: Digest, note: Note) -> Option<Vec<u8>> {
        layout::read(&self.note_path(step, note)).ok()
    }

    pub fn set_note(&self, step: Digest, note: Note, bytes: &[u8]) -> Result<()> {
        // On ext4 a rename over a file starts writing the new one to disk, which a note is not worth.
        self.remove_note(step, note)?;
        layout::write(&self.folder, &self.note_path(step, note), bytes)
    }

    pub fn remove_note(&self, step: Digest, note: Note) -> Result<()> {
        layout::remove(&self.note_path(step, note))
    }

    /// Keeps one note of a last run under each of a step's ids.
    pub fn set_last_run(&self, ids: &[Digest], bytes: &[u8]) -> Result<()> {
        let Some((&first, others)) = ids.split_first() else {
            return Ok(());
        };
        self.set_note(first, Note::LastRun, bytes)?;
        for &id in others {
            let (from, to) = (
                self.note_path(first, Note::LastRun),
                self.note_path(id, Note::LastRun),
            );
            self.remove_note(id, Note::LastRun)?;
            if layout::with_parents(&self.folder, &to, || fs::hard_link(&from, &to)).is_err() {
                self.set_note(id, Note::LastRun, bytes)?;
            }
        }
        Ok(())
    }

    /// Whether the step's last run stored or hit `record`.
    pub fn last_run_was(&self, step: Digest, record: RecordId) -> bool {
        let mut head = [0; 32];
        let read = File::open(self.note_path(step, Note::LastRun))
            .and_then(|mut file| file.read_exact(&mut head));
        read.is_ok() && head == *record.as_bytes()
    }
}
