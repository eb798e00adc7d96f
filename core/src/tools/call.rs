//! Matches a command line against the rows of the tables.

use super::languages::Language;
use super::table::{DASH_IS_OPTIONAL, LAUNCHERS, MULTI_CALL, SCRIPT_SUFFIXES};
use crate::base::file_name;
use crate::base::pattern::{matches, matches_any};

/// A test of a tool's arguments.
#[derive(Debug)]
pub(super) enum Argument {
    /// Any of these short options, alone or in a group such as `-czf`.
    Letters(&'static str),
    /// A word that starts like this.
    Word(&'static str),
    /// A word that matches this pattern.
    Like(&'static str),
    /// A word that is no option.
    Operand,
}

/// A tool's name and its arguments.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub name: &'a [u8],
    pub arguments: &'a [&'a [u8]],
}

impl<'a> Call<'a> {
    /// The tools that one process may be: its executable, the name that it was called by, and the script that it interprets.
    pub(super) fn all(file: &'a [u8], words: &'a [&'a [u8]]) -> Vec<Self> {
        let (called, arguments) = words.split_first().unwrap_or((&file, &[]));
        let (real, called) = (file_name(file), file_name(called));
        let is_multi_call = matches_any(MULTI_CALL, real);
        let name = if is_multi_call { called } else { real };
        let mut calls = Vec::from([name, called].map(|name| Self { name, arguments }));
        if let Some(at) = Language::of(name).and_then(|language| language.script_in(arguments)) {
            let name = file_name(arguments[at]);
            let mut suffixes = SCRIPT_SUFFIXES.iter();
            let stem = suffixes.find_map(|suffix| name.strip_suffix(suffix.as_bytes()));
            calls.push(Self {
                name: stem.unwrap_or(name),
                arguments: &arguments[at + 1..],
            });
        }
        calls
    }

    /// The tool among [`Self::all`] that a row may be about, with the word that names it: the script if there is one.
    pub(super) fn innermost(words: &'a [&'a [u8]]) -> (Self, &'a [u8]) {
        let call = *Self::all(words[0], words)
            .last()
            .expect("there are two or three");
        (call, words[words.len() - call.arguments.len() - 1])
    }

    pub(super) fn is(&self, pattern: &str) -> bool {
        matches(pattern.as_bytes(), self.name)
    }

    pub(super) fn has_any(&self, wanted: &[Argument]) -> bool {
        wanted.iter().any(|wanted| self.has(wanted))
    }

    pub(super) fn has(&self, wanted: &Argument) -> bool {
        let mut words = self.arguments.iter().enumerate();
        words.any(|(at, word)| match wanted {
            Argument::Word(start) => word.starts_with(start.as_bytes()),
            Argument::Operand => !word.starts_with(b"-"),
            Argument::Like(pattern) => matches(pattern.as_bytes(), word),
            Argument::Letters(letters) => {
                let is_group = match word {
                    [b'-', rest @ ..] => !rest.starts_with(b"-"),
                    _ => at == 0 && matches_any(DASH_IS_OPTIONAL, self.name),
                };
                is_group && word.iter().any(|one| letters.as_bytes().contains(one))
            }
        })
    }
}

/// The words of a command that name what it runs: the program, what a launcher such as `npx` starts, and an interpreter's script.
pub fn program_and_script<'a>(mut words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let mut found = Vec::new();
    while let Some((program, arguments)) = words.split_first() {
        found.push(*program);
        let name = file_name(program);
        let launcher = LAUNCHERS
            .iter()
            .find(|(launcher, _)| name == launcher.as_bytes());
        let next = match launcher {
            Some((_, verb)) => {
                let is_operand = |at: &usize| {
                    !arguments[*at].starts_with(b"-") && !arguments[*at].contains(&b'=')
                };
                let mut operands = (0..arguments.len()).filter(is_operand);
                let launches = verb.is_empty()
                    || operands
                        .next()
                        .is_some_and(|at| arguments[at] == verb.as_bytes());
                operands.next().filter(|_| launches)
            }
            None => Language::of(name).and_then(|language| language.script_in(arguments)),
        };
        words = next.map_or(&[], |at| &arguments[at..]);
    }
    found
}

/// Whether `words` give an interpreter its code, or a module's name, in place of a script's file.
pub(crate) fn is_inline(words: &[&[u8]]) -> bool {
    let Some((program, arguments)) = words.split_first() else {
        return false;
    };
    let Some(language) = Language::of(file_name(program)).filter(|it| it.runs_scripts()) else {
        return false;
    };
    let options = &arguments[..language.script_in(arguments).unwrap_or(arguments.len())];
    let letters = if language.is_shell() { "c" } else { "cmep" };
    Call {
        name: b"",
        arguments: options,
    }
    .has(&Argument::Letters(letters))
}
