//! The build tools that are steps without being asked for, since each is a function of its inputs. `docs/reference/builds.md` lists them for users.

use memchr::memmem;

use self::Family::*;
use super::call::Argument::{self, Letters, Like, Word};
use super::call::Call;
use super::languages::Language;
use super::reruns::TOOLCHAIN;
use super::table::{AR, MAKE};
use crate::base::file_name;
use crate::base::pattern::matches_any;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    /// gcc or clang. `cc` takes its compiles, and the row is about its links.
    Driver,
    /// It works on object files, and learns of the checkout's path only from its arguments.
    Binutils,
    /// As `Binutils`, and its first operand is its output.
    Archiver,
    Libtool,
    /// It is a step only if Autoconf wrote it.
    Configure,
    /// It reads standard input only if an argument asks for that.
    Compiler,
    Generator,
    Rustc,
    /// It is a step only if cargo runs it.
    BuildScript,
}

struct Row {
    name: &'static str,
    family: Family,
    /// A call is a step if it has one of `when`, or there are none here, and none of `unless`.
    when: &'static [Argument],
    unless: &'static [Argument],
}

const fn row(
    name: &'static str,
    family: Family,
    when: &'static [Argument],
    unless: &'static [Argument],
) -> Row {
    Row {
        name,
        family,
        when,
        unless,
    }
}

/// With these, any tool only answers a question.
const QUESTIONS: &[Argument] = &[Like(
    "{-h,-V,-###,--help*,--version,-version,-print-*,--print-*,-dump{version,fullversion,machine,specs}}",
)];
/// With these, a driver does not link.
const ONLY_COMPILES: &[Argument] = &[Like(
    "{-c,-S,-E,-M,-MM,-fsyntax-only,--analyze,--precompile,-cc1,-cc1as}",
)];
/// With these, a linker prints how long it took or makes up a number.
const UNREPEATABLE: &[Argument] = &[Like(
    "{-time,-ftime-*,-fproc-stat-report*,*--stats*,*--time-trace*,*--build-id=uuid*,*--insert-timestamp*}",
)];
const WATCHES: &[Argument] = &[Like(
    "{-w,--watch*,--serve*,--service*,serve,server,s,watch,w}",
)];
const OPERAND: &[Argument] = &[Argument::Operand];
/// With these, rustc compiles nothing, reads standard input, or reports on its own run.
const IDLE_RUSTC: &[Argument] = &[Like(
    "{-,-vV,-Vv,--print,--print=*,--explain*,{,-C,-W,-Z}help,{,-Z}{time-*,self-profile*}}",
)];

pub(super) const RUSTC: &str = "{rustc,clippy-driver}";
pub(super) const BUILD_SCRIPT: &str = "build[-_]script[-_]*";

/// The first row with a call's name applies.
#[rustfmt::skip]
const STEPS: &[Row] = &[
    // Compilers and linkers.
    row("{,*-}{gcc,g++,cc,c++,clang,clang++}{,-[0-9]*,-posix,-win32}", Driver, OPERAND, UNREPEATABLE),
    row("{{,*-}ld{,.*},mold}", Binutils, &[Like("-o")], UNREPEATABLE),
    row("{{,*-}gfortran{,-[0-9]*},flang{,-*}}", Compiler, OPERAND, UNREPEATABLE),
    row("javac", Compiler, OPERAND, &[Word("-verbose")]),
    row(AR, Archiver, &[Letters("rqs")], &[Letters("Mtpx")]),
    row("{,*-}ranlib{,-[0-9]*}", Archiver, OPERAND, &[Letters("tU")]),
    row("{,*-}{strip,objcopy}{,-[0-9]*}", Binutils, OPERAND, &[]),
    // Rust.
    row(RUSTC, Rustc, OPERAND, IDLE_RUSTC),
    row(BUILD_SCRIPT, BuildScript, &[], &[]),
    // Autotools.
    row("libtool", Libtool, &[Like("--mode={compile,link}")], &[Like("{-n,--dry-run,--debug}")]),
    row("configure", Configure, &[], &[]),
    row("config.guess", Compiler, &[], &[]),
    // Code generators.
    row("{bison,yacc,byacc,flex,lex,m4,gperf,re2c,ragel,swig,protoc,flatc,capnp,thrift,msgfmt,moc,uic}", Generator, &[], &[Like("--interactive")]),
    // JavaScript.
    row("{tsc,tsgo,vue-tsc}", Compiler, &[], &[Like("{-w,--watch,-v,--init,--lsp,--diagnostics,--extendedDiagnostics}")]),
    row("vite", Compiler, &[Like("build")], WATCHES),
    row("{webpack,webpack-cli,rspack,rollup,rolldown,tsup,tsdown}", Compiler, &[], WATCHES),
    row("{esbuild,swc,babel,sass,terser}", Generator, OPERAND, WATCHES),
];

