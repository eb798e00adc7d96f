//! Tests of a tool's arguments.

use crate::base::pattern::matches_word;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Test {
    Always,
    /// Any of these short options, alone or in a group such as `-czf`.
    Letters(&'static str),
    /// A word that starts like this.
    Word(&'static str),
    /// A word that matches this pattern. A slash in the word counts as any other character.
    Like(&'static str),
    /// A word that is no option.
    Operand,
    Any(&'static [Test]),
    All(&'static [Test]),
    Not(&'static Test),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Arguments<'a> {
    pub words: &'a [&'a [u8]],
    /// The first may be a group of options without a dash, as for `tar`.
    pub is_dash_optional: bool,
}

impl Arguments<'_> {
    pub(super) fn pass(self, test: &Test) -> bool {
        let mut words = self.words.iter();
        match test {
            Test::Always => true,
            Test::Any(tests) => tests.iter().any(|test| self.pass(test)),
            Test::All(tests) => tests.iter().all(|test| self.pass(test)),
            Test::Not(test) => !self.pass(test),
            Test::Word(start) => words.any(|word| word.starts_with(start.as_bytes())),
            Test::Operand => words.any(|word| !word.starts_with(b"-")),
            Test::Like(pattern) => words.any(|word| matches_word(pattern.as_bytes(), word)),
            Test::Letters(letters) => words.enumerate().any(|(at, word)| {
                let is_group = match word {
                    [b'-', rest @ ..] => !rest.starts_with(b"-"),
                    _ => at == 0 && self.is_dash_optional,
                };
                is_group && word.iter().any(|one| letters.as_bytes().contains(one))
            }),
        }
    }
}
