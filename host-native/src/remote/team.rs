//! Finds the team's result for a step that has another key here.

use std::collections::BTreeMap;

use autocache_core::base::{Digest, Key};
use autocache_core::lookup::team_ids;
use autocache_core::record::{Record, Step};

use crate::error::Result;
use crate::store::{Hint, Store};

/// How many of the team's steps are kept under one name.
const MAX_ALIKE: usize = 16;

/// Lists the records of `keys`, which a pull has brought, by their steps' names.
pub fn remember_team_steps(
    store: &Store,
    project: &str,
    keys: impl Iterator<Item = Key>,
) -> Result<()> {
    let mut alike: BTreeMap<Digest, Vec<[u8; 32]>> = BTreeMap::new();
    for key in keys {
        for stored in store.candidates(key).intact {
            for id in team_ids(project, &stored.record.labels.name, &stored.record.step) {
                let keys = alike.entry(id).or_default();
                if keys.len() < MAX_ALIKE && !keys.contains(key.as_bytes()) {
                    keys.push(*key.as_bytes());
                }
            }
        }
    }
    let mut hints = alike.iter();
    hints.try_for_each(|(id, keys)| store.hints().set(*id, Hint::TeamSteps, keys.as_flattened()))
}

/// The newest record of each step in the last pull that has this step's name.
pub fn team_records(store: &Store, project: &str, name: &str, step: &Step) -> Vec<Record> {
    let mut ids = team_ids(project, name, step).into_iter();
    let hint = ids.find_map(|id| store.hints().get(id, Hint::TeamSteps));
    let hint = hint.unwrap_or_default();
    let keys = hint.as_chunks().0.iter().map(|key| Key::from_bytes(*key));
    keys.filter_map(|key| store.newest(key)).collect()
}
