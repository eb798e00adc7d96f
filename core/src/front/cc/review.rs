//! Looks over a compile that has succeeded: may it be stored, and may other checkouts use it?
//!
//! A host shows a [`Review`] the files that the compiler read, then runs the preprocessor if the
//! review asks for that and shows it the text, then tells it which results contain the checkout's path.

use super::arguments::{Language, file_name};
use super::context::Invocation;
use super::dependency_file::Family;
use super::driver::Driver;
use super::sharing::not_shared;
use crate::base::{Cause, Path, Reason, Search, show};
use crate::trace::AccessLog;

// How such files start.
const LIBRARY: [u8; 4] = *b"\x7fELF";
const CLANG_PRECOMPILED: [u8; 4] = *b"CPCH";

/// Each macro, and the word that the preprocessor is told to put in its place.
const CLOCKS: [(&str, &str); 3] = [
    ("__DATE__", "autocache_date_"),
    ("__TIME__", "autocache_time_"),
    ("__TIMESTAMP__", "autocache_stamp_"),
];
const FILE_NAME: &str = "autocache_file_";
const FILE_NAME_WORDS: [&str; 3] = [FILE_NAME, "__builtin_FILE", "__builtin_source_location"];
/// Assembler directives that read a file which no dependency file lists.
const HIDDEN_READS: [&str; 3] = [".incbin", ".include ", ".include\t"];

/// How a compile's inputs were learned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    Tracer,
    DependencyFile,
}

/// A search through one file or stream.
#[derive(Debug, Clone)]
pub struct Text {
    words: Search,
    location: Search,
    start: Option<[u8; 4]>,
}

impl Text {
    /// Returns whether the rest is wanted.
    pub fn feed(&mut self, piece: &[u8]) -> bool {
        let first = piece.first_chunk().copied().unwrap_or_default();
        if *self.start.get_or_insert(first) == LIBRARY {
            return false;
        }
        self.words.feed(piece);
        self.location.feed(piece);
        true
    }

    pub fn is_source(&self) -> bool {
        !matches!(self.start, Some(LIBRARY | CLANG_PRECOMPILED))
    }
}

pub struct Review<'a> {
    invocation: Invocation<'a>,
    watch: Watch,
    family: Family,
    /// Some sign that a time macro may have been expanded.
    suspects_clock: bool,
    uses_clang_precompiled: bool,
    blank: Text,
    binding: Option<Reason>,
}

impl<'a> Review<'a> {
    pub fn new(invocation: Invocation<'a>, watch: Watch, log: &AccessLog) -> Self {
        let runs_gcc = log
            .programs()
            .map(|program| file_name(program.as_bytes()))
            .any(|name| match watch {
                Watch::Tracer => name.starts_with(b"cc1"),
                Watch::DependencyFile => name
                    .split(|&byte| byte == b'-')
                    .any(|word| matches!(word, b"gcc" | b"g++")),
            });
        let family = if runs_gcc { Family::Gcc } else { Family::Clang };
        let hidden_reads = HIDDEN_READS
            .into_iter()
            .filter(|_| watch == Watch::DependencyFile);
        let words = Search::new(CLOCKS.map(|(name, _)| name).into_iter().chain(hidden_reads));
        let blank = Text {
            words,
            location: invocation.location.search(),
            start: None,
        };
        // A compiler loads the time zone only to expand one of those macros, even one made by pasting.
        let is_zone = |path: &Path| {
            path.parts()
                .any(|part| matches!(part, b"localtime" | b"zoneinfo"))
        };
        let names_clock = |text: &[u8]| {
            CLOCKS
                .iter()
                .any(|(name, _)| memchr::memmem::find(text, name.as_bytes()).is_some())
        };
        let has_own_zone = invocation
            .variables(&["TZ"])
            .any(|zone| matches!(zone.value[..], [b':' | b'/', ..]));
        let suspects_clock =
            log.paths().any(is_zone) || has_own_zone || invocation.compile.texts().any(names_clock);
        Self {
            invocation,
            watch,
            uses_clang_precompiled: false,
            family,
            suspects_clock,
            blank,
            binding: invocation.binding(family),
        }
    }

    pub fn family(&self) -> Family {
        self.family
    }

    /// Starts the search of a file that the compiler read.
    pub fn text(&self) -> Text {
        self.blank.clone()
    }

