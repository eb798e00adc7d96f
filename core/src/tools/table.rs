//! The known tools, as data: what each does with file times, and what it passes on of the machine. `docs/reference/tracing.md` lists them for users.

use self::TimeUse::{Archives, Compares, ComparesWithOutputs, Copies, Ignores, Orders};
use super::call::Argument::{self, Letters, Like, Word};
use super::languages::Sign;

/// What a tool does with the modification times of the files that it looks at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TimeUse {
    #[default]
    Ignores,
    /// It only asks whether a source is newer than one of the [`EARLIER_OUTPUTS`] that it found.
    ComparesWithOutputs,
    /// It only puts the files that it is given in order.
    Orders,
    /// It decides what to do by which file is newer.
    Compares,
    /// It prints times, or writes them into a file.
    Copies,
    /// It writes the times of the files that it reads, and of the folders that it lists, into a file.
    Archives,
}

pub(super) struct Tool {
    /// A pattern for the name of the program, or of the script that an interpreter runs.
    pub name: &'static str,
    /// The row applies if any of these is among the arguments, or if there are none here.
    pub when: &'static [Argument],
    pub times: TimeUse,
}

const fn tool(name: &'static str, when: &'static [Argument], times: TimeUse) -> Tool {
    Tool { name, when, times }
}

pub(super) const MAKE: &str = "{make,gmake,bmake,remake,mingw32-make}";
const TAR: &str = "{tar,gtar,bsdtar}";
const GZIP: &str = "{gzip,pigz}";
pub(super) const AR: &str = "{ar,*-ar,*-ar-[0-9]*}";

/// These take a group of options without a dash as their first argument.
pub(super) const DASH_IS_OPTIONAL: &[&str] = &[TAR, AR, "jar"];

/// Programs that act as the tool that they were called as.
pub(super) const MULTI_CALL: &[&str] = &["busybox", "toybox", "coreutils"];

/// The first row that fits a call applies.
#[rustfmt::skip]
pub(super) const TOOLS: &[Tool] = &[
    // Build tools.
    tool(MAKE, &[], Compares),
    tool("cmake", &[Word("copy_if_newer"), Word("copy_directory_if_newer"), Word("cmake_")], Compares),
    tool("cmake", &[Word("tar")], Copies),
    tool("cmake", &[Word("-E")], Ignores),
    tool("{ninja,samu,cmake,meson,cargo,cargo-*,jam,b2,bjam,tup,redo,redo-*,xmake,scons,waf,rake,jake,latexmk}", &[], Compares),
    tool("{autom4te,autoreconf,automake,automake-*,aclocal,aclocal-*,sphinx-build,ghc,gnatmake,dotnet,msbuild}", &[], Compares),
    tool("java", &[Word("org.apache.tools.ant."), Word("-Dmaven."), Word("org.gradle."), Word("-Dorg.gradle.")], Compares),
    tool("{tsc,tsgo,vue-tsc}", &[Word("-b"), Word("--build")], ComparesWithOutputs),
    tool("javac", &[], ComparesWithOutputs),
    // Archivers.
    tool(TAR, &[Word("--clamp")], Copies),
    tool(TAR, &[Letters("udN"), Word("--up"), Word("--di"), Word("--comp"), Word("--newer"), Word("--after"), Word("--keep-newer"), Word("--mtime=."), Word("--mtime=/")], Copies),
    tool(TAR, &[Word("--mtime=")], Ignores),
    tool(TAR, &[Letters("cr"), Word("--cr"), Word("--ap")], Copies),
    tool(GZIP, &[Letters("nd"), Word("--no-name"), Word("--decompress")], Ignores),
    tool(GZIP, &[], Copies),
    tool(AR, &[Letters("U")], Copies),
    tool("jar", &[Word("--date")], Ignores),
    tool("jar", &[Letters("cu"), Word("--create"), Word("--update")], Archives),
    tool("unzip", &[Letters("uf")], Compares),
    tool("{zip,7z,7za,7zr,7zz,rar,cpio,pax,lzop,shar,mksquashfs,genisoimage,mkisofs,xorriso,dpkg-deb}", &[], Copies),
    // File utilities.
    tool("{rsync,rclone}", &[], Compares),
    tool("{cp,mv}", &[Letters("u"), Word("--up")], Compares),
    tool("{test,[[]}", &[Word("-nt"), Word("-ot"), Word("-N")], Compares),
    tool("{find,bfs}", &[Word("-printf"), Word("-fprintf"), Word("-ls"), Word("-fls"), Word("-newermt")], Copies),
    tool("{find,bfs}", &[Word("-newer"), Word("-anewer"), Word("-cnewer"), Word("-mtime"), Word("-mmin")], Compares),
    tool("{ls,dir}", &[Letters("lgnocu"), Word("--full"), Word("--time"), Word("--format")], Copies),
    tool("{ls,dir}", &[Letters("t"), Word("--sort=t")], Orders),
    tool("{date,touch}", &[Letters("r"), Word("--ref")], Copies),
    tool("diff", &[Letters("ucUC"), Word("--unified"), Word("--context")], Copies),
    tool("{du,tree}", &[Word("--time"), Letters("Dt")], Copies),
    tool("{stat,pr,vdir}", &[], Copies),
];

