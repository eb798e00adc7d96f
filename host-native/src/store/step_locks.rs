//! The lock that a process holds while it runs a step, so that others with the same key wait and then hit.
//!
//! Waiting only saves work. So a process stops waiting, and runs the step itself, as soon as the holder does not seem to be working.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use autocache_core::base::Key;

use super::layout::{self, STEP_LOCKS};
use super::locks::{Access, Lock, Locks, keep_trying, try_lock};
use crate::error::{Doing, Result};
use crate::platform::{self, Activity};

/// The extension of the file that names a lock's holder. It is a second file, since on Windows a locked one cannot be read.
const HOLDER: &str = "holder";
/// The holder makes that file longer this often. That shows on any system, and from any container, that it is not suspended.
const HEARTBEAT: Duration = Duration::from_millis(200);
const LONGEST_SILENCE: Duration = Duration::from_millis(1500);
/// A holder whose processes have all been blocked for this long may be waiting for us, as through a pipe.
const LONGEST_BLOCK: Duration = Duration::from_millis(300);
/// How often a waiting process looks at the holder.
const LOOK_EVERY: Duration = Duration::from_millis(50);

impl Locks<'_> {
    /// Waits for any other process that is running the step with `key`, which is called `name`. `None` means that it gave up.
    pub(crate) fn step(
        &self,
        key: Key,
        name: &str,
        patience: Duration,
    ) -> Result<Option<StepLock>> {
        let path = self.0.join(STEP_LOCKS).join(key.to_string());
        let holder = path.with_extension(HOLDER);
        let (mut file, mut watch) = (self.open_lock(&path)?, HolderWatch::new());
        let what = || format!("another process that is running the step `{name}`");
        let locked = keep_trying(patience, what, || {
            if !try_lock(&file, &path, Access::Exclusive)? {
                return Ok((!watch.is_worth_waiting(&holder)).then_some(false));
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
        let mut lock = StepLock::new(path, file);
        let announce = || {
            let mut file = File::create(&holder)?;
            file.write_all(format!("{} {}\n", std::process::id(), namespace()).as_bytes())?;
            Ok(file)
        };
        let file = layout::with_parents(self.0, &holder, announce).doing("write", &holder)?;
        lock.heartbeat = Some(beat_in(file));
        Ok(Some(lock))
    }

    /// The ids of our ancestors that are running steps.
    pub(crate) fn ancestors_with_steps(&self) -> impl Iterator<Item = u32> {
        let paths = layout::children(&self.0.join(STEP_LOCKS)).map(|found| found.path());
        let holders = paths.filter(|path| path.extension() == Some(HOLDER.as_ref()));
        holders
            .filter_map(|path| process_in(&fs::read_to_string(path).ok()?))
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
                drop(StepLock::new(path, file));
            }
        }
    }
}

fn namespace() -> u64 {
    platform::process_namespace().unwrap_or_default()
}

/// The process that a holder's file names, unless it is in another container.
fn process_in(text: &str) -> Option<u32> {
    let (process, theirs) = text.split_once('\n')?.0.split_once(' ')?;
    (theirs.parse() == Ok(namespace())).then(|| process.parse().ok())?
}

/// Adds to `file` until the result is dropped.
fn beat_in(mut file: File) -> Sender<()> {
    let (beating, ended) = mpsc::channel();
    // Without the thread, others only stop waiting.
    let _ = Builder::new().spawn(move || {
        while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout)
            && file.write_all(b".").is_ok()
        {}
    });
    beating
}

/// What a waiting process has seen of the holder.
struct HolderWatch {
    looked: Option<Instant>,
    text: String,
    heard: Instant,
    activity: Option<Activity>,
    worked: Instant,
}

impl HolderWatch {
    fn new() -> Self {
        Self {
            looked: None,
            text: String::new(),
            heard: Instant::now(),
            activity: None,
            worked: Instant::now(),
        }
    }

    fn is_worth_waiting(&mut self, holder: &Path) -> bool {
        let now = Instant::now();
        if self.looked.is_some_and(|looked| now - looked < LOOK_EVERY) {
            return true;
        }
        self.looked = Some(now);
        let text = fs::read_to_string(holder).unwrap_or_default();
        let process = process_in(&text);
        if process != process_in(&self.text) && process.is_some_and(platform::is_ancestor) {
            return false;
        }
        if text != self.text {
            (self.text, self.heard) = (text, now);
        }
        let activity = process.and_then(platform::activity);
        if activity != self.activity || !matches!(activity, Some(Activity::Blocked { .. })) {
            (self.activity, self.worked) = (activity, now);
        }
        activity != Some(Activity::Stopped)
            && now - self.heard < LONGEST_SILENCE
            && now - self.worked < LONGEST_BLOCK
    }
}

#[derive(Debug)]
pub(crate) struct StepLock {
    path: PathBuf,
    heartbeat: Option<Sender<()>>,
    _lock: Lock,
}

impl StepLock {
    fn new(path: PathBuf, locked: File) -> Self {
        Self {
            path,
            heartbeat: None,
            _lock: Lock(locked),
        }
    }
}

impl Drop for StepLock {
    fn drop(&mut self) {
        for path in [&self.path.with_extension(HOLDER), &self.path] {
            // What is left is swept later.
            let _ = fs::remove_file(path);
        }
    }
}
