//! Looks over a compile that has succeeded: may it be stored, and may other checkouts use it?
//!
//! A host shows a [`Review`] the files that the compiler read, then runs the preprocessor if the
//! review asks for that and shows it the text, then tells it which results contain the checkout's path.

use std::collections::BTreeSet;

use super::arguments::{Language, Product};
use super::build_folder::Crossings;
use super::context::Invocation;
use super::dependency_file::Family;
use super::driver::{Driver, SPEC_GETENV, words_of};
use super::inference::is_precompiled;
use super::locale::Reach;
use super::lookups::{Watch, digest_of_answer};
use super::modes::forget_modes;
use super::options::{self, matches, not_understood};
use super::sharing::not_shared;
use super::variables::SOURCE_DATE;
use super::{lookups, pragmas};
use crate::base::{Cause, Condition, Path, Reason, Search, show};
use crate::front::libraries::forget_library_folders;
use crate::record::{Observation, OutputTree, Record};
use crate::tools::{Kind, kind_of};
use crate::trace::Accesses;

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

/// Arguments for the preprocessor, and the search for what it prints.
pub type Question = (Vec<Vec<u8>>, Text);

fn unproven_clock(why: &str) -> Reason {
    Cause::ReadsClock
        .about("__TIME__")
        .because(format_args!("not certain: {why}"))
}

pub struct Review<'a> {
    invocation: Invocation<'a>,
    watch: Watch,
    family: Family,
    /// Some sign that a time macro may have been expanded.
    suspects_clock: bool,
    /// Whether the compiler loaded the time zone, with no other cause to.
    loads_zone: bool,
    names_clock: bool,
    compares_times: bool,
    keeps_names: bool,
    /// Whether a program ran that uses the locale.
    is_localized: bool,
    /// Whether only the compiler's own programs and code ran.
    is_alone: bool,
    lookups: BTreeSet<Condition>,
    uses_clang_precompiled: bool,
    /// How a text would name the build folder, whether one did, and whether every `#include` was seen expanded.
    ways_into_build: Vec<String>,
    names_build: bool,
    has_seen_includes: bool,
    /// Whether the name of a moved folder may count, and whether only the preprocessor's text can rule that out.
    keeps_moved_names: bool,
    may_expand_moved_names: bool,
    blank: Text,
    binding: Option<Reason>,
}

impl<'a> Review<'a> {
    pub fn new(invocation: Invocation<'a>, watch: Watch, accesses: &Accesses) -> Self {
        let runs = |kind| {
            accesses
                .programs()
                .any(|program| kind_of(program.as_bytes()) == Some(kind))
        };
        let is_gcc =
            |program: &Path| matches!(words_of(program.as_bytes()).pop(), Some(b"gcc" | b"g++"));
        let runs_gcc = match watch {
            Watch::Tracer => runs(Kind::Compiler),
            Watch::DependencyFile => accesses.programs().any(is_gcc),
        };
        let family = if runs_gcc { Family::Gcc } else { Family::Clang };
        let hidden_reads = HIDDEN_READS
            .into_iter()
            .filter(|_| watch == Watch::DependencyFile);
        let ways_into_build = invocation.ways_into_build();
        let ways = ways_into_build.iter().map(String::as_str);
        let words = Search::new(
            ways.chain(CLOCKS.map(|(name, _)| name))
                .chain(hidden_reads.map(|word| word as &str))
                .chain([pragmas::DEPENDENCY, SPEC_GETENV]),
        )
        .and(&invocation.moved.search());
        let blank = Text {
            words,
            location: invocation.anchors().search(),
            start: None,
        };
        let names_clock = |text: &[u8]| {
            CLOCKS
                .iter()
                .any(|(name, _)| memchr::memmem::find(text, name.as_bytes()).is_some())
        };
        let has_own_zone = invocation
            .variables(&["TZ"])
            .any(|zone| matches!(zone.value[..], [b':' | b'/', ..]))
            || invocation.variables(&["TZDIR"]).next().is_some();
        let compile = invocation.compile;
        let (loads_zone, names_clock) =
            (accesses.loads_time_zone(), compile.texts().any(names_clock));
        let mut lookups = BTreeSet::from_iter(invocation.lookups(watch, accesses));
        let is_seen_whole = watch == Watch::Tracer;
        lookups.insert(accesses.libraries());
        // Expanding a time macro loads the time zone, unless a variable says where that is.
        if loads_zone || has_own_zone || !is_seen_whole || compile.find(options::MODULES).is_some()
        {
            lookups.insert(Condition::variable(SOURCE_DATE.as_bytes()));
        }
        let is_alone = invocation.compiler.driver == Driver::Known
            && !lookups.contains(&Condition::Environment);
        let mut review = Self {
            invocation,
            watch,
            uses_clang_precompiled: false,
            family,
            suspects_clock: loads_zone || has_own_zone || names_clock,
            // gcc notes in a compiled module when it was made.
            loads_zone: loads_zone && is_alone && compile.find(options::MODULES).is_none(),
            names_clock,
            compares_times: compile.texts().any(pragmas::compares_times),
            keeps_names: compile.writes_side_files(),
            is_localized: runs_gcc || watch == Watch::DependencyFile || runs(Kind::Assembler),
            is_alone,
            lookups,
            ways_into_build,
            names_build: false,
            has_seen_includes: false,
            keeps_moved_names: !is_seen_whole || invocation.may_hide_moved_names(accesses),
            may_expand_moved_names: invocation.moved.are_read(accesses)
                && !invocation.maps_moved_folders(),
            blank,
            binding: invocation.binding(family),
        };
        if let Some(option) = compile
            .find(options::CLANG_RECORDS_ARGUMENTS)
            .filter(|_| family == Family::Clang)
        {
            review.records_arguments(option);
        }
        review
    }

