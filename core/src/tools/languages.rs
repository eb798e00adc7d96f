//! The known interpreters, and the words that show what a script in each may depend on.

use memchr::memmem;

use self::Sign::*;
use super::program::is_installed;
use crate::base::Path;
use crate::base::pattern::{matches, matches_any};

/// Something that a script or a tool may do, and that no system call shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    AsksForTimes,
    AsksForProcessors,
    AsksForMemory,
    AsksForLoad,
    AsksForLimits,
    AsksForArchitecture,
    AsksForKernel,
    /// It builds for the processor that it runs on.
    AsksForFeatures,
    /// It opens the terminal only to ask for its width.
    MeasuresTerminal,
    /// It is a program whose whole purpose is to tell the time, or to pick at random.
    PrintsTime,
    /// It has a word with which a source asks for the time or a random number.
    AsksForClock,
    /// The same, for words that Autoconf's scripts have without using them. It counts only in a Rust step or a link.
    MayAskForClock,
    ReadsMakeFlags,
    /// It names the user's cache folder, so what it writes there may be its result.
    NamesCacheFolder,
    /// It compiles Python to bytecode on purpose.
    MakesBytecode,
    /// It chooses tests by how the last run went.
    UsesLastRun,
    /// It replaces the list of folders that `tsc` leaves out, which holds the output folder.
    ReplacesExclusions,
    /// It imports from the current folder.
    ImportsFromHere,
    ListsFolders,
    TestsForFolders,
    MakesFolderIfMissing,
    /// It makes a folder with a call that fails if the folder is there.
    NeedsFolderMissing,
}

