//! Headers with the same bytes, which `#pragma once` may or may not take for one.

use std::collections::BTreeMap;

use super::ledger::Ledger;
use super::seen::Seen;
use crate::digest::Digest;
use crate::files::Stat;
use crate::inputs::ScanError;
use crate::observation::{Observation, State};
use crate::path::Path;
use crate::reason::Reason;

impl Ledger {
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
                .filter_map(|route| route.name(&self.place, &entry.path))
            {
                observations.extend(earlier.iter().map(|(of, twin)| Observation {
                    path: path.clone(),
                    state: State::Traced(Seen::Twin {
                        of: of.clone(),
                        likeness: Seen::likeness(stat, twin),
                    }),
                }));
                ScanError::check_count(observations.len())?;
                earlier.push((path, stat));
            }
        }
        Ok(observations)
    }
}
