//! Headers with the same bytes, which `#pragma once` may or may not take for one.

use std::collections::BTreeMap;

use super::log::AccessLog;
use crate::base::{Digest, Path, Reason, Stat, check_path_count};
use crate::record::{Observation, State, TracedState};

impl AccessLog {
    /// One observation for each pair of inputs that are alike and not empty.
    pub(super) fn twins(&self) -> Result<Vec<Observation>, Reason> {
        let mut alike: BTreeMap<Digest, Vec<(Path, &Stat)>> = BTreeMap::new();
        let mut observations = Vec::new();
        for entry in self
            .entries
            .iter()
            .filter(|entry| entry.touched.is_none() && !entry.is_run)
        {
            let (Some(digest), Some(stat)) = (
                entry.digest,
                entry.before.stat().filter(|stat| stat.size > 0),
            ) else {
                continue;
            };
            let earlier = alike.entry(digest).or_default();
            for path in entry
                .routes
                .iter()
                .filter_map(|route| route.name(&self.location, &entry.path))
            {
                observations.extend(earlier.iter().map(|(of, twin)| Observation {
                    path: path.clone(),
                    state: State::Traced(TracedState::Twin {
                        of: of.clone(),
                        likeness: TracedState::likeness(stat, twin),
                    }),
                }));
                check_path_count(observations.len())?;
                earlier.push((path, stat));
            }
        }
        Ok(observations)
    }
}