impl Sign {
    /// Whether it counts in a settings file, and not only in code.
    fn is_in_settings(self) -> bool {
        matches!(self, AsksForTimes | UsesLastRun | ReplacesExclusions)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Signs(u32);

impl Signs {
    /// What the source of a macro or a build script shows.
    pub(crate) fn of_rust(source: &[u8]) -> Self {
        let rows = RUST
            .iter()
            .filter(|(_, words)| words.iter().any(|word| has(source, word)));
        rows.map(|(sign, _)| *sign).collect()
    }

    pub(crate) fn has(self, sign: Sign) -> bool {
        self.0 & 1 << sign as u32 != 0
    }

    pub(crate) fn add(&mut self, others: Self) {
        self.0 |= others.0;
    }
}

impl FromIterator<Sign> for Signs {
    fn from_iter<I: IntoIterator<Item = Sign>>(signs: I) -> Self {
        Self(
            signs
                .into_iter()
                .fold(0, |all, sign| all | 1 << sign as u32),
        )
    }
}

struct Interpreter {
    name: &'static str,
    /// Options whose value is the next word, which is therefore not the script.
    options: &'static [&'static str],
    /// A script that has none of a sign's words is taken not to do it. Words that are joined by `&` all have to be there.
    signs: &'static [(Sign, &'static [&'static str])],
    /// Calls that make a folder, and the argument that lets them succeed if it is there.
    makes_folders: (&'static [&'static str], &'static str),
}

const fn interpreter(
    name: &'static str,
    options: &'static [&'static str],
    signs: &'static [(Sign, &'static [&'static str])],
) -> Interpreter {
    Interpreter {
        name,
        options,
        signs,
        makes_folders: (&[], ""),
    }
}

pub(super) const SHELLS: &str = "{sh,dash,bash,ash,ksh,ksh93,mksh,zsh,yash}";
pub(super) const PYTHON: &str = "{python,pypy}{,[0-9]*}";
pub(super) const NODE: &str = "{node,nodejs,deno,bun}";
/// A C compiler counts as an interpreter, since its sources decide whether it uses a time.
const C_COMPILERS: &str = "{cc1,cc1plus,cc1obj,cc1objplus,f951,clang,clang-[0-9]*}";

const CACHE_FOLDER: (Sign, &[&str]) = (
    NamesCacheFolder,
    &["/.cache", "'.cache", "\".cache", "XDG_CACHE_HOME"],
);

const MAKE_FLAGS: (Sign, &[&str]) = (ReadsMakeFlags, &["MAKEFLAGS", "MAKELEVEL"]);

/// `fastrand` seeds itself without asking the system for random numbers.
const RUST: &[(Sign, &[&str])] = &[
    (AsksForProcessors, &["available_parallelism", "num_cpus::"]),
    (AsksForClock, &["fastrand::"]),
];

/// Files with these names hold settings or text, and no code.
const SETTINGS: &str = "{.*,*.json,*.toml,*.yaml,*.yml,*.ini,*.cfg,*.md,*.txt,*.lock}";

pub(crate) const LANGUAGES: usize = INTERPRETERS.len();

#[rustfmt::skip]
const INTERPRETERS: &[Interpreter] = &[
    interpreter(SHELLS, &["-o", "-O"], &[(AsksForTimes, &[" -nt ", " -ot ", "[ -N ", "test -N "]), (AsksForLimits, &["ulimit"]), (MayAskForClock, &["EPOCHREALTIME", "EPOCHSECONDS", "printf &%(&)T"]), MAKE_FLAGS]),
    Interpreter {
        makes_folders: (&["mkdir(", "makedirs(", "copytree("], "exist_ok=True"),
        ..interpreter(PYTHON, &["-W", "-X"], &[
            (AsksForTimes, &["st_mtime", "getmtime", "ST_MTIME", "st_ctime", "getctime", "stat(&[8]", "filecmp", "tarfile", "zipfile", "zipapp", "make_archive", "py_compile", "compileall", "print(os.stat(", "print(os.lstat(", "import setuptools", "from setuptools", "import distutils", "from distutils", "build_wheel ", "build_sdist "]),
            (AsksForProcessors, &["cpu_count", "sched_getaffinity", "SC_NPROCESSORS"]),
            (MayAskForClock, &["time.time(", "time_ns(", "time.strftime(", "time.ctime(", "time.asctime(", "datetime&now(", "date&.today(", "import random", "import uuid"]),
            (AsksForMemory, &["SC_PHYS_PAGES"]),
            (AsksForLimits, &["getrlimit", "SC_ARG_MAX", "SC_OPEN_MAX"]),
            (AsksForLoad, &["getloadavg", "virtual_memory", "cpu_percent", "cpu_times"]),
            (AsksForArchitecture, &["uname(", "platform&machine("]),
            (AsksForKernel, &["uname(", "platform.release(", "platform.version(", "platform.platform("]),
            (MakesBytecode, &["py_compile", "compileall", "cache_from_source"]),
            (UsesLastRun, &["--lf", "--last-failed", "--ff", "--failed-first", "--nf", "--new-first", "--sw ", "--sw\"", "--sw\n", "--stepwise", "--cache-show", "config.cache", "cache.get(&def test", "cache.get(&fixture", "cache.mkdir("]),
            (ListsFolders, &["listdir", "scandir", "glob", "walk", "iterdir", "copytree", "make_archive", "tarfile", "pkgutil"]),
            MAKE_FLAGS,
            (TestsForFolders, &["exists(", "isdir(", "is_dir(", "stat("]),
            CACHE_FOLDER,
        ])
    },
    interpreter("perl{,5*}", &["-I"], &[
        (AsksForTimes, &["-M $", "-M _", "-M '", "-M \"", "-M$", "-M\"", "-M(", "stat &[9]", "stat(&[9]", "stat$&[9]", "$mtime", "_mtime", ">mtime"]),
        (MayAskForClock, &["localtime", "gmtime", "time()", "print time"]),
        (AsksForKernel, &["uname"]),
        CACHE_FOLDER,
    ]),
    Interpreter {
        makes_folders: (&["mkdir(", "mkdirSync("], "recursive"),
        ..interpreter(NODE, &["-r", "--require", "--import", "--loader", "-C", "--conditions"], &[
            (AsksForTimes, &["mtime", "stringify(fs.statSync(", "log(fs.statSync("]),
            (AsksForClock, &["Date.now(", "Date()", "+new Date", "Math.random(", "randomUUID(", "randomBytes("]),
            MAKE_FLAGS,
            (AsksForProcessors, &["cpus(", "availableParallelism"]),
            (AsksForMemory, &["totalmem"]),
            (AsksForLoad, &["freemem", "loadavg", "os.uptime"]),
            (AsksForKernel, &["os.release(", "os.version(", ").release("]),
            (ReplacesExclusions, &["\"exclude\""]),
            (TestsForFolders, &["exists", "stat(", "statSync(", "access(", "accessSync("]),
            CACHE_FOLDER,
        ])
    },
    interpreter("ruby{,[0-9]*}", &["-I", "-r"], &[(AsksForTimes, &["mtime", "uptodate?"]), (MayAskForClock, &["Time.now", "Date.today"]), (AsksForProcessors, &["nprocessors"]), CACHE_FOLDER]),
    interpreter("{php,tclsh}{,[0-9]*}", &["-d"], &[(AsksForTimes, &["mtime"]), CACHE_FOLDER]),
    interpreter("java", &["-cp", "-classpath", "--class-path", "-p", "--module-path", "--source"], &[
        (AsksForTimes, &["lastModified", "getLastModifiedTime"]),
        (AsksForProcessors, &["availableProcessors"]),
        (AsksForMemory, &["maxMemory", "getTotalMemorySize"]),
        (AsksForLoad, &["getSystemLoadAverage", "getFreeMemorySize"]),
        (AsksForKernel, &["os.version"]),
        CACHE_FOLDER,
    ]),
    interpreter(C_COMPILERS, &[], &[(AsksForTimes, &["__TIMESTAMP__"]), (AsksForClock, &["__DATE__", "__TIME__"])]),
];

/// The language of an interpreter's scripts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Language(u8);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Languages(u16);

impl Languages {
    pub(crate) fn add(&mut self, language: Option<Language>) {
        self.0 |= language.map_or(0, |language| 1 << language.0);
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Language> {
        Language::all().filter(move |language| self.0 & 1 << language.0 != 0)
    }
}

fn has(script: &[u8], word: &str) -> bool {
    memmem::find(script, word.as_bytes()).is_some()
}

impl Language {
    pub(super) fn of(program: &[u8]) -> Option<Self> {
        Self::all().find(|language| matches(language.row().name.as_bytes(), program))
    }

    /// The pattern for the name of each interpreter that is given a script.
    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        let interpreters = Self::all().filter(|language| language.runs_scripts());
        interpreters.map(|language| language.row().name)
    }

    /// False for C, whose compilers take no script and no code on their command line.
    pub(super) fn runs_scripts(self) -> bool {
        self.row().name != C_COMPILERS
    }

    fn all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES as u8).map(Self)
    }

