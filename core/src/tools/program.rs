//! Finds the rows of a program that ran.
//!
//! Any of its names can add a condition. A row vouches for a program only if the file is where programs are installed, since a
//! project's own file may have any name.

use super::asks::Asks;
use super::caches::{CACHES, Owner};
use super::command_line::{is_inline, name_of_script};
use super::languages::Language;
use super::row::{Kind, Rerun, Row, TimeUse, Trait};
use super::table::{LINKERS_HELPER, row_named};
use crate::base::pattern::{matches, matches_any};
use crate::base::{Path, Search, file_name};

/// Folders that an installer fills, even inside a project.
const PACKAGE_FOLDERS: &str =
    "{node_modules,site-packages,dist-packages,.venv,.cargo,.rustup,.pixi}";
/// Outside the root, these hold an interpreter's own library.
const LIBRARY_FOLDERS: &[&str] = &[
    "{python,pypy,tcl,tk}[0-9]*",
    "{ruby,nodejs,jvm,*jdk*,.m2,.gradle,cmake-[0-9]*}",
];

/// Whether a path leads into installed packages, or into a runtime's own library outside the `root`.
pub(crate) fn is_installed(path: &Path, root: &Path) -> bool {
    path.parts()
        .any(|name| matches(PACKAGE_FOLDERS.as_bytes(), name))
        || (!path.is_within(root) && path.parts().any(|name| matches_any(LIBRARY_FOLDERS, name)))
}

/// Tells whether the file at an absolute path with no link in it was installed, and is not the project's or the step's own.
pub(crate) type Installed<'a> = &'a dyn Fn(&Path) -> bool;

/// What is known of one command. The default is a program of which nothing is.
#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    /// The rows that describe it: that of its executable, and that of its script.
    rows: [Option<&'static Row>; 2],
    /// Nothing that it asks for reaches its result, other than `passes_on`, unless it reads one of its `plugins`.
    pub is_known: bool,
    /// A pattern for the names of the files that hold plugins.
    pub plugins: &'static str,
    pub passes_on: Asks,
    pub times: TimeUse,
    pub language: Option<Language>,
    pub rerun: Option<&'static Rerun>,
}

/// A process that has given itself a title shows it in place of its words.
fn without_title<'a>(words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    match words {
        [title, rest @ ..] if !rest.is_empty() && rest.iter().all(|word| word.is_empty()) => {
            title.split(|&byte| byte == b' ').collect()
        }
        _ => words.into(),
    }
}

/// The row of an executable. A system may install `date` as `gnudate`, or as one of the names of a single program.
fn row_of_executable(file: &[u8], called: &[u8]) -> Option<&'static Row> {
    let (real, called) = (file_name(file), file_name(called));
    match row_named(real) {
        Some(row) if row.has(Trait::MultiCall) => row_named(called),
        None if real.strip_prefix(b"gnu") == Some(called) => row_named(called),
        own => own,
    }
}

