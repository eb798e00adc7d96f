//! Searches bytes that arrive in pieces for a few fixed strings.

use memchr::memmem::Finder;

#[derive(Debug, Clone)]
pub struct Search {
    wanted: Vec<Finder<'static>>,
    found: Vec<Finder<'static>>,
    /// The length of the longest string.
    overlap: usize,
    /// The end of the earlier pieces, where a string may have begun.
    tail: Vec<u8>,
}

impl Search {
    pub(crate) fn new(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let finder = |string| Finder::new(&string).into_owned();
        let wanted: Vec<Finder> = strings.into_iter().map(finder).collect();
        let lengths = wanted.iter().map(|finder| finder.needle().len());
        Self {
            overlap: lengths.max().unwrap_or(0),
            wanted,
            found: Vec::new(),
            tail: Vec::new(),
        }
    }

    pub fn feed(&mut self, piece: &[u8]) {
        let edge = piece.len().min(self.overlap);
        self.tail.extend_from_slice(&piece[..edge]);
        let tail = &self.tail;
        self.found.extend(self.wanted.extract_if(.., |finder| {
            finder.find(tail).or_else(|| finder.find(piece)).is_some()
        }));
        if piece.len() > edge {
            self.tail = piece[piece.len() - edge..].to_vec();
        }
        self.tail
            .drain(..self.tail.len().saturating_sub(self.overlap));
    }

    /// Whether any of the strings has been seen.
    pub fn found(&self) -> bool {
        !self.found.is_empty()
    }

    /// Whether it has seen each string that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        other.found.iter().all(|finder| self.has(finder.needle()))
    }

    pub(crate) fn has(&self, string: impl AsRef<[u8]>) -> bool {
        let mut found = self.found.iter();
        found.any(|finder| finder.needle() == string.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_however_the_text_is_cut() {
        let text = [&[b'x'; 70][..], b"__DATE__", &[b'y'; 70]].concat();
        for size in 1..text.len() {
            let mut words = Search::new(["__DATE__", "__TIME__"]);
            text.chunks(size).for_each(|piece| words.feed(piece));
            assert!(words.has("__DATE__") && !words.has("__TIME__"), "{size}");
        }
    }
}
