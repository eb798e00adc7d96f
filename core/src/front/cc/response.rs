//! Response files: `@name` is replaced by the arguments in that file.

use super::options::not_understood;
use crate::base::Reason;

/// More files than any build uses, so that a file which names itself is refused quickly.
const MAX_FILES: usize = 256;
/// The limit on the size of all the response files together.
pub const MAX_RESPONSE_BYTES: usize = 16 << 20;
/// The limit on the arguments in all the response files together. The longest compiles have some thousands.
const MAX_WORDS: usize = 100_000;

/// Replaces each `@name` by the arguments in that file, which `read` supplies. It may stop once past [`MAX_RESPONSE_BYTES`].
pub fn expand_response_files(
    arguments: &[Vec<u8>],
    mut read: impl FnMut(&[u8]) -> Option<Vec<u8>>,
) -> Result<Vec<Vec<u8>>, Reason> {
    let mut pending: Vec<Vec<u8>> = arguments.iter().rev().cloned().collect();
    let mut expanded = Vec::with_capacity(pending.len());
    let (mut files, mut bytes, mut count) = (0, 0, 0);
    while let Some(argument) = pending.pop() {
        let Some(name) = argument.strip_prefix(b"@") else {
            expanded.push(argument);
            continue;
        };
        let refuse = |why: &str| not_understood(&argument, why);
        let within = |found: usize, most: usize, what: &str| match found > most {
            true => Err(refuse(&format!("leads to more than {most} {what}"))),
            false => Ok(()),
        };
        files += 1;
        within(files, MAX_FILES, "response files")?;
        let text = read(name).ok_or_else(|| refuse("is not a file that can be read"))?;
        bytes += text.len();
        within(bytes, MAX_RESPONSE_BYTES, "bytes of response files")?;
        let words = split(&text).ok_or_else(|| {
            refuse("holds text that compilers or their versions would split differently")
        })?;
        count += words.len();
        within(count, MAX_WORDS, "arguments")?;
        pending.extend(words.into_iter().rev());
    }
    Ok(expanded)
}

/// Splits on blanks, with quotes and backslashes, and stops once past [`MAX_WORDS`]. `None` where compilers
/// or their versions disagree: an empty or unfinished word, a byte-order mark, an unusual control character, or a
/// backslash that a shell would keep or take as joining two lines. New versions of gcc read those as a shell does.
fn split(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    if matches!(text, [0xef | 0xfe | 0xff, ..]) || text.iter().any(|b| matches!(b, 0 | 11 | 12)) {
        return None;
    }
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while words.len() <= MAX_WORDS
        && let Some(byte) = bytes.next()
    {
        match (byte, quote) {
            (b'\\', _) => match (quote, bytes.next()?) {
                (_, b'\r' | b'\n') => return None,
                (None, next) | (Some(b'"'), next @ (b'"' | b'\\' | b'$' | b'`')) => {
                    word.get_or_insert_default().push(next)
                }
                _ => return None,
            },
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) => {
                word.get_or_insert_default();
                quote = Some(byte);
            }
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    (quote.is_none() && words.iter().all(|word| !word.is_empty())).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(files: &[(&str, &str)]) -> Result<Vec<String>, Reason> {
        let read = |name: &[u8]| {
            let found = files.iter().find(|file| file.0.as_bytes() == name);
            found.map(|file| file.1.into())
        };
        let words = expand_response_files(&[b"-c".into(), b"@a".into(), b"z".into()], read)?;
        Ok(words.into_iter().flat_map(String::from_utf8).collect())
    }

    #[test]
    fn nested_files_keep_their_position_and_their_quotes_are_read() {
        let words = expand(&[("a", "-DA='x y'\n@b -I\"q\\\"\""), ("b", "one\\ two")]);
        assert_eq!(words.unwrap(), ["-c", "-DA=x y", "one two", "-Iq\"", "z"]);
    }

    #[test]
    fn a_loop_a_missing_file_and_doubtful_text_are_refused() {
        for text in [
            "@a",
            "@missing",
            "''",
            "'open",
            "end\\",
            "\u{feff}-c",
            r"'a\n'",
            r"'a\\'",
            r#""a\n""#,
            "a\\\nb",
        ] {
            assert!(expand(&[("a", text)]).is_err(), "{text}");
        }
    }
}
