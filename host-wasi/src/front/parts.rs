//! The entries that a plugin stores for itself, through the `plugin` world.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use autocache::CacheError;
use autocache::internal::{Attempt, Content, Engine, Identity, Keyed, Reporter};
use autocache_core::base::Digest;
use autocache_core::front::plugin;
use autocache_core::record::{Artifact, StepKind};

use crate::compiled::reporter_within;
use crate::sandbox::FindPart;

/// One plugin's entries.
#[derive(Clone)]
pub(super) struct Parts {
    engine: Engine,
    identity: Identity,
    plugin: Digest,
    reused: Arc<Mutex<HashSet<Vec<u8>>>>,
}

impl Parts {
    pub fn new(
        Attempt {
            engine, reporter, ..
        }: &Attempt,
        plugin: Digest,
    ) -> Self {
        let name = format!("a part of {}", reporter.identity.labels.name);
        let identity = reporter_within(reporter, StepKind::PluginPart, name).identity;
        Self {
            engine: Engine::clone(engine),
            identity,
            plugin,
            reused: Arc::default(),
        }
    }

    fn keyed(&self, name: &[u8]) -> Keyed {
        Keyed::new(&self.engine, plugin::part(self.plugin, name))
    }

    pub fn finder(&self) -> FindPart {
        let parts = self.clone();
        Box::new(move |name| parts.find(name))
    }

    fn find(&self, name: &[u8]) -> Option<Vec<u8>> {
        let blobs = self.engine.store().blobs();
        let read =
            |artifacts: &[Artifact]| Ok(artifacts.first().and_then(|first| blobs.read(first.blob)));
        let reporter = Reporter::new(self.identity.clone());
        let value = self
            .engine
            .get(&reporter, self.keyed(name), read)
            .ok()?
            .output?;
        self.reused
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.into());
        Some(value)
    }

    /// Stores the parts that a run `made`. Returns how many others it reused.
    pub fn keep(&self, made: &BTreeMap<Vec<u8>, Vec<u8>>, step: &Reporter) -> usize {
        let reporter = Reporter::new(self.identity.clone());
        // After one failure the rest would fail too, perhaps each after a wait.
        step.unless_trouble(made.iter().try_for_each(|(name, value)| {
            match self
                .engine
                .put(&reporter, self.keyed(name), &[("", Content::Bytes(value))])
            {
                Err(CacheError::TooLarge { .. }) => Ok(()),
                stored => stored.map(drop),
            }
        }));
        self.reused
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .len()
    }
}
