//! The options of gcc and clang that matter to a cache. Any other is only part of the key.

use crate::base::pattern::matches_word;
use crate::base::{Cause, Reason, show};

type Pattern = &'static str;

pub(super) fn matches(patterns: &[Pattern], option: &[u8]) -> bool {
    patterns
        .iter()
        .any(|pattern| matches_word(pattern.as_bytes(), option))
}

/// The reason that an argument makes a command run uncached. `why` follows "it".
pub(super) fn not_understood(argument: &[u8], why: &str) -> Reason {
    Cause::NotUnderstood
        .about(show(argument))
        .because(format_args!("it {why}"))
}

/// Take a path, joined to them or as the next argument. Each name comes before any name that is a prefix of it.
pub(super) const TAKE_A_PATH: &[&str] = &[
    "-o",
    "-I",
    "-MF",
    "-MT",
    "-MQ",
    "-resource-dir=",
    "-resource-dir",
    "-stdlib++-isystem",
    "-isystem-after",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "-include-pch",
    "-include",
    "-imacros",
    "-iframework",
    "-cxx-isystem",
    "--sysroot=",
    "--sysroot",
    "--gcc-toolchain=",
    "-B",
    "-F",
    "-L",
];

/// Name a folder that is searched for headers.
pub(super) const SEARCH: &[&str] = &["-I", "-iquote", "-isystem", "-idirafter"];

/// Take the next argument, which is not treated as a path.
pub(super) const TAKE_A_VALUE: &[Pattern] = &[
    "-x",
    "-D",
    "-U",
    "-A",
    "-G",
    "-l",
    "-u",
    "-z",
    "-T",
    "-arch",
    "-target",
    "-mllvm",
    "-framework",
    "-imultilib",
    "-imultiarch",
    "-iprefix",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-iwithsysroot",
    "-ivfsoverlay",
    "-specs",
    "--param",
    "--config",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-Xanalyzer",
    "-Xarch_*",
    "-e",
    "-iframeworkwithsysroot",
    "-meabi",
    "-mthread-model",
    "-rpath",
    "-undefined",
    "-weak_framework",
    "-install_name",
    "-compatibility_version",
    "-current_version",
    "-darwin-target-variant",
    "-darwin-target-variant-triple",
    "-ccc-gcc-name",
    "-ccc-install-dir",
    "-fdebug-compilation-dir",
    "-fnew-alignment",
    "-ftrapv-handler",
    "-object-file-name",
    "-fmodule-implementation-of",
    "-aux-info",
    "-dumpbase",
    "-dumpbase-ext",
    "-dumpdir",
    "-dependency-dot",
    "-wrapper",
    "--analyzer-output",
    "--dumpbase",
    "--dumpbase-ext",
    "--dumpdir",
    "--std",
    "--stdlib",
    "--rtlib",
    "--specs",
    "--mhwdiv",
    "--system-header-prefix",
    "--no-system-header-prefix",
];

/// Long spellings of options that take a value, which follows a `=` or is the next argument.
pub(super) const LONG_WITH_VALUE: &[(&str, &str)] = &[
    ("--output", "-o"),
    ("--language", "-x"),
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--assert", "-A"),
    ("--include", "-include"),
    ("--imacros", "-imacros"),
    ("--include-directory", "-I"),
    ("--include-directory-after", "-idirafter"),
    ("--include-prefix", "-iprefix"),
    ("--include-with-prefix", "-iwithprefix"),
    ("--include-with-prefix-after", "-iwithprefix"),
    ("--include-with-prefix-before", "-iwithprefixbefore"),
    ("--prefix", "-B"),
    ("--library-directory", "-L"),
    ("--force-link", "-u"),
    ("--for-linker", "-Xlinker"),
    ("--for-assembler", "-Xassembler"),
];

/// Ask for something other than one compile.
pub(super) const DO_NOT_COMPILE: &[Pattern] = &[
    "-###",
    "-print-*",
    "-dumpversion",
    "-dumpfullversion",
    "-dumpmachine",
    "-dumpspecs",
];

