//! The options of gcc and clang that matter to a cache. Any other is only part of the key.

/// An option's name, or with a `*` at one end, part of one.
type Pattern = &'static str;

pub(super) fn matches(patterns: &[Pattern], option: &[u8]) -> bool {
    patterns.iter().any(|pattern| match pattern.as_bytes() {
        [start @ .., b'*'] => option.starts_with(start),
        [b'*', end @ ..] => option.ends_with(end),
        whole => option == whole,
    })
}

/// Take a path, joined to them or as the next argument. Each name comes before any name that is a prefix of it.
pub(super) const TAKE_A_PATH: &[&str] = &[
    "-o",
    "-I",
    "-MF",
    "-MT",
    "-MQ",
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
];

/// Ask for something other than one compile.
pub(super) const DO_NOT_COMPILE: &[Pattern] = &[
    "-E",
    "-M",
    "-MM",
    "-###",
    "-fsyntax-only",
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
];

/// Write files, or keep state, that the arguments do not name plainly.
pub(super) const WRITE_ELSEWHERE: &[Pattern] = &[
    "-save-temps*",
    "-save-stats*",
    "-dumpbase*",
    "-dumpdir*",
    "-aux-info*",
    "-MJ*",
    "-MG",
    "-MV",
    "-wrapper",
    "-emit-ast",
    "-fdump-*",
    "-fcallgraph-info*",
    "-fopt-info*",
    "-fsave-optimization-record*",
    "-foptimization-record-*",
    "-fdiagnostics-format=json-file",
    "-fdiagnostics-format=sarif-file",
    "-fdiagnostics-add-output*",
    "-fdiagnostics-set-output*",
    "-fprofile-note*",
    "-fthin-link-bitcode*",
    "-fdeps-*",
    "-fmodules",
    "-fmodules-ts",
    "-fcxx-modules",
    "-fmodule-*",
    "-serialize-diagnostics",
    "-gen-cdb-fragment-path",
    "-index-store-path",
];

/// The long options that are known not to be aliases of other options in this file.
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

/// What makes the assembler write a listing or a dependency file, or read more arguments.
pub(super) const UNCLEAR_FOR_ASSEMBLER: &[Pattern] = &[
    "-a",
    "-ac*",
    "-ad*",
    "-ag*",
    "-ah*",
    "-al*",
    "-am*",
    "-an*",
    "-as*",
    "-a=*",
    "--MD*",
    "--statistics",
    "-o*",
    "@*",
];

/// What `-Xclang` may not pass on.
pub(super) const UNCLEAR_FOR_CLANG: &[Pattern] = &[
    "-o",
    "-MT",
    "-dependency-*",
    "-header-include-file",
    "-ast-dump*",
    "-print-stats",
];

/// Read a file that a dependency list leaves out.
pub(super) const READ_UNLISTED: &[Pattern] = &[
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
