//! Works out the ways in which a command can have come by a variable: `getenv`, a runtime's own names, and code that could name it.

use std::collections::BTreeSet;

use serde_bytes::ByteBuf;

use super::accesses::Accesses;
use super::entry::{Entry, Exemption, Use};
use super::scripts::Read;
use crate::base::pattern::{matches, matches_any};
use crate::base::{Kind as FileKind, Path};
use crate::tools::{
    Ask, DISPLAY, HOME_AND_PATH, Kind, Language, Mention, OF_EVERY_PROGRAM, OF_GO, Program, Syntax,
    Trait, display_variables, is_of_autotools,
};
use crate::trace::call::{Act, CommandId};
use crate::trace::data::{Command, Question};
use crate::trace::variable_use::{Breadth, VariableUse};
use crate::trace::visit::Id;

/// The loader and the C library read these for a program, and the variables in a library are heard when it asks for them.
const LIBRARIES: &str = "{*.so,*.so.*,*.node,*.mo}";
const OF_THE_C_LIBRARY: &str = "{locale,gconv,zoneinfo,locale.alias,localtime}";

struct Collector<'a, 't> {
    accesses: &'a Accesses<'t>,
    read: Read<'a>,
    breadth: Breadth,
    names: BTreeSet<&'a [u8]>,
    mentions: BTreeSet<Mention>,
    code: BTreeSet<(Id, Syntax)>,
}

/// How the files that a program reads, and its arguments, are searched.
fn syntax_of(program: &Program) -> Option<Syntax> {
    match (program.language, program.kind()) {
        (Some(Language::Shell), _) => Some(Syntax::Shell),
        (Some(Language::Awk), _) => Some(Syntax::Awk),
        // CMake's language asks with `getenv`, and m4's cannot ask.
        (Some(Language::M4 | Language::CMake), _) => None,
        (_, Some(Kind::Make)) => Some(Syntax::Exact),
        (None, _) if program.is_known => None,
        _ => Some(Syntax::Open),
    }
}

impl Accesses<'_> {
    /// `is_set` says whether the step had a variable, and `is_at_terminal` whether its messages went to one. `has_stdin` says that
    /// it may have read data there.
    pub fn variable_use(
        &self,
        read: Read,
        is_set: &dyn Fn(&[u8]) -> bool,
        [is_at_terminal, has_stdin]: [bool; 2],
    ) -> VariableUse {
        let mut all = Collector {
            accesses: self,
            read,
            breadth: Breadth::Named,
            names: OF_EVERY_PROGRAM.iter().map(|it| it.as_bytes()).collect(),
            mentions: BTreeSet::new(),
            code: BTreeSet::new(),
        };
        let starters =
            BTreeSet::from_iter(self.trace.commands.iter().flat_map(|it| &it.started_by));
        for (id, command) in self.trace.processes() {
            let program = &self.programs[id.0];
            all.add_questions(command, program, is_set, is_at_terminal);
            all.add_command(command, program, starters.contains(&id));
            if has_stdin && syntax_of(program).is_some() {
                all.widen(Breadth::Unsearchable);
            }
        }
        if self.scripts.ask(None, Ask::Environment) {
            all.widen(Breadth::Listed);
        }
        let [home, path] = HOME_AND_PATH;
        let used = [(Ask::Home, home), (Ask::SearchPath, path)].into_iter();
        (all.names)
            .extend(used.filter_map(|(ask, name)| self.scripts.ask(None, ask).then_some(name)));
        all.add_files();
        for inner in self.trace.inner_steps.iter().map(|it| &it.variables) {
            all.widen(inner.breadth);
            all.names.extend(inner.names.iter().map(|name| {
                match name[..] == *DISPLAY.as_bytes() {
                    true => display_variables(is_at_terminal),
                    false => &name[..],
                }
            }));
            all.mentions.extend(&inner.mentions);
            for (path, syntax) in &inner.code {
                all.add_file(path, *syntax);
            }
        }
        all.finish()
    }

    /// Whether what the step printed may have been laid out for the terminal's width. A shell asks for that after each command.
    pub fn has_asked_for_width(&self) -> bool {
        let has_asked = |(id, command): (CommandId, &Command)| {
            let mut questions = command.questions.iter();
            self.programs[id.0].language != Some(Language::Shell)
                && questions.any(|(question, _)| match question {
                    Question::SystemPath { path, .. } => path.name() == b"tty",
                    _ => *question == Question::TerminalWidth,
                })
        };
        self.scripts.ask(None, Ask::TerminalWidth)
            || self.trace.processes().any(has_asked)
            || self.trace.inner_steps.iter().any(|inner| inner.has_width)
    }
}