/// Print times, addresses or the names of temporary files.
pub(super) const REPORT_ON_THE_RUN: &[Pattern] = &[
    "-v",
    "-Q",
    "-time*",
    "-ftime-report*",
    "-ftime-trace*",
    "-fmem-report*",
    "-fproc-stat-report*",
    "-save-stats*",
    "-fstats",
    "-flto-report*",
    "-fpre-ipa-mem-report",
    "-fpost-ipa-mem-report",
    "-ccc-print-*",
];

/// Put the time, or a file's inode, into a result. gcc 15 dates its SARIF.
pub(super) const VARY_BETWEEN_RUNS: &[Pattern] = &[
    "-mincremental-linker-compatible",
    "-fopenmp-targets=*",
    "-fdiagnostics-format=sarif-*",
    "-fdiagnostics-add-output=sarif*",
    "-fdiagnostics-set-output=sarif*",
];

/// Keep state between compiles, name files at random, or change what the other arguments mean.
pub(super) const UNCLEAR: &[Pattern] = &[
    "-MG",
    "-MV",
    "-working-directory*",
    "-fimplicit-modules",
    "-fbuild-session-*",
    "-gen-cdb-fragment-path",
    "-index-store-path",
    "-module-dependency-dir",
    "-dependency-file",
    "-gen-reproducer*",
];

/// Write files that only the tracer can list. Any of them may hold paths, or the object's name.
pub(super) const WRITE_SIDE_FILES: &[Pattern] = &[
    "-save-temps*",
    "--save-temps*",
    "-dumpbase*",
    "--dumpbase*",
    "-dumpdir*",
    "--dumpdir*",
    "-aux-info*",
    "-MJ*",
    "-da",
    "-dependency-dot",
    "-emit-ast",
    "--analyze",
    "--precompile",
    "-fdump-*",
    "-fcallgraph-info*",
    "-fopt-info*",
    "-fsave-optimization-record*",
    "-foptimization-record-*",
    "-fdiagnostics-format=json-file",
    "-fdiagnostics-add-output*",
    "-fdiagnostics-set-output*",
    "-fprofile-note*",
    "-fthin-link-bitcode*",
    "-fmodule-output*",
    "-fmodule-header*",
];

/// Let a compile read and write compiled modules. CMake passes some of these whether or not the source uses any.
pub(super) const MODULES: &[Pattern] = &[
    "-fmodules",
    "-fmodules-ts",
    "-fcxx-modules",
    "-fmodule-*",
    "-fprebuilt-module-path*",
    "-fdeps-*",
];

/// Change what `-E` prints, or make it write a file.
pub(super) const SHAPE_PREPROCESSING: &[Pattern] = &[
    "-dM",
    "-dD",
    "-dN",
    "-dI",
    "-dU",
    "-C",
    "-CC",
    "--comments*",
    "-fdirectives-only",
    "-frewrite-includes",
    "-frewrite-imports",
];

/// Make clang record its whole command line. gcc leaves out the paths.
pub(super) const CLANG_RECORDS_ARGUMENTS: &[Pattern] =
    &["-grecord-gcc-switches", "-gcodeview-command-line"];

/// Load code into the compiler, and that may read any variable.
pub(super) const LOAD_PLUGINS: &[Pattern] = &["-fplugin=*", "-fpass-plugin=*", "-load", "-load=*"];