impl Program {
    /// `file` is the executable, and `script` the file of an interpreter's script, each with no link in its path. `words` are the
    /// name that it was called by, and its arguments.
    pub(crate) fn of(
        file: &Path,
        words: &[&[u8]],
        script: Option<&Path>,
        is_installed: Installed,
    ) -> Self {
        let words = without_title(words);
        let (called, arguments) = words
            .split_first()
            .map_or((file.as_bytes(), &[][..]), |(first, rest)| (*first, rest));
        let own = row_of_executable(file.as_bytes(), called);
        let language = own.and_then(Row::language);
        let at = language
            .filter(|it| it.stands_for_script() && !(*it == Language::Shell && is_inline(&words)))
            .and_then(|it| it.script_in(arguments));
        let (of_script, after_script) = at.map_or((None, &[][..]), |at| {
            (
                row_named(name_of_script(arguments[at])),
                &arguments[at + 1..],
            )
        });

        let mut program = Self {
            language,
            ..Self::default()
        };
        for (row, words) in [
            (own, arguments),
            (row_named(file_name(called)), arguments),
            (of_script, after_script),
        ] {
            let Some(row) = row else { continue };
            let pass = |test| row.arguments(words).pass(test);
            let passed_on = row.passes_on.iter().filter(|(test, _)| pass(test));
            program
                .passes_on
                .add(passed_on.flat_map(|(_, asks)| *asks).copied().collect());
            let times = row.times.iter().find(|(test, _)| pass(test));
            program.times = program
                .times
                .max(times.map_or(TimeUse::Ignores, |(_, times)| *times));
        }

        // An interpreter is what its name says wherever it is, since that only makes us search its scripts and distrust it.
        let own = own.filter(|row| row.has(Trait::RunsUnknownCode) || is_installed(file));
        let is_its_script = |row: &&Row, script: &Path| {
            let parts = Vec::from_iter(script.parts());
            let mut packages = parts.windows(2).filter(|pair| pair[0] == b"node_modules");
            match row.package {
                "" => row.has(Trait::RunsUnknownCode) && is_installed(script),
                package => packages.any(|pair| matches(package.as_bytes(), pair[1])),
            }
        };
        program.rows = [
            own,
            of_script.filter(|row| script.is_some_and(|script| is_its_script(row, script))),
        ];
        let vouching = match program.rows {
            [_, Some(row)] if !row.package.is_empty() => Some((row, after_script)),
            [own, _] => own.map(|row| (row, arguments)),
        };
        if let Some((row, words)) = vouching.filter(|(row, _)| !row.has(Trait::RunsUnknownCode)) {
            let pass = |test: &_| row.arguments(words).pass(test);
            // An interpreter's own options can load more code.
            let has_options = !row.package.is_empty() && at.is_some_and(|at| at > 0);
            program.is_known = !has_options && !row.plugins.is_some_and(|(test, _)| pass(&test));
            program.plugins = row.plugins.map_or("", |(_, files)| files);
            program.rerun = row
                .rerun
                .filter(|(test, _)| !has_options && pass(test))
                .map(|(_, rerun)| rerun);
        }
        program
    }

    /// A known program that only does a linker's bidding.
    pub(crate) fn of_linkers_helper() -> Self {
        Self {
            rows: [Some(&LINKERS_HELPER), None],
            is_known: true,
            rerun: LINKERS_HELPER.rerun.map(|(_, rerun)| rerun),
            ..Self::default()
        }
    }

    /// What its executable is.
    pub(crate) fn kind(&self) -> Option<Kind> {
        Some(self.rows[0]?.kind)
    }

    /// Whether its arguments may name another program for it to run.
    pub(crate) fn is_launcher(&self) -> bool {
        self.rows[0].is_some_and(|row| row.launches.is_some())
    }

    pub(crate) fn has(&self, wanted: Trait) -> bool {
        self.rows.iter().flatten().any(|row| row.has(wanted))
    }

    /// Whether the cache in this row of [`CACHES`] is the program's own.
    pub(crate) fn owns_cache(&self, row: usize) -> bool {
        match CACHES[row].owner {
            Owner::AnyTool => !self.rows[0].is_some_and(|own| own.has(Trait::KeepsNoCache)),
            owner => self
                .rows
                .iter()
                .flatten()
                .any(|row| row.caches.contains(&owner)),
        }
    }
}

/// The little that a tracer has to know of a process while it runs. None of it frees a result from a condition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Handling {
    /// The position among its words of the script that it interprets.
    pub script: Option<usize>,
    pub is_shell: bool,
    /// What it reads may be code, which can name variables.
    pub runs_text: bool,
    /// It takes a time from its standard input, if that is a file.
    pub copies_times: bool,
    /// It does the same work if the kernel seems to have no io_uring.
    pub does_without_ring: bool,
    /// It uses the network only to look for a newer version of itself, and carries on without it.
    pub only_checks_for_updates: bool,
}

impl Handling {
    pub fn of(file: &Path, words: &[&[u8]]) -> Self {
        let program = Program::of(file, words, None, &|_| true);
        let titled = without_title(words);
        let mut operands = titled.iter().filter(|word| !word.starts_with(b"-"));
        let script =
            operands.find(|word| row_named(file_name(word)).and_then(Row::language).is_none());
        let is_npm_script = script
            .zip(operands.next())
            .is_some_and(|(script, command)| {
                matches(b"{npm,npm-cli.js}", file_name(script))
                    && matches(b"{run,run-script,test,t,start}", command)
            });
        Self {
            script: (program.language)
                .and_then(|language| Some(language.script_in(words.get(1..)?)? + 1)),
            runs_text: program.language.is_some() || program.kind() == Some(Kind::Make),
            is_shell: program.language == Some(Language::Shell),
            copies_times: program.times == TimeUse::Copies,
            does_without_ring: program.has(Trait::DoesWithoutRing),
            only_checks_for_updates: program.language == Some(Language::Node) && is_npm_script,
        }
    }
}

