//! The entries of the `plugin` world.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use autocache::CacheError;
use autocache::internal::{Draft, Reporter, Store, Upkeep, now};
use autocache_core::digest::{Digest, Key, RecordId};
use autocache_core::plugin;
use autocache_core::record::{Artifact, Labels, Record};

use super::key;
use crate::sandbox::FindPart;

const KIND: &str = "plugin-part";

/// One plugin's entries.
#[derive(Clone)]
pub(super) struct Parts {
    store: Store,
    plugin: Digest,
    found: Arc<Mutex<HashMap<Key, RecordId>>>,
}

impl Parts {
    pub fn new(store: &Store, plugin: Digest) -> Self {
        Self {
            store: store.clone(),
            plugin,
            found: Arc::default(),
        }
    }

    pub fn finder(&self) -> FindPart {
        let parts = self.clone();
        Box::new(move |name| parts.find(name))
    }

    fn find(&self, name: &[u8]) -> Option<Vec<u8>> {
        let key = key(&self.store, &plugin::part(self.plugin, name));
        let found = self.store.candidates(key).intact.into_iter().next()?;
        let value = self
            .store
            .blobs
            .read(found.record.artifacts.first()?.blob)?;
        self.found
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key, found.id);
        Some(value)
    }

    /// Stores what a run `made`, and notes the use of what it found. Returns how many those were.
    pub fn keep(&self, made: &BTreeMap<Vec<u8>, Vec<u8>>, reporter: &Reporter) -> usize {
        let found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let uses = found
            .iter()
            .map(|(&key, &id)| self.store.count_use(key, id));
        let puts = made
            .iter()
            .map(|(name, value)| self.put(name, value, &reporter.identity.labels));
        // After one failure the rest would fail too, perhaps each after a wait.
        reporter.unless_trouble(
            uses.chain(puts)
                .try_for_each(|done| done.map(|upkeep| reporter.owe(upkeep))),
        );
        found.len()
    }

    fn put(&self, name: &[u8], value: &[u8], labels: &Labels) -> Result<Upkeep, CacheError> {
        let step = plugin::part(self.plugin, name);
        let labels = Labels {
            name: format!("a part of {}", labels.name),
            kind: KIND.into(),
            ..labels.clone()
        };
        let staged = self.store.blobs.stage_bytes(value, 0o600)?;
        let mut record = Record::new(key(&self.store, &step), step, labels, now(), 0);
        record.artifacts.push(Artifact {
            name: String::new(),
            blob: staged.blob,
            mode: 0o600,
        });
        match self.store.commit(Draft {
            record,
            blobs: vec![staged],
        }) {
            Err(CacheError::TooLarge { .. }) => Ok(Upkeep::None),
            committed => committed.map(|(_, upkeep)| upkeep),
        }
    }
}