/// The other long options that are understood. gcc takes any `--name` for `-fname`, and any prefix of a long option for all of it.
pub(super) const PLAIN_LONG: &[Pattern] = &[
    "--sysroot*",
    "--gcc-toolchain=*",
    "--gcc-install-dir=*",
    "--target=*",
    "--param*",
    "--std=*",
    "--stdlib=*",
    "--rtlib=*",
    "--unwindlib=*",
    "--driver-mode=g*",
    "--pedantic*",
    "--coverage",
    "--specs=*",
    "--config*",
    "--no-default-config",
    "--start-no-unused-arguments",
    "--end-no-unused-arguments",
    "--system-header-prefix=*",
    "--no-system-header-prefix=*",
    "--ld-path=*",
    "--compile",
    "--assemble",
    "--preprocess",
    "--write-dependencies",
    "--write-user-dependencies",
    "--save-temps*",
    "--precompile",
    "--analyze",
    "--analyzer-no-default-checks",
    "--all-warnings",
    "--extra-warnings",
    "--no-warnings",
    "--warn-*",
    "--no-pedantic",
    "--ansi",
    "--trigraphs",
    "--traditional*",
    "--comments*",
    "--no-line-commands",
    "--trace-includes",
    "--no-standard-includes",
    "--no-standard-libraries",
    "--no-integrated-cpp",
    "--no-sysroot-suffix",
    "--no-canonical-prefixes",
    "--include-barrier",
    "--optimize",
    "--optimize=*",
    "--debug",
    "--debug=*",
    "--profile",
    "--pipe",
    "--pie",
    "--shared",
    "--static",
    "--static-pie",
    "--symbolic",
    "--no-undefined",
    "--pass-exit-codes",
    "--signed-char",
    "--unsigned-char",
    "--mhwdiv=*",
    "--relocatable-pch",
    "--cuda-path*",
    "--rocm-path=*",
];

/// Write or read profiles, which are found by absolute paths.
pub(super) const PROFILE: &[Pattern] = &[
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile-*",
    "-fcs-profile-*",
    "-fauto-profile*",
    "-fbranch-probabilities",
    "-fcoverage-*",
    "-fmemory-profile*",
];

/// Can carry a path into the object in ways that no check here follows.
pub(super) const KEEP_PATHS: &[Pattern] = &[
    "-frecord-gcc-switches",
    "-frecord-command-line",
    "-grecord-command-line",
    "-fverbose-asm",
    "-E",
    "--preprocess",
    "--debug*",
    "--traditional*",
    "-wrapper",
    "-Xarch_*",
    "-funique-*",
    "-Wa,-g*",
    "-Wa,--g*",
    "--gdwarf*",
    "-fembed-bitcode*",
    "-fstack-usage",
    "-fpreprocessed",
    "-fdirectives-only",
    "-traditional*",
    "-fplugin*",
    "-fpass-plugin*",
    "-specs*",
    "--specs*",
    "--config*",
    "-ivfsoverlay*",
    "-Xclang",
];

/// What `-Wp,` and `-Xpreprocessor` may pass on, besides a request for a dependency file.
pub(super) const PLAIN_FOR_PREPROCESSOR: &[Pattern] = &["-D*", "-U*", "-fopenmp", "-w"];

/// What makes the assembler report on the run, write its object elsewhere, or read more arguments.
pub(super) const UNCLEAR_FOR_ASSEMBLER: &[Pattern] = &["--statistics", "-o*", "@*"];

/// What `-Xclang` and its like may not pass on.
pub(super) const UNCLEAR_FOR_CLANG: &[Pattern] = &[
    "-o",
    "-MT",
    "-dependency-*",
    "-header-include-file",
    "-ast-dump*",
    "-print-stats",
    "-stats-file*",
    "-analyzer-stats",
    "-analyzer-output=*html*",
];

/// Read a file that a dependency list leaves out.
pub(super) const READ_UNLISTED: &[Pattern] = &[
    "-wrapper",
    "-frandomize-layout-seed-file*",
    "-fsanitize-coverage-allowlist*",
    "-fsanitize-coverage-ignorelist*",
    "-fxray-attr-list*",
    "-fthinlto-index*",
    "-include-pch*",
    "-fprofile-use*",
    "-fprofile-instr-use*",
    "-fprofile-sample-use*",
    "-fprofile-list*",
    "-fauto-profile*",
    "-fbranch-probabilities",
    "-fplugin*",
    "-fpass-plugin*",
    "-fsanitize-blacklist*",
    "-fsanitize-ignorelist*",
    "-specs*",
    "--specs*",
    "--config*",
    "-ivfsoverlay*",
    "-Xclang",
];
