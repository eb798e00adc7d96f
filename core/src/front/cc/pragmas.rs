//! Finds `#pragma GCC dependency`, with which a compiler warns if one file is newer than another.

/// Text without this word has no such pragma.
pub(super) const DEPENDENCY: &str = "dependency";

/// Whether `text` may hold the pragma, as a directive or inside `_Pragma`.
pub(super) fn compares_times(text: &[u8]) -> bool {
    memchr::memmem::find_iter(text, DEPENDENCY).any(|start| {
        let mut before = &text[..start];
        loop {
            before = match before {
                [rest @ .., b' ' | b'\t']
                | [rest @ .., b'\\', b'\n']
                | [rest @ .., b'\\', b'\r', b'\n'] => rest,
                [rest @ .., b'*', b'/'] => &rest[..memchr::memmem::rfind(rest, b"/*").unwrap_or(0)],
                _ => return before.ends_with(b"GCC") || before.ends_with(b"clang"),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pragma_is_told_from_the_word() {
        assert!(compares_times(b"#pragma GCC /* x */\t\\\n dependency <a>"));
        assert!(compares_times(br#"_Pragma("clang dependency \"a\"")"#));
        assert!(!compares_times(
            b"// GCC has a dependency on kill_dependency"
        ));
    }
}
