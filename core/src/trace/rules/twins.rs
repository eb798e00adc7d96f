//! Headers with the same bytes, which `#pragma once` may or may not take for one.

use std::collections::BTreeMap;

use super::accesses::Accesses;
use crate::base::pattern::matches;
use crate::base::{Digest, Path, Reason, Stat, check_path_count};
use crate::record::{Observation, State, TracedState};

/// One observation for each pair of inputs that have the same bytes and are not empty.
pub(super) fn twins(accesses: &Accesses) -> Result<Vec<Observation>, Reason> {
    let mut alike: BTreeMap<Digest, Vec<(Path, &Stat)>> = BTreeMap::new();
    let mut observations = Vec::new();
    for entry in &accesses.entries {
        let (Some(digest), Some(stat)) = (entry.digest, entry.before.stat()) else {
            continue;
        };
        let is_linked =
            accesses.policy.may_compile && matches(b"*.{o,a,so,so.*}", entry.path.name());
        if entry.touched.is_some() || entry.is_run || is_linked || stat.size == 0 {
            continue;
        }
        let earlier = alike.entry(digest).or_default();
        for path in entry.names(&accesses.trace.location) {
            for (of, twin) in earlier.iter() {
                let (of, likeness) = (of.clone(), TracedState::likeness(stat, twin));
                let state = State::Traced(TracedState::Twin { of, likeness });
                observations.push(Observation::new(path.clone(), state));
            }
            check_path_count(observations.len())?;
            earlier.push((path, stat));
        }
    }
    Ok(observations)
}
