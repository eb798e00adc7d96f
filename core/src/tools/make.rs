//! The options that make hands to the commands of a recipe.

use super::program::is_make;
use crate::base::Digest;
use crate::base::pattern::matches_any;

/// These say how many jobs may run, which does not change what is built.
const JOB_OPTIONS: &[&str] = &["-j*", "-l*", "-O*"];

/// `MAKEFLAGS` and `MAKELEVEL`. They are left out of most keys, since they matter only to another make.
#[derive(Debug, Clone, Copy, Default)]
pub struct MakeFlags<'a> {
    pub flags: &'a [u8],
    pub level: &'a [u8],
}

impl MakeFlags<'_> {
    fn options(&self) -> impl Iterator<Item = &[u8]> {
        let words = self.flags.split(|&byte| byte == b' ');
        words.filter(|word| {
            !word.is_empty() && !matches_any(JOB_OPTIONS, word) && !word.starts_with(b"--jobserver")
        })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(Vec::from_iter(self.options().chain([self.level])).join(&0))
    }

    /// Whether they belong in the key of `command`: it names make, or make was told to build nothing (`-n`, `-q` or `-t`).
    pub(crate) fn matter_to<'w>(&self, mut command: impl Iterator<Item = &'w [u8]>) -> bool {
        let letters = self
            .options()
            .take(1)
            .filter(|first| !first.starts_with(b"--") && !first.contains(&b'='));
        let builds_nothing = letters.flatten().any(|letter| b"nqt".contains(letter));
        let names_make = |word: &[u8]| {
            word.split(|byte| b" \t\n;&|('\"".contains(byte))
                .any(is_make)
        };
        let are_set = self.options().next().is_some() || !self.level.is_empty();
        builds_nothing || (are_set && command.any(names_make))
    }
}
