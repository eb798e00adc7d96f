//! The languages of scripts, and the words with which a script asks for something.
//!
//! sh, awk, m4 and CMake's language have only these ways to ask, so a search of their scripts is an answer. In any other language,
//! a word adds a condition, and the lack of one proves nothing.

use memchr::memmem;

use super::asks::Ask::{self, *};
use super::asks::Asks;
use super::words::whole_words;
use crate::base::pattern::{matches, matches_any};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Shell,
    Awk,
    M4,
    CMake,
    Python,
    Perl,
    Node,
    Ruby,
    /// PHP or Tcl.
    Other,
    Java,
}

/// Words that are joined by `&` all have to be there. One that starts with `$` is a shell's variable, however it is expanded.
type Words = &'static [(Ask, &'static [&'static str])];

const CACHE_FOLDER: (Ask, &[&str]) = (
    CacheFolder,
    &["/.cache", "'.cache", "\".cache", "XDG_CACHE_HOME"],
);
const MAKE_FLAGS: (Ask, &[&str]) = (MakeFlags, &["MAKEFLAGS", "MAKELEVEL"]);

/// These print the shell's own variables too.
#[rustfmt::skip]
const LIST_VARIABLES: &[&str] = &["\nset | ", " set | ", "\nset >", " set >", "\nset\n", "declare -p", "typeset -p", "compgen -v"];

#[rustfmt::skip]
const SHELL: Words = &[
    (Clock, &["$EPOCHREALTIME", "$EPOCHSECONDS", "printf &%(&)T", "zsh/datetime", "@P}"]),
    (Chance, &["$RANDOM", "$SRANDOM", "$SECONDS", "TIMEFORMAT", "\ntime ", " time -p ", "{ time ", "(time "]),
    (HostName, &["$HOSTNAME", "@P}"]),
    (HostName, LIST_VARIABLES),
    (User, LIST_VARIABLES),
    (Environment, LIST_VARIABLES),
    (Environment, &["export -p", "\nexport\n", "export |", "export >", "declare -x\n", "compgen -e", "$(set)", "$(export)", "${(k)parameters"]),
    (PartOfPath, &["${#PWD}", "${PWD:", "${PWD#", "${PWD%", "${PWD/", "${PWD^", "${PWD,", "case $PWD", "case \"$PWD", "$PWD =", "$PWD\" =", "ln -sr", "ln -rs", "--relative"]),
    (PartOfPath, &["name $PWD", "name \"$PWD", "name ${PWD", "name \"${PWD", "name $(pwd", "name \"$(pwd", "name `pwd", "name \"`pwd", "--show-toplevel&basename"]),
    (TerminalWidth, &["$COLUMNS", "$LINES", "\nselect ", " select & in "]),
    (User, &["$UID", "$EUID", "$GID", "$GROUPS", "@P}"]),
    (FileOwners, &["[ -O ", "[ -G ", "test -O ", "test -G "]),
    (FileTimes, &[" -nt ", " -ot ", "[ -N ", "test -N "]),
    (Limits, &["ulimit"]),
    (Modes, &["umask"]),
    MAKE_FLAGS,
];

/// With these, Autoconf, libtool and Automake only make a temporary file, write to `config.log`, link for Interix, or test a release.
const OF_AUTOTOOLS: [&str; 15] = [
    "dc_install_base=`$(am__cd) $(distdir)/_inst && pwd | sed",
    "(umask 077 && mk",
    "_mktempdir_umask",
    "  umask 0077\n",
    "# The $RANDOM variable is not portable",
    "--image-base,`expr ${RANDOM-$$} % 4096 / 2",
    "at least try and use $RANDOM to avoid a race",
    "conf$$-$RANDOM",
    "cg$$-$RANDOM",
    "-${RANDOM-0}$$",
    "ins$RANDOM-$$",
    "# hostname on some systems",
    "ac_hostname=`(hostname || uname -n) 2>/dev/null | sed 1q`",
    "\nhostname = `(hostname || uname -n) 2>/dev/null | sed 1q`",
    "\non `(hostname || uname -n) 2>/dev/null | sed 1q`",
];

/// Without a seed, some awks take theirs from the clock.
const AWK: Words = &[
    (Clock, &["systime(", "strftime(", "gettimeofday("]),
    (Chance, &["rand("]),
    (User, &["PROCINFO"]),
];

/// These are sought in a script's [plain form](super::cmake::plain). A command may also take its first word from a variable.
#[rustfmt::skip]
const CMAKE: Words = &[
    (Clock, &[" string(timestamp", " string($&timestamp", " file(timestamp", "cmake_language(&timestamp"]),
    (Chance, &[" string(random", " string($&random", "cmake_language(&random", "cmake_host_system_information(&available_"]),
    (HostName, &["site_name(", "cmake_host_system_information("]),
    (Processors, &["cmake_host_system_information("]),
    (Memory, &["cmake_host_system_information("]),
    (Features, &["cmake_host_system_information("]),
    (Kernel, &["cmake_host_system_information(", "cmake_host_system_version"]),
    (FileTimes, &["is_newer_than", " file(timestamp", " file(archive_", " file($", "cmake_language(&timestamp"]),
    (FileSizes, &[" file(size", " file($", "cmake_language(& size "]),
    (PartOfPath, &["${sourcedirname}", "${sourceparentdir}", "cmake_object_path_max"]),
    (Home, &["env{home}", "env home"]),
    (SearchPath, &["env{path}", "env path"]),
];

#[rustfmt::skip]
const PYTHON: Words = &[
    (FileTimes, &["st_mtime", "getmtime", "ST_MTIME", "st_ctime", "getctime", "stat(&[8]", "filecmp", "tarfile", "zipfile", "zipapp", "make_archive", "py_compile", "compileall", "print(os.stat(", "print(os.lstat(", "import setuptools", "from setuptools", "import distutils", "from distutils", "build_wheel ", "build_sdist "]),
    (Processors, &["cpu_count", "sched_getaffinity", "SC_NPROCESSORS"]),
    (Memory, &["SC_PHYS_PAGES"]),
    (Limits, &["getrlimit", "SC_ARG_MAX", "SC_OPEN_MAX"]),
    (Load, &["getloadavg", "virtual_memory", "cpu_percent", "cpu_times"]),
    (Architecture, &["uname(", "platform&machine("]),
    (Kernel, &["uname(", "platform.release(", "platform.version(", "platform.platform("]),
    (PartOfPath, &["cwd().name", "cwd().parent", "cwd().parts", "name(os.getcwd(", "getcwd().", "relpath(", "parent.name"]),
    (Repository, &[".git", "listdir", "scandir", "walk(", "iterdir", "glob(", "copytree"]),
    (Bytecode, &["py_compile", "compileall", "cache_from_source"]),
    (LastRun, &["--lf", "--last-failed", "--ff", "--failed-first", "--nf", "--new-first", "--sw ", "--sw\"", "--sw\n", "--stepwise", "--cache-show", "config.cache", "cache.get(&def test", "cache.get(&fixture", "cache.mkdir("]),
    MAKE_FLAGS,
    CACHE_FOLDER,
];

#[rustfmt::skip]
const PERL: Words = &[
    (FileTimes, &["-M $", "-M _", "-M '", "-M \"", "-M$", "-M\"", "-M(", "stat &[9]", "stat(&[9]", "stat$&[9]", "$mtime", "_mtime", ">mtime"]),
    (Kernel, &["uname"]),
    CACHE_FOLDER,
];

#[rustfmt::skip]
const NODE: Words = &[
    (FileTimes, &["mtime", "stringify(fs.statSync(", "log(fs.statSync("]),
    (Processors, &["cpus(", "availableParallelism"]),
    (Memory, &["totalmem"]),
    (Load, &["freemem", "loadavg", "os.uptime"]),
    (Kernel, &["os.release(", "os.version(", ").release("]),
    (PartOfPath, &["name(process.cwd(", "name(__dirname", "name(import.meta.dirname", "cwd().", "__dirname."]),
    (Repository, &[".git", "readdir", "opendir", "glob"]),
    (OwnExclusions, &["\"exclude\""]),
    MAKE_FLAGS,
    CACHE_FOLDER,
];

const RUBY: Words = &[
    (FileTimes, &["mtime", "uptodate?"]),
    (Processors, &["nprocessors"]),
    CACHE_FOLDER,
];

#[rustfmt::skip]
const JAVA: Words = &[
    (FileTimes, &["lastModified", "getLastModifiedTime"]),
    (Processors, &["availableProcessors"]),
    (Memory, &["maxMemory", "getTotalMemorySize"]),
    (Load, &["getSystemLoadAverage", "getFreeMemorySize"]),
    (Kernel, &["os.version"]),
    CACHE_FOLDER,
];

/// Files with these names hold settings or text, and no code of an open language. Only a few words count in them.
const SETTINGS: &str = "{.*,*.json,*.toml,*.yaml,*.yml,*.ini,*.cfg,*.md,*.txt,*.lock}";
const IN_SETTINGS: [Ask; 3] = [FileTimes, LastRun, OwnExclusions];

impl Language {
    /// Whether its words are its only ways to ask.
    pub(crate) fn is_closed(self) -> bool {
        matches!(self, Self::Shell | Self::Awk | Self::M4 | Self::CMake)
    }

    /// Its words, and the interpreter's options whose value is the next word, which is therefore not the script.
    fn row(self) -> (Words, &'static [&'static str]) {
        match self {
            Self::Shell => (SHELL, &["-o", "-O"]),
            Self::Awk => (AWK, &[]),
            Self::M4 => (&[(Chance, &["mkstemp(", "maketemp("])], &[]),
            Self::CMake => (CMAKE, &[]),
            Self::Python => (PYTHON, &["-W", "-X"]),
            Self::Perl => (PERL, &["-I"]),
            Self::Node => (
                NODE,
                &[
                    "-r",
                    "--require",
                    "--import",
                    "--loader",
                    "-C",
                    "--conditions",
                ],
            ),
            Self::Ruby => (RUBY, &["-I", "-r"]),
            Self::Other => (&[(FileTimes, &["mtime"]), CACHE_FOLDER], &["-d"]),
            Self::Java => (
                JAVA,
                &[
                    "-cp",
                    "-classpath",
                    "--class-path",
                    "-p",
                    "--module-path",
                    "--source",
                ],
            ),
        }
    }

    /// Whether a command line of the interpreter stands for its script, as `python3 tool.py` does.
    pub(super) fn stands_for_script(self) -> bool {
        !matches!(self, Self::Awk | Self::M4 | Self::CMake)
    }

    /// The position of the script among the interpreter's arguments.
    pub(super) fn script_in(self, arguments: &[&[u8]]) -> Option<usize> {
        let follows =
            |at: usize, options: &[&str]| at > 0 && matches_any(options, arguments[at - 1]);
        (0..arguments.len()).find(|&at| match self.stands_for_script() {
            true => !arguments[at].starts_with(b"-") && !follows(at, self.row().1),
            false => follows(at, &["-f", "-P"]),
        })
    }

    /// Whether a file with this name, which the interpreter has read, may be a script.
    pub(crate) fn is_code(self, name: &[u8]) -> bool {
        self.is_closed() || !matches(SETTINGS.as_bytes(), name)
    }

    /// What a script asks for. `name` is that of its file, if it has one.
    pub(crate) fn asks(self, name: &[u8], script: &[u8]) -> Asks {
        let script = match self {
            Self::Shell => &without_autotools(script),
            Self::CMake => &super::cmake::plain(script),
            _ => script,
        };
        let is_code = self.is_code(name);
        let has = |word: &str| match word.strip_prefix('$').filter(|_| self == Self::Shell) {
            Some(variable) => expands(script, variable),
            None => memmem::find(script, word.as_bytes()).is_some(),
        };
        let rows = self.row().0.iter().filter(|(ask, words)| {
            (is_code || IN_SETTINGS.contains(ask))
                && words.iter().any(|words| words.split('&').all(has))
        });
        rows.map(|(ask, _)| *ask).collect()
    }

    /// Whether a shell's script asks for the host's name for Autoconf's log, and whether it may do so elsewhere.
    pub(crate) fn names_host(script: &[u8]) -> (bool, bool) {
        let names = |script| {
            ["hostname", "ac_hostname", "uname -n"]
                .iter()
                .any(|word| whole_words(script, word).next().is_some())
        };
        let is_of_autoconf = memmem::find(script, b"`(hostname || uname -n) 2>/dev/null").is_some();
        (is_of_autoconf, names(&without_autotools(script)))
    }
}

