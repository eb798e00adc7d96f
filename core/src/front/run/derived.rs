//! Finds what a result has that follows from the checkout's path and is not the path itself: a layout, an order or a hash.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use memchr::memmem;

use super::markers::{Markers, md5};
use crate::base::{Condition, show};
use crate::tools::{Fit, Pieces, hashed_texts};

/// A shorter word of hexadecimal digits is as likely to be a number as a hash.
const SHORTEST_HASH: usize = 12;
/// More hashes than this are not looked for in the inputs.
const MOST_HASHES: usize = 64;

#[derive(Default)]
pub(super) struct Derived {
    /// The least and the most bytes that each marker may stand for.
    lengths: BTreeMap<&'static [u8], (usize, usize)>,
    /// The paths among which the checkout's was sorted, with markers.
    sorted: BTreeSet<Vec<u8>>,
    /// Texts with markers, by the hash of each as this checkout has it.
    hashed: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The hashes in the result that no input has had.
    unexplained: BTreeSet<Vec<u8>>,
}

/// Each word of `text` that looks like a hash.
fn hashes(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric())
        .filter(|word| {
            word.len() >= SHORTEST_HASH
                && word.iter().all(u8::is_ascii_hexdigit)
                && word.iter().any(u8::is_ascii_digit)
                && word.iter().any(u8::is_ascii_alphabetic)
        })
}

/// Every marker starts with a NUL, which no text has.
fn has_marker(marked: &[u8]) -> bool {
    marked.contains(&0)
}

impl Derived {
    /// Notes how long the paths in these pieces of the result may be. Returns the pieces that were cut, and may hide a path.
    pub(super) fn fit(&mut self, markers: &Markers, pieces: Pieces) -> Vec<u8> {
        let mut cut = Vec::new();
        for (piece, fit) in pieces {
            if fit == Fit::Never {
                cut.extend(piece.into_iter().chain([b'\n']));
                continue;
            }
            let inside = markers.markers_for(&piece);
            // Each path in the piece gets an equal share of the room that is left.
            let share = |more: usize, less: usize| more.saturating_sub(less) / inside.len();
            for &(marker, own) in &inside {
                let (least, most) = match fit {
                    Fit::AtMost(length) => (0, own + share(length, piece.len())),
                    Fit::AtLeast(length) => {
                        (own.saturating_sub(share(piece.len(), length)), usize::MAX)
                    }
                    Fit::SameLength | Fit::Never => (own, own),
                };
                let range = self.lengths.entry(marker).or_insert((least, most));
                *range = (range.0.max(least), range.1.min(most));
            }
        }
        cut
    }

    /// Notes paths that a tool has sorted. Each is cut after the first folder in which it differs from the checkout's path.
    pub(super) fn note_order<'t>(
        &mut self,
        markers: &Markers,
        paths: impl Iterator<Item = &'t [u8]>,
    ) {
        let own = markers.own_folders();
        let starts = paths.map(|path| {
            if let Some(folder) = own.iter().filter(|it| path.starts_with(it)).max() {
                return &path[..folder.len()];
            }
            let shared = |own: &Vec<u8>| zip(own, path).take_while(|(a, b)| a == b).count();
            let shared = own.iter().map(shared).max().unwrap_or(1);
            let slash = memchr::memchr(b'/', &path[shared..]);
            &path[..slash.map_or(path.len(), |at| shared + at + 1)]
        });
        let starts = BTreeSet::from_iter(starts).into_iter();
        self.sorted.extend(starts.map(|start| markers.mark(start)));
    }

    pub(super) fn conditions(&self) -> impl Iterator<Item = Condition> {
        let narrow = |length: usize| u32::try_from(length).unwrap_or(u32::MAX);
        let lengths =
            self.lengths
                .iter()
                .map(move |(marker, &(least, most))| Condition::PathLength {
                    marker: marker.to_vec(),
                    range: (narrow(least), narrow(most)),
                });
        let sorted = Vec::from_iter(self.sorted.iter().flat_map(|path| [&path[..], b"\n"]));
        lengths.chain((!sorted.is_empty()).then(|| Condition::PathOrder(sorted.concat())))
    }

    /// Learns what a known tool's output says of the hashes in its others.
    pub(super) fn learn_hashes(&mut self, markers: &Markers, output: &[u8]) {
        let texts = hashed_texts(output).into_iter();
        (self.hashed).extend(texts.map(|text| (md5(&text), markers.mark(&text))));
    }

    /// Notes the hashes in the name of an output, which cannot have markers.
    pub(super) fn note_name(&mut self, name: &[u8]) {
        for hash in hashes(name) {
            if self.hashed.get(hash).is_none_or(|text| has_marker(text)) {
                self.note(hash);
            }
        }
    }

    /// Gives a text of the result a marker for each hash that a hit can work out, and notes the others.
    pub(super) fn mark_hashes(&mut self, marked: Vec<u8>) -> Vec<u8> {
        let (mut whole, mut copied) = (Vec::new(), 0);
        for hash in hashes(&marked) {
            match self.hashed.get(hash) {
                Some(text) if has_marker(text) => {
                    let start = hash.as_ptr().addr() - marked.as_ptr().addr();
                    whole.extend_from_slice(&marked[copied..start]);
                    whole.extend(Markers::mark_hash_of(text));
                    copied = start + hash.len();
                }
                Some(_) => {}
                None => self.note(hash),
            }
        }
        match copied {
            0 => marked,
            _ => [&whole, &marked[copied..]].concat(),
        }
    }

    fn note(&mut self, hash: &[u8]) {
        if self.unexplained.len() <= MOST_HASHES {
            self.unexplained.insert(hash.into());
        }
    }

    /// A hash that an input has too was not made from the path.
    pub(super) fn explain_by(&mut self, input: &[u8]) {
        if self.unexplained.len() <= MOST_HASHES {
            (self.unexplained).retain(|hash| memmem::find(input, hash).is_none());
        }
    }

    pub(super) fn unexplained_hash(&self) -> Option<String> {
        self.unexplained.first().map(|hash| show(hash))
    }
}
