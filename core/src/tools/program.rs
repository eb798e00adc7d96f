//! Recognises a running program.

use memchr::memmem;

use super::caches::{CacheSet, JVM};
use super::call::{Argument, Call};
use super::languages::{Language, NODE, Sign, Signs};
use super::readers::Reader;
use super::reruns::Actor;
use super::table::{self, TOOLS, TimeUse};
use crate::base::Path;
use crate::base::file_name;
use crate::base::pattern::{matches, matches_any};

/// What is known of one process. The default is a program of which nothing is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Program {
    pub(crate) times: TimeUse,
    /// For an interpreter, whose scripts decide what it does.
    pub(crate) language: Option<Language>,
    /// What its name and its arguments show that it may do.
    pub(crate) signs: Signs,
    pub(crate) foreign_caches: CacheSet,
    pub(crate) actor: Actor,
    pub(crate) reader: Reader,
    pub(crate) is_make: bool,
    pub(crate) ignores_old_size: bool,
    /// It passes on what it reads in `/proc` and `/sys`.
    pub(crate) reports_system: bool,
    /// Its arguments may name a file there.
    pub(crate) names_system_files: bool,
    pub(crate) manages_network: bool,
    /// Its `stat` of a file stands for reading it.
    pub(crate) trusts_fences: bool,
    only_reads_code: bool,
    is_io_uring_optional: bool,
    checks_on_other_processes: bool,
    only_checks_for_updates: bool,
}

impl Default for Program {
    fn default() -> Self {
        Self {
            times: TimeUse::Ignores,
            language: None,
            signs: Signs::default(),
            foreign_caches: CacheSet::all(),
            actor: Actor::Unknown,
            reader: Reader::Other,
            is_make: false,
            ignores_old_size: false,
            reports_system: false,
            names_system_files: false,
            manages_network: false,
            trusts_fences: false,
            only_reads_code: false,
            is_io_uring_optional: false,
            checks_on_other_processes: false,
            only_checks_for_updates: false,
        }
    }
}

impl Program {
    /// `file` is the executable, with no link in its path. `words` are the name that it was called by, and its arguments.
    pub fn of(file: &[u8], words: &[&[u8]]) -> Self {
        // A process that has given itself a title shows it in place of its words.
        let title = match words {
            [title, rest @ ..] if !rest.is_empty() && rest.iter().all(|word| word.is_empty()) => {
                Some(Vec::from_iter(title.split(|&byte| byte == b' ')))
            }
            _ => None,
        };
        let words = title.as_deref().unwrap_or(words);
        let calls = Call::all(file, words);
        let Call { name, arguments } = calls[0];
        let is = |pattern| calls.iter().any(|call| call.is(pattern));
        let language = Language::of(name);
        let is_shell = language.is_some_and(Language::is_shell);
        let reports = table::REPORTERS.iter().filter(|(name, when, _)| {
            calls[0].is(name) && (when.is_empty() || calls[0].has_any(when))
        });
        let mut signs = Signs::from_iter(reports.map(|(_, _, sign)| *sign));
        if let Some(language) = language {
            // The script may be an argument, as after `-c`.
            let mut code = arguments.to_vec();
            // To define `__DATE__` is not to use it.
            code.retain(|word| !matches(b"{,-D}__{DATE,TIME,TIMESTAMP}__=*", word));
            signs.add(language.signs(b"", &[&code.join(&b' ')[..], b" "].concat()));
            let options = Call {
                name,
                arguments: &arguments[..language.script_in(arguments).unwrap_or_default()],
            };
            if options.has(&Argument::Letters("cm")) && !options.has(&Argument::Letters("IP")) {
                signs.add(Signs::from_iter([Sign::ImportsFromHere]));
            }
        }
        let by_script = signs.has(Sign::AsksForTimes).then_some(TimeUse::Compares);
        let times = calls.iter().map(time_use).chain(by_script).max();
        Self {
            times: times.unwrap_or_default(),
            language,
            signs,
            foreign_caches: CacheSet::foreign_to(&calls),
            actor: Actor::of(&calls, language),
            reader: Reader::of(&calls[0]),
            is_make: is_make(name),
            ignores_old_size: is_shell || matches_any(table::IGNORE_OLD_SIZE, name),
            reports_system: is_shell || calls[0].is(table::SYSTEM_READERS),
            names_system_files: arguments.iter().any(|word| {
                ["/proc", "/sys"]
                    .iter()
                    .any(|top| memmem::find(word, top.as_bytes()).is_some())
            }),
            manages_network: calls[0].is(table::NETWORK_TOOLS),
            trusts_fences: false,
            only_reads_code: is(table::CODE_READERS),
            is_io_uring_optional: calls[0].is(table::IO_URING_IS_OPTIONAL),
            checks_on_other_processes: calls[0].is(JVM),
            only_checks_for_updates: calls[0].is(NODE) && only_checks_for_updates(words),
        }
    }

