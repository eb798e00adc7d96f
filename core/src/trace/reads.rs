//! What a step's processes read without a system call: variables, the clock and random numbers. The preloaded library tells of them.

use std::collections::BTreeMap;

use super::log::AccessLog;
use crate::base::pattern::matches_any;
use crate::base::{Cause, Path};
use crate::tools::{Program, Reader};

/// The C library reads these for a program without calling `getenv`.
const READ_BY_LIBC: [&str; 9] = [
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_NUMERIC",
    "LC_TIME",
    "TZ",
];

const CHANCE: &[&str] = &["/dev/{,u}random", "/proc/sys/kernel/random/uuid"];

/// Who read a variable. The less is known of a reader, the later it comes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReadBy {
    Toolchain,
    /// For its own sake, or for `env!`.
    Rustc,
    /// A macro, a build script, or any other program.
    Code,
}

#[derive(Debug, Default)]
pub(crate) struct Reads {
    pub variables: BTreeMap<Vec<u8>, ReadBy>,
    /// A macro asked for the current folder.
    pub has_asked_for_folder: bool,
    /// The name of the first program that may do anything with a path that it is given, or with the current folder.
    pub stranger: Option<Vec<u8>>,
    /// A process read its whole environment from `/proc`, or a step inside this one depends on it.
    pub(super) has_read_all: bool,
    /// Each executable that ran, and whether the library was loaded into it.
    programs: BTreeMap<Path, (Reader, bool)>,
}

impl Reads {
    pub(super) fn add(&mut self, name: &[u8], by: ReadBy) {
        let known = self.variables.entry(name.into()).or_insert(by);
        *known = by.max(*known);
    }

    /// Whether the library has told of any process, as it does only in a Rust step or a link.
    pub(super) fn is_watched(&self) -> bool {
        self.programs.values().any(|(_, is_watched)| *is_watched)
    }

    /// Whether every program was a compiler, a linker or a build script, and each was seen to be no more.
    pub(crate) fn ran_only_build_tools(&self) -> bool {
        let is_tool = |reader| {
            matches!(
                reader,
                Reader::Toolchain | Reader::Rustc | Reader::BuildScript
            )
        };
        !self.may_be_any() && self.programs.values().all(|(reader, _)| is_tool(*reader))
    }

    /// Whether the library told of each variable that was read, in programs that do not copy the environment.
    pub(crate) fn has_all_of_toolchain(&self) -> bool {
        let mut programs = self.programs.values();
        !self.has_read_all && programs.all(|program| *program == (Reader::Toolchain, true))
    }

    /// Whether the step may have read any variable at all.
    pub(crate) fn may_be_any(&self) -> bool {
        self.has_read_all
            || self.programs.values().any(|program| match program {
                (Reader::OfEverything, _) => true,
                // The key has the variables that it is known to read.
                (Reader::Toolchain, _) => false,
                (_, is_watched) => !is_watched,
            })
    }
}

impl AccessLog {
    /// Call it for each process, with its executable.
    pub fn meet_executable(&mut self, file: Path, program: Program) {
        if matches!(program.reader, Reader::OfPaths | Reader::Other) {
            self.reads
                .stranger
                .get_or_insert_with(|| file.name().into());
        }
        if matches!(
            program.reader,
            Reader::Utility | Reader::OfPaths | Reader::Other
        ) {
            for name in READ_BY_LIBC {
                self.reads.add(name.as_bytes(), ReadBy::Code);
            }
        }
        let programs = &mut self.reads.programs;
        programs.entry(file).or_insert((program.reader, false));
    }

    /// Takes a notice in the form that `finder/watch.h` gives it. `file` returns the executable of the process that sent it.
    pub fn hear(&mut self, notice: &[u8], program: Program, file: impl FnOnce() -> Path) {
        let [what, caller, name @ ..] = notice else {
            return;
        };
        let is_macro = program.reader == Reader::Rustc && *caller == b'+';
        let own_code = match program.reader {
            Reader::BuildScript => Some("a build script"),
            Reader::Other if *what == b'C' => Some("a program"),
            _ => is_macro.then_some("a macro"),
        };
        match (what, own_code) {
            (b'L', _) => _ = self.reads.programs.insert(file(), (program.reader, true)),
            (b'V', _) => {
                let by = match program.reader {
                    Reader::Rustc if !is_macro => ReadBy::Rustc,
                    Reader::Toolchain => ReadBy::Toolchain,
                    _ => ReadBy::Code,
                };
                self.reads.add(name, by);
            }
            (b'F', _) => self.reads.has_asked_for_folder |= is_macro,
            (b'C', Some(code)) => {
                self.refuse(Cause::UsesClock.about(format_args!("ran {code} that read the clock")));
            }
            (b'R', Some(code)) => self.object_to_chance(code),
            _ => {}
        }
    }

    fn object_to_chance(&mut self, code: &str) {
        self.refuse(
            Cause::UsesClock.about(format_args!("ran {code} that asked for random numbers")),
        );
    }

    /// Call it when a `program` opens a path in `/proc` or `/dev`.
    pub(super) fn read_virtual(&mut self, path: &[u8], program: Program) {
        self.reads.has_read_all |= path.ends_with(b"/environ");
        if self.reads.is_watched()
            && program.reader == Reader::BuildScript
            && matches_any(CHANCE, path)
        {
            self.object_to_chance("a build script");
        }
    }

    pub(crate) fn reads(&self) -> &Reads {
        &self.reads
    }
}
