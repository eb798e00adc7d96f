//! Finds a project's own code that takes an absolute path apart, measures it or encodes it. No search of a result finds such a path.
//!
//! A path is followed through the variables of one script, whatever the order of its statements.

use std::collections::BTreeSet;

use memchr::memmem;

use super::languages::Language;
use super::words::whole_words;
use crate::base::pattern::matches;

pub(crate) fn takes_path_apart(language: Language, script: &[u8]) -> bool {
    match language {
        Language::CMake => in_cmake(&super::cmake::plain(script)),
        Language::Python | Language::Node | Language::Ruby | Language::Perl => in_lines(script),
        Language::Shell => in_shell(script),
        _ => false,
    }
}

/// Whether the current folder goes into a pipe, other than to be tested by grep. Autoconf passes it through too many variables for
/// those to be followed.
fn in_shell(script: &[u8]) -> bool {
    let ends = ["pwd", "PWD"]
        .into_iter()
        .flat_map(|it| whole_words(script, it));
    ends.map(|at| &script[at + "pwd".len()..]).any(|rest| {
        let is_filler = |byte: &&u8| b" -PL\"')}`".contains(byte);
        let rest = &rest[rest.iter().take_while(is_filler).count()..];
        let next = rest.strip_prefix(b"|").map(<[u8]>::trim_ascii_start);
        next.is_some_and(|next| !next.starts_with(b"|") && !next.starts_with(b"grep "))
    })
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (text.split(|byte| !is_in_name(byte))).filter(|name| !name.is_empty())
}

/// Calls `pass` until it adds no name, or finds what it looks for.
fn until_settled<'a>(mut pass: impl FnMut(&mut BTreeSet<&'a [u8]>) -> bool) -> bool {
    /// A longer chain of variables counts as a find, so that the time stays in proportion to the script.
    const MOST_PASSES: usize = 8;
    let mut holders = BTreeSet::new();
    for _ in 0..MOST_PASSES {
        let known = holders.len();
        if pass(&mut holders) {
            return true;
        } else if holders.len() == known {
            return false;
        }
    }
    true
}

/// Names that give an absolute path in the checkout.
const SOURCES: &[u8] = b"{abspath,realpath,resolve,absolute,getcwd,cwd,pwd,__file__,__dirname,__filename,__dir__,__FILE__,expand_path,abs_path}";
/// Names that make something else of a text.
const DISSECTORS: &[u8] = b"{upper,lower,upcase,downcase,uc,lc,toUpperCase,toLowerCase,replace,replaceAll,gsub,sub,translate,len,length,split,slice,substring,\
    encode,quote,quote_plus,encodeURI*,btoa,b64encode,hash,md5*,sha[0-9]*,crc32,uuid[35],update}";
/// What these give is a file's content or a module, and not its path.
const READERS: &[u8] =
    b"{open,read*,load*,require,import*,listdir,exists*,run,check_output,exec*,spawn*,Promise}";

fn in_lines(script: &[u8]) -> bool {
    let has = |text: &[u8], pattern: &[u8]| names(text).any(|name| matches(pattern, name));
    let lines = script.split(|byte| b"\n;".contains(byte));
    let mut lines = Vec::from_iter(lines.map(|line| (line, false, false)));
    // Most scripts have no such name, and matching every word would be slow.
    let hints = ["path", "resolve", "absolute", "wd", "__"];
    for (line, has_source, _) in &mut lines {
        let is_hinted = hints
            .iter()
            .any(|it| memmem::find(line, it.as_bytes()).is_some());
        *has_source = is_hinted && has(line, SOURCES);
    }
    lines.iter().any(|line| line.1)
        && until_settled(|holders| {
            for (line, has_source, is_done) in &mut lines {
                if *is_done || !(*has_source || names(line).any(|name| holders.contains(name))) {
                    continue;
                }
                *is_done = true;
                if has(line, READERS) {
                    continue;
                } else if has(line, DISSECTORS) {
                    return true;
                }
                let left = memchr::memchr(b'=', line).map(|at| &line[..at]);
                holders.extend(
                    left.filter(|it| !it.contains(&b'('))
                        .and_then(|it| names(it).last()),
                );
            }
            false
        })
}

/// The variables in which CMake gives a folder that may be the checkout or the build folder itself.
const FOLDERS: &[u8] = b"{*_source_dir,*_binary_dir,cmake_current_list_dir,cmake_current_function_list_dir,cmake_home_directory,pwd}";
/// These keep a path whole.
const JOINERS: &[u8] = b"{append,prepend,concat,join,strip,configure,compare}";

