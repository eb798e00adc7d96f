//! Tells a program that we were put in front of from one of our own commands.
//!
//! A build starts thousands of steps, so they do not go through the argument parser.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use autocache::internal::Environment;
use autocache_core::front::cc::Driver;
use clap::Subcommand;

use crate::arguments::Command;

pub enum Call {
    /// `autocache cc COMPILER`, or a link that is named after a compiler.
    Compile(Vec<OsString>),
    /// A command line, and the file that a build was about to run for it.
    Prefix(Vec<OsString>, Option<PathBuf>),
    Command,
}

fn is_program(word: &OsStr) -> bool {
    Environment::of_this_process()
        .find_programs(word.as_ref())
        .next()
        .is_some()
}

fn is_option(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

/// Whether the words after `cc` are the arguments of the compiler of that name, as with `CC="autocache cc"`.
fn are_for_cc_itself(words: &[OsString]) -> bool {
    match words {
        [only] if ["-h", "--help"].iter().any(|help| only == help) => false,
        [first, ..] if is_option(first) => first != "--",
        [first, ..] => {
            Path::new(first).extension().is_some()
                && Path::new(first).is_file()
                && !is_program(Path::new(".").join(first).as_ref())
        }
        [] => false,
    }
}

/// The command line in `[--] PROGRAM [ARG]...`.
fn program_among(words: &[OsString]) -> Option<&[OsString]> {
    match words {
        [first, _, ..] if first == "--" => Some(&words[1..]),
        [first, ..] if first == "cc" && are_for_cc_itself(&words[1..]) => Some(words),
        [first, ..]
            if !is_option(first) && !first.to_str().is_some_and(Command::has_subcommand) =>
        {
            Some(words)
        }
        _ => None,
    }
}

impl Call {
    pub fn of_this_process(is_in_build: bool) -> Self {
        let mut words = Vec::from_iter(std::env::args_os());
        if let [_, first, rest @ ..] = &words[..]
            && first == "--check"
            && let Some(command) = program_among(rest)
        {
            autocache::internal::check_every_step();
            return Self::Prefix(command.into(), None);
        }
        // In a build, links are steps however the compiler is called.
        let compile = |command| {
            if is_in_build {
                Self::Prefix(command, None)
            } else {
                Self::Compile(command)
            }
        };
        match &words[..] {
            [us, ..]
                if Path::new(us)
                    .file_name()
                    .is_some_and(|name| Driver::is_link_name(name.as_encoded_bytes())) =>
            {
                Self::Compile(words)
            }
            [_, first, path, _, ..] if first == "--found" => {
                Self::Prefix(words[3..].into(), Some(path.into()))
            }
            [_, first, _, ..] if first == "--" => Self::Prefix(words.split_off(2), None),
            [_, first, rest @ ..] if first == "cc" && are_for_cc_itself(rest) => {
                Self::Prefix(words.split_off(1), None)
            }
            [_, first, compiler, ..] if first == "cc" && !is_option(compiler) => {
                compile(words.split_off(2))
            }
            [_, first, ..]
                if is_option(first)
                    || first == "help"
                    || first.to_str().is_some_and(Command::has_subcommand) =>
            {
                Self::Command
            }
            // The parser suggests the command that a mistyped word is like.
            [_, first, ..]
                if !is_program(first)
                    && !Path::new(first).is_file()
                    && is_like_a_command(first) =>
            {
                Self::Command
            }
            [_, _, ..] => Self::Prefix(words.split_off(1), None),
            _ => Self::Command,
        }
    }
}

fn is_like_a_command(word: &OsStr) -> bool {
    let parsed =
        <crate::arguments::Arguments as clap::Parser>::try_parse_from(["autocache".as_ref(), word]);
    parsed.is_err_and(|error| {
        error
            .get(clap::error::ContextKind::SuggestedSubcommand)
            .is_some()
    })
}
