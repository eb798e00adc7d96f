//! Matches one name against a shell pattern.

use std::collections::BTreeSet;

pub(crate) fn is_pattern(text: &[u8]) -> bool {
    text.iter().any(|byte| b"*?[{".contains(byte))
}

/// Matches one name against `*`, `?`, `[a-z]` and `{a,b}`. A leading dot is an ordinary character.
pub(crate) fn matches(pattern: &[u8], name: &[u8]) -> bool {
    // A name such as `[id]` also matches itself.
    if pattern == name || !is_pattern(pattern) {
        return pattern == name;
    }
    let [pattern, name] = &one_byte_each([pattern, name]);
    // `fast_glob` reads a leading `!` as negation, which would match every file except the one that was meant.
    let escape = if pattern.starts_with(b"!") { r"\" } else { "" };
    fast_glob::glob_match([escape.as_bytes(), pattern].concat(), name)
}

pub(crate) fn matches_any(patterns: &[impl AsRef<str>], name: &[u8]) -> bool {
    patterns
        .iter()
        .any(|pattern| matches(pattern.as_ref().as_bytes(), name))
}

/// `fast_glob` matches bytes. This maps each non-ASCII character to one byte, keeping their order, so that `?` and `[é]` match it.
fn one_byte_each(texts: [&[u8]; 2]) -> [Vec<u8>; 2] {
    let texts = texts.map(String::from_utf8_lossy);
    let wide: BTreeSet<char> = texts
        .iter()
        .flat_map(|text| text.chars())
        .filter(|c| !c.is_ascii())
        .collect();
    let byte = |c: char| {
        if c.is_ascii() {
            c as u8
        } else {
            0x80 + wide.range(..c).count().min(0x7f) as u8
        }
    };
    texts.map(|text| text.chars().map(byte).collect())
}
