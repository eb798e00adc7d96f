//! Searches bytes that arrive in pieces for a few fixed words.

use memchr::memmem::Finder;

#[derive(Debug, Clone)]
pub(super) struct Words {
    wanted: Vec<(&'static str, Finder<'static>)>,
    /// The end of what came before, where a word may have begun.
    tail: Vec<u8>,
    found: Vec<&'static str>,
}

/// No word is longer.
const OVERLAP: usize = 32;

impl Words {
    pub(super) fn new(words: impl IntoIterator<Item = &'static str>) -> Self {
        let wanted = words
            .into_iter()
            .map(|word| (word, Finder::new(word)))
            .collect();
        Self {
            wanted,
            tail: Vec::new(),
            found: Vec::new(),
        }
    }

    pub(super) fn feed(&mut self, piece: &[u8]) {
        self.tail
            .extend_from_slice(&piece[..piece.len().min(OVERLAP)]);
        let tail = &self.tail;
        let seen = self.wanted.extract_if(.., |(_, finder)| {
            finder.find(tail).or_else(|| finder.find(piece)).is_some()
        });
        self.found.extend(seen.map(|(word, _)| word));
        if piece.len() > OVERLAP {
            self.tail = piece[piece.len() - OVERLAP..].to_vec();
        }
        self.tail.drain(..self.tail.len().saturating_sub(OVERLAP));
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.found.contains(&word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_however_the_text_is_cut() {
        let text = [&[b'x'; 70][..], b"__DATE__", &[b'y'; 70]].concat();
        for size in 1..text.len() {
            let mut words = Words::new(["__DATE__", "__TIME__"]);
            text.chunks(size).for_each(|piece| words.feed(piece));
            assert!(words.has("__DATE__") && !words.has("__TIME__"), "{size}");
        }
    }
}
