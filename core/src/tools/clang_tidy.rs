//! What clang-tidy's settings make of the absolute path of a header.

use std::collections::BTreeSet;

use memchr::memmem;

use super::words::is_letter;
use crate::base::pattern::matches;

/// It derives a header's guard from the whole path.
const GUARD_CHECK: &[u8] = b"llvm-header-guard";

/// The words that the filters of headers in `settings` may match in the name of a folder. `None` if anything else about a path may count.
///
/// `settings` are a configuration file, or arguments with one on each line.
pub(crate) fn words_in_filters(settings: &[u8]) -> Option<BTreeSet<Vec<u8>>> {
    if enables_guard_check(settings) {
        return None;
    }
    let mut words = BTreeSet::new();
    for key in ["HeaderFilterRegex", "-header-filter"] {
        for at in memmem::find_iter(settings, key) {
            let rest = &settings[at + key.len()..];
            let start = rest.iter().position(|byte| !b"\"':= \r\n".contains(byte));
            let is_empty = matches!(rest, [b':', b' ', b'"' | b'\'', b'"' | b'\'', ..]);
            let line = rest[start.unwrap_or(rest.len())..].split(|&byte| byte == b'\n');
            let filter = line.take(usize::from(!is_empty)).flatten().copied();
            words.extend(words_in(&Vec::from_iter(filter))?);
        }
    }
    Some(words)
}

fn words_in(filter: &[u8]) -> Option<Vec<Vec<u8>>> {
    let end = filter.iter().rposition(|byte| !b"\"' \r".contains(byte));
    let mut filter = &filter[..end.map_or(0, |last| last + 1)];
    // An ending such as `\.(h|hpp)$` is about the file's own name.
    if let Some(dot) = memmem::rfind(filter, b"\\.")
        && let [b'(', ending @ .., b')', b'$'] | [ending @ .., b'$'] = &filter[dot + 2..]
        && (ending.iter()).all(|byte| is_letter(byte) || (*byte == b'|' && filter[dot + 2] == b'('))
    {
        filter = filter[..dot].strip_suffix(b"\\").unwrap_or(&filter[..dot]);
    }
    // Anything else may count folders or letters. YAML's `|` and `>` leave the filter to the next lines.
    let is_simple = |byte: &u8| is_letter(byte) || b"/.*()|$- ".contains(byte);
    let is_escaped_dot = |at: usize| filter[at..].starts_with(b"\\.");
    let mut bytes = filter.iter().enumerate();
    (bytes.all(|(at, byte)| is_simple(byte) || is_escaped_dot(at)) && !filter.starts_with(b"|"))
        .then_some(())?;
    let words = filter.split(|byte| !is_letter(byte));
    Some(Vec::from_iter(
        words.filter(|it| !it.is_empty()).map(Vec::from),
    ))
}

/// The last glob in a list of checks that matches a check's name decides.
fn enables_guard_check(settings: &[u8]) -> bool {
    let lines = settings.split(|&byte| byte == b'\n');
    let others = ["WarningsAsErrors", "-warnings-as-errors", "-header-filter"];
    let is_other = |line: &&[u8]| {
        let line = line
            .strip_prefix(b"-")
            .filter(|it| it.starts_with(b"-"))
            .unwrap_or(line);
        (others.iter().chain(&["HeaderFilterRegex", "#"]))
            .any(|key| line.starts_with(key.as_bytes()))
    };
    let globs = (lines.filter(|line| !is_other(line)))
        .flat_map(|line| line.split(|byte| b",=\"' \r".contains(byte)));
    let mut verdicts = globs.filter_map(|glob| {
        let negated = glob.strip_prefix(b"-");
        matches(negated.unwrap_or(glob), GUARD_CHECK).then_some(negated.is_none())
    });
    verdicts.next_back().unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_gives_its_words_unless_more_of_a_path_counts() {
        for (settings, words) in [
            ("Checks: '-*,bugprone-*'\nWarningsAsErrors: '*'", Some("")),
            ("HeaderFilterRegex: ''\nFormatStyle: none", Some("")),
            ("HeaderFilterRegex: '.*\\.(h|hpp)$'", Some("")),
            ("HeaderFilterRegex: \"(src|lib)/.*\"", Some("lib src")),
            ("--header-filter\ninclude/app/\na.c", Some("app include")),
            ("-header-filter=.*\\.hpp", Some("hpp")),
            ("-header-filter=^/[^/]*/src", None),
            ("HeaderFilterRegex: >\n  src", None),
            ("Checks: '*'", None),
            ("--checks=-*,llvm-*", None),
            ("Checks: >\n  *,\n  -llvm-header-guard", Some("")),
        ] {
            let found = words_in_filters(settings.as_bytes());
            let found = found.map(|all| Vec::from_iter(all).join(&b' '));
            assert_eq!(found.as_deref(), words.map(str::as_bytes), "{settings}");
        }
    }
}