/// The script without the lines that are Autotools' own.
pub(super) fn without_autotools(script: &[u8]) -> Vec<u8> {
    let mut script = script.to_vec();
    for own in OF_AUTOTOOLS {
        for at in Vec::from_iter(memmem::find_iter(&script, own)) {
            let line = line_at(&script, at + 1);
            script[line].fill(b' ');
        }
    }
    script
}

pub(super) fn line_at(text: &[u8], at: usize) -> std::ops::Range<usize> {
    let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end)
}

/// Arithmetic needs no `$`.
fn expands(script: &[u8], variable: &str) -> bool {
    whole_words(script, variable).any(|at| {
        let before = &script[line_at(script, at).start..at];
        before.ends_with(b"$")
            || before.ends_with(b"${")
            || ["((", "$[", "let "]
                .iter()
                .any(|start| memmem::find(before, start.as_bytes()).is_some())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shells_variable_counts_however_it_is_expanded_but_not_in_autoconfs_own_lines() {
        let asks_for_chance =
            |script: &str| Language::Shell.asks(b"", script.as_bytes()).has(Chance);
        for script in [
            "a=$RANDOM",
            "#define A ${RANDOM}",
            "a=$((RANDOM % 6))",
            "tmp=./conf$$-$RANDOM\nb=$RANDOM$$",
        ] {
            assert!(asks_for_chance(script), "{script}");
        }
        for script in [
            "#undef HAVE_RANDOM",
            "a=$RANDOM_FILE # RANDOM",
            "tmp=./conf$$-$RANDOM",
        ] {
            assert!(!asks_for_chance(script), "{script}");
        }
    }
}
