//! What is left of a header once its comments and its unused macros are taken out.
//!
//! Code keeps its lines and columns, since warnings and debug information depend on them. In doubt, text is kept.

use memchr::memmem::find;
use rustc_hash::FxHashMap;

use crate::base::{Digest, Fields};

/// Past this column gcc stops counting the columns of a line.
const LONG_LINE: usize = 4000;
/// Directives that mean the same on any line.
const MOVABLE: &[&[u8]] = &[b"define", b"undef", b"if", b"el", b"endif", b"include"];
/// The marks that change the direction of text, about which gcc warns.
const DIRECTION_MARKS: [char; 12] = [
    '\u{61c}', '\u{200e}', '\u{200f}', '\u{202a}', '\u{202b}', '\u{202c}', '\u{202d}', '\u{202e}',
    '\u{2066}', '\u{2067}', '\u{2068}', '\u{2069}',
];

/// A line as the preprocessor sees it. A comment or a backslash may carry it over several lines of the file.
#[derive(Debug, Default)]
struct Line<'a> {
    number: usize,
    whole: &'a [u8],
    /// From the start of the line to the end of its last token, or of a comment that a compiler reads.
    code: &'a [u8],
    has_tokens: bool,
    has_read_comment: bool,
    /// For a directive, its name.
    directive: Option<&'a [u8]>,
    defines: Option<&'a [u8]>,
}

/// What a word of the code is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Word {
    /// The name after `#define`.
    Defined,
    /// A parameter of the macro that its line defines.
    Parameter,
    Token,
}

type EachWord<'e, 'a> = &'e mut dyn FnMut(&'a [u8], Word);

pub(super) struct Layout<'a> {
    text: &'a [u8],
    lines: Vec<Line<'a>>,
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_word(byte))
        .filter(|word| !word.is_empty())
}

fn indent(line: &[u8]) -> &[u8] {
    &line[..line.len() - line.trim_ascii_start().len()]
}

/// Whether a warning could depend on this comment's text.
fn is_read(comment: &[u8]) -> bool {
    let lower = comment.to_ascii_lowercase();
    (find(&lower, b"fall").is_some() && find(&lower, b"thr").is_some())
        || find(&comment[1..], b"/*").is_some()
        || !str::from_utf8(comment).is_ok_and(|text| !text.contains(DIRECTION_MARKS))
}

/// Whether compilers or their options differ in where this text's lines and comments end.
fn is_unclear(text: &[u8]) -> bool {
    let is_odd_line = |line: &[u8]| {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let trimmed = line.trim_ascii_end();
        let splits_token = |before: &[u8]| before.last().is_some_and(|byte| b"/*\\".contains(byte));
        line.len() > LONG_LINE
            || memchr::memchr2(b'\r', 0, line).is_some()
            || trimmed.strip_suffix(b"\\").is_some_and(|before| {
                trimmed.len() < line.len() || splits_token(before) || find(before, b"//").is_some()
            })
    };
    let is_trigraph = |at: usize| {
        text.get(at + 2)
            .is_some_and(|byte| b"=/'()!<>-?".contains(byte))
    };
    memchr::memmem::find_iter(text, "??").any(is_trigraph)
        || text.split(|&byte| byte == b'\n').any(is_odd_line)
}

/// The length of the comment that `rest` starts with.
fn comment_length(rest: &[u8]) -> Option<usize> {
    match rest {
        [b'/', b'*', body @ ..] => Some(find(body, b"*/").map_or(rest.len(), |end| end + 4)),
        [b'/', b'/', ..] => Some(memchr::memchr(b'\n', rest).unwrap_or(rest.len())),
        _ => None,
    }
}

fn splice_length(rest: &[u8]) -> Option<usize> {
    [&b"\\\n"[..], b"\\\r\n"]
        .iter()
        .find(|splice| rest.starts_with(splice))
        .map(|splice| splice.len())
}

/// The length of the word, number, literal or other byte that `rest` starts with.
fn token_length(rest: &[u8]) -> usize {
    let mut at = 1;
    if let quote @ (b'"' | b'\'') = rest[0] {
        // A quote that is not closed, as in a comment under `#if 0`, ends with its line.
        while let Some(&byte) = rest.get(at).filter(|&&byte| byte != b'\n') {
            at += splice_length(&rest[at..]).unwrap_or(1 + usize::from(byte == b'\\'));
            if byte == quote {
                break;
            }
        }
    } else if is_word(&rest[0]) {
        let is_separator = |at: usize| {
            rest[0].is_ascii_digit() && matches!(&rest[at..], [b'\'', next, ..] if is_word(next))
        };
        while rest.get(at).is_some_and(is_word) || is_separator(at) {
            at += 1;
        }
        if let (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', raw @ ..]) = rest.split_at(at) {
            let delimiter = raw.split(|&byte| byte == b'(').next().unwrap_or_default();
            let end = [b")", delimiter, b"\""].concat();
            at = find(raw, &end).map_or(rest.len(), |start| at + 1 + start + end.len());
        }
    }
    at.min(rest.len())
}

