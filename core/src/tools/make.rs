//! The options that make hands to the commands of a recipe.

use super::row::Kind;
use super::table::kind_of;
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
    /// The variables in which make and cargo name their job server.
    pub const VARIABLES: [&'static str; 2] = ["MAKEFLAGS", "CARGO_MAKEFLAGS"];

    /// make writes a space in a variable's value as `\ `.
    fn words(&self) -> impl Iterator<Item = &[u8]> {
        let mut is_escaped = false;
        self.flags.split(move |&byte| {
            let ends_word = byte == b' ' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            ends_word
        })
    }

    fn job_servers(&self) -> impl Iterator<Item = &[u8]> {
        self.words().filter_map(|word| {
            (word.strip_prefix(b"--jobserver-auth=")).or(word.strip_prefix(b"--jobserver-fds="))
        })
    }

    /// The descriptors of the pipe that holds make's job tokens.
    pub fn job_server_descriptors(&self) -> impl Iterator<Item = i32> {
        let numbers = self
            .job_servers()
            .flat_map(|pair| pair.split(|&byte| byte == b','));
        numbers.filter_map(|number| str::from_utf8(number).ok()?.parse().ok())
    }

    /// The path of that pipe, where make gives it one, and that of the file which it locks while a job's output is printed.
    pub fn job_server_paths(&self) -> impl Iterator<Item = &[u8]> {
        let locks = (self.words()).filter_map(|word| word.strip_prefix(b"--sync-mutex=fnm:"));
        let pipes = (self.job_servers()).filter_map(|server| server.strip_prefix(b"fifo:"));
        pipes.chain(locks)
    }

    fn options(&self) -> impl Iterator<Item = &[u8]> {
        self.words().filter(|word| {
            let is_of_jobs = word.starts_with(b"--jobserver") || word.starts_with(b"--sync-mutex");
            !word.is_empty() && !matches_any(JOB_OPTIONS, word) && !is_of_jobs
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
                .any(|word| kind_of(word) == Some(Kind::Make))
        };
        let are_set = self.options().next().is_some() || !self.level.is_empty();
        builds_nothing || (are_set && command.any(names_make))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_are_job_options() {
        let digest = |flags: &str| {
            MakeFlags {
                flags: flags.as_bytes(),
                level: b"1",
            }
            .digest()
        };
        assert_eq!(digest("k -j2 -Oline"), digest("k -j8"));
        assert_ne!(digest(r"-- CFLAGS=-g\ -O0"), digest(r"-- CFLAGS=-g\ -O2"));
        assert_ne!(digest(r"-- LIBS=-la\ -lb"), digest(r"-- LIBS=-la\ -lc"));
    }
}
