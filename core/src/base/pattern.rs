//! Matches one name against a shell pattern.

use std::collections::BTreeSet;

use super::path::Path;

pub(crate) fn is_pattern(text: &[u8]) -> bool {
    text.iter().any(|byte| b"*?[{".contains(byte))
}

/// Matches one name against `*`, `?`, `[a-z]` and `{a,b}`. A leading dot is an ordinary character.
pub(crate) fn matches(pattern: &[u8], name: &[u8]) -> bool {
    // A name such as `[id]` also matches itself.
    if pattern == name || !is_pattern(pattern) {
        return pattern == name;
    }
    if pattern.is_ascii() && name.is_ascii() && !pattern.starts_with(b"!") {
        return fast_glob::glob_match(pattern, name);
    }
    let [pattern, name] = &one_byte_each([pattern, name]);
    // `fast_glob` reads a leading `!` as negation, which would match every file except the one that was meant.
    let escape = if pattern.starts_with(b"!") { r"\" } else { "" };
    fast_glob::glob_match([escape.as_bytes(), pattern].concat(), name)
}

/// Matches a word of a command line, in which a slash is like any other character.
pub(crate) fn matches_word(pattern: &[u8], word: &[u8]) -> bool {
    let plain = pattern.iter().position(|byte| b"*?[{\\".contains(byte));
    let (start, pattern) = pattern.split_at(plain.unwrap_or(pattern.len()));
    let flat =
        |text: &[u8]| Vec::from_iter(text.iter().map(|&byte| if byte == b'/' { 0 } else { byte }));
    word.strip_prefix(start).is_some_and(|rest| match pattern {
        [] => rest.is_empty(),
        b"*" => true,
        _ if rest.contains(&b'/') => matches(&flat(pattern), &flat(rest)),
        _ => matches(pattern, rest),
    })
}

pub(crate) fn matches_any(patterns: &[impl AsRef<str>], name: &[u8]) -> bool {
    patterns
        .iter()
        .any(|pattern| matches(pattern.as_ref().as_bytes(), name))
}

/// Matches a whole path. In the pattern, `**` stands for any number of names.
pub(crate) fn matches_path(pattern: &Path, path: &Path) -> bool {
    let (patterns, names) = (
        Vec::from_iter(pattern.parts()),
        Vec::from_iter(path.parts()),
    );
    let (mut at, mut name, mut last_star) = (0, 0, None);
    while name < names.len() {
        match (patterns.get(at), last_star) {
            (Some(&b"**"), _) => (at, last_star) = (at + 1, Some((at + 1, name))),
            (Some(one), _) if matches(one, names[name]) => (at, name) = (at + 1, name + 1),
            // The last `**` takes one more name.
            (_, Some((after, taken))) => {
                (at, name, last_star) = (after, taken + 1, Some((after, taken + 1)))
            }
            _ => return false,
        }
    }
    patterns[at..].iter().all(|rest| *rest == b"**")
}

/// Says what is wrong with a pattern for a path, if anything is.
pub fn check(pattern: &[u8]) -> Result<(), String> {
    if pattern.is_empty() {
        return Err("it is empty".into());
    } else if pattern.starts_with(b"!") {
        return Err("it cannot be negated; write `./!` for a name that starts with `!`".into());
    } else if pattern.windows(3).any(|start| start == b"[[:") {
        return Err(
            "write a range such as `[0-9]` in place of a class such as `[[:digit:]]`".into(),
        );
    }
    let mut names = pattern.split(|&byte| byte == b'/');
    names.try_for_each(|name| fast_glob::validate(name).map_err(|fault| fault.to_string()))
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