    /// An `autocache` inside a traced step, while it checks a record and restores its outputs.
    pub fn of_inner_cache() -> Self {
        Self {
            trusts_fences: true,
            ..Self::default()
        }
    }

    pub fn is_shell(self) -> bool {
        self.language.is_some_and(Language::is_shell)
    }

    pub fn copies_times(self) -> bool {
        self.times == TimeUse::Copies
    }

    /// Whether it does the same work if the kernel seems to have no io_uring.
    pub fn is_io_uring_optional(self) -> bool {
        self.is_io_uring_optional
    }

    /// Whether it asks if other processes still run, only to clean up after those that do not.
    pub fn checks_on_other_processes(self) -> bool {
        self.checks_on_other_processes
    }

    /// Whether it uses the network only to look for a newer version of itself.
    pub fn only_checks_for_updates(self) -> bool {
        self.only_checks_for_updates
    }

    /// The language in which it may run the file with this name.
    pub(crate) fn language_for(self, name: &[u8]) -> Option<Language> {
        let may_run = !self.only_reads_code || matches(table::CONFIGURATION.as_bytes(), name);
        self.language.filter(|_| may_run)
    }
}

impl TimeUse {
    /// Whether a tool that compares its sources with earlier outputs may take the file at `path` for one.
    pub(crate) fn is_earlier_output(path: &Path) -> bool {
        matches(table::EARLIER_OUTPUTS.as_bytes(), path.name())
    }
}

/// Whether a path leads into installed packages, or into a runtime's own library outside the `root`.
pub(crate) fn is_installed(path: &Path, root: &Path) -> bool {
    let is_in = |folders| path.parts().any(|name| matches_any(folders, name));
    is_in(table::PACKAGE_FOLDERS) || (!path.is_within(root) && is_in(table::LIBRARY_FOLDERS))
}

pub(super) fn is_make(path: &[u8]) -> bool {
    matches(table::MAKE.as_bytes(), file_name(path))
}

/// `words` are Node's: its own name and a script, or else the title that the script gave it.
fn only_checks_for_updates(words: &[&[u8]]) -> bool {
    let mut rest = words.iter().filter(|word| !word.starts_with(b"-"));
    let script = rest.find(|word| !matches(NODE.as_bytes(), file_name(word)));
    script.zip(rest.next()).is_some_and(|(script, command)| {
        table::CHECK_FOR_UPDATES.iter().any(|(name, commands)| {
            matches(name.as_bytes(), file_name(script)) && matches(commands.as_bytes(), command)
        })
    })
}

fn time_use(call: &Call) -> TimeUse {
    let format = stat_format(call.arguments).filter(|_| call.name == b"stat");
    if format.is_some_and(|format| !has_time_directive(format)) {
        return TimeUse::Ignores;
    }
    let mut rows = TOOLS.iter().filter(|row| call.is(row.name));
    rows.find(|row| row.when.is_empty() || call.has_any(row.when))
        .map_or(TimeUse::Ignores, |row| row.times)
}

fn stat_format<'a>(arguments: &[&'a [u8]]) -> Option<&'a [u8]> {
    arguments.iter().enumerate().rev().find_map(|(at, word)| {
        match table::STAT_FORMAT_OPTIONS
            .iter()
            .find_map(|option| word.strip_prefix(option.as_bytes()))?
        {
            [] => arguments.get(at + 1).copied(),
            attached => Some(attached),
        }
    })
}

fn has_time_directive(format: &[u8]) -> bool {
    let directives = format.split(|&byte| byte == b'%').skip(1);
    let mut letters =
        directives.filter_map(|rest| rest.iter().find(|byte| byte.is_ascii_alphabetic()));
    letters.any(|letter| table::STAT_TIME_FORMATS.contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_uses_times_only_in_some_modes() {
        for (times, lines) in [
            (
                TimeUse::Copies,
                "tar czf a b|tar -C d --create -f a .|gzip -9 a|ls -lt|ar rcU a b|stat a|stat -c %.9Y a|date -r a|busybox zip a",
            ),
            (
                TimeUse::Compares,
                "make|cp -ru a b|[ a -nt b ]|find . -newer a|dash -c test a -ot b|python3.11 /bin/scons|cmake .",
            ),
            (
                TimeUse::ComparesWithOutputs,
                "node x/tsc -b|node -r a.js x/tsc.js --build|javac A.java",
            ),
            (
                TimeUse::Ignores,
                "tar xf crate|tar --mtime=@0 -cf a b|gzip -9n a|ls -a|ar rcs U.a|stat -c %s:%a a|cp -r up b|cmake -E copy a b|node x/tsc|cat make",
            ),
        ] {
            for line in lines.split('|') {
                let words = Vec::from_iter(line.split(' ').map(str::as_bytes));
                let called = &words[usize::from(words[0] == b"busybox")..];
                assert_eq!(Program::of(words[0], called).times, times, "{line}");
            }
        }
    }
}