    pub fn read(&mut self, input: &Path, text: &Text) -> Result<(), Reason> {
        let shown = || self.invocation.mark_path(input.as_bytes());
        if HIDDEN_READS.iter().any(|word| text.words.has(word)) {
            return Err(Cause::Unseen.about(show(&shown())));
        }
        self.uses_clang_precompiled |= text.start == Some(CLANG_PRECOMPILED);
        self.suspects_clock |= CLOCKS.iter().any(|(name, _)| text.words.has(name));
        if text.location.found() {
            // As in `#include "/src/app/x.h"`, which another checkout would not take from its own files.
            self.bind(not_shared(&shown(), "it holds that checkout's path"));
        }
        Ok(())
    }

    /// Whether the compile reached files through the root's absolute path, in a record that could still be shared.
    fn needs_file_names_checked(&self) -> bool {
        self.binding.is_none() && self.invocation.absolute_input().is_some()
    }

    /// The arguments for a run of the preprocessor and the search for its text, if one is needed.
    pub fn question(&self) -> Option<(Vec<Vec<u8>>, Text)> {
        let compile = self.invocation.compile;
        if compile.language == Language::Preprocessed
            || !(self.suspects_clock || self.needs_file_names_checked())
        {
            return None;
        }
        let file_names = [("__FILE__", FILE_NAME), ("__BASE_FILE__", FILE_NAME)];
        let hides_names = self.invocation.is_mapped();
        let macros = CLOCKS
            .into_iter()
            .chain(file_names.into_iter().filter(|_| !hides_names));
        let mut arguments: Vec<Vec<u8>> = ["-E", "-P", "-w"].map(Vec::from).into();
        arguments.extend(macros.map(|(name, word)| format!("-D{name}=\"{word}\"").into_bytes()));
        arguments.extend(compile.preprocessor_arguments().map(Vec::from));
        // At level 3 gcc would print every definition, ours included.
        arguments.extend(compile.find(&["-g3", "-ggdb3"]).map(|_| b"-g1".to_vec()));
        let clocks = CLOCKS.map(|(_, word)| word);
        let words = Search::new(clocks.iter().chain(&FILE_NAME_WORDS));
        Some((
            arguments,
            Text {
                words,
                ..self.text()
            },
        ))
    }

    /// Takes the preprocessor's text, or `None` if it failed.
    pub fn answer(&mut self, text: Option<&Text>) -> Result<(), Reason> {
        let invocation = self.invocation;
        let Some(text) = text else {
            if self.suspects_clock {
                return Err(Cause::ReadsClock
                    .about("__TIME__")
                    .because("or may: it could not be preprocessed"));
            }
            self.bind(not_shared(
                b"-E",
                "the source could not be preprocessed to look for that checkout's path",
            ));
            return Ok(());
        };
        // gcc takes the date and the time from this variable, which is in the key. Clang before 16 does not.
        let is_fixed = (self.family, self.watch) == (Family::Gcc, Watch::Tracer)
            && invocation.compiler.driver == Driver::Known
            && invocation
                .variables(&["SOURCE_DATE_EPOCH"])
                .next()
                .is_some();
        let mut clocks = CLOCKS.iter().skip(if is_fixed { 2 } else { 0 });
        if let Some((name, _)) = clocks.find(|(_, word)| text.words.has(word)) {
            return Err(Cause::ReadsClock.about(name));
        }
        let asks_for_name = FILE_NAME_WORDS.iter().any(|word| text.words.has(word));
        if text.location.found()
            || (asks_for_name && !invocation.is_mapped() && self.needs_file_names_checked())
        {
            self.bind(not_shared(b"__FILE__", &invocation.remedy()));
        }
        Ok(())
    }

    /// Reports that the checkout's path was found in this output or stream.
    pub fn shows_location(&mut self, name: &str) {
        let reason = Cause::OtherCheckout.about(name);
        let has_remedy = !self.invocation.is_mapped() && !matches!(name, "stdout" | "stderr");
        self.bind(if has_remedy {
            reason.because(self.invocation.remedy())
        } else {
            reason
        });
    }

    /// Whether the time of this source file counts. Clang writes it into a precompiled header, and checks it on use.
    pub fn is_dated(&self, input: &Path) -> bool {
        let Invocation {
            compile, location, ..
        } = self.invocation;
        let precompiles = self.family == Family::Clang
            && (compile.language == Language::Header || compile.find(&["-emit-pch"]).is_some());
        (precompiles && compile.find(&["-fno-pch-timestamp"]).is_none())
            || (self.uses_clang_precompiled
                && *input != location.absolute(&location.locate(&compile.source)))
    }

    /// Restricts the record to this checkout. Only the first reason is kept.
    pub fn bind(&mut self, reason: Reason) {
        self.binding.get_or_insert(reason);
    }

    pub fn binding(&self) -> Option<&Reason> {
        self.binding.as_ref()
    }
}
