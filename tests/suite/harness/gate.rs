//! Holding a step at a known point, so that no test depends on timing.

use std::fmt;
use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::World;

/// Turns a hang into a failure. No passing test comes near it.
const PATIENCE: Duration = Duration::from_secs(240);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(500), PATIENCE / 2000));
    }
}

/// Displays as a shell command that reports its arrival and then waits until the gate is open.
pub struct Gate {
    closed: PathBuf,
    arrivals: PathBuf,
}

impl Gate {
    pub fn closed(world: &World, name: &str) -> Gate {
        let gate = Gate {
            closed: world.path(format!("{name}.closed")),
            arrivals: world.path(format!("{name}.arrivals")),
        };
        fs::write(&gate.closed, "").unwrap();
        gate
    }

    /// Waits until steps have reached the gate this many times in all.
    #[track_caller]
    pub fn await_arrivals(&self, count: u64) {
        wait_until(&format!("{count} in {}", self.arrivals.display()), || {
            fs::metadata(&self.arrivals).is_ok_and(|file| file.len() >= count)
        });
    }

    /// Lets waiting and later steps pass.
    pub fn open(&self) {
        fs::remove_file(&self.closed).unwrap();
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (arrivals, closed) = (self.arrivals.display(), self.closed.display());
        write!(
            f,
            "echo >>'{arrivals}'; while [ -e '{closed}' ]; do sleep 0.01; done"
        )
    }
}