/// `None` unless the plugin is a compiler or a linker, which replaces an old output whatever `stat` says of it.
///
/// C's `__has_embed` is the exception, since it gives a file's size to the source. The search that is returned looks for that word:
/// feed it every file that the run read.
pub fn ignores_old_outputs(file_name: &str, arguments: &[String], stdin: &[u8]) -> Option<Search> {
    let stem = file_name.split('.').next().unwrap_or_default();
    let words = [stem]
        .into_iter()
        .chain(arguments.iter().map(String::as_str));
    let words = Vec::from_iter(words.map(str::as_bytes));
    // LLVM's tools in one program take the tool's name as their first argument.
    let call = &words[usize::from(matches(b"{,*-}llvm", words[0]))..];
    let program = Program::of(&Path::new(*call.first()?), call, None, &|_| true);
    program.rerun.filter(|rerun| rerun.name == "toolchain")?;
    let mut search = Search::new(["__has_embed"]);
    words
        .into_iter()
        .chain([stdin])
        .for_each(|text| search.feed(text));
    Some(search)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `line` starts with the executable's path. Only `/app` is the project's own.
    fn program(line: &str, script: Option<&str>) -> Program {
        let (file, words) = line.split_once(' ').unwrap();
        let words = Vec::from_iter(words.split(' ').map(str::as_bytes));
        let is_installed = |path: &Path| {
            !path.is_within(&Path::new("/app")) || is_installed(path, &Path::new("/app"))
        };
        Program::of(
            &Path::new(file),
            &words,
            script.map(Path::new).as_ref(),
            &is_installed,
        )
    }

    #[test]
    fn a_tool_uses_times_only_in_some_modes() {
        for (times, lines) in [
            (
                TimeUse::Copies,
                "tar czf a b|tar -C d --create -f a .|gzip -9 a|ls -lt|ar rcU a b|stat a|stat -c %.9Y a|date -r a|zip a",
            ),
            (
                TimeUse::Compares,
                "make|cp -ru a b|[ a -nt b ]|find . -newer a|python3.11 /bin/scons|cmake --build .",
            ),
            (
                TimeUse::ComparesWithOutputs,
                "node x/tsc -b|node -r a.js node_modules/tsc.js --build|javac A.java",
            ),
            (
                TimeUse::Ignores,
                "tar xf crate|tar --mtime=@0 -cf a b|gzip -9n a|ls -a|ar rcs U.a|stat -c %s:%a a|cp -r up b|cmake -E copy a b|node x/tsc|cat make",
            ),
        ] {
            for line in lines.split('|') {
                let name = line.split(' ').next().unwrap();
                for file in [name, "busybox"] {
                    assert_eq!(
                        program(&format!("/bin/{file} {line}"), None).times,
                        times,
                        "{line}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_program_is_known_by_where_it_is_installed() {
        for (line, script, is_known) in [
            ("/bin/sed sed", None, true),
            ("/bin/gnused sed", None, true),
            ("/app/sed sed", None, false),
            ("/bin/other sed", None, false),
            (
                "/bin/node node .bin/tsc",
                Some("/app/node_modules/typescript/bin/tsc"),
                true,
            ),
            (
                "/bin/node node -r ./mine .bin/tsc",
                Some("/app/node_modules/typescript/bin/tsc"),
                false,
            ),
            ("/bin/node node tsc", Some("/app/tsc"), false),
            (
                "/bin/node node .bin/tsc",
                Some("/app/node_modules/other/tsc"),
                false,
            ),
            ("/bin/python3 python3 /bin/sed", Some("/bin/sed"), false),
        ] {
            assert_eq!(program(line, script).is_known, is_known, "{line}");
        }
    }
}