impl<'a> Layout<'a> {
    /// Calls `each` with every word of the code, apart from the names of directives other than `#embed`.
    pub(super) fn new(text: &'a [u8], each: EachWord<'_, 'a>) -> Self {
        let (mut lines, mut at, mut number) = (Vec::new(), 0, 1);
        while at < text.len() {
            let line = Line::read(&text[at..], number, each);
            at += line.whole.len() + 1;
            number += memchr::memchr_iter(b'\n', line.whole).count() + 1;
            lines.push(line);
        }
        Self { text, lines }
    }

    fn definitions(&self) -> FxHashMap<&'a [u8], Vec<&'a [u8]>> {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for line in &self.lines {
            (line.defines.into_iter())
                .for_each(|name| all.entry(name).or_default().push(line.code));
        }
        all
    }

    pub(super) fn defines(&self, name: &[u8]) -> bool {
        self.lines.iter().any(|line| line.defines == Some(name))
    }

    /// The macros that `new` defines otherwise than this text does.
    pub(super) fn macros_changed_in(&self, new: &Self) -> Vec<&'a [u8]> {
        let (old, new) = (self.definitions(), new.definitions());
        let added = new.keys().filter(|name| !old.contains_key(*name));
        let changed = old.keys().filter(|name| new.get(*name) != old.get(*name));
        changed.chain(added).copied().collect()
    }

    /// Whether `new` has only other numbers or plain strings as the values of some macros, of which no compiler would warn.
    pub(super) fn differs_only_in_constants(&self, new: &Self) -> bool {
        let is_constant = |line: &Line| {
            let value = line.defines.and_then(|name| {
                let rest = line.whole.strip_prefix(b"#define ")?.strip_prefix(name)?;
                Some(rest.strip_prefix(b" ")?.trim_ascii())
            });
            let is_plain =
                |byte: &u8| byte.is_ascii_alphanumeric() || b" .,:+-_()/@".contains(byte);
            match value {
                Some([b'"', text @ .., b'"']) => text.iter().all(is_plain),
                Some(number) => !number.is_empty() && number.iter().all(u8::is_ascii_digit),
                None => false,
            }
        };
        let mut pairs = self.lines.iter().zip(&new.lines);
        self.lines.len() == new.lines.len()
            && self.text.last() == new.text.last()
            && pairs.all(|(old, new)| {
                old.whole == new.whole
                    || (old.defines == new.defines && is_constant(old) && is_constant(new))
            })
    }

    /// A hash of what a compiler can make use of, if nothing names the `unused` macros. `has_checksum` says that the object has one
    /// of each file with code in it.
    pub(super) fn digest(&self, unused: &[&[u8]], has_checksum: bool) -> Digest {
        let is_code = |line: &Line| line.has_tokens && !line.is_movable();
        if is_unclear(self.text) || (has_checksum && self.lines.iter().any(is_code)) {
            return Digest::of(self.text);
        }
        let (mut fields, mut dropped, mut follows_comment) = (Fields::default(), Vec::new(), false);
        for line in &self.lines {
            // A directive parts a fall-through comment from its label.
            let is_unused =
                !follows_comment && line.defines.is_some_and(|name| unused.contains(&name));
            if line.code.is_empty() || is_unused {
                let texts = line.whole.split(|&byte| byte == b'\n');
                dropped.extend(
                    texts
                        .filter(|text| !text.trim_ascii().is_empty())
                        .map(indent),
                );
                continue;
            }
            follows_comment = line.has_read_comment;
            let number = if line.is_movable() {
                0
            } else {
                line.number as u64
            };
            fields.push(number.to_le_bytes()).push(line.code);
            if line.has_tokens && line.directive.is_none() {
                // For `-Wmisleading-indentation`, gcc looks for any line that is less indented than the code around it.
                dropped.retain(|before| !before.starts_with(indent(line.code)));
                dropped.dedup();
                fields.push_all(std::mem::take(&mut dropped));
            }
        }
        fields.digest("autocache 5 layout")
    }
}