/// `script` is in its [plain form](super::cmake::plain).
fn in_cmake(script: &[u8]) -> bool {
    let calls = script.split(|&byte| byte == b')').filter_map(|call| {
        let (before, arguments) = call.split_at(memchr::memchr(b'(', call)?);
        let arguments = arguments[1..].split(|byte| b" (".contains(byte));
        Some((names(before).last()?, Vec::from_iter(arguments)))
    });
    let calls = Vec::from_iter(calls);
    let is_path = |name: &[u8], holders: &BTreeSet<&[u8]>| {
        holders.contains(name) || name == b"cmake_current_list_file" || matches(FOLDERS, name)
    };
    until_settled(|holders| {
        for (command, arguments) in &calls {
            let has_path = |word: &[u8]| names(word).any(|name| is_path(name, holders));
            // The last part of a path that goes on into the checkout is the same in every checkout.
            let may_be_top = |word: &[u8]| {
                has_path(word)
                    && (!word.contains(&b'/') || word.ends_with(b"/") || word.ends_with(b"."))
            };
            let mentions = |end: &[u8]| arguments.iter().any(|it| memmem::find(it, end).is_some());
            let Some(at) = arguments.iter().position(|word| has_path(word)) else {
                continue;
            };
            let holder = match (*command, &arguments[..]) {
                (b"get_filename_component", [_, path, part, ..])
                    if part.starts_with(b"name") || part.ends_with(b"ext") =>
                {
                    match may_be_top(path) {
                        true => return true,
                        false => continue,
                    }
                }
                (b"cmake_path", [b"get", _, b"parent_path", .., last]) => last,
                (b"cmake_path", [b"get" | b"hash", ..]) => return true,
                (b"cmake_path", [b"relative_path", ..]) | (b"file", [b"relative_path", ..]) => {
                    match mentions(b"binary_dir")
                        && (mentions(b"source_dir") || mentions(b"list_dir"))
                    {
                        true => return true,
                        false => continue,
                    }
                }
                // This takes the path out of another text.
                (b"string", [b"replace", ..]) if at == 1 => continue,
                (b"string", [way, name, ..]) if matches(JOINERS, way) => name,
                (b"string", _) => return true,
                (b"if" | b"elseif" | b"while", _) => {
                    let is_matched = |pair: &[&[u8]]| has_path(pair[0]) && pair[1] == b"matches";
                    match arguments.windows(2).any(is_matched) {
                        true => return true,
                        false => continue,
                    }
                }
                (b"set" | b"get_filename_component", [name, ..]) => name,
                (b"cmake_path", [_, name, ..]) => name,
                (
                    b"file",
                    [
                        b"real_path" | b"to_cmake_path" | b"to_native_path",
                        _,
                        name,
                        ..,
                    ],
                ) => name,
                _ => continue,
            };
            holders.insert(holder);
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_followed_to_what_takes_it_apart() {
        use Language::{CMake, Node, Python, Shell};
        for (language, script, is_taken_apart) in [
            (CMake, "string(LENGTH \"${CMAKE_SOURCE_DIR}/\" size)", true),
            (
                CMake,
                "set(top ${PROJECT_SOURCE_DIR})\nstring(MD5 id ${top})",
                true,
            ),
            (
                CMake,
                "get_filename_component(n ${CMAKE_BINARY_DIR} NAME)",
                true,
            ),
            (
                CMake,
                "get_filename_component(up ${CMAKE_CURRENT_LIST_FILE} DIRECTORY)\ncmake_path(GET up FILENAME n)",
                true,
            ),
            (
                CMake,
                "file(RELATIVE_PATH r ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR})",
                true,
            ),
            (
                CMake,
                "if(CMAKE_BINARY_DIR MATCHES \"[Dd]ebug\")\nendif()",
                true,
            ),
            (
                CMake,
                "if(CMAKE_SOURCE_DIR STREQUAL CMAKE_BINARY_DIR)\nendif()",
                false,
            ),
            (
                CMake,
                "get_filename_component(n ${CMAKE_SOURCE_DIR}/a.c NAME_WE)",
                false,
            ),
            (
                CMake,
                "string(REPLACE \"${CMAKE_SOURCE_DIR}/\" \"\" short ${file})\nstring(TOUPPER ${short} n)",
                false,
            ),
            (
                CMake,
                "file(READ ${CMAKE_SOURCE_DIR}/v.h text)\nstring(REGEX MATCH [0-9]+ v ${text})",
                false,
            ),
            (Python, "p = os.path.abspath(out)\nguard = p.upper()", true),
            (
                Python,
                "here = Path(__file__).parent\ntext = (here / 'a').read_text()\ntext.split()",
                false,
            ),
            (Shell, "v=`pwd | sed 's/.*-//'`", true),
            (Shell, "id=$(echo \"$PWD\" | md5sum)", true),
            (
                Shell,
                "top=`cd $src && pwd` || exit; pwd -P | grep -q lib",
                false,
            ),
            (Node, "const id = encodeURIComponent(process.cwd())", true),
            (
                Node,
                "const out = path.resolve(__dirname, 'dist'); names.length",
                false,
            ),
        ] {
            let found = takes_path_apart(language, script.as_bytes());
            assert_eq!(found, is_taken_apart, "{script}");
        }
    }
}
