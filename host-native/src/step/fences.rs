//! A step's fences, kept between processes.

use autocache_core::digest::Digest;

use super::{Choices, Reporter};
use crate::store::{Note, Store};

/// A document of fences that is kept as a note, unless fences are turned off.
pub struct Fences<'a> {
    store: &'a Store,
    note: Option<(Digest, Note)>,
    pub document: Vec<u8>,
}

impl<'a> Fences<'a> {
    pub fn load(store: &'a Store, choices: &Choices, id: Digest, note: Note) -> Self {
        let note = choices.fences.then_some((id, note));
        Self {
            store,
            note,
            document: note
                .and_then(|(id, note)| store.note(id, note))
                .unwrap_or_default(),
        }
    }

    /// Keeps what a scan or a look-up learned.
    pub fn update(&mut self, learned: Option<Vec<u8>>, reporter: &Reporter) {
        self.keep(learned.as_deref(), reporter);
        if let Some(learned) = learned.filter(|_| self.note.is_some()) {
            self.document = learned;
        }
    }

    /// As [`Self::update`], for later processes only.
    pub fn keep(&self, learned: Option<&[u8]>, reporter: &Reporter) {
        if let (Some((id, note)), Some(learned)) = (self.note, learned) {
            reporter.unless_trouble(self.store.set_note(id, note, learned));
        }
    }
}