/// What `tsc --build` and `javac` compare their sources with.
pub(super) const EARLIER_OUTPUTS: &str = "*.{tsbuildinfo,js,cjs,mjs,class,jar}";

/// Tools that pass on a fact about the machine, which they learn without opening a file. Each has the arguments with which it does.
#[rustfmt::skip]
pub(super) const REPORTERS: &[(&str, &[Argument], Sign)] = &[
    ("{nproc,getconf,lscpu}", &[], Sign::AsksForProcessors),
    ("getconf", &[], Sign::AsksForMemory),
    ("{getconf,prlimit}", &[], Sign::AsksForLimits),
    ("{date,uuidgen,shuf}", &[], Sign::PrintsTime),
    ("git", &[Like("{*%[ac][rh]*,--date={relative,human},--relative-date,--since*,--until*,--after*,--before*}")], Sign::PrintsTime),
    ("*", &[Like("{-m*,*target[-_]cpu}=native")], Sign::AsksForFeatures),
    ("{rustc,rustdoc,clippy-driver}", &[], Sign::MeasuresTerminal),
    ("{uname,arch}", &[], Sign::AsksForArchitecture),
    ("uname", &[Letters("arv"), Word("--all"), Word("--kernel-r"), Word("--kernel-v")], Sign::AsksForKernel),
];

/// Tools that print what they read in `/proc` and `/sys`, without being given its path. So do shells.
pub(super) const SYSTEM_READERS: &str =
    "{free,uptime,w,vmstat,lscpu,lsmem,numactl,sysctl,df,mount,findmnt,ps,top,pmap}";

/// Tools that show or change the machine's network. Their requests to the kernel look like those of a runtime.
pub(super) const NETWORK_TOOLS: &str = "{ip,ifconfig,route,arp,bridge,tc,ss,netstat,ethtool}";

/// Runtimes that try io_uring, and do the same work with ordinary calls if the kernel has none.
pub(super) const IO_URING_IS_OPTIONAL: &str = "{node,nodejs}";

/// Tools that use the network only to look for a newer version of themselves, and carry on without it. Each has the commands in which
/// that is so.
pub(super) const CHECK_FOR_UPDATES: &[(&str, &str)] =
    &[("{npm,npm-cli.js}", "{run,run-script,test,t,start}")];

/// Tools that check or translate code and do not run it, except for files whose names match [`CONFIGURATION`].
pub(super) const CODE_READERS: &str = "{tsc,vue-tsc,eslint,prettier,stylelint,babel,terser,vite,rollup,webpack,mypy,flake8,pylint,black,isort}";
/// Vite bundles its configuration into such a file. What it reads before that is configuration, whatever its name.
pub(crate) const BUNDLED_CONFIGURATION: &str = "*.timestamp-*";
pub(super) const CONFIGURATION: &str = "{*config*,*plugin*,*loader*,.*rc*}";

/// Programs that start the program among their arguments, each with the word that may come before it.
pub(super) const LAUNCHERS: &[(&str, &str)] = &[
    ("env", ""),
    ("npx", ""),
    ("npm", "exec"),
    ("pnpm", "exec"),
    ("uv", "run"),
    ("poetry", "run"),
];

/// A script is known by its name without these.
pub(super) const SCRIPT_SUFFIXES: &[&str] = &[".js", ".cjs", ".mjs"];

/// `stat` prints no time if its format, the argument after one of these, has none of [`STAT_TIME_FORMATS`].
pub(super) const STAT_FORMAT_OPTIONS: &[&str] = &["-c", "--format", "--printf"];
pub(super) const STAT_TIME_FORMATS: &[u8] = b"wWxXyYzZ";

/// These call `stat` on a file that they then replace, and learn no more of its size than whether it is empty. So do shells.
pub(super) const IGNORE_OLD_SIZE: &[&str] = &[
    "{,*-}{ld,ld.*,as,ar,ranlib,strip,objcopy,gcc,g++,gfortran,clang,clang++}{,-[0-9]*}",
    "{lld,mold,collect2,cc1,cc1plus,rustc,rust-lld,ninja,cmake,cargo}",
    "{cp,mv,rm,ln,install,mkdir,chmod,touch,test,[[],tar,unzip}",
    MAKE,
];

/// Folders of installed packages. Nearly every large package mentions a time somewhere, so their code is not searched.
pub(super) const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages", "dist-packages"];

/// Outside the root, these hold an interpreter's own library, which is not searched for the same reason.
pub(super) const LIBRARY_FOLDERS: &[&str] = &[
    "{python,pypy,tcl,tk}[0-9]*",
    "ruby",
    "nodejs",
    "jvm",
    "*jdk*",
    ".m2",
    ".gradle",
];
