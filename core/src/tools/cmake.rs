//! What is particular to CMake's command line and to its language.

use memchr::memmem;

use crate::base::Path;

/// CMake's own `CTest` module asks like this. Any other use of the command may ask for anything.
const ONLY_HOST_NAME: &[u8] =
    b"cmake_host_system_information(result _ctest_hostname query hostname)";

/// A script in lower case, with no lines of comment, no quotes, and no spacing but one space before a command or an argument.
pub(super) fn plain(script: &[u8]) -> Vec<u8> {
    let mut plain = vec![b' '];
    // `#[[` opens a comment that may end within its line.
    let is_code = |line: &&[u8]| !matches!(line.trim_ascii_start(), [b'#', next, ..] if !b"[]".contains(next));
    let lines = script.split_inclusive(|&byte| byte == b'\n');
    for &byte in lines.filter(is_code).flatten() {
        match byte {
            // A byte order mark may come before the first command.
            b'"' | 0x80.. => {}
            b'(' | b')' => {
                plain.pop_if(|last| *last == b' ');
                plain.push(byte);
            }
            _ if !byte.is_ascii_whitespace() => plain.push(byte.to_ascii_lowercase()),
            _ if matches!(plain.last(), Some(b' ' | b'(')) => {}
            _ => plain.push(b' '),
        }
    }
    while let Some(at) = memmem::find(&plain, ONLY_HOST_NAME) {
        plain.splice(at..at + ONLY_HOST_NAME.len(), *b"site_name()");
    }
    plain
}

/// The build folder that CMake's arguments name, or else the current one.
pub(crate) fn build_folder<'a>(arguments: &[&'a [u8]]) -> &'a [u8] {
    let named = arguments.iter().enumerate().rev().find_map(|(at, word)| {
        match word.strip_prefix(b"-B")? {
            [] => arguments.get(at + 1).copied(),
            [b'=', joined @ ..] | joined => Some(joined),
        }
    });
    named.unwrap_or(b".")
}

/// Each path at which CMake's arguments may say that the project's top script is.
pub(crate) fn top_scripts(arguments: &[&[u8]]) -> Vec<Path> {
    let folders = (arguments.iter()).map(|word| word.strip_prefix(b"-S").unwrap_or(word));
    let folders = folders.filter(|word| !word.is_empty() && !word.starts_with(b"-"));
    Vec::from_iter(folders.map(|folder| Path::new(folder).join("CMakeLists.txt")))
}

#[cfg(test)]
mod tests {
    use crate::tools::{Ask, Language};

    #[test]
    fn only_a_command_asks_for_the_time() {
        for (script, asks) in [
            ("string(TIMESTAMP now)", true),
            ("STRING (\n  \"TIMESTAMP\" now)", true),
            ("set(op TIMESTAMP)\nstring(${op} now)", true),
            ("#[[ a ]] string(TIMESTAMP now)", true),
            ("# string(TIMESTAMP now)", false),
            ("add_library(a timestamp.c)\nmy_string(${a})", false),
        ] {
            let found = Language::CMake.asks(b"", script.as_bytes());
            assert_eq!(found.has(Ask::Clock), asks, "{script}");
        }
    }
}
