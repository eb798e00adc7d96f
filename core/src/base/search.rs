//! Searches bytes that arrive in pieces for some fixed strings.

use std::sync::Arc;

use memchr::memmem::Finder;

#[derive(Debug, Clone)]
pub struct Search {
    /// A copy of a search shares them.
    wanted: Arc<[Finder<'static>]>,
    is_found: Vec<bool>,
    /// The length of the longest string.
    overlap: usize,
    /// The end of the earlier pieces, where a string may have begun.
    tail: Vec<u8>,
}

impl Search {
    pub(crate) fn new(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let finder = |string| Finder::new(&string).into_owned();
        let wanted: Arc<[Finder]> = strings.into_iter().map(finder).collect();
        let lengths = wanted.iter().map(|finder| finder.needle().len());
        Self {
            overlap: lengths.max().unwrap_or(0),
            is_found: vec![false; wanted.len()],
            wanted,
            tail: Vec::new(),
        }
    }

    /// A new search, for the strings of this one and of `other`.
    pub fn and(&self, other: &Self) -> Self {
        Self::new(self.wanted.iter().chain(&*other.wanted).map(Finder::needle))
    }

    pub fn feed(&mut self, piece: &[u8]) {
        let edge = piece.len().min(self.overlap);
        let has_earlier = !self.tail.is_empty();
        self.tail.extend_from_slice(&piece[..edge]);
        let seam = if has_earlier { &self.tail[..] } else { &[] };
        for (finder, is_found) in self.wanted.iter().zip(&mut self.is_found) {
            *is_found = *is_found || finder.find(seam).or_else(|| finder.find(piece)).is_some();
        }
        if piece.len() > edge {
            self.tail = piece[piece.len() - edge..].to_vec();
        }
        self.tail
            .drain(..self.tail.len().saturating_sub(self.overlap));
    }

    fn found_strings(&self) -> impl Iterator<Item = &[u8]> {
        let all = self.wanted.iter().zip(&self.is_found);
        all.filter(|(_, is_found)| **is_found)
            .map(|(finder, _)| finder.needle())
    }

    /// Whether any of the strings has been seen.
    pub fn found(&self) -> bool {
        self.is_found.contains(&true)
    }

    /// Whether it has seen any of the strings that `other` looks for.
    pub fn found_any_of(&self, other: &Self) -> bool {
        other.wanted.iter().any(|finder| self.has(finder.needle()))
    }

    /// Whether it has seen each string that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        other.found_strings().all(|string| self.has(string))
    }

    pub(crate) fn has(&self, string: impl AsRef<[u8]>) -> bool {
        self.found_strings().any(|found| found == string.as_ref())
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
