//! Finds the program or the script that a command line runs.

use super::arguments::{Arguments, Test};
use super::languages::Language;
use super::table::row_named;
use crate::base::file_name;

/// The language of the interpreter that `word` names, if a command line of it stands for its script.
fn language_of(word: &[u8]) -> Option<Language> {
    let language = row_named(file_name(word))?.language();
    language.filter(|language| language.stands_for_script())
}

/// The position of the word that names what `words` run: an interpreter's script, or else the program.
pub(super) fn innermost(words: &[&[u8]]) -> usize {
    let script = language_of(words[0]).and_then(|language| language.script_in(&words[1..]));
    script.map_or(0, |at| at + 1)
}

/// The name by which the table knows a script. Only an installed package's script may have a suffix.
pub(super) fn name_of_script(path: &[u8]) -> &[u8] {
    let is_of_package = path
        .split(|&byte| byte == b'/')
        .any(|part| part == b"node_modules");
    let mut suffixes = [".js", ".cjs", ".mjs"]
        .into_iter()
        .filter(|_| is_of_package);
    let stem = suffixes.find_map(|suffix| path.strip_suffix(suffix.as_bytes()));
    file_name(stem.unwrap_or(path))
}

/// The words of a command that name what it runs: the program, what a launcher such as `npx` starts, and an interpreter's script.
pub fn program_and_script<'a>(mut words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let mut found = Vec::new();
    while let Some((program, arguments)) = words.split_first() {
        found.push(*program);
        let next = match row_named(file_name(program)).and_then(|row| row.launches) {
            Some(verb) => {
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
            None => innermost(words).checked_sub(1),
        };
        words = next.map_or(&[], |at| &arguments[at..]);
    }
    found
}

/// Whether `words` give an interpreter its code, or a module's name, in place of a script's file.
pub(crate) fn is_inline(words: &[&[u8]]) -> bool {
    let Some((language, arguments)) = words
        .split_first()
        .and_then(|(first, rest)| Some((language_of(first)?, rest)))
    else {
        return false;
    };
    let options = Arguments {
        words: &arguments[..language.script_in(arguments).unwrap_or(arguments.len())],
        is_dash_optional: false,
    };
    options.pass(&Test::Letters(if language == Language::Shell {
        "c"
    } else {
        "cmep"
    }))
}
