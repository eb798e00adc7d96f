//! Finds a project's own code that takes an absolute path apart, measures it or encodes it. No search of a result finds such a path.
//!
//! A path is followed through the variables of one script, whatever the order of its statements.

use std::collections::BTreeSet;

use memchr::memmem;

use super::languages::{Language, line_at, without_autotools};
use super::words::{is_letter, whole_words};
use crate::base::pattern::matches;

pub(crate) fn takes_path_apart(language: Language, script: &[u8]) -> bool {
    match language {
        Language::CMake => in_cmake(&super::cmake::plain(script)),
        Language::Python | Language::Node | Language::Ruby | Language::Perl => in_lines(script),
        Language::Shell => in_shell(&without_autotools(script)),
        _ => false,
    }
}

/// Whether the current folder goes into a pipe, other than to be tested by grep, or into a variable whose length or last part is
/// taken. Autoconf passes it through too many variables for more of those to be followed.
fn in_shell(script: &[u8]) -> bool {
    let mut starts = (["pwd", "PWD"].into_iter()).flat_map(|it| whole_words(script, it));
    let mut holders = BTreeSet::new();
    let is_piped = starts.any(|at| {
        let before = &script[line_at(script, at).start..at];
        let left = memchr::memchr(b'=', before).map(|end| &before[..end]);
        holders.extend(left.and_then(|left| names(left).last()));
        let is_filler = |byte: &&u8| b" -PL\"')}`".contains(byte);
        let rest = &script[at + "pwd".len()..];
        let rest = &rest[rest.iter().take_while(is_filler).count()..];
        let next = rest.strip_prefix(b"|").map(<[u8]>::trim_ascii_start);
        next.is_some_and(|next| !next.starts_with(b"|") && !next.starts_with(b"grep "))
    });
    let uses = ["${#", "basename $", "basename \"$"].into_iter();
    let mut ends = uses.flat_map(|it| memmem::find_iter(script, it).map(|at| at + it.len()));
    is_piped
        || ends.any(|at| {
            names(&script[at..])
                .next()
                .is_some_and(|it| holders.contains(it))
        })
}

fn names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (text.split(|byte| !is_letter(byte))).filter(|name| !name.is_empty())
}

/// Calls `pass` until it adds no name, or finds what it looks for.
fn until_settled<T>(mut pass: impl FnMut(&mut BTreeSet<T>) -> bool) -> bool {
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
    encode,quote,quote_plus,encodeURI*,btoa,b64encode,hash,md5*,sha[0-9]*,crc32,uuid[35],update,escape,ljust,rjust,center,padStart,padEnd}";
/// These count anywhere in a script that has such a path, since it often comes to them through a function or a loop.
const ENCODERS: [&str; 9] = [
    "hashlib",
    "createHash",
    "Digest::",
    "crc32",
    "uuid5",
    "base64",
    "btoa",
    ".parts",
    "fnmatch",
];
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
    let is_path =
        |(line, has_source, _): &(&[u8], bool, bool)| *has_source && !has(line, b"Promise");
    let is_encoder = |word: &&str| memmem::find(script, word.as_bytes()).is_some();
    let is_padded = |line: &[u8]| {
        line.windows(3)
            .any(|it| matches!(it, [b':', b'<' | b'>' | b'^', b'1'..=b'9' | b'{']))
    };
    if lines.iter().any(is_path) && ENCODERS.iter().any(is_encoder) {
        return true;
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
                } else if has(line, DISSECTORS) || is_padded(line) {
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

/// These count anywhere in a script, since a path often comes to them through a function or a property.
const MEASURES: &[u8] = b"{length,md5,sha[0-9]*,hex,uuid,size}";

/// What a variable of CMake may hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    /// A path that goes on into the checkout, so that its last part is the same in every checkout.
    Inside,
    /// The checkout, the build folder, or a folder above them.
    Top,
}

type Holders<'a> = BTreeSet<(&'a [u8], Holds)>;

/// What an argument may be, if it has a path.
fn held_by(word: &[u8], holders: &Holders) -> Option<Holds> {
    let of_name = |name: &[u8]| {
        let is_given = name == b"cmake_current_list_file" || matches(FOLDERS, name);
        let mut kinds = [Holds::Top, Holds::Inside].into_iter();
        kinds.find(|&kind| is_given || holders.contains(&(name, kind)))
    };
    let held = names(word).filter_map(of_name).max()?;
    Some(match word {
        [.., b'/' | b'.'] => Holds::Top,
        _ if word.contains(&b'/') => Holds::Inside,
        _ => held,
    })
}

/// The variable to which a command gives an absolute path, whether or not it was given one.
fn made_absolute<'a>(command: &[u8], arguments: &[&'a [u8]]) -> Option<(&'a [u8], Holds)> {
    let names_folder =
        |word: &&[u8]| word.ends_with(b"source_dir") || word.ends_with(b"binary_dir");
    match (command, arguments) {
        (b"file", [b"glob" | b"glob_recurse", name, rest @ ..])
            if !rest.contains(&&b"relative"[..]) =>
        {
            Some((name, Holds::Inside))
        }
        (b"get_filename_component", [name, path, b"absolute" | b"realpath", ..])
        | (b"file", [b"real_path", path, name, ..]) => match path {
            [] | [.., b'/' | b'.'] => Some((name, Holds::Top)),
            _ => Some((name, Holds::Inside)),
        },
        // This is `get_property`, `get_target_property` and their like.
        ([b'g', b'e', b't', .., b't', b'y'], [name, rest @ ..])
            if rest.last().is_some_and(names_folder) =>
        {
            Some((name, Holds::Top))
        }
        _ => None,
    }
}

