//! What Rust sources show of their use of a variable that holds a path.

use memchr::memmem;

const INCLUDES: [&str; 3] = ["include", "include_str", "include_bytes"];

/// Whether each mention of the variable `name` in `source` is in `include!(concat!(env!("NAME"), …))` or the like.
pub(super) fn only_includes(source: &[u8], name: &[u8]) -> bool {
    memmem::find_iter(source, &[b"\"", name, b"\""].concat()).all(|at| {
        let before = source[..at]
            .iter()
            .rev()
            .filter(|byte| !byte.is_ascii_whitespace());
        let mut before = Vec::from_iter(before.take(100).copied());
        before.reverse();
        let before = String::from_utf8_lossy(&before)
            .replace("::core::", "")
            .replace("::std::", "");
        let call = before.strip_suffix("!(concat!(env!(");
        call.is_some_and(|call| INCLUDES.iter().any(|name| call.ends_with(name)))
    })
}
