//! What a gcc or clang command line asks for.

use std::ops::Range;

use super::options::{self, matches};
use crate::trace::Expected;

/// One argument, after response files are expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub text: Vec<u8>,
    /// The part of `text` that the compiler takes as a path.
    pub path: Option<Range<usize>>,
    /// Whether it only says what to write, so that preprocessing leaves it out.
    pub(super) names_output: bool,
}

/// How the compiler treats the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    /// C, C++ or Objective-C.
    #[default]
    Source,
    /// A header, to be precompiled.
    Header,
    /// Assembly that is preprocessed first.
    Assembly,
    /// Assembly or C that is not preprocessed.
    Preprocessed,
}

/// What a command line makes of its source. Where several are asked for, the latest here wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Product {
    #[default]
    Object,
    Assembly,
    Report,
    SyntaxTree,
    Diagnostics,
    Module,
    Text,
}

/// A command line that compiles one source file. Paths are as written in the arguments.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compile {
    pub arguments: Vec<Argument>,
    pub source: Vec<u8>,
    pub language: Language,
    pub(super) product: Product,
    /// The object, or whatever else `-o` would name.
    pub object: Vec<u8>,
    pub dependency_file: Option<Vec<u8>>,
    /// Files that the compiler may write beside the object.
    pub side_outputs: Vec<Vec<u8>>,
    /// The first argument that asks for files which only the tracer can list.
    pub(super) side_file_option: Option<Vec<u8>>,
    /// The folders that the arguments add to the search for headers.
    pub search_path: Vec<Vec<u8>>,
    /// The values of `-MT` and `-MQ`, and whether the compiler escapes each.
    pub(super) targets: Vec<(Vec<u8>, bool)>,
}

impl Compile {
    /// The arguments without those that choose outputs. Add `-E` or `-M` to preprocess.
    pub fn preprocessor_arguments(&self) -> impl Iterator<Item = &[u8]> {
        let kept = self.arguments.iter().filter(|a| !a.names_output);
        kept.map(|argument| argument.text.as_slice())
    }

    /// Every file that the compiler may write.
    pub fn outputs(&self) -> impl Iterator<Item = &[u8]> {
        let all = [&self.object].into_iter().chain(&self.dependency_file);
        all.chain(&self.side_outputs).map(Vec::as_slice)
    }

    /// Each of [`Self::outputs`], with how the compiler writes it.
    pub fn expected_outputs(&self) -> impl Iterator<Item = (&[u8], Expected)> {
        let is_assembled = self.product == Product::Object && self.language != Language::Header;
        let first = is_assembled.then_some(Expected::Replaced).into_iter();
        self.outputs()
            .zip(first.chain(std::iter::repeat(Expected::Written)))
    }

    /// An option that makes the compiler use a file which it leaves out of its dependency list.
    pub fn uses_unlisted_files(&self) -> Option<&[u8]> {
        self.find(options::READ_UNLISTED)
            .or(self.side_file_option())
            .or(self.find(options::MODULES))
    }

    pub(super) fn side_file_option(&self) -> Option<&[u8]> {
        self.side_file_option.as_deref()
    }

    /// Whether the compiler may write more than [`Self::outputs`].
    pub fn writes_side_files(&self) -> bool {
        self.side_file_option.is_some() || self.find(options::MODULES).is_some()
    }

    /// Whether a compile that succeeds always writes a file.
    pub fn has_output(&self) -> bool {
        !matches!(self.product, Product::Report | Product::Diagnostics)
    }

    /// The first argument that one of `patterns` matches.
    pub(super) fn find(&self, patterns: &[&'static str]) -> Option<&[u8]> {
        self.texts().find(|text| matches(patterns, text))
    }

    pub(super) fn texts(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.arguments.iter().map(|a| a.text.as_slice())
    }

    /// The target that the arguments give to clang.
    pub(super) fn triple(&self) -> Option<&[u8]> {
        let pairs = self
            .texts()
            .zip(self.texts().skip(1).map(Some).chain([None]));
        let triples = pairs.filter_map(|(text, next)| {
            text.strip_prefix(b"--target=")
                .or(next.filter(|_| text == b"-target"))
        });
        triples.last()
    }

    /// The programs that the driver looks for on PATH.
    pub fn helper_programs(&self) -> &'static [&'static str] {
        match self.find(&["-gsplit-dwarf*"]) {
            Some(_) => &["as", "objcopy"],
            None => &["as"],
        }
    }
}

/// The position of OLD in `-ffile-prefix-map=OLD=NEW` and similar options. With a further `=`, gcc and clang
/// split at different places, so there is no answer.
pub(super) fn mapped_prefix(flag: &[u8]) -> Option<Range<usize>> {
    match memchr::memchr_iter(b'=', flag).collect::<Vec<_>>()[..] {
        [first, second] if flag[..first].ends_with(b"-prefix-map") => Some(first + 1..second),
        _ => None,
    }
}

#[cfg(test)]
pub(super) fn parse_line(line: &str) -> Result<Compile, crate::base::Reason> {
    Compile::parse(&line.split(' ').map(Vec::from).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined<'a>(parts: impl Iterator<Item = &'a [u8]>) -> String {
        String::from_utf8(parts.collect::<Vec<_>>().join(&b' ')).unwrap()
    }

    #[test]
    fn outputs_follow_from_the_arguments() {
        for (line, outputs) in [
            ("-c src/a.b.c", "a.b.o"),
            ("-c -S a.cc -MMD", "a.s a.d"),
            ("-c a.c -ox.y/a -MD", "x.y/a x.y/a.d"),
            ("-c a.c -MF unused.d", "a.o"),
            ("-c a.c -Wp,-MD,.a.d", "a.o .a.d"),
            ("inc/a.h", "inc/a.h.gch"),
            (
                "--compile a.sx --output=x.o --write-dependencies",
                "x.o x.d",
            ),
            ("--precompile m.cppm", "m.pcm"),
            ("--analyze a.c", "a.plist"),
            (
                "-x c++ -c a.txt -o o/a.o --coverage -gsplit-dwarf",
                "o/a.o o/a.dwo o/a.gcno",
            ),
        ] {
            assert_eq!(
                joined(parse_line(line).unwrap().outputs()),
                outputs,
                "{line}"
            );
        }
    }

    #[test]
    fn what_is_not_one_plain_compile_is_refused_by_name() {
        for (line, subject) in [
            ("a.c -o a", "a.c"),
            ("-c a.c b.c", "b.c"),
            ("-c a.c -E", "-E"),
            ("-c a.c -o", "-o"),
            ("-c a.c -o -", "-"),
            ("-c a.c --outp=x", "--outp=x"),
            ("-c a.c -Wa,--32,-agl=x", "-agl=x"),
            ("-c a.c -Wp,-DX,-MF,x", "-MF"),
            ("-c a.f90", "a.f90"),
        ] {
            assert_eq!(parse_line(line).unwrap_err().subject, subject, "{line}");
        }
    }

    #[test]
    fn preprocessing_leaves_out_what_names_outputs() {
        let compile =
            parse_line("-c -D -c -save-temps -aux-info x -MD -MT t -MFd -I i a.c -o a.o").unwrap();
        assert_eq!(joined(compile.preprocessor_arguments()), "-D -c -I i a.c");
    }
}
