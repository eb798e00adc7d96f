//! Splits Rust source into words, literals and single marks, without its comments.

use memchr::memmem;

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The length of the token, the comment or the blank that `text` starts with.
fn length(text: &[u8]) -> usize {
    let through = |from: usize, end: &[u8]| {
        memmem::find(&text[from..], end).map_or(text.len(), |at| from + at + end.len())
    };
    let hashes = text[1..].iter().take_while(|&&byte| byte == b'#').count();
    match text {
        [b'/', b'/', ..] => through(2, b"\n"),
        [b'/', b'*', ..] => through(2, b"*/"),
        [b'r', ..] if text.get(1 + hashes) == Some(&b'"') => {
            through(2 + hashes, &[b"\"", &text[1..=hashes]].concat())
        }
        [b'"', ..] => {
            let mut at = 1;
            while at < text.len() && text[at] != b'"' {
                at += 1 + usize::from(text[at] == b'\\');
            }
            text.len().min(at + 1)
        }
        [b'\'', b'\\', _, ..] => through(3, b"'"),
        [b'\'', _, b'\'', ..] => 3,
        [b':', b':', ..] | [b'=' | b'!', b'=', ..] | [b'=', b'>', ..] => 2,
        _ => text
            .iter()
            .take_while(|&&byte| is_word(byte))
            .count()
            .max(1),
    }
}

pub(super) fn tokens(mut text: &[u8]) -> Vec<&[u8]> {
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let token;
        (token, text) = text.split_at(length(text));
        if !token[0].is_ascii_whitespace() && !matches!(token, [b'/', b'/' | b'*', ..]) {
            tokens.push(token);
        }
    }
    tokens
}
