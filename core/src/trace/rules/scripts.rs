//! Searches a step's scripts for the words with which they ask for something.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use super::entry::{Entry, Use};
use super::policy::Policy;
use super::programs::is_own;
use crate::base::pattern::matches;
use crate::base::{Kind, Path, show};
use crate::tools::{
    Ask, Asks, CACHES, CacheKind, Language, Program, TimeUse, Trait, is_installed, takes_path_apart,
};
use crate::trace::call::Act;
use crate::trace::data::{Question, Trace};
use crate::trace::visit::Id;

/// A file with a NUL in this many bytes from its start is no script.
const START: usize = 64;
/// A larger file is not searched as a script of an open language.
const LARGEST_SCRIPT: u64 = 4 << 20;
/// The only code that is run by a tool which checks or translates the rest.
const CONFIGURATION: &str = "{*config*,*plugin*,*loader*,.*rc*}";

/// Gives the bytes of the file at an absolute path.
pub(super) type Read<'a> = &'a dyn Fn(&Path) -> Option<Vec<u8>>;

#[derive(Default)]
pub(super) struct Scripts {
    /// What each script asks for, with its language and its name.
    pub asks: Vec<(Language, String, Asks)>,
    /// A shell's script has Autoconf's own calls of `hostname`, which reach only its log.
    pub is_of_autoconf: bool,
    /// One may ask for the host's name elsewhere.
    pub name_host: bool,
    /// The paths in `/proc` and `/sys` that the step read and that a script names.
    pub system_files: BTreeSet<Path>,
    /// A program that always reads the clock was given a text with a macro for the date or the time.
    pub name_time_macro: bool,
}

/// Whether a script or a command line names `path`. It may put the path together from pieces, as from a process's id.
pub(super) fn names(text: &[u8], path: &Path) -> bool {
    let is_name =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let has = |word: &[u8]| {
        memmem::find_iter(text, word).any(|at| {
            !is_name(text[..at].last().filter(|_| word[0] != b'/'))
                && !is_name(text.get(at + word.len()))
        })
    };
    let top = path.parts().next().unwrap_or_default();
    has(&[b"/", top].concat()) && has(path.name())
}

/// The paths in `/proc`, `/sys` and `/dev` that the commands which `is_wanted` came to, by their positions.
pub(super) fn system_paths(trace: &Trace, is_wanted: impl Fn(usize) -> bool) -> BTreeSet<&Path> {
    let commands = trace.processes().filter(|(id, _)| is_wanted(id.0));
    let questions = commands.flat_map(|(_, command)| &command.questions);
    questions
        .filter_map(|(question, _)| match question {
            Question::SystemPath { path, .. } => Some(path),
            _ => None,
        })
        .collect()
}

impl Scripts {
    pub(super) fn of(
        trace: &Trace,
        policy: &Policy,
        programs: &[Program],
        (entries, uses): (&[Entry], &[Use]),
        read: Read,
    ) -> Self {
        let mut scripts = Self::default();
        let mut paths = BTreeMap::new();
        let root = &trace.location.root;
        let is_own = |path: &Path| path.is_within(root) && !is_installed(path, root);
        let mut search = |language: Language, name: &[u8], text: &[u8], is_own: bool| {
            let mut asks = language.asks(name, text);
            if is_own && language.is_code(name) && takes_path_apart(language, text) {
                asks.add(Asks::from_iter([Ask::PartOfPath]));
            }
            scripts
                .asks
                .extend((asks != Asks::default()).then(|| (language, show(name), asks)));
            if language == Language::Shell {
                let (by_autoconf, elsewhere) = Language::names_host(text);
                scripts.is_of_autoconf |= by_autoconf;
                scripts.name_host |= elsewhere;
            }
            let paths = (paths.entry(language)).or_insert_with(|| {
                system_paths(trace, |at| programs[at].language == Some(language))
            });
            scripts.system_files.extend(
                paths
                    .iter()
                    .filter(|path| names(text, path))
                    .map(|&path| path.clone()),
            );
        };
        let mut compared = Vec::new();
        for (id, command) in trace.processes() {
            let Some(language) = programs[id.0].language else {
                continue;
            };
            // The script may be an argument, as after `-c`.
            let arguments = command
                .words
                .iter()
                .skip(1)
                .flat_map(|word| [&word[..], b" "]);
            search(
                language,
                command.file.name(),
                &Vec::from_iter(arguments).concat(),
                true,
            );
            for (file, text) in &command.scripts {
                text.iter()
                    .for_each(|text| search(language, file.name(), text, is_own(file)));
            }
            if programs[id.0].times >= TimeUse::Compares {
                compared.push((language, command.name(), Asks::from_iter([Ask::FileTimes])));
            }
        }
        for (id, language) in candidates(trace, policy, programs, entries, uses) {
            let path = &entries[id].path;
            if let Some(text) =
                read(path).filter(|text| !text.iter().take(START).any(|&byte| byte == 0))
            {
                search(language, path.name(), &text, is_own(path));
            }
        }
        // Over an earlier run's files, CMake's `file(COPY)` leaves one alone that has the time of its source.
        let is_configured =
            |entry: &Entry| entry.path.name() == b"CMakeCache.txt" && entry.before.stat().is_some();
        if entries.iter().any(is_configured) {
            compared.push((
                Language::CMake,
                "cmake".into(),
                Asks::from_iter([Ask::FileTimes]),
            ));
        }
        scripts.asks.extend(compared);
        let reads_clock = |at: usize| programs[at].has(Trait::AlwaysReadsClock);
        let commands = trace.processes().filter(|(id, _)| reads_clock(id.0));
        let files = uses
            .iter()
            .filter(|one| reads_clock(one.command.0) && entries[one.id].was_read());
        let texts = files.filter_map(|one| read(&entries[one.id].path));
        scripts.name_time_macro = (texts.filter(|text| !text.starts_with(b"\x7fELF")))
            .chain(commands.map(|(_, command)| command.words.concat()))
            .any(|text| {
                [b"__DATE", b"__TIME"]
                    .iter()
                    .any(|it| memmem::find(&text, *it).is_some())
            });
        scripts
    }

