//! The outbox has one empty file for each new record that is still to be uploaded. A background process uploads them.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use autocache_core::base::{Key, RecordId};

use super::helper::{Helper, Job, Task};
use super::state::{Direction, RemoteState, StateFile};
use crate::error::{Doing, Result};
use crate::store::layout;

impl RemoteState<'_> {
    fn outbox_folder(&self) -> PathBuf {
        self.folder().join(layout::OUTBOX)
    }

    fn outbox_entry(&self, (key, id): (Key, RecordId)) -> PathBuf {
        self.outbox_folder().join(format!("{key}.{id}"))
    }

    pub fn outbox(&self) -> Result<Vec<(Key, RecordId)>> {
        let folder = self.outbox_folder();
        let names = layout::names(&folder).doing("list", &folder)?;
        let parse = |name: &String| {
            let (key, id) = name.split_once('.')?;
            Some((key.parse().ok()?, id.parse().ok()?))
        };
        Ok(names.iter().filter_map(parse).collect())
    }

    pub fn sent(&self, record: (Key, RecordId)) -> Result<()> {
        layout::remove(&self.outbox_entry(record))
    }

    fn enqueue(&self, record: (Key, RecordId)) -> Result<()> {
        let path = self.outbox_entry(record);
        let create = || File::create(&path).map(drop);
        layout::with_parents(self.store.folder(), &path, create).doing("write", &path)
    }

    /// Whether an ancestor process is running a step. A step that leaves a process behind is not stored, so a nested step lets
    /// the outer one start the upload.
    pub(super) fn is_inside_a_step(&self) -> bool {
        self.store.locks().ancestors_with_steps().next().is_some()
    }

    /// Queues a new record and starts its upload in the background. Returns a warning for the user, if there is one.
    pub fn share(&self, key: Key, id: RecordId) -> Option<String> {
        let remote = Some(self.remote).filter(|remote| !remote.read_only)?;
        if let Err(error) = self.enqueue((key, id)) {
            return Some(error.to_string());
        }
        let warning = |why| {
            format!(
                "cannot send results to the remote {}: {why}; `autocache push` tries again",
                remote.url
            )
        };
        let is_paused = |direction| self.recent(StateFile::Paused(direction)).is_some();
        if is_paused(Direction::Fetch) {
            return None;
        }
        let unreported = self
            .get(StateFile::UnreportedFailure)
            .filter(|_| self.clear(StateFile::UnreportedFailure));
        // A running uploader checks the outbox again after it releases its lock, so it will find this record.
        let is_sending = || self.lock_uploads(Duration::ZERO).is_err();
        if is_paused(Direction::Upload) || is_sending() || self.is_inside_a_step() {
            return unreported.map(warning);
        }
        let failure = Helper::detach(&Job::new(self.store, remote, Task::Upload)).err();
        unreported
            .or(failure.filter(|why| self.pause(Direction::Upload, why)))
            .map(warning)
    }
}