impl<'a> Line<'a> {
    /// Reads the line that `text` starts with.
    fn read(text: &'a [u8], number: usize, each: EachWord<'_, 'a>) -> Self {
        let (mut parameters, mut is_in_list) = (Vec::new(), false);
        let (mut line, mut at, mut tokens) = (
            Self {
                number,
                ..Self::default()
            },
            0,
            0,
        );
        while let rest @ [first, ..] = &text[at..]
            && *first != b'\n'
        {
            if let Some(length) = splice_length(rest).or(first.is_ascii_whitespace().then_some(1)) {
                at += length;
            } else if let Some(length) = comment_length(rest) {
                // In `#include <a//b>` this is no comment.
                let may_be_name = line.directive.is_some() && !text[at - 1].is_ascii_whitespace();
                at += length;
                if may_be_name || is_read(&rest[..length]) {
                    (line.code, line.has_read_comment) = (&text[..at], true);
                }
            } else {
                let token = &rest[..token_length(rest)];
                match (tokens, line.directive) {
                    (0, _) if token == b"#" => line.directive = Some(b""),
                    (1, Some(_)) => {
                        line.directive = Some(token);
                        (token == b"embed").then(|| each(token, Word::Token));
                    }
                    (2, Some(b"define")) => {
                        line.defines = Some(token);
                        is_in_list = rest.get(token.len()) == Some(&b'(');
                        each(token, Word::Defined);
                    }
                    _ if is_in_list || parameters.contains(&token) => {
                        parameters.extend(words(token).filter(|_| is_in_list));
                        is_in_list &= token != b")";
                        each(token, Word::Parameter);
                    }
                    _ => words(token).for_each(|word| each(word, Word::Token)),
                }
                (at, tokens) = (at + token.len(), tokens + 1);
                (line.code, line.has_tokens) = (&text[..at], true);
            }
        }
        Self {
            whole: &text[..at],
            ..line
        }
    }

    fn is_movable(&self) -> bool {
        self.directive
            .is_some_and(|name| MOVABLE.iter().any(|start| name.starts_with(start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_alike(old: &str, new: &str, has_checksum: bool) -> bool {
        let mut used = vec![&b"USED"[..]];
        let mut note = |word, role| used.extend((role == Word::Token).then_some(word));
        let [old, new] = [old, new].map(|text| Layout::new(text.as_bytes(), &mut note));
        let mut unused = old.macros_changed_in(&new);
        unused.retain(|name| !used.contains(name));
        old.digest(&unused, has_checksum) == new.digest(&unused, has_checksum)
    }

    #[test]
    fn comments_and_unused_macros_do_not_count() {
        for (old, new) in [
            ("/* a */\nint x; // b\n", "/* longer */\nint x;\n// more\n"),
            (
                "#define A 1\n#define USED 1\n",
                "\n\n#define USED 1 /* é */\n#define B\n",
            ),
            (
                "int x = 1'000; // it's\r\n",
                "int x = 1'000; // \\param\r\n",
            ),
            ("  /* a\n   * b */\n  f();\n", "  // c\n  // d\n  f();\n"),
        ] {
            assert!(is_alike(old, new, false), "{old}");
        }
        assert!(is_alike("#define USED // a\n", "#define USED // b\n", true));
        assert!(!is_alike("int x; // a\n", "int x; // b\n", true));
    }

    #[test]
    fn whatever_a_compiler_may_notice_counts() {
        for (old, new) in [
            ("int x;\n", "\nint x;\n"),
            ("int x;\n", "/**/ int x;\n"),
            ("#define USED 1\n", "#define USED 2\n"),
            (
                "#define A 1\n_Pragma(\"push_macro(\\\"A\\\")\")",
                "#define A 2\n_Pragma(\"push_macro(\\\"A\\\")\")",
            ),
            ("f(); // fall through\ncase 1:", "f(); // go on\ncase 1:"),
            ("// FALLTHRU\n\ncase 1:", "// FALLTHRU\n#define A\ncase 1:"),
            ("  // a\n  f();", "// a\n  f();"),
            ("/* a */", "/* /* a */"),
            ("// a\n", "// \u{202e}\n"),
            ("// a \\\nb // c\n", "// a\nb // c\n"),
            ("// a ??/\n", "// b ??/\n"),
            ("s = \"// a\";", "s = \"// b\";"),
            ("s = R\"x(\n// a\n)x\";", "s = R\"x(\n// b\n)x\";"),
            ("#include <a//b>\n", "#include <a//c>\n"),
            ("#line 1\n\nint x;", "\n#line 1\nint x;"),
        ] {
            assert!(!is_alike(old, new, false), "{old}");
        }
    }
}