    /// Whether a script in `language`, or with none in any, asks for this.
    pub(super) fn ask(&self, language: Option<Language>, ask: Ask) -> bool {
        let mut all = self.asks.iter();
        all.any(|(own, _, asks)| language.is_none_or(|language| language == *own) && asks.has(ask))
    }
}

/// Whether an argument names the file, and none does so as the value of an option such as awk's `-f`.
fn is_operand(trace: &Trace, one: &Use) -> bool {
    let written = trace.calls.get(one.call).written;
    // After a change of folder, the trace has a relative path from the process's own.
    let written = written.strip_prefix(b"/proc/self/cwd/").unwrap_or(written);
    let pairs = trace.commands[one.command.0].words.windows(2);
    let mut naming = pairs.filter(|pair| pair[1].ends_with(written)).peekable();
    naming.peek().is_some() && naming.all(|pair| pair[1] == written && !pair[0].starts_with(b"-"))
}

/// The files that an interpreter may have run.
fn candidates(
    trace: &Trace,
    policy: &Policy,
    programs: &[Program],
    entries: &[Entry],
    uses: &[Use],
) -> BTreeSet<(Id, Language)> {
    let stem = |id: Id| {
        entries[id]
            .node
            .path
            .name()
            .split(|&byte| byte == b'.')
            .next()
    };
    let is_bytecode =
        |&id: &Id| entries[id].was_read() && entries[id].path.name().ends_with(b".pyc");
    let compiled = BTreeSet::from_iter((0..entries.len()).filter(is_bytecode).map(stem));
    let shells = Vec::from_iter(
        trace
            .processes()
            .filter(|(id, _)| programs[id.0].language == Some(Language::Shell)),
    );
    // Such a shell takes its script from a pipe, which any program may have filled.
    let has_piped_shell = shells.iter().any(|(_, shell)| {
        !shell.started_by.is_empty()
            && shell.scripts.is_empty()
            && !crate::tools::is_inline(&shell.words())
            && !shell.words.iter().any(|word| word == b"--version")
    });
    let is_in_private_cache = |entry: &Entry| {
        let place = entry.cache.zip(policy.places.as_ref());
        place.is_some_and(|(cache, places)| {
            CACHES[places.0[cache.place].row].kind != CacheKind::Shared
        })
    };
    let mut found = BTreeSet::new();
    for one in uses.iter().filter(|one| one.found.kind == Some(Kind::File)) {
        let (entry, program, is_read) = (
            &entries[one.id],
            &programs[one.command.0],
            one.does(Act::Read),
        );
        let is_users = || !is_installed(&entry.path, &trace.location.root);
        let is_small = || {
            [&entry.before, &entry.after]
                .iter()
                .all(|it| it.stat().is_none_or(|stat| stat.size <= LARGEST_SCRIPT))
        };
        // A shell may run what `cat` prints, with `eval`.
        let feeds_shell = has_piped_shell
            || (!shells.is_empty() && trace.commands[one.command.0].file.name() == b"cat");
        found.extend(
            (is_read && feeds_shell && is_small() && is_users())
                .then_some((one.id, Language::Shell)),
        );
        let Some(language) = program.language else {
            continue;
        };
        let may_run = match language {
            Language::Shell | Language::CMake => is_read,
            Language::Awk => is_read && !is_operand(trace, one),
            // Bison and Autoconf have it read their own macros.
            Language::M4 => is_read && is_own(trace, &entry.path),
            // Python only calls `stat` on a source whose bytecode it reads.
            _ => {
                (is_read
                    || (one.does(Act::Stat)
                        && (language != Language::Python || compiled.contains(&stem(one.id)))))
                    && (!program.has(Trait::OnlyReadsCode)
                        || matches(CONFIGURATION.as_bytes(), entry.path.name()))
                    && is_small()
                    && !is_in_private_cache(entry)
                    && is_users()
            }
        };
        found.extend(may_run.then_some((one.id, language)));
    }
    found
}
