//! The variables that a step's processes read, as far as the preloaded library has told of them.

use std::collections::BTreeMap;

use crate::base::Condition;
use crate::base::pattern::matches;
use crate::tools::{Kind, Program, Trait};
use crate::trace::data::{Command, Question, Trace};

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
    /// The step may have read any variable at all.
    pub may_be_any: bool,
    /// Every program was a compiler, a linker or a build script, and each was seen to be no more.
    pub ran_only_build_tools: bool,
    /// Every program was part of a C toolchain, and the library told of each variable that it read.
    pub has_all_of_toolchain: bool,
}

fn kind(command: &Command, program: &Program) -> Kind {
    // A linker names symbols after the path of a file that it takes in as it is.
    let takes_binary = || {
        command
            .words
            .iter()
            .any(|word| matches(b"{binary,-?binary,--*=binary}", word))
    };
    match program.kind() {
        Some(Kind::Toolchain | Kind::Copier) if takes_binary() => Kind::Tool,
        kind => kind.unwrap_or(Kind::Tool),
    }
}

impl Reads {
    pub(super) fn of(trace: &Trace, programs: &[Program]) -> Self {
        let mut reads = Self {
            ran_only_build_tools: true,
            has_all_of_toolchain: true,
            ..Self::default()
        };
        for (id, command) in trace.processes() {
            reads.add_command(command, &programs[id.0]);
        }
        for inner in &trace.inner_steps {
            reads.may_be_any |= inner.has_environment;
            for (condition, _) in &inner.conditions {
                match condition {
                    Condition::Environment => reads.may_be_any = true,
                    Condition::Variable(name) => reads.add(name, ReadBy::Code),
                    _ => {}
                }
            }
        }
        reads.ran_only_build_tools &= !reads.may_be_any;
        reads.has_all_of_toolchain &= !reads.may_be_any;
        reads
    }

    fn add(&mut self, name: &[u8], by: ReadBy) {
        let known = self.variables.entry(name.into()).or_insert(by);
        *known = by.max(*known);
    }

    fn add_command(&mut self, command: &Command, program: &Program) {
        let kind = kind(command, program);
        let copies_all = matches!(kind, Kind::Interpreter(_) | Kind::Make)
            || program.has(Trait::CopiesEnvironment);
        let is_build_tool = kind.is_toolchain() || matches!(kind, Kind::Rustc | Kind::BuildScript);
        // The key has the variables that a toolchain is known to read.
        self.may_be_any |= copies_all || !(command.is_heard || kind.is_toolchain());
        self.ran_only_build_tools &= is_build_tool;
        self.has_all_of_toolchain &= kind.is_toolchain() && command.is_heard;
        if !is_build_tool && !copies_all {
            READ_BY_LIBC
                .iter()
                .for_each(|name| self.add(name.as_bytes(), ReadBy::Code));
            if kind != Kind::Utility {
                self.stranger
                    .get_or_insert_with(|| command.file.name().into());
            }
        }
        for (question, is_by_plugin) in &command.questions {
            let is_macro = kind == Kind::Rustc && *is_by_plugin;
            match question {
                Question::Variable(name) if kind == Kind::Rustc && !is_macro => {
                    self.add(name, ReadBy::Rustc)
                }
                Question::Variable(name) if kind.is_toolchain() => {
                    self.add(name, ReadBy::Toolchain)
                }
                Question::Variable(name) => self.add(name, ReadBy::Code),
                Question::CurrentFolder => self.has_asked_for_folder |= is_macro,
                Question::SystemPath { path, act, .. } => {
                    self.may_be_any |= path.name() == b"environ" && !act.is_lookup()
                }
                _ => {}
            }
        }
    }
}