/// CMake, Meson and the `cc` crate test the compiler, rustc links and rustdoc builds examples, with names that are new each time. Such a call can never hit.
const THROWAWAY: [&str; 5] = [
    "cmTC_",
    "meson-private/tmp",
    "detect_compiler_family",
    "/symbols.o",
    "/rustdoctest",
];

/// The other caches that a build may put in front of a compiler.
pub(crate) const COMPILER_CACHES: &str = "{ccache,sccache,buildcache,kache}";
/// The clients of compile farms, which a build puts in the same place.
const FARM_CLIENTS: &str = "{distcc,icecc}";

/// Programs that it would be wrong or useless to suggest as steps.
const NEVER_STEPS: &[&str] = &[
    MAKE,
    "{ninja,samu,cmake,ctest,meson,cargo,scons,bazel,gradle,mvn,npm,npx,pnpm,yarn,turbo,pip,pip3,uv,config.status}",
    "{sleep,date,curl,wget,git,ssh,scp,rsync,docker,env,xargs,timeout,cp,mv,rm,mkdir,ln,install,cat,tee,find}",
    "{sed,awk,gawk,mawk,grep,sort,tr,rustdoc}",
];

/// What a known tool was asked to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Step,
    /// A driver's work other than linking.
    Compile,
    Other,
}

pub(crate) struct Recognised<'a> {
    pub family: Family,
    pub mode: Mode,
    /// The word that names the tool, and those after it.
    pub word: &'a [u8],
    pub arguments: &'a [&'a [u8]],
}

/// `words` is not empty.
pub(crate) fn recognise<'a>(words: &'a [&'a [u8]]) -> Option<Recognised<'a>> {
    let (call, word) = Call::innermost(words);
    let row = STEPS.iter().find(|row| call.is(row.name))?;
    // A program for Windows holds the time at which it was linked.
    let stamps_time = matches!(row.family, Driver | Binutils) && call.is("*mingw*");
    let mut arguments = call.arguments.iter();
    let is_throwaway = arguments.any(|word| {
        THROWAWAY
            .iter()
            .any(|part| memmem::find(word, part.as_bytes()).is_some())
    });
    let mode = match row.family {
        _ if is_throwaway => Mode::Other,
        Driver if call.has_any(ONLY_COMPILES) => Mode::Compile,
        _ if stamps_time || call.has_any(row.unless) => Mode::Other,
        _ if row.family != Libtool && call.has_any(QUESTIONS) => Mode::Other,
        _ if row.when.is_empty() || call.has_any(row.when) => Mode::Step,
        _ => Mode::Other,
    };
    Some(Recognised {
        family: row.family,
        mode,
        word,
        arguments: call.arguments,
    })
}

/// Patterns for the name of each program or script that may be a step.
pub(crate) fn step_names() -> impl Iterator<Item = &'static str> {
    STEPS
        .iter()
        .map(|row| row.name)
        .chain([COMPILER_CACHES, FARM_CLIENTS])
}

pub(crate) fn interpreter_names() -> impl Iterator<Item = &'static str> {
    Language::names()
}

/// Whether the program at `path` is part of a C toolchain, or the loader of one.
pub(crate) fn is_toolchain(path: &[u8]) -> bool {
    let others = "{ld-linux*,ld-musl*,{,*-}{ranlib,strip,objcopy,objdump}{,-[0-9]*}}";
    matches_any(&[TOOLCHAIN, AR, others], file_name(path))
}

pub(crate) fn is_never_a_step(path: &[u8]) -> bool {
    // A known tool that was no step was asked for something else.
    recognise(&[path]).is_some_and(|tool| tool.family != Configure)
        || matches_any(NEVER_STEPS, file_name(path))
        || Language::of(file_name(path)).is_some()
        // cargo runs a test or a program from there.
        || path.starts_with(b"target/")
}