impl<'a> Collector<'a, '_> {
    fn widen(&mut self, breadth: Breadth) {
        self.breadth = self.breadth.max(breadth);
    }

    fn add_text(&mut self, text: &[u8], syntax: Syntax) {
        let is_of_autotools = self.accesses.scripts.is_of_autoconf || is_of_autotools(text);
        if syntax == Syntax::Packed || (!is_of_autotools && syntax.computes_names(text)) {
            self.widen(Breadth::Unsearchable);
        }
        let is_used = |name: &&[u8]| syntax.uses_value(text, name, is_of_autotools);
        self.names.extend(HOME_AND_PATH.into_iter().filter(is_used));
        syntax.mentions(text, |mention| _ = self.mentions.insert(mention));
    }

    fn add_questions(
        &mut self,
        command: &'a Command,
        program: &Program,
        is_set: &dyn Fn(&[u8]) -> bool,
        is_at_terminal: bool,
    ) {
        // A script of CMake's that uses such a variable names it.
        let is_toolchain = program.kind().is_some_and(Kind::is_toolchain)
            || program.language == Some(Language::CMake);
        for (question, is_by_plugin) in &command.questions {
            match question {
                // Node calls `getenv` for every variable when a script copies them, so that shows nothing.
                Question::Variable(name)
                    if program.language == Some(Language::Node)
                        && !is_by_plugin
                        && is_set(name) => {}
                Question::Variable(name)
                    if is_toolchain
                        && matches(DISPLAY.as_bytes(), name)
                        && !matches(display_variables(is_at_terminal), name) => {}
                Question::Variable(name) if HOME_AND_PATH.contains(&&name[..]) => {}
                Question::Variable(name) => _ = self.names.insert(name),
                Question::SystemPath { path, act, .. }
                    if path.name() == b"environ" && !act.is_lookup() =>
                {
                    self.widen(Breadth::Listed)
                }
                _ => {}
            }
        }
    }

    /// `has_started_another` says that it went on to run another program.
    fn add_command(&mut self, command: &Command, program: &Program, has_started_another: bool) {
        let arguments = command.words.get(1..).unwrap_or_default();
        let mut syntax = syntax_of(program);
        if program.has(Trait::PrintsVariables) {
            let has_operand = arguments.iter().any(|word| !word.starts_with(b"-"));
            let is_listing = match program.is_launcher() {
                true => !has_started_another,
                false => !has_operand,
            };
            self.widen(if is_listing {
                Breadth::Listed
            } else {
                Breadth::Named
            });
            syntax = Some(Syntax::Exact);
        } else if program.has(Trait::CopiesEnvironment)
            || program.language == Some(Language::Java)
            || matches!(program.kind(), Some(Kind::Rustc | Kind::BuildScript))
        {
            self.widen(Breadth::Unsearchable);
        }
        self.names.extend(
            program
                .language
                .and_then(Language::own_variables)
                .map(str::as_bytes),
        );
        match program.kind() {
            Some(kind) if kind.is_toolchain() && program.is_known => self.widen(Breadth::Toolchain),
            // Its row has the variables that it acts on.
            _ if program.language == Some(Language::Shell) && program.is_known => {}
            _ if !command.is_heard && program.is_known => {
                self.add_file(&command.file, Syntax::Exact)
            }
            _ if !command.is_heard => {
                self.names.insert(OF_GO.as_bytes());
                self.add_file(&command.file, Syntax::Packed);
            }
            // Its built-in rules name variables.
            Some(Kind::Make) => self.add_file(&command.file, Syntax::Exact),
            _ if program.language.is_none() && !program.is_known => {
                self.add_file(&command.file, Syntax::Program)
            }
            _ => {}
        }
        let Some(syntax) = syntax else { return };
        arguments
            .iter()
            .for_each(|word| self.add_text(word, syntax));
        for text in &command.own_code {
            match text {
                Some(text) => self.add_text(text, syntax),
                None => self.widen(Breadth::Unsearchable),
            }
        }
    }

    fn add_file(&mut self, path: &Path, syntax: Syntax) {
        match self.accesses.trace.nodes.find(path) {
            Some(id) => _ = self.code.insert((id, syntax)),
            None => self.widen(Breadth::Unsearchable),
        }
    }

    fn add_files(&mut self) {
        let Accesses {
            programs,
            entries,
            uses,
            scripts,
            trace,
            ..
        } = self.accesses;
        let has_shell = programs
            .iter()
            .any(|it| it.language == Some(Language::Shell));
        // A shell may run what any filter prints. Autoconf runs only what `cat` does, and has the others fill its templates.
        let feeds_shell = |one: &Use| {
            has_shell
                && one.command.0 >= CommandId::RESERVED
                && !programs[one.command.0]
                    .kind()
                    .is_some_and(Kind::is_toolchain)
                && (!scripts.is_of_autoconf || trace.commands[one.command.0].file.name() == b"cat")
        };
        for one in uses
            .iter()
            .filter(|one| one.found.kind == Some(FileKind::File))
        {
            let (entry, program) = (&entries[one.id], &programs[one.command.0]);
            let (name, is_read) = (entry.path.name(), one.does(Act::Read));
            // The trace has the text of what an interpreter read after the step had written it.
            if one.was_touched || is_of_runtime(entry) {
                continue;
            }
            // A runtime that has a file's compiled form only calls `stat` on its source.
            let is_source = one.does(Act::Stat) && matches(b"*.{py,rb,php,js,cjs,mjs}", name);
            let syntax = match syntax_of(program) {
                Some(Syntax::Open) if is_read && matches(b"*.{pyc,wasm}", name) => {
                    Some(Syntax::Packed)
                }
                Some(Syntax::Open) if is_source => Some(Syntax::Open),
                syntax => syntax.filter(|_| is_read),
            };
            let for_shell = (is_read && feeds_shell(one)).then_some(Syntax::Shell);
            // A tool's cache holds only what it made of its inputs.
            let is_wanted = entry.cache.is_none()
                || entry.exemption == Exemption::None && syntax != Some(Syntax::Packed);
            let both = syntax
                .into_iter()
                .chain(for_shell.filter(|_| syntax != Some(Syntax::Open)));
            self.code
                .extend(both.filter(|_| is_wanted).map(|syntax| (one.id, syntax)));
        }
    }

    fn finish(mut self) -> VariableUse {
        let (location, mut code) = (&self.accesses.trace.location, Vec::new());
        for (id, syntax) in std::mem::take(&mut self.code) {
            let entry = &self.accesses.entries[id];
            let is_observed =
                entry.needs_digest() && entry.touched.is_none() && entry.cache.is_none();
            match entry.names(location).next().filter(|_| is_observed) {
                Some(name) => code.push((name, syntax)),
                // No later lookup can count on finding this text. A program that has gone was heard, or else is `Packed`.
                None => match (self.read)(&entry.path) {
                    Some(text) => self.add_text(&text, syntax),
                    None if syntax == Syntax::Program => {}
                    None => self.widen(Breadth::Unsearchable),
                },
            }
        }
        VariableUse {
            breadth: self.breadth,
            names: self.names.into_iter().map(ByteBuf::from).collect(),
            mentions: self.mentions.into_iter().collect(),
            code,
        }
    }
}

fn is_of_runtime(entry: &Entry) -> bool {
    let path = &entry.path;
    let is_of_system = path.is_within(&Path::new("/usr")) || path.is_within(&Path::new("/etc"));
    matches(LIBRARIES.as_bytes(), path.name())
        || is_of_system
            && path
                .parts()
                .any(|name| matches_any(&[OF_THE_C_LIBRARY], name))
}
