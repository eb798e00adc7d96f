//! Tells an ordinary complaint about a source, an option or a symbol from any other failure of a compiler or a linker.
//!
//! Every line has to be of a known form, so a crash, a full disk or a message in another language is never taken for one.

use memchr::memmem;

/// Lines with these say that what was asked for cannot be done.
#[rustfmt::skip]
const ERRORS: &[&str] = &[
    "error: unrecognized ", "error: unknown ", "error: unsupported ", "error: invalid ", "error: bad value", "error: argument unused",
    "error: command-line option", "error: optimization flag", "error: '-W", "error: \u{2018}-W", "error: -W",
    ": undefined reference to ", "error: undefined symbol: ", ": cannot find -l", "error: unable to find library -l",
    ": unrecognized option ", ": unrecognised emulation mode", ": multiple definition of ",
];

/// Lines with these only go with such an error.
#[rustfmt::skip]
const REMARKS: &[&str] = &[
    "In file included from ", ": In ", ": in function ", ": At top level:", ": At global scope:", ": warning: ", ": note: ", ">>> ",
    "warnings being treated as errors", ": Assembler messages:", "compilation terminated.", " error generated.", " errors generated.",
    "ld returned 1 exit status", "linker command failed with exit code 1 ", ": use the --help option",
];

#[derive(PartialEq)]
enum Line {
    Error,
    Remark,
    Other,
}

fn has(line: &[u8], pieces: &[&str]) -> bool {
    (pieces.iter()).any(|piece| memmem::find(line, piece.as_bytes()).is_some())
}

/// What follows `FILE:LINE:` or `FILE:LINE:COLUMN:`.
fn after_position(line: &[u8]) -> Option<&[u8]> {
    let (position, rest) = line.split_at(memmem::find(line, b": ")?);
    let number = &position[memchr::memrchr(b':', position)? + 1..];
    (!number.is_empty() && number.iter().all(u8::is_ascii_digit)).then(|| rest[2..].trim_ascii())
}

/// `next` is the line after it. Older clangs quote a source as it is, with a line of marks below.
fn classify(line: &[u8], next: &[u8]) -> Line {
    let is_quote = line.first().is_none_or(u8::is_ascii_whitespace)
        || [line, next]
            .iter()
            .any(|line| line.contains(&b'^') && line.iter().all(|byte| b" \t~^".contains(byte)));
    let is_missing =
        || line.ends_with(b"No such file or directory") || line.ends_with(b"file not found");
    let starts =
        |rest: &[u8], starts: &[&str]| starts.iter().any(|it| rest.starts_with(it.as_bytes()));
    match after_position(line) {
        Some(rest) if starts(rest, &["error: ", "Error: "]) => Line::Error,
        Some(rest) if starts(rest, &["fatal error: "]) && is_missing() => Line::Error,
        Some(rest) if starts(rest, &["required ", "in ", "Warning: "]) => Line::Remark,
        _ if has(line, ERRORS) => Line::Error,
        _ if is_quote || has(line, REMARKS) => Line::Remark,
        _ => Line::Other,
    }
}

/// Whether a toolchain that failed and printed these `messages` would do so again with the same inputs.
pub fn is_ordinary_failure(messages: &[u8]) -> bool {
    let lines = || messages.split(|&byte| byte == b'\n');
    let pairs = lines().zip(lines().skip(1).chain([&[][..]]));
    let kinds = Vec::from_iter(pairs.map(|(line, next)| classify(line, next)));
    kinds.contains(&Line::Error) && !kinds.contains(&Line::Other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complaint_about_the_input_is_ordinary() {
        const ERROR: &str = "a.c:1:9: error: expected ';'\n    1 | int a\n      |      ^\n";
        for messages in [
            ERROR,
            "a.c:1:10: fatal error: x.h: No such file or directory\ncompilation terminated.\n",
            "a.c:1:10: fatal error: 'x.h' file not found\n#include <x.h>\n         ^~~~~\n1 error generated.\n",
            "gcc: error: unrecognized command-line option '-Wnew'\n",
            "/usr/bin/ld: a.o: in function `main':\na.c:(.text+0x5): undefined reference to `f'\ncollect2: error: ld returned 1 exit status\n",
        ] {
            assert!(is_ordinary_failure(messages.as_bytes()), "{messages}");
        }
        for messages in [
            "a.c:9:1: fatal error: error writing to /tmp/cc1.s: No space left on device\n",
            "a.c:9:1: internal compiler error: Segmentation fault\n",
            "gcc: fatal error: Killed signal terminated program cc1\n",
            "virtual memory exhausted: Cannot allocate memory\n",
            "/usr/bin/ld: final link failed: No space left on device\ncollect2: error: ld returned 1 exit status\n",
            "a.c:1:9: Fehler: expected ';'\n",
        ] {
            for text in [messages.to_owned(), format!("{ERROR}{messages}")] {
                assert!(!is_ordinary_failure(text.as_bytes()), "{text}");
            }
        }
        assert!(!is_ordinary_failure(b""));
    }
}
