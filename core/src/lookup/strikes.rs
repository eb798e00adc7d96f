//! Stops tracing a step that the same obstacle keeps from being stored run after run, since that only makes it slower.

use serde::{Deserialize, Serialize};

use crate::base::{Cause, Reason};

/// So many traced runs in a row have to meet the obstacle.
const STRIKES: u32 = 3;
/// One run in so many is still traced, in case the obstacle has gone.
const TRACED_EVERY: u32 = 10;

/// What a host keeps, as a hint, of the latest runs under one key.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Strikes {
    obstacle: Reason,
    /// How many runs there have been since the first that met it, with that one.
    runs: u32,
}

impl Strikes {
    pub fn from_bytes(hint: &[u8]) -> Option<Self> {
        postcard::from_bytes(hint).ok()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a reason is plain data")
    }

    /// Why the next run is not to be traced, if that is so.
    pub fn excuse(&self) -> Option<Reason> {
        let is_traced = self.runs < STRIKES || (self.runs + 1).is_multiple_of(TRACED_EVERY);
        let why = "that was so when it was last traced, and now only every tenth run is";
        (!is_traced).then(|| self.obstacle.clone().because(why))
    }

    pub fn after_untraced_run(self) -> Self {
        Self {
            runs: self.runs + 1,
            ..self
        }
    }

    /// What is left of the `earlier` strikes after a traced run that succeeded, and met this `obstacle` or none.
    pub fn after_traced_run(earlier: Option<Self>, obstacle: Option<&Reason>) -> Option<Self> {
        let obstacle = obstacle.filter(|obstacle| is_of_the_step(obstacle))?;
        let earlier = earlier.filter(|earlier| earlier.obstacle == *obstacle);
        Some(Self {
            obstacle: obstacle.clone(),
            runs: earlier.map_or(0, |earlier| earlier.runs) + 1,
        })
    }
}

/// Whether an obstacle comes from what the step does, and not from what went on around it.
fn is_of_the_step(obstacle: &Reason) -> bool {
    use Cause::*;
    [
        Untraceable,
        WroteOutside,
        SystemPath,
        RanPrivileged,
        Privileged,
        OwnListener,
        TooManyPaths,
        Appended,
        HardLinked,
        SpecialFile,
    ]
    .into_iter()
    .any(|cause| obstacle.is(cause))
}
