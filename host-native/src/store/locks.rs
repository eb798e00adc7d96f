//! File locks. The system frees one when its holder dies, and every wait is bounded.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::layout::{self, LOCKS};
use crate::error::{CacheError, Doing, Result};
use crate::platform;
use crate::waiting::waiting_for;

/// A process that waits longer than this for a lock looks at whether its holder is stopped.
const USUAL_HOLD: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

/// Calls `attempt` until it gives something or `patience` runs out. `what` follows the words "waiting for".
pub(super) fn keep_trying<T>(
    patience: Duration,
    what: impl FnOnce() -> String,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    const LONGEST_PAUSE: Duration = Duration::from_millis(10);
    let (started, mut result) = (Instant::now(), attempt()?);
    if result.is_some() || patience.is_zero() {
        return Ok(result);
    }
    waiting_for(&what(), || {
        while result.is_none() && started.elapsed() < patience {
            std::thread::sleep((started.elapsed() / 8).min(LONGEST_PAUSE));
            result = attempt()?;
        }
        Ok(result)
    })
}

pub(super) fn try_lock(file: &File, path: &Path, access: Access) -> Result<bool> {
    let locked = match access {
        Access::Shared => file.try_lock_shared(),
        Access::Exclusive => file.try_lock(),
    };
    match locked {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
    }
}

/// A held lock.
#[derive(Debug)]
pub struct Lock(pub(super) File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked has the descriptor.
        let _ = self.0.unlock();
    }
}

/// The locks in the store at this path.
pub(crate) struct Locks<'a>(pub(super) &'a Path);

impl Locks<'_> {
    pub(super) fn open_lock(&self, path: &Path) -> Result<File> {
        let mut options = OpenOptions::new();
        layout::open_shared(self.0, path, options.read(true).write(true)).doing("open", path)
    }

    pub(crate) fn lock(&self, name: &str, access: Access, patience: Duration) -> Result<Lock> {
        let path = self.0.join(LOCKS).join(name);
        let file = self.open_lock(&path)?;
        let what = || format!("another process that holds {}", path.display());
        let mut looked = Instant::now();
        let locked = keep_trying(patience, what, || {
            if try_lock(&file, &path, access)? {
                return Ok(Some(true));
            } else if looked.elapsed() < USUAL_HOLD {
                return Ok(None);
            }
            looked = Instant::now();
            Ok(platform::is_locked_by_stopped_process(&file).then_some(false))
        })?;
        match locked {
            Some(true) => Ok(Lock(file)),
            _ => Err(CacheError::Locked(path)),
        }
    }

    /// Taken to add or remove records and blobs, and only for the renames: files are written before it.
    pub(super) fn write(&self, patience: Duration) -> Result<WriteLock> {
        self.lock(layout::WRITE_LOCK, Access::Exclusive, patience)
            .map(WriteLock)
    }
}

/// The write lock. Its file holds the [`SizeEstimate`].
pub(super) struct WriteLock(Lock);

/// Lets a writer tell whether to collect without opening the index.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct SizeEstimate {
    /// An upper bound on the store's size: the exact size at the last fold, plus all that was stored since.
    pub size: u64,
    /// The size that the last collection left.
    pub collected_to: u64,
}

impl WriteLock {
    /// `None` if it was never written, or is damaged.
    pub(super) fn estimate(&self) -> Option<SizeEstimate> {
        let (mut file, mut words) = (&self.0.0, [[0; 8]; 3]);
        file.rewind()
            .and_then(|()| file.read_exact(words.as_flattened_mut()))
            .ok()?;
        let [size, collected_to, check] = words.map(u64::from_le_bytes);
        (check == !(size ^ collected_to)).then_some(SizeEstimate { size, collected_to })
    }

    /// Applies `change` to the estimate, if there is one, and returns the new estimate.
    pub(super) fn update_estimate(
        &self,
        change: impl FnOnce(&mut SizeEstimate),
    ) -> Option<SizeEstimate> {
        let mut estimate = self.estimate()?;
        change(&mut estimate);
        self.set_estimate(estimate);
        Some(estimate)
    }

    pub(super) fn set_estimate(&self, SizeEstimate { size, collected_to }: SizeEstimate) {
        let mut file = &self.0.0;
        let words = [size, collected_to, !(size ^ collected_to)].map(u64::to_le_bytes);
        // An overwrite needs no space. If the first write fails there is no estimate, and the next writer asks the index.
        let _ = file
            .rewind()
            .and_then(|()| file.write_all(words.as_flattened()));
    }
}
