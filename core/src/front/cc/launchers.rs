//! Other compiler caches, and this one, where a build has stacked them.

use super::driver::words_of;
use crate::base::pattern::matches_any;
use crate::tools::{COMPILER_CACHES, Family, recognise};

/// With one of these, ccache starts another program than the compiler that it is given.
const REDIRECT_CCACHE: [&str; 3] = ["CCACHE_PREFIX", "CCACHE_COMPILER", "CCACHE_CC"];

/// Whether the program at `path` is a compiler cache. A link to one is no compiler, and would find our link on PATH again.
pub fn is_cache(path: &[u8]) -> bool {
    matches!(words_of(path)[..], [name] if matches_any(&["autocache", COMPILER_CACHES], name))
}

/// How many of the first `words` only put a cache in front of a compiler, so that leaving them out changes no result.
pub fn launcher_words(words: &[&[u8]], is_set: impl Fn(&str) -> bool) -> Option<usize> {
    let first = words.first().filter(|first| is_cache(first))?;
    let count = match words_of(first)[..] {
        [b"autocache"] if matches!(words.get(1..3)?, [b"cc", [first, ..]] if *first != b'-') => 2,
        [b"autocache"] => recognise(&words[1..2])
            .filter(|tool| matches!(tool.family, Family::Driver | Family::Rustc))
            .map(|_| 1)?,
        [b"ccache"] if REDIRECT_CCACHE.into_iter().any(is_set) => return None,
        _ => 1,
    };
    // ccache takes its own options, and settings as `key=value`, before the compiler.
    let next = words.get(count)?;
    (!next.starts_with(b"-") && !next.contains(&b'=')).then_some(count)
}
