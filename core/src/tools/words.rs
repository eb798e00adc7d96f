//! Finds whole words in code.

use memchr::memmem;

pub(super) fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Where `word` is in `text` with no letter, digit or `_` beside it.
pub(super) fn whole_words<'t>(text: &'t [u8], word: &'t str) -> impl Iterator<Item = usize> {
    memmem::find_iter(text, word).filter(move |&at| {
        !text[..at].last().is_some_and(is_letter)
            && !text.get(at + word.len()).is_some_and(is_letter)
    })
}
