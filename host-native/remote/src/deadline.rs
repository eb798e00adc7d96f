//! Ends this process when a step has waited long enough, whatever the remote is doing.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use autocache::internal::{Blobs, Reply};

use crate::{Result, reply};

/// A transfer of at least this many bytes a second never times out.
pub const SLOWEST: f64 = 1e6;
/// Covers the start and the end of this process, so that the step's whole wait is within the timeout.
const MARGIN: Duration = Duration::from_millis(100);

pub struct Deadline {
    timeout: Duration,
    /// `None` while we wait for the step or the disk, and not for the remote.
    end: Arc<Mutex<Option<Instant>>>,
}

impl Deadline {
    pub fn watch(timeout: Duration, spent: Duration, blobs: Blobs) -> Result<Self> {
        let left = timeout.saturating_sub(spent + MARGIN);
        let end = Arc::new(Mutex::new(Some(Instant::now() + left)));
        let watched = end.clone();
        std::thread::Builder::new().spawn(move || {
            loop {
                let end = watched.lock().unwrap_or_else(PoisonError::into_inner);
                let left = end.map_or(MARGIN, |end| end.saturating_duration_since(Instant::now()));
                if left.is_zero() {
                    blobs.abandon_temporaries();
                    reply(&Reply::Failed(too_slow(timeout)));
                    std::process::exit(1);
                }
                drop(end);
                std::thread::sleep(left);
            }
        })?;
        Ok(Self { timeout, end })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Option<Instant>) -> T) -> T {
        change(&mut self.end.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Extends the deadline for `bytes` that arrived, but never to more than one timeout from now.
    pub fn extend(&self, bytes: usize) {
        let earned = Duration::from_secs_f64(bytes as f64 / SLOWEST);
        self.change(|end| *end = end.map(|end| (end + earned).min(Instant::now() + self.timeout)));
    }

    /// Stops the clock during `work`.
    pub fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        let (end, started) = (self.change(Option::take), Instant::now());
        let value = work();
        self.change(|now| *now = end.map(|end| end + started.elapsed()));
        value
    }
}

pub fn too_slow(timeout: Duration) -> String {
    format!(
        "it is too slow, and the timeout of {} s ran out",
        timeout.as_secs()
    )
}
