//! The entries that a plugin stores for itself, through the `plugin` world.

use std::collections::BTreeMap;

use autocache::CacheError;
use autocache::internal::{Content, Engine, Identity, Keyed, Reporter};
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
}

impl Parts {
    pub fn new(engine: &Engine, reporter: &Reporter, plugin: Digest) -> Self {
        let name = format!("a part of {}", reporter.identity.labels.name);
        let identity = reporter_within(reporter, StepKind::PluginPart, name).identity;
        Self {
            engine: engine.clone(),
            identity,
            plugin,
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
        let report = self.engine.get(&reporter, self.keyed(name), read);
        report.ok()?.output
    }

    /// Stores the parts that a run of `step` made.
    pub fn store(&self, made: &BTreeMap<Vec<u8>, Vec<u8>>, step: &Reporter) {
        let reporter = Reporter::new(self.identity.clone());
        // Stop at the first failure: the rest would fail too, perhaps each after a wait.
        step.unless_trouble(made.iter().try_for_each(|(name, value)| {
            let artifacts = [("", Content::Bytes(value))];
            match self.engine.put(&reporter, self.keyed(name), &artifacts) {
                Err(CacheError::TooLarge { .. }) => Ok(()),
                stored => stored.map(drop),
            }
        }));
    }
}