    /// The language of a file that a bundler read to make its configuration.
    pub(crate) fn of_bundled(name: &[u8]) -> Option<Self> {
        Self::of(b"node").filter(|_| matches(b"*.{,c,m}{js,ts}", name))
    }

    /// A number below [`LANGUAGES`].
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    fn row(self) -> &'static Interpreter {
        &INTERPRETERS[self.index()]
    }

    pub(crate) fn is_shell(self) -> bool {
        self.row().name == SHELLS
    }

    /// Whether the interpreter lists the folder of its script, to find the modules there.
    pub(crate) fn lists_to_import(self) -> bool {
        self.row().name == PYTHON
    }

    /// Whether such an interpreter may import a file with this name.
    pub(crate) fn is_module(name: &[u8]) -> bool {
        matches(b"*.{py,pyc,so}", name)
    }

    /// The position of the script among the interpreter's arguments.
    pub(super) fn script_in(self, arguments: &[&[u8]]) -> Option<usize> {
        let row = self.row();
        let is_value = |at: usize| at > 0 && matches_any(row.options, arguments[at - 1]);
        let mut positions = (0..arguments.len()).filter(|_| self.runs_scripts());
        positions.find(|&at| !arguments[at].starts_with(b"-") && !is_value(at))
    }

    /// What a script may do. `name` is that of its file, if it has one.
    pub(crate) fn signs(self, name: &[u8], script: &[u8]) -> Signs {
        let is_code = !matches(SETTINGS.as_bytes(), name);
        let is_there = |words: &&str| words.split('&').all(|word| has(script, word));
        let rows = self.row().signs.iter();
        let rows = rows.filter(|(sign, words)| {
            (is_code || sign.is_in_settings()) && words.iter().any(is_there)
        });
        let (calls, argument) = self.row().makes_folders;
        let calls = calls.iter().filter(|_| is_code);
        let folders = calls
            .flat_map(|call| memmem::find_iter(script, call))
            .map(|at| {
                let mut statements = script[at..].split(|byte| b";\n".contains(byte));
                match statements.next().is_some_and(|call| has(call, argument)) {
                    true => MakesFolderIfMissing,
                    false => NeedsFolderMissing,
                }
            });
        rows.map(|(sign, _)| *sign).chain(folders).collect()
    }

    /// Whether a file that the interpreter looked at may be one of the user's scripts. A shell has to read a script,
    /// but Python only calls `stat` on one whose bytecode it reads.
    pub(crate) fn may_be_script(
        self,
        path: &Path,
        root: &Path,
        was_read: bool,
        has_bytecode: bool,
    ) -> bool {
        if self.is_shell() {
            return was_read;
        }
        !is_installed(path, root) && (was_read || has_bytecode || !self.lists_to_import())
    }
}
