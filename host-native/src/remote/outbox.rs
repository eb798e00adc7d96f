//! The records that were made here and are still to be sent: one empty file each. A process of its own sends them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use autocache_core::digest::{Key, RecordId};

use super::{Direction, Helper, Job, Mark, State, Task};
use crate::error::{Doing, Result};
use crate::platform;
use crate::store::Store;
use crate::store::layout::{self, STEP_LOCKS};

impl State<'_> {
    fn outbox_folder(&self) -> PathBuf {
        self.folder().join("outbox")
    }

    fn letter(&self, (key, id): (Key, RecordId)) -> PathBuf {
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
        layout::remove(&self.letter(record))
    }

    fn post(&self, record: (Key, RecordId)) -> Result<()> {
        let path = self.letter(record);
        let create = || File::create(&path).map(drop);
        layout::with_parents(self.store.folder(), &path, create).doing("write", &path)
    }

    /// A step that leaves a process behind is not stored. So one inside another leaves the sending to that one.
    fn is_inside_a_step(&self) -> bool {
        let folder = self.store.folder().join(STEP_LOCKS);
        let names = layout::names(&folder).unwrap_or_default();
        let holders = names.iter().filter(|name| name.ends_with(".holder"));
        holders
            .filter_map(|name| fs::read_to_string(folder.join(name)).ok()?.parse().ok())
            .any(platform::is_ancestor)
    }
}

impl Store {
    /// Has a new record sent to the remote, without waiting for that. Returns a warning, if one is due.
    pub fn share(&self, key: Key, id: RecordId) -> Option<String> {
        let remote = self.remote.as_ref().filter(|remote| !remote.read_only)?;
        let state = State::new(self, remote);
        if let Err(error) = state.post((key, id)) {
            return Some(error.to_string());
        }
        let warning = |why| {
            format!(
                "cannot send results to the remote {}: {why}; `autocache push` tries again",
                remote.url
            )
        };
        let is_paused = |direction| state.recent(Mark::Paused(direction)).is_some();
        if is_paused(Direction::Fetch) {
            return None;
        }
        let untold = state
            .get(Mark::Untold)
            .filter(|_| state.clear(Mark::Untold));
        // A sender looks at the outbox once more after it has let go of its lock.
        let is_sending = || state.lock_uploads(Duration::ZERO).is_err();
        if is_paused(Direction::Upload) || is_sending() || state.is_inside_a_step() {
            return untold.map(warning);
        }
        let failure = Helper::detach(&Job::new(self, remote, Task::Upload)).err();
        untold
            .or(failure.filter(|why| state.pause(Direction::Upload, why)))
            .map(warning)
    }
}
