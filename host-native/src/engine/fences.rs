//! Keeps fences between processes.

use autocache_core::base::Digest;

use super::handle::Engine;
use super::report::Reporter;
use crate::store::Hint;

/// A document of fences that is kept as a hint. With fences turned off it stays empty.
pub struct Fences<'a> {
    engine: &'a Engine,
    name: (Digest, Hint),
    pub document: Vec<u8>,
}

impl<'a> Fences<'a> {
    pub fn load(engine: &'a Engine, id: Digest, hint: Hint) -> Self {
        let stored = engine
            .uses_fences()
            .then(|| engine.store().hints().get(id, hint));
        Self {
            engine,
            name: (id, hint),
            document: stored.flatten().unwrap_or_default(),
        }
    }

    /// Keeps the document that a scan or a lookup returned, if it returned one.
    pub fn update(&mut self, learned: Option<Vec<u8>>, reporter: &Reporter) {
        if let Some(learned) = learned.filter(|_| self.engine.uses_fences()) {
            self.save(&learned, reporter);
            self.document = learned;
        }
    }

    /// As [`Self::update`], for later processes only.
    pub fn save(&self, learned: &[u8], reporter: &Reporter) {
        Self::keep(self.engine, reporter, self.name, learned);
    }

    /// Replaces a document without loading it.
    pub fn keep(engine: &Engine, reporter: &Reporter, (id, hint): (Digest, Hint), document: &[u8]) {
        if engine.uses_fences() {
            reporter.unless_trouble(engine.store().hints().set(id, hint, document));
        }
    }
}
