//! The known tools, as data. `docs/tracing.md` lists them for users.

use self::Argument::{Letters, Word};
use self::TimeUse::{Compares, Copies, Ignores};

/// What a tool does with the modification times of the files that it looks at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TimeUse {
    #[default]
    Ignores,
    /// It decides what to do by which file is newer.
    Compares,
    /// It prints times, or writes them into a file.
    Copies,
}

/// A test of a tool's arguments.
pub(super) enum Argument {
    /// Any of these short options, alone or in a group such as `-czf`.
    Letters(&'static str),
    /// A word that starts like this.
    Word(&'static str),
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
const AR: &str = "{ar,*-ar,*-ar-[0-9]*}";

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
    tool("{autom4te,autoreconf,automake,automake-*,aclocal,aclocal-*,sphinx-build,javac,ghc,gnatmake,dotnet,msbuild}", &[], Compares),
    tool("java", &[Word("org.apache.tools.ant."), Word("-Dmaven."), Word("org.gradle."), Word("-Dorg.gradle.")], Compares),
    tool("tsc", &[Word("-b"), Word("--build")], Compares),
    // Archivers.
    tool(TAR, &[Word("--clamp")], Copies),
    tool(TAR, &[Letters("udN"), Word("--up"), Word("--di"), Word("--comp"), Word("--newer"), Word("--after"), Word("--keep-newer"), Word("--mtime=."), Word("--mtime=/")], Copies),
    tool(TAR, &[Word("--mtime=")], Ignores),
    tool(TAR, &[Letters("cr"), Word("--cr"), Word("--ap")], Copies),
    tool(GZIP, &[Letters("nd"), Word("--no-name"), Word("--decompress")], Ignores),
    tool(GZIP, &[], Copies),
    tool(AR, &[Letters("U")], Copies),
    tool("jar", &[Letters("cu"), Word("--create"), Word("--update")], Copies),
    tool("unzip", &[Letters("uf")], Compares),
    tool("{zip,7z,7za,7zr,7zz,rar,cpio,pax,lzop,shar,mksquashfs,genisoimage,mkisofs,xorriso,dpkg-deb}", &[], Copies),
    // File utilities.
    tool("{rsync,rclone}", &[], Compares),
    tool("{cp,mv}", &[Letters("u"), Word("--up")], Compares),
    tool("{test,[[]}", &[Word("-nt"), Word("-ot"), Word("-N")], Compares),
    tool("{find,bfs}", &[Word("-printf"), Word("-fprintf"), Word("-ls"), Word("-fls"), Word("-newermt")], Copies),
    tool("{find,bfs}", &[Word("-newer"), Word("-anewer"), Word("-cnewer"), Word("-mtime"), Word("-mmin")], Compares),
    tool("{ls,dir}", &[Letters("lgnot"), Word("--full"), Word("--sort=t"), Word("--time"), Word("--format")], Copies),
    tool("{date,touch}", &[Letters("r"), Word("--ref")], Copies),
    tool("diff", &[Letters("ucUC"), Word("--unified"), Word("--context")], Copies),
    tool("{du,tree}", &[Word("--time"), Letters("Dt")], Copies),
    tool("{stat,pr,vdir}", &[], Copies),
];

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

pub(super) struct Interpreter {
    pub name: &'static str,
    /// A script that has none of these is taken not to ask for a file's time. Words that are joined by `&` all have to be there.
    pub time_words: &'static [&'static str],
}

/// A C compiler counts as an interpreter, since its sources decide whether it uses a time.
pub(super) const C_COMPILERS: &str = "{cc1,cc1plus,cc1obj,cc1objplus,clang,clang-[0-9]*}";

/// The shells come first.
#[rustfmt::skip]
pub(super) const INTERPRETERS: &[Interpreter] = &[
    Interpreter { name: "{sh,dash,bash,ash,ksh,ksh93,mksh,zsh,yash}", time_words: &[" -nt ", " -ot ", "[ -N ", "test -N "] },
    Interpreter {
        name: "{python,pypy}{,[0-9]*}",
        time_words: &["st_mtime", "getmtime", "ST_MTIME", "st_ctime", "getctime", "stat(&[8]", "filecmp", "tarfile", "zipfile", "zipapp", "make_archive", "py_compile", "compileall", "setuptools", "distutils"],
    },
    Interpreter { name: "perl{,5*}", time_words: &["-M $", "-M _", "-M '", "-M \"", "-M$", "-M\"", "-M(", "stat &[9]", "stat(&[9]", "stat$&[9]", "$mtime", "_mtime", ">mtime"] },
    Interpreter { name: "{node,nodejs,deno,bun}", time_words: &["mtime"] },
    Interpreter { name: "ruby{,[0-9]*}", time_words: &["mtime", "uptodate?"] },
    Interpreter { name: "{php,tclsh}{,[0-9]*}", time_words: &["mtime"] },
    Interpreter { name: C_COMPILERS, time_words: &["__TIMESTAMP__"] },
];

/// Folders of installed packages. Nearly every large package mentions a time somewhere, so their code is not searched.
pub(super) const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages", "dist-packages"];

/// Outside the root, these hold an interpreter's own library, which is not searched for the same reason.
pub(super) const LIBRARY_FOLDERS: &[&str] = &["{python,pypy,tcl,tk}[0-9]*", "ruby", "nodejs"];
