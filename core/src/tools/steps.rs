//! Tells from a command line whether it is a step of any build. That goes by names, since a step earns no trust by being one.

use memchr::memmem;

use super::arguments::Test::{self, Like};
use super::command_line::{innermost, name_of_script};
use super::row::{Family, Kind, Trait};
use super::table::{FREQUENT_CALLS, TABLE, row_named};
use crate::base::file_name;

/// With these, any tool only answers a question.
const QUESTIONS: Test = Like(
    "{-h,-V,-###,--help*,--version,-version,-print-*,--print-*,-dump{version,fullversion,machine,specs}}",
);
/// With these, a driver does not link.
const ONLY_COMPILES: Test =
    Like("{-c,-S,-E,-M,-MM,-fsyntax-only,--analyze,--precompile,-cc1,-cc1as}");

/// The `cc` crate tests the compiler, rustc links and rustdoc builds examples, with names that are new each time. Such a call can never hit.
const THROWAWAY: [&str; 3] = ["detect_compiler_family", "/symbols.o", "/rustdoctest"];

/// What a known tool was asked to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Step,
    /// A driver's work other than linking.
    Compile,
    Other,
}

pub(crate) struct Recognised<'a> {
    pub family: Family,
    pub mode: Mode,
    /// The word that names the tool, and those after it.
    pub word: &'a [u8],
    pub arguments: &'a [&'a [u8]],
}

/// `words` is not empty.
pub(crate) fn recognise<'a>(words: &'a [&'a [u8]]) -> Option<Recognised<'a>> {
    let (word, rest) = words[innermost(words)..].split_first()?;
    let name = name_of_script(word);
    let row = row_named(name)?;
    let ((family, is_step), arguments) = (row.step?, row.arguments(rest));
    let has = |text: &[u8], part: &str| memmem::find(text, part.as_bytes()).is_some();
    // A program for Windows holds the time at which it was linked.
    let stamps_time = matches!(family, Family::Driver | Family::Binutils) && has(name, "mingw");
    let mode = match family {
        _ if rest
            .iter()
            .any(|word| THROWAWAY.iter().any(|part| has(word, part))) =>
        {
            Mode::Other
        }
        Family::Driver if arguments.pass(&ONLY_COMPILES) => Mode::Compile,
        _ if stamps_time || (family != Family::Libtool && arguments.pass(&QUESTIONS)) => {
            Mode::Other
        }
        _ if arguments.pass(&is_step) => Mode::Step,
        _ => Mode::Other,
    };
    Some(Recognised {
        family,
        mode,
        word,
        arguments: rest,
    })
}

/// Patterns for the name of each program or script that may be a step, or stand in front of one.
pub(crate) fn step_names() -> impl Iterator<Item = &'static str> {
    let rows = TABLE.iter().filter(|row| {
        row.step.is_some() || matches!(row.kind, Kind::CompilerCache | Kind::FarmClient)
    });
    rows.map(|row| row.name)
}

/// Patterns for the name of each interpreter whose script may be a step.
pub(crate) fn interpreter_names() -> impl Iterator<Item = &'static str> {
    let rows = TABLE.iter().filter(|row| {
        row.language()
            .is_some_and(|language| language.stands_for_script())
    });
    rows.map(|row| row.name)
}

pub(crate) fn is_never_a_step(path: &[u8]) -> bool {
    // A known tool that was no step was asked for something else. cargo runs a test or a program from `target`.
    path.starts_with(b"target/")
        || row_named(file_name(path)).is_some_and(|row| {
            row.has(Trait::NeverAStep)
                || row.language().is_some()
                || row
                    .step
                    .is_some_and(|(family, _)| family != Family::Configure)
        })
}

/// Each program's name with a pattern for a first argument that shows it to be no step.
pub(crate) fn frequent_calls() -> impl Iterator<Item = (&'static str, &'static str)> {
    FREQUENT_CALLS.into_iter()
}

/// Whether the step whose program is at `path` runs the compiler to see if it fails.
pub fn tests_the_compiler(path: &[u8]) -> bool {
    let step = row_named(file_name(path)).and_then(|row| row.step);
    matches!(step, Some((Family::Configure | Family::CMake, _)))
}

/// Whether no step can be found under the program at `path`, although it can load the preloaded library.
pub fn starts_unseen(path: &[u8]) -> bool {
    row_named(file_name(path)).is_some_and(|row| row.has(Trait::StartsUnseen))
}