/// `script` is in its [plain form](super::cmake::plain).
fn in_cmake(script: &[u8]) -> bool {
    let calls = script.split(|&byte| byte == b')').filter_map(|call| {
        let (before, arguments) = call.split_at(memchr::memchr(b'(', call)?);
        let arguments = arguments[1..].split(|byte| b" (".contains(byte));
        Some((names(before).last()?, Vec::from_iter(arguments)))
    });
    let calls = Vec::from_iter(calls);
    let measures = |(command, arguments): &(&[u8], Vec<&[u8]>)| {
        matches!(*command, b"string" | b"file") && matches(MEASURES, arguments[0])
    };
    calls.iter().any(measures)
        || until_settled(|holders: &mut Holders| {
            calls.iter().any(|(command, arguments)| {
                holders.extend(made_absolute(command, arguments));
                follow_in_cmake(command, arguments, holders)
            })
        })
}

/// Adds the variable that a command passes a path on to. Returns whether the command takes a path apart instead.
fn follow_in_cmake<'a>(command: &[u8], arguments: &[&'a [u8]], holders: &mut Holders<'a>) -> bool {
    let held = Vec::from_iter(arguments.iter().map(|word| held_by(word, holders)));
    let Some(mut kind) = held.iter().copied().max().flatten() else {
        return false;
    };
    let mentions = |end: &[u8]| arguments.iter().any(|it| memmem::find(it, end).is_some());
    let holder = match (command, arguments) {
        (b"get_filename_component", [_, _, part, ..])
            if part.starts_with(b"name") || part.ends_with(b"ext") =>
        {
            return held[1] == Some(Holds::Top);
        }
        (b"get_filename_component", [name, _, b"directory" | b"path", ..])
        | (b"cmake_path", [b"get", _, b"parent_path", .., name]) => {
            kind = Holds::Top;
            name
        }
        (b"cmake_path", [b"get", _, b"filename" | b"stem" | b"extension", ..]) => {
            return held[1] == Some(Holds::Top);
        }
        (b"cmake_path", [b"get" | b"hash", ..]) => return true,
        (b"cmake_path" | b"file", [b"relative_path", ..]) => {
            let is_elsewhere = arguments.iter().any(|it| it.starts_with(b"/"))
                || mentions(b"cmake_install_")
                || mentions(b"env{");
            return is_elsewhere
                || (mentions(b"binary_dir") && (mentions(b"source_dir") || mentions(b"list_dir")));
        }
        // This takes the path out of another text.
        (b"string", [b"replace", ..]) if held.get(1).is_some_and(Option::is_some) => return false,
        (b"string", [way, name, ..]) if matches(JOINERS, way) => name,
        (b"string", _) | (b"list", [b"filter" | b"transform", ..]) => return true,
        (b"if" | b"elseif" | b"while", _) => {
            let mut pairs = held.iter().zip(&arguments[1..]);
            return pairs.any(|(held, next)| held.is_some() && *next == b"matches");
        }
        (b"set" | b"get_filename_component" | b"foreach", [name, ..])
        | (b"cmake_path", [_, name, ..])
        | (b"list", [b"append" | b"prepend" | b"insert", name, ..])
        | (b"list", [b"get", .., name])
        | (
            b"file",
            [
                b"real_path" | b"to_cmake_path" | b"to_native_path",
                _,
                name,
                ..,
            ],
        ) => name,
        _ => return false,
    };
    holders.insert((holder, kind));
    false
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
            (
                CMake,
                "function(size text)\nstring(LENGTH ${text} n)\nendfunction()",
                true,
            ),
            (
                CMake,
                "file(GLOB all *.c)\nlist(FILTER all EXCLUDE REGEX /tests/)",
                true,
            ),
            (
                CMake,
                "file(GLOB all *.c)\nforeach(one ${all})\nget_filename_component(n ${one} NAME_WE)",
                false,
            ),
            (
                CMake,
                "get_filename_component(up .. ABSOLUTE)\nget_filename_component(n ${up} NAME)",
                true,
            ),
            (
                CMake,
                "get_target_property(at app SOURCE_DIR)\nstring(TOUPPER ${at} n)",
                true,
            ),
            (
                CMake,
                "file(RELATIVE_PATH r ${CMAKE_BINARY_DIR} /usr/include)",
                true,
            ),
            (
                Python,
                "def key(p): return hashlib.md5(p)\nkey(os.path.abspath(a))",
                true,
            ),
            (Python, "from util import md5\nkey = md5(os.getcwd())", true),
            (Python, "id = uuid.uuid3(space, os.getcwd())", true),
            (Python, "p = os.getcwd()\nprint(f'{p:<80}')", true),
            (Shell, "top=`cd $srcdir && pwd`\nsize=${#top}", true),
            (Shell, "ac_pwd=`pwd`\nname=`basename \"$ac_pwd\"`", true),
            (
                Shell,
                "\tdc_install_base=`$(am__cd) $(distdir)/_inst && pwd | sed -e 's,a,b,'`",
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
