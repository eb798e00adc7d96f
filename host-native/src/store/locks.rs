//! File locks. The system frees one when its holder dies, and every wait is bounded.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use autocache_core::base::Key;

use super::layout::{self, LOCKS, STEP_LOCKS};
use crate::error::{CacheError, Doing, Result};
use crate::platform;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

/// Calls `attempt` until it gives something or `patience` runs out.
fn keep_trying<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    const LONGEST_PAUSE: Duration = Duration::from_millis(10);
    let started = Instant::now();
    loop {
        let result = attempt()?;
        if result.is_some() || started.elapsed() >= patience {
            return Ok(result);
        }
        std::thread::sleep((started.elapsed() / 8).min(LONGEST_PAUSE));
    }
}

fn try_lock(file: &File, path: &Path, access: Access) -> Result<bool> {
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
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked has the descriptor.
        let _ = self.0.unlock();
    }
}

/// The locks in the store at this path.
pub(crate) struct Locks<'a>(pub(super) &'a Path);

impl Locks<'_> {
    fn open_lock(&self, path: &Path) -> Result<File> {
        let mut options = OpenOptions::new();
        layout::open_shared(self.0, path, options.read(true).write(true)).doing("open", path)
    }

    pub(crate) fn lock(&self, name: &str, access: Access, patience: Duration) -> Result<Lock> {
        let path = self.0.join(LOCKS).join(name);
        let file = self.open_lock(&path)?;
        let locked = keep_trying(patience, || {
            Ok(try_lock(&file, &path, access)?.then_some(()))
        })?;
        locked.map(|()| Lock(file)).ok_or(CacheError::Locked(path))
    }

    /// Taken to add or remove records and blobs, and only for the renames: files are written before it.
    pub(super) fn write(&self, patience: Duration) -> Result<WriteLock> {
        self.lock(layout::WRITE_LOCK, Access::Exclusive, patience)
            .map(WriteLock)
    }

    /// Waits for any other process that is running the step with `key`.
    ///
    /// `None` means that the wait ran out, or that the holder is our own ancestor and is waiting for us.
    pub(crate) fn step(&self, key: Key, patience: Duration) -> Result<Option<StepLock>> {
        let path = self.0.join(STEP_LOCKS).join(key.to_string());
        // The holder's process id is in a separate file, since on Windows a locked file cannot be read.
        let holder = path.with_extension(HOLDER);
        let (mut file, mut last_holder) = (self.open_lock(&path)?, None);
        let locked = keep_trying(patience, || {
            if !try_lock(&file, &path, Access::Exclusive)? {
                let pid = read_holder(&holder);
                let is_new = std::mem::replace(&mut last_holder, pid) != pid;
                return Ok((is_new && pid.is_some_and(platform::is_ancestor)).then_some(false));
            }
            // A holder removes the file when it unlocks. A lock on a removed file excludes nobody, so open the path again.
            if platform::link_count(&file).doing("lock", &path)? > 0 {
                return Ok(Some(true));
            }
            file = self.open_lock(&path)?;
            Ok(None)
        })?;
        if locked != Some(true) {
            return Ok(None);
        }
        let lock = StepLock {
            paths: [holder, path],
            _lock: Lock(file),
        };
        let holder = &lock.paths[0];
        let write = || fs::write(holder, std::process::id().to_string());
        layout::with_parents(self.0, holder, write).doing("write", holder)?;
        Ok(Some(lock))
    }

    /// The ids of our ancestors that are running steps.
    pub(crate) fn ancestors_with_steps(&self) -> impl Iterator<Item = u32> {
        let paths = layout::children(&self.0.join(STEP_LOCKS)).map(|found| found.path());
        let holders = paths.filter(|path| path.extension() == Some(HOLDER.as_ref()));
        holders
            .filter_map(|path| read_holder(&path))
            .filter(|&pid| platform::is_ancestor(pid))
    }

    /// Removes the step locks that killed processes left.
    pub(super) fn remove_abandoned(&self) {
        for path in layout::children(&self.0.join(STEP_LOCKS)).map(|found| found.path()) {
            if path.extension().is_none()
                && let Ok(file) = File::open(&path)
                && file.try_lock().is_ok()
                && platform::link_count(&file).is_ok_and(|names| names > 0)
            {
                drop(StepLock {
                    paths: [path.with_extension(HOLDER), path],
                    _lock: Lock(file),
                });
            }
        }
    }
}

/// The extension of the file that has the process id of a step lock's holder.
const HOLDER: &str = "holder";

fn read_holder(path: &Path) -> Option<u32> {
    fs::read_to_string(path).ok()?.parse().ok()
}

/// Held while a step runs, so that others with the same key wait and then hit.
#[derive(Debug)]
pub(crate) struct StepLock {
    paths: [PathBuf; 2],
    _lock: Lock,
}

impl Drop for StepLock {
    fn drop(&mut self) {
        for path in &self.paths {
            // What is left is swept later.
            let _ = fs::remove_file(path);
        }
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