    fn records_arguments(&mut self, option: &[u8]) {
        self.keeps_names = true;
        self.bind(not_shared(
            option,
            "it can put the checkout's path into the result",
        ));
    }

    /// Refuses what the arguments mean only to this family of compilers.
    pub fn check_family(&self) -> Result<(), Reason> {
        let find = |option| self.invocation.compile.find(&[option]);
        match find("-fmodules") {
            Some(option)
                if self.family == Family::Clang && find("-fno-implicit-modules").is_none() =>
            {
                Err(not_understood(
                    option,
                    "makes clang keep a cache of its own, which it checks by file times",
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn family(&self) -> Family {
        self.family
    }

    /// Starts the search of a file that the compiler read.
    pub fn text(&self) -> Text {
        self.blank.clone()
    }

    /// Takes the search of a file. `whole` supplies its bytes, for the few that need a closer look.
    pub fn read(
        &mut self,
        input: &Path,
        text: &Text,
        whole: impl Fn() -> Result<Vec<u8>, Reason>,
    ) -> Result<(), Reason> {
        let invocation = self.invocation;
        let shown = || invocation.mark_path(input.as_bytes());
        if text.words.has(SPEC_GETENV) {
            self.lookups.extend(lookups::of_specs(&whole()?));
        }
        self.compares_times |=
            text.words.has(pragmas::DEPENDENCY) && pragmas::compares_times(&whole()?);
        if self.compares_times && self.watch == Watch::DependencyFile {
            return Err(Cause::Unseen.about(show(&shown())));
        }
        // Clang takes more arguments from such files without being asked.
        if self.family == Family::Clang && input.name().ends_with(b".cfg") {
            let records = |word: &&[u8]| {
                matches(options::KEEP_PATHS, word)
                    || matches(options::CLANG_RECORDS_ARGUMENTS, word)
            };
            if let Some(option) = whole()?.split(u8::is_ascii_whitespace).find(records) {
                self.records_arguments(option);
            }
        }
        if HIDDEN_READS.iter().any(|word| text.words.has(word)) {
            return Err(Cause::Unseen.about(show(&shown())));
        }
        // A module that a build made for itself holds no times.
        let is_module = input.name().ends_with(b".pcm")
            && invocation.compile.find(&["-include-pch*"]).is_none();
        self.uses_clang_precompiled |= text.start == Some(CLANG_PRECOMPILED) && !is_module;
        self.names_clock |= CLOCKS.iter().any(|(name, _)| text.words.has(name));
        self.suspects_clock |= self.names_clock;
        self.names_build |= self.ways_into_build.iter().any(|way| text.words.has(way));
        self.keeps_moved_names |= text.words.found_any_of(&invocation.moved.search())
            || text.start == Some(CLANG_PRECOMPILED)
            || is_precompiled(input.as_bytes());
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
    pub fn question(&self) -> Result<Option<Question>, Reason> {
        let compile = self.invocation.compile;
        if compile.language == Language::Preprocessed || compile.find(&["-fpreprocessed"]).is_some()
        {
            // Clang expands macros in such text, and so does gcc with one option, but `-E` does not show it.
            let may_expand =
                self.family == Family::Clang || compile.find(&["-fdirectives-only"]).is_some();
            if may_expand && (self.names_clock || self.loads_zone) {
                return Err(unproven_clock("it is already preprocessed"));
            }
            return Ok(None);
        }
        let may_free_moved = self.may_expand_moved_names && !self.keeps_moved_names;
        if !(self.suspects_clock || self.needs_file_names_checked() || may_free_moved) {
            return Ok(None);
        }
        let file_names = [("__FILE__", FILE_NAME), ("__BASE_FILE__", FILE_NAME)];
        let hides_names = self.invocation.is_mapped();
        let macros = CLOCKS
            .into_iter()
            .chain(file_names.into_iter().filter(|_| !hides_names));
        let mut arguments: Vec<Vec<u8>> = ["-E", "-P", "-w"].map(Vec::from).into();
        arguments.extend(macros.map(|(name, word)| format!("-D{name}=\"{word}\"").into_bytes()));
        arguments.extend(
            self.invocation
                .option_to_show_includes(self.family)
                .map(Vec::from),
        );
        let kept = compile.preprocessor_arguments();
        arguments.extend(
            kept.filter(|text| !matches(options::SHAPE_PREPROCESSING, text))
                .map(Vec::from),
        );

        // At level 3 gcc would print every definition, ours included.
        arguments.extend(compile.find(&["-g3", "-ggdb3"]).map(|_| b"-g1".to_vec()));
        let clocks = CLOCKS.map(|(_, word)| word);
        let words = Search::new(
            self.ways_into_build
                .iter()
                .map(String::as_str)
                .chain(clocks)
                .chain(FILE_NAME_WORDS),
        )
        .and(&self.invocation.moved.search());
        Ok(Some((
            arguments,
            Text {
                words,
                ..self.text()
            },
        )))
    }

    /// Takes the preprocessor's text, or `None` if it failed.
    pub fn answer(&mut self, text: Option<&Text>) -> Result<(), Reason> {
        let invocation = self.invocation;
        let Some(text) = text else {
            self.keeps_moved_names = true;
            if self.suspects_clock {
                return Err(unproven_clock("it could not be preprocessed"));
            }
            self.bind(not_shared(
                b"-E",
                "the source could not be preprocessed to look for that checkout's path",
            ));
            return Ok(());
        };
        self.has_seen_includes = invocation.option_to_show_includes(self.family).is_some();
        self.names_build |= self.ways_into_build.iter().any(|way| text.words.has(way));
        if CLOCKS.iter().any(|(_, word)| text.words.has(word)) {
            self.lookups
                .insert(Condition::variable(SOURCE_DATE.as_bytes()));
        }
        // gcc takes the date and the time from this variable. Clang before 16 does not.
        let is_fixed = (self.family, self.watch) == (Family::Gcc, Watch::Tracer)
            && invocation.compiler.driver == Driver::Known
            && invocation.variables(&[SOURCE_DATE]).next().is_some();
        let mut clocks = CLOCKS.iter().skip(if is_fixed { 2 } else { 0 });
        if let Some((name, _)) = clocks.find(|(_, word)| text.words.has(word)) {
            return Err(Cause::ReadsClock.about(name));
        }
        // `#line` and some pragmas expand a macro that `-E` leaves out or prints as it is.
        if self.loads_zone && self.names_clock && !is_fixed {
            return Err(unproven_clock("the compiler looked up the time zone"));
        }
        let asks_for_name = FILE_NAME_WORDS.iter().any(|word| text.words.has(word));
        self.keeps_moved_names |= text.words.found_any_of(&invocation.moved.search())
            || (asks_for_name && self.may_expand_moved_names);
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
        let is_printed = matches!(name, "stdout" | "stderr");
        // No map changes a diagnostic, so an earlier reason's remedy would not be enough.
        self.binding.take_if(|_| is_printed);
        let has_remedy = !self.invocation.is_mapped() && !is_printed;
        self.bind(if has_remedy {
            reason.because(self.invocation.remedy())
        } else {
            reason
        });
    }

    /// Whether the time of this source file counts. Clang writes it into a precompiled header, and checks it on use,
    /// and a pragma can compare it with another.
    pub fn is_dated(&self, input: &Path) -> bool {
        let Invocation {
            compile, location, ..
        } = self.invocation;
        let precompiles = self.family == Family::Clang
            && (compile.language == Language::Header
                || compile.product == Product::SyntaxTree
                || compile.find(&["-emit-pch"]).is_some());
        let is_checked = self.uses_clang_precompiled
            && *input != location.absolute(&location.locate(&compile.source));
        self.compares_times
            || ((precompiles || is_checked) && compile.find(&["-fno-pch-timestamp"]).is_none())
    }

    /// Takes what the compile wrote.
    pub fn wrote(&mut self, trees: &[OutputTree]) {
        let invocation @ Invocation { compile, .. } = self.invocation;
        // A list of a source's modules has only names from the arguments. Anything else may be a compiled module.
        let is_plain = |path: &Path| invocation.is_output(path) || path.name().ends_with(b".ddi");
        if let Some(tree) = trees
            .iter()
            .find(|tree| !is_plain(&tree.named))
            .filter(|_| compile.writes_side_files())
        {
            self.bind(not_shared(
                tree.named.as_bytes(),
                "a compiled module holds absolute paths",
            ));
        }
    }

    /// Whether the name of a moved folder may count, though it is not in the result.
    pub fn keeps_moved_names(&self) -> bool {
        self.keeps_moved_names
    }

    /// Whether the names of the outputs may have reached the result.
    pub fn keeps_names(&self) -> bool {
        self.keeps_names && !self.invocation.placeholders().is_empty()
    }

    /// An observation of each variable, and each program on PATH, that the compile used and its key lacks.
    pub fn observe_lookups(
        &mut self,
        answer: impl Fn(&Condition) -> Option<Vec<u8>>,
    ) -> Vec<Observation> {
        let mut observations = Vec::new();
        for lookup in std::mem::take(&mut self.lookups) {
            let found = answer(&lookup);
            let mut search = self.invocation.location.search();
            search.feed(found.as_deref().unwrap_or_default());
            match &lookup {
                Condition::Environment => self.records_arguments(b"a script, wrapper or plugin"),
                Condition::Variable(name) | Condition::Program(name) if search.found() => {
                    self.bind(not_shared(name, "it refers to a path in that checkout"));
                }
                _ => {}
            }
            observations.push(Observation::of(lookup, digest_of_answer(found.as_deref())));
        }
        observations
    }

    /// Rewrites a finished record so that it asks of a user's locale, umask and files' modes only what reached the result.
    ///
    /// `is_text` takes the absolute path of an input. Returns the other conditions that the record has to observe.
    pub fn generalize(
        &self,
        record: &mut Record,
        is_text: impl Fn(&Path) -> bool,
    ) -> Vec<Condition> {
        let invocation = self.invocation;
        let has_printed = !record.transcript.order.is_empty();
        let reach = match (self.is_alone, self.is_localized) {
            (true, true) => invocation.reach_of_locale(has_printed),
            (true, false) => Reach::Nothing,
            (false, _) => Reach::Everything,
        };
        let observations = &mut record.observations;
        forget_library_folders(observations, invocation.environment, invocation.location);
        let (variables, of_locale) = reach.apply(observations);
        observations.extend(variables.iter().map(|&name| {
            let value = invocation.value_of(name.as_bytes());
            Observation::of(
                Condition::Variable(name.into()),
                digest_of_answer(value.as_deref()),
            )
        }));
        if self.is_alone {
            forget_modes(observations, |path| {
                is_text(&invocation.location.absolute(path))
            });
        }
        invocation.swap_modes(record, &mut []);
        let knows_modes = self.is_alone
            && record
                .trees
                .iter()
                .all(|tree| invocation.is_output(&tree.named));
        let inputs = [
            (Condition::Display, has_printed),
            (Condition::Umask, !knows_modes),
            (Condition::Tracer, self.watch == Watch::DependencyFile),
        ];
        Vec::from_iter(
            inputs
                .into_iter()
                .filter_map(|(input, matters)| matters.then_some(input))
                .chain(of_locale.iter().cloned()),
        )
    }

    pub fn crossings(&self, accesses: &Accesses) -> Crossings {
        self.invocation
            .crossings(accesses, self.names_build, self.has_seen_includes)
    }

    /// Restricts the record to this checkout. Only the first reason is kept.
    pub fn bind(&mut self, reason: Reason) {
        self.binding.get_or_insert(reason);
    }

    pub fn binding(&self) -> Option<&Reason> {
        self.binding.as_ref()
    }
}
