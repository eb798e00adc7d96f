//! What a set of edits to headers has changed, and which files mention the macros that changed.
//!
//! Every compile that includes those headers asks the same, so the answers are kept between compiles.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::layout::{Layout, Word, words};
use crate::base::{Digest, Fields, envelope};
use crate::record::RULES_VERSION;

const CONTEXT: &str = "autocache 1 header edits";

/// These take a file's bytes as they are.
const EMBED: [&str; 3] = [".incbin", ".include", "#embed"];
/// An edit that changes more macros than this is not looked into.
const MOST_MACROS: usize = 200;

/// A header's old text and its new one.
pub(super) type Texts<'a> = [&'a [u8]; 2];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Comparison {
    /// No compiler can tell the old headers from the new, unless the code names one of `macros`.
    pub is_alike: bool,
    /// No compiler would warn of the new text, either.
    pub differs_only_in_constants: bool,
    macros: Vec<Vec<u8>>,
    /// How many of those the new headers define.
    defined: usize,
    /// By each file's digest.
    mentions: BTreeMap<Digest, Mentions>,
}

/// What some code has to do with the macros that changed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Mentions {
    /// Its words that are part of such a macro's name.
    pieces: BTreeSet<Vec<u8>>,
    definitions: usize,
    /// It may take a file's bytes as they are.
    pub may_embed: bool,
}

impl Mentions {
    pub(super) fn add(&mut self, other: &Self) {
        self.pieces.extend(other.pieces.iter().cloned());
        self.definitions += other.definitions;
        self.may_embed |= other.may_embed;
    }
}

impl Comparison {
    /// The name to keep it under. `digests` are those of each header's old text and its new one.
    pub(super) fn id(digests: impl Iterator<Item = [Digest; 2]>, has_checksums: bool) -> Digest {
        let mut fields = Fields::default();
        fields.push(RULES_VERSION).push([u8::from(has_checksums)]);
        fields.push_all(digests.flatten().map(|digest| *digest.as_bytes()));
        fields.digest(CONTEXT)
    }

    pub(super) fn open(bytes: &[u8]) -> Option<Self> {
        envelope::open(CONTEXT, bytes)
    }

    pub(super) fn seal(&self) -> Vec<u8> {
        envelope::seal(CONTEXT, self)
    }

    /// `has_checksums` says that the object has a checksum of each file with code in it.
    pub(super) fn of<'a>(edits: impl Iterator<Item = Texts<'a>>, has_checksums: bool) -> Self {
        let layouts =
            Vec::from_iter(edits.map(|texts| texts.map(|text| Layout::new(text, &mut |_, _| {}))));
        let changed = (layouts.iter()).flat_map(|[old, new]| old.macros_changed_in(new));
        let macros = Vec::from_iter(BTreeSet::from_iter(changed));
        let is_alike = |[old, new]: &[Layout; 2]| {
            old.digest(&macros, has_checksums) == new.digest(&macros, has_checksums)
        };
        if macros.len() > MOST_MACROS || !layouts.iter().all(is_alike) {
            return Self::default();
        }
        let is_defined = |name: &&&[u8]| layouts.iter().any(|[_, new]| new.defines(name));
        Self {
            is_alike: true,
            differs_only_in_constants: (layouts.iter())
                .all(|[old, new]| old.differs_only_in_constants(new)),
            defined: macros.iter().filter(is_defined).count(),
            macros: Vec::from_iter(macros.into_iter().map(Vec::from)),
            mentions: BTreeMap::new(),
        }
    }

    pub(super) fn changes_macros(&self) -> bool {
        !self.macros.is_empty()
    }

    pub(super) fn files_searched(&self) -> usize {
        self.mentions.len()
    }

    /// What the header with this digest mentions. `read` gives its text, and is called only the first time.
    pub(super) fn in_header(
        &mut self,
        digest: Digest,
        read: impl FnOnce() -> Option<Vec<u8>>,
    ) -> Option<&Mentions> {
        if !self.mentions.contains_key(&digest) {
            self.mentions.insert(digest, self.in_code(&read()?));
        }
        self.mentions.get(&digest)
    }

    pub(super) fn in_code(&self, text: &[u8]) -> Mentions {
        self.search(text, |note| drop(Layout::new(text, note)))
    }

    pub(super) fn in_argument(&self, text: &[u8]) -> Mentions {
        let given = words(text.strip_prefix(b"-D").unwrap_or(text));
        self.search(text, |note| given.for_each(|word| note(word, Word::Token)))
    }

    /// `each_word` calls its argument with every word of `text`.
    fn search<'a>(
        &self,
        text: &[u8],
        each_word: impl FnOnce(&mut dyn FnMut(&'a [u8], Word)),
    ) -> Mentions {
        // A piece of a name can only have the name's letters, which rules most words out at once.
        let mut letters = [false; 256];
        (self.macros.iter().flatten()).for_each(|&byte| letters[usize::from(byte)] = true);
        let mut found = Mentions {
            may_embed: may_embed_files(text),
            ..Mentions::default()
        };
        each_word(&mut |word, role| {
            found.may_embed |= role == Word::Token && word == b"embed";
            if !word.iter().all(|&byte| letters[usize::from(byte)]) {
                return;
            }
            let mut names = self.macros.iter();
            match role {
                Word::Defined => found.definitions += usize::from(names.any(|name| name == word)),
                Word::Token if names.any(|name| memmem::find(name, word).is_some()) => {
                    found.pieces.insert(word.into());
                }
                Word::Token | Word::Parameter => {}
            }
        });
        found
    }

    /// Whether code with all these `mentions` names none of the macros, other than where an edited header defines it once.
    pub(super) fn leaves_unnamed(&self, mentions: &Mentions) -> bool {
        // The compiler itself defines such names, or gives them a meaning.
        let is_reserved =
            |name: &[u8]| name.starts_with(b"_") || !name.iter().any(u8::is_ascii_uppercase);
        let can_name = |name: &Vec<u8>| is_reserved(name) || can_be_pasted(name, &mentions.pieces);
        mentions.definitions == self.defined && !self.macros.iter().any(can_name)
    }
}

pub(super) fn may_embed_files(text: &[u8]) -> bool {
    (EMBED.iter()).any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// Whether `name` is one of `pieces`, or `##` could put it together from those and from numbers.
fn can_be_pasted(name: &[u8], pieces: &BTreeSet<Vec<u8>>) -> bool {
    let is_piece = |piece: &[u8]| pieces.contains(piece) || piece.iter().all(u8::is_ascii_digit);
    let mut ends = vec![0];
    for end in 1..=name.len() {
        if ends.iter().any(|&start| is_piece(&name[start..end])) {
            ends.push(end);
        }
    }
    ends.last() == Some(&name.len())
}
