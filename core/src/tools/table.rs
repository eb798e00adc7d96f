//! The known programs, each in one row. `docs/reference/builds.md` lists those that are steps.
//!
//! A program needs no row to be cached safely: without one, all that it asks for is a condition.

use super::arguments::Test::{self, All, Always, Any, Letters, Like, Not, Operand, Word};
use super::asks::Ask::{self, *};
use super::caches::Owner;
use super::languages::Language;
use super::row::Folders::{Fills, Makes, Minds, Wipes};
use super::row::Kind::{self, Interpreter, Tool, Toolchain, Utility};
use super::row::TimeUse::{Archives, Compares, ComparesWithOutputs, Copies, Ignores, Orders};
use super::row::Trait::{self, *};
use super::row::{Family, Rerun, Row};
use crate::base::file_name;

/// The first row with a name applies.
pub(super) fn row_named(name: &[u8]) -> Option<&'static Row> {
    TABLE.iter().find(|row| row.is_named(name))
}

/// What the name of the program at `path` says that it is.
pub(crate) fn kind_of(path: &[u8]) -> Option<Kind> {
    let name = file_name(path);
    Some(row_named(name.strip_suffix(b".exe").unwrap_or(name))?.kind)
}

const fn row(name: &'static str, kind: Kind, traits: &'static [Trait]) -> Row {
    Row {
        name,
        package: "",
        kind,
        traits,
        step: None,
        passes_on: &[],
        plugins: None,
        times: &[],
        rerun: None,
        caches: &[],
        launches: None,
    }
}

/// With these, a linker prints how long it took or makes up a number.
const UNREPEATABLE: Test = Like(
    "{-time,-ftime-*,-fproc-stat-report*,*--stats*,*--time-trace*,*--build-id=uuid*,*--insert-timestamp*,*-shuffle-sections*,*-randomize-*}",
);
const OF_TOOLCHAINS: &[(Test, &[Ask])] = &[(UNREPEATABLE, &[Clock, Chance]), (NATIVE, &[Features])];
const NATIVE: Test = Like("{-m*,*target[-_]cpu}=native");
const LOADS_PLUGIN: Test = Like("{-fplugin=*,-fpass-plugin=*,-load,-load=*,--load-pass-plugin*}");
const WATCHES: Test = Like("{-w,--watch*,--serve*,--service*,serve,server,s,watch,w}");
/// With these, rustc compiles nothing, reads standard input, or reports on its own run.
const IDLE_RUSTC: Test =
    Like("{-,-vV,-Vv,--print,--print=*,--explain*,{,-C,-W,-Z}help,{,-Z}{time-*,self-profile*}}");
const UPDATES: Test = Any(&[Letters("u"), Word("--up")]);
const LONG_LISTING: Test = Any(&[
    Letters("lgnocu"),
    Word("--full"),
    Word("--time"),
    Word("--format"),
]);
const CREATES_ARCHIVE: Test = Any(&[Letters("cru"), Word("--cr"), Word("--ap"), Word("--up")]);
const PRINTS_STATUS: Test = Like("-{printf,fprintf,ls,fls,newermt}");
const DATED_DIFF: Test = Any(&[Letters("ucUC"), Word("--unified"), Word("--context")]);
const HAS_STAT_FORMAT: Test = Any(&[Letters("c"), Word("--format"), Word("--printf")]);

const OF_COMPILERS: Option<(Test, &Rerun)> = Some((
    Not(&Any(&[
        Word("-Cincremental"),
        Word("incremental"),
        Word("-fprofile"),
        Word("--coverage"),
    ])),
    &Rerun {
        compares: "*.{mod,smod}",
        replaces: true,
        ..Rerun::new("toolchain", Fills)
    },
));
const OF_GENERATORS: Option<(Test, &Rerun)> = Some((Always, &Rerun::new("generator", Fills)));
const MKDIR: Rerun = Rerun {
    looks_for: "",
    ..Rerun::new("mkdir", Makes)
};
const COPYING: Option<(Test, &Rerun)> = Some((
    Not(&Any(&[Letters("abdinlsuvrRPS"), Word("--")])),
    &Rerun::new("cp", Minds),
));

const fn toolchain(name: &'static str, kind: Kind) -> Row {
    Row {
        passes_on: OF_TOOLCHAINS,
        plugins: Some((LOADS_PLUGIN, "")),
        rerun: OF_COMPILERS,
        ..row(name, kind, &[IgnoresOldSize, FollowsUmask])
    }
}

/// gcc's `lto-wrapper` runs its jobs through make, with a makefile of its own. This row stands for that make and its utilities.
pub(super) const LINKERS_HELPER: Row = Row {
    traits: &[IgnoresOldSize, FollowsUmask, IgnoresListings],
    ..toolchain("", Toolchain)
};

/// With these, CMake does something other than configure, or reports on its own run.
const IDLE_CMAKE: Test = Like(
    "{-E,-P,-N,--{build,install,open,workflow,find-package,system-information},--{list-presets,check-build,check-stamp,regenerate-,trace,profiling-,debug-trycompile,debugger}*}",
);
/// The first arguments with which a build starts CMake for every target. The preloaded library lets those calls pass.
pub(super) const FREQUENT_CALLS: [(&str, &str); 1] = [("cmake", "{-E,-P,--build}")];
/// CMake has just written the makefile and made every folder for the targets of such a test.
const BUILDS_PROBE: Test = Like("*cmTC_*");

const FILE_UTILITY: &[Trait] = &[KeepsNoCache, IgnoresOldSize, NeverAStep];
const TESTER: &[Trait] = &[KeepsNoCache, IgnoresOldSize, NeverAStep, OnlyTestsFiles];
const COPIER: &[Trait] = &[
    KeepsNoCache,
    IgnoresOldSize,
    NeverAStep,
    CopiesTimes,
    FollowsUmask,
];
const FILTER: &[Trait] = &[KeepsNoCache, NeverAStep];
const BUNDLER: &[Trait] = &[RunsUnknownCode, OnlyReadsCode];
const JVM: &[Owner] = &[Owner::Jvm];

#[rustfmt::skip]
pub(super) const TABLE: &[Row] = &[
    // C, C++ and Fortran.
    Row { step: Some((Family::Driver, All(&[Operand, Not(&UNREPEATABLE)]))), ..toolchain("{,*-}{gcc,g++,cc,c++,clang,clang++}{,-[0-9]*,-posix,-win32}", Kind::Driver) },
    Row { step: Some((Family::Compiler, All(&[Operand, Not(&UNREPEATABLE)]))), ..toolchain("{{,*-}gfortran{,-[0-9]*},flang{,-*}}", Kind::Driver) },
    toolchain("{cc1,cc1plus,cc1obj,cc1objplus,f951,lto1}", Kind::Compiler),
    toolchain("{,*-}as{,-[0-9]*}", Kind::Assembler),
    Row { step: Some((Family::Binutils, All(&[Like("-o"), Not(&UNREPEATABLE)]))), ..toolchain("{{,*-}ld{,.[a-z]??,.gold,.mold,.lld-[0-9]*},mold}", Toolchain) },
    toolchain("{collect2,lld,lld-[0-9]*,rust-lld,wasm-ld,wasm-component-ld,lto-wrapper}", Toolchain),
    Row {
        step: Some((Family::Archiver, All(&[Letters("rqs"), Not(&Letters("Mtpx"))]))),
        times: &[(Letters("U"), Copies)],
        passes_on: &[(Letters("U"), &[FileOwners])],
        ..row("{ar,*-ar,*-ar-[0-9]*}", Toolchain, &[IgnoresOldSize, DashIsOptional, FollowsUmask])
    },
    Row { step: Some((Family::Archiver, All(&[Operand, Not(&Letters("tU"))]))), passes_on: &[(Letters("tU"), &[Clock])], ..row("{,*-}ranlib{,-[0-9]*}", Toolchain, &[IgnoresOldSize, FollowsUmask]) },
    Row { step: Some((Family::Binutils, Operand)), ..row("{,*-}{strip,objcopy}{,-[0-9]*}", Kind::Copier, &[IgnoresOldSize]) },
    row("{{,*-}objdump{,-[0-9]*},ld-linux*,ld-musl*,ld-[0-9]*.so,ld.so*,ld64.so*,rustup,autocache-remote}", Toolchain, &[]),
    Row {
        step: Some((Family::Compiler, All(&[Operand, Not(&Like("-{,-}{*-check-profile*,list-checks,dump-config,explain-config}"))]))),
        plugins: Some((Any(&[LOADS_PLUGIN, Word("--load")]), "")),
        ..row("clang-tidy{,-[0-9]*}", Kind::Compiler, &[UsesOwnCompileCommands, FiltersHeaders])
    },
    Row { step: Some((Family::Compiler, All(&[Operand, Not(&UNREPEATABLE)]))), ..toolchain("include-what-you-use", Kind::Compiler) },
    Row { step: Some((Family::Compiler, Not(&Like("--{showtime*,report-progress,errorlist,doc}")))), ..row("cppcheck", Kind::Compiler, &[AlwaysReadsClock]) },
    row("bear", Tool, &[RunsUnknownCode, StartsUnseen, NeverAStep]),
    // AutoCache asks for the settings before it leaves such a cache out.
    Row { plugins: Some((Not(&Word("--show-config")), "")), ..row("{ccache,sccache,buildcache,kache}", Kind::CompilerCache, &[]) },
    row("{distcc,icecc}", Kind::FarmClient, &[RunsUnknownCode]),

    // Rust.
    Row { step: Some((Family::Rustc, All(&[Operand, Not(&IDLE_RUSTC)]))), caches: &[Owner::Rustc], traits: &[IgnoresOldSize, MeasuresTerminal], ..toolchain("{rustc,clippy-driver}", Kind::Rustc) },
    Row { step: Some((Family::BuildScript, Always)), ..row("build[-_]script[-_]*", Kind::BuildScript, &[RunsUnknownCode]) },
    row("rustdoc", Tool, &[RunsUnknownCode, MeasuresTerminal, NeverAStep]),
    Row { times: &[(Always, Compares)], ..row("{cargo,cargo-*}", Tool, &[CopiesEnvironment, IgnoresOldSize, NeverAStep]) },

    // Interpreters.
    row("{sh,dash,bash,ash,ksh,ksh93,mksh,yash}", Interpreter(Language::Shell), &[KeepsNoCache, IgnoresOldSize, ReportsSystem, OnlyTestsFiles]),
    // It sets `HOST` and `USERNAME`, which are ordinary variables in any other shell.
    Row { passes_on: &[(Always, &[HostName, User])], ..row("zsh", Interpreter(Language::Shell), &[KeepsNoCache, IgnoresOldSize, ReportsSystem]) },
    row("{awk,gawk,mawk,nawk}", Interpreter(Language::Awk), FILTER),
    Row { caches: &[Owner::Python, Owner::Ruff], ..row("{python,pypy}{,[0-9]*}", Interpreter(Language::Python), &[RunsUnknownCode]) },
    Row { caches: &[Owner::Node], ..row("{node,nodejs}", Interpreter(Language::Node), &[RunsUnknownCode, DoesWithoutRing]) },
    Row { caches: &[Owner::Node], ..row("{deno,bun}", Interpreter(Language::Node), &[RunsUnknownCode]) },
    row("perl{,5*}", Interpreter(Language::Perl), &[RunsUnknownCode]),
    row("ruby{,[0-9]*}", Interpreter(Language::Ruby), &[RunsUnknownCode]),
    row("{php,tclsh}{,[0-9]*}", Interpreter(Language::Other), &[RunsUnknownCode]),
    Row {
        times: &[(Any(&[Word("org.apache.tools.ant."), Word("-Dmaven."), Word("org.gradle."), Word("-Dorg.gradle.")]), Compares)],
        caches: JVM,
        ..row("java", Interpreter(Language::Java), &[RunsUnknownCode, ChecksOnOthers])
    },

    // File utilities.
    row("{busybox,toybox,coreutils}", Tool, &[MultiCall, RunsUnknownCode]),
    Row { rerun: Some((All(&[Any(&[Letters("p"), Word("--parents")]), Not(&Any(&[Letters("vm"), Word("--v"), Word("--m")]))]), &MKDIR)), ..row("mkdir", Utility, TESTER) },
    Row { rerun: Some((All(&[Letters("rR"), Letters("f"), Not(&Any(&[Letters("viI"), Word("--")]))]), &Rerun::new("rm", Wipes))), ..row("rm", Utility, TESTER) },
    Row { rerun: COPYING, times: &[(UPDATES, Compares)], ..row("cp", Utility, COPIER) },
    Row { rerun: COPYING, times: &[(UPDATES, Compares)], ..row("mv", Tool, COPIER) },
    Row { rerun: Some((Not(&Any(&[Letters("bCSv"), Word("--")])), &Rerun::new("install", Fills))), ..row("install", Tool, &[KeepsNoCache, IgnoresOldSize, NeverAStep, CopiesTimes]) },
    Row {
        rerun: Some((Not(&Word("-")), &Rerun::new("touch", Minds))),
        times: &[(Any(&[Letters("r"), Word("--ref")]), Copies)],
        // Any other date may be counted from now.
        passes_on: &[(All(&[Any(&[Letters("d"), Word("--d")]), Not(&Any(&[Letters("r"), Word("--ref"), Like("{,-d,--date=}{@,[12][0-9][0-9][0-9]-}*")]))]), &[Clock])],
        ..row("touch", Utility, FILE_UTILITY)
    },
    Row { passes_on: &[(Not(&Like("{{,a,u}+x,u+w}")), &[Modes])], ..row("chmod", Utility, &[KeepsNoCache, IgnoresOldSize, NeverAStep, FollowsUmask]) },
    Row { passes_on: &[(All(&[Any(&[Letters("r"), Word("--rel")]), Word("/")]), &[PartOfPath])], ..row("ln", Tool, TESTER) },
    Row { times: &[(Like("-{nt,ot,N}"), Compares)], passes_on: &[(Like("-{O,G}"), &[User, FileOwners])], ..row("{test,[[]}", Tool, &[IgnoresOldSize, OnlyTestsFiles]) },
    row("{cat,true}", Utility, FILTER),
    row("sed", Tool, &[KeepsNoCache, NeverAStep, FollowsUmask]),
    row("{grep,tr,tee,dd,rmdir,sleep,timeout}", Tool, FILTER),
    row("{readlink,realpath}", Tool, &[OnlyTestsFiles]),
    Row { passes_on: &[(Word("--show"), &[Limits])], ..row("xargs", Tool, FILTER) },
    row("{basename,dirname,cmp,comm,cut,echo,expr,false,file,head,join,mkfifo,paste,printf,pwd,seq,tail,tac,uniq,xz,bzip2,zstd,mt,ldconfig}", Tool, &[]),
    Row { passes_on: &[(Any(&[Letters("cmL"), Not(&Letters("lw"))]), &[OtherForm])], ..row("wc", Tool, &[]) },
    // xxd names an array after its file's whole path.
    Row { passes_on: &[(Always, &[OtherForm]), (All(&[Letters("i"), Word("/")]), &[PartOfPath])], ..row("{od,xxd,base64,cksum,{md5,sha*,b2}sum}", Tool, &[]) },
    row("{,*-}{nm,readelf,size,strings,dsymutil}{,-[0-9]*}", Tool, &[]),
    Row { passes_on: &[(Any(&[Letters("R"), Word("--random-sort"), Word("--sort=r")]), &[Chance])], ..row("sort", Tool, FILTER) },
    // Autoconf and libtool give it the templates that are left out.
    Row { passes_on: &[(Not(&Like("{./confXXXXXX,*/cgXXXXXX,*/libtool-XXXXXXXX}")), &[Chance])], ..row("mktemp", Tool, FILTER) },
    Row {
        times: &[(PRINTS_STATUS, Copies), (Any(&[Like("-{,a,c}newer*"), Like("-{a,c,m}{time,min}")]), Compares)],
        passes_on: &[
            (Like("-{{a,c,m}{time,min},newer?t,used}"), &[Clock]),
            (All(&[Like("-{,i}{path,wholename,regex}"), Word("/")]), &[PartOfPath]),
            (Any(&[PRINTS_STATUS, Like("-{user,group,uid,gid,nouser,nogroup}")]), &[FileOwners]),
            (Any(&[PRINTS_STATUS, Like("-{size,sparse,perm}")]), &[FileSizes, Modes]),
        ],
        ..row("{find,bfs}", Tool, &[KeepsNoCache, NeverAStep, OnlyTestsFiles])
    },
    Row {
        times: &[(LONG_LISTING, Copies), (Any(&[Letters("t"), Word("--sort=t")]), Orders)],
        passes_on: &[(LONG_LISTING, &[FileOwners, OtherForm]), (Any(&[LONG_LISTING, Letters("sS"), Word("--")]), &[FileSizes, Modes])],
        ..row("{ls,dir}", Tool, &[KeepsNoCache, OnlyTestsFiles])
    },
    Row {
        times: &[(All(&[HAS_STAT_FORMAT, Not(&Like("*%{,.,.[0-9],[0-9],[0-9][0-9],-[0-9],-[0-9][0-9]}[wWxXyYzZ]*"))]), Ignores), (Always, Copies)],
        passes_on: &[(Any(&[Not(&HAS_STAT_FORMAT), Like("*%*[uUgG]*")]), &[FileOwners]), (Always, &[Modes, OtherForm])],
        ..row("stat", Tool, &[])
    },
    Row { times: &[(Always, Copies)], passes_on: &[(Always, &[FileOwners, Clock])], ..row("{pr,vdir}", Tool, &[]) },
    // Standard input has the present time.
    Row { times: &[(DATED_DIFF, Copies)], passes_on: &[(All(&[DATED_DIFF, Like("{-,/dev/*}")]), &[Clock])], ..row("diff", Tool, &[]) },
    Row { times: &[(Any(&[Word("--time"), Letters("Dt")]), Copies)], ..row("{du,tree}", Tool, &[KeepsNoCache]) },
    Row { times: &[(Always, Compares)], ..row("{rsync,rclone}", Tool, &[RunsUnknownCode, KeepsNoCache, NeverAStep]) },

    // Archivers.
    Row {
        times: &[
            (Any(&[Word("--clamp"), Letters("udN"), Like("--{up,di,comp,newer,after,keep-newer,mtime=.,mtime=/}*")]), Copies),
            (Word("--mtime="), Ignores),
            (CREATES_ARCHIVE, Copies),
        ],
        passes_on: &[
            (All(&[CREATES_ARCHIVE, Not(&All(&[Word("--owner"), Word("--group")]))]), &[FileOwners, User]),
            (Like("--mtime={now,today,*ago}"), &[Clock]),
            (Always, &[Modes]),
        ],
        ..row("{tar,gtar,bsdtar}", Tool, &[KeepsNoCache, IgnoresOldSize, DashIsOptional])
    },
    Row { times: &[(Any(&[Letters("nd"), Word("--no-name"), Word("--decompress")]), Ignores), (Always, Copies)], ..row("{gzip,pigz}", Tool, &[KeepsNoCache]) },
    Row { times: &[(Letters("uf"), Compares)], ..row("unzip", Tool, &[KeepsNoCache, IgnoresOldSize]) },
    Row { times: &[(Always, Copies)], passes_on: &[(Always, &[FileOwners])], ..row("{zip,7z,7za,7zr,7zz,rar,cpio,pax,lzop,shar,mksquashfs,genisoimage,mkisofs,xorriso,dpkg-deb}", Tool, &[RunsUnknownCode, KeepsNoCache]) },

    // Programs that tell of their circumstances.
    Row {
        times: &[(Any(&[Letters("r"), Word("--ref")]), Copies)],
        passes_on: &[(Not(&Any(&[Letters("r"), Word("--ref"), Like("{,-d,--date=}@[0-9]*")])), &[Clock])],
        ..row("date", Tool, &[NeverAStep])
    },
    Row { passes_on: &[(Always, &[Chance])], ..row("{uuidgen,shuf,mcookie}", Tool, &[]) },
    Row { passes_on: &[(Always, &[HostName]), (Word("-"), &[Network])], ..row("hostname", Tool, &[]) },
    Row { passes_on: &[(Always, &[User])], ..row("{id,whoami,groups,logname}", Tool, &[]) },
    Row { passes_on: &[(Always, &[Processors])], ..row("nproc", Utility, &[]) },
    Row { passes_on: &[(Always, &[Processors])], ..row("lscpu", Tool, &[ReportsSystem]) },
    Row { passes_on: &[(Always, &[Processors, Memory, Limits])], ..row("getconf", Utility, &[]) },
    Row { passes_on: &[(Always, &[Limits])], ..row("prlimit", Tool, &[]) },
    Row {
        passes_on: &[
            (Always, &[Architecture]),
            (Any(&[Letters("arv"), Word("--all"), Word("--kernel-r"), Word("--kernel-v")]), &[Kernel]),
            (Any(&[Letters("an"), Word("--all"), Word("--n")]), &[HostName]),
        ],
        ..row("{uname,arch}", Utility, &[])
    },
    row("{free,uptime,w,vmstat,lsmem,numactl,sysctl,df,mount,findmnt,ps,top,pmap}", Tool, &[RunsUnknownCode, ReportsSystem]),
    row("{ip,ifconfig,route,arp,bridge,tc,ss,netstat,ethtool}", Tool, &[RunsUnknownCode, ManagesNetwork]),
    Row { launches: Some(""), ..row("env", Tool, &[CopiesEnvironment, PrintsVariables, NeverAStep]) },
    row("printenv", Tool, &[CopiesEnvironment, PrintsVariables]),
    row("envsubst", Tool, &[CopiesEnvironment]),
    row("jq", Tool, &[RunsUnknownCode, CopiesEnvironment]),
    Row {
        passes_on: &[(Any(&[
            Not(&Like("{--version,rev-parse,rev-list,describe,status,diff,diff-*,ls-*,log,show,show-ref,cat-file,config,symbolic-ref,branch,name-rev,submodule,update-index}")),
            Like("{*%[ac][rh]*,--date={relative,human},--relative-date,--since*,--until*,--after*,--before*,*@[{]*}"),
        ]), &[Clock])],
        ..row("git", Tool, &[KeepsNoCache, NeverAStep])
    },
    row("{curl,wget,ssh,scp,docker,turbo,bazel,gradle,mvn,yarn,pip,pip3,ctest,config.status}", Tool, &[RunsUnknownCode, NeverAStep]),

    // Build tools.
    Row { times: &[(BUILDS_PROBE, ComparesWithOutputs), (Always, Compares)], passes_on: &[(Always, &[MakeFlags])], ..row("{make,gmake,bmake,remake,mingw32-make}", Kind::Make, FILE_UTILITY) },
    Row {
        step: Some((Family::CMake, All(&[Word(""), Not(&IDLE_CMAKE)]))),
        times: &[
            (Like("cmake_{echo_color,link_script}"), Ignores),
            (Any(&[Word("copy_if_newer"), Word("copy_directory_if_newer"), Word("cmake_")]), Compares),
            (Like("tar"), Copies),
            (Like("-E"), Ignores),
            (IDLE_CMAKE, Compares),
        ],
        passes_on: &[(All(&[Like("-E"), Like("time")]), &[Chance]), (IDLE_CMAKE, &[FileSizes])],
        rerun: Some((Word("make_directory"), &MKDIR)),
        ..row("cmake", Interpreter(Language::CMake), &[KeepsNoCache, IgnoresOldSize, NeverAStep, OnlyTestsFiles, CopiesTimes])
    },
    Row { times: &[(Any(&[BUILDS_PROBE, Like("{recompact,restat}")]), ComparesWithOutputs), (Always, Compares)], ..row("{ninja,samu}", Tool, FILE_UTILITY) },
    Row { times: &[(Always, Compares)], ..row("{meson,scons}", Tool, &[RunsUnknownCode, CopiesEnvironment, NeverAStep]) },
    Row { times: &[(Always, Compares)], ..row("{jam,b2,bjam,tup,redo,redo-*,xmake,waf,rake,jake,latexmk,autom4te,autoreconf,automake,automake-*,aclocal,aclocal-*,sphinx-build,ghc,gnatmake,dotnet,msbuild}", Tool, &[RunsUnknownCode]) },
    Row { step: Some((Family::Libtool, All(&[Like("--mode={compile,link}"), Not(&Like("{-n,--dry-run,--debug}"))]))), ..row("libtool", Tool, &[RunsUnknownCode]) },
    Row { step: Some((Family::Configure, Always)), ..row("configure", Tool, &[RunsUnknownCode]) },
    Row { step: Some((Family::Compiler, Always)), ..row("config.guess", Tool, &[RunsUnknownCode]) },
    row("{{,*-}pkg-config,pkgconf,nasm,yasm,rustfmt,llvm-config*}", Utility, &[]),
    row("which", Utility, &[OnlyTestsFiles]),

    // Code generators.
    Row { step: Some((Family::Generator, Always)), rerun: OF_GENERATORS, ..row("{protoc,protoc-[0-9]*,flatc}", Utility, &[]) },
    Row { step: Some((Family::Generator, Not(&Like("--interactive")))), ..row("{bison,yacc,byacc,flex,lex,gperf,ragel,swig,capnp,msgfmt,moc,uic}", Tool, &[]) },
    Row { step: Some((Family::Generator, Not(&Like("--interactive")))), ..row("m4", Interpreter(Language::M4), &[]) },
    // These may write the date into what they generate.
    Row { step: Some((Family::Generator, Always)), ..row("{re2c,thrift}", Tool, &[RunsUnknownCode]) },
    Row { passes_on: &[(Not(&Like("{/dev/null,--version,--omit-header}")), &[Clock])], ..row("{xgettext,msgmerge}", Tool, &[]) },

    // Java and Go.
    Row {
        step: Some((Family::Compiler, All(&[Operand, Not(&Word("-verbose"))]))),
        plugins: Some((Any(&[Word("-processor"), Word("--processor"), Word("-Xplugin"), Word("@")]), "{*.jar,*.Processor}")),
        times: &[(Always, ComparesWithOutputs)],
        rerun: Some((Not(&Any(&[Word("-verbose"), Word("-Xlint")])), &Rerun { looks_for: "*.class", skips_files: "*.class", skips_folders: true, ..Rerun::new("javac", Fills) })),
        caches: JVM,
        ..row("javac", Tool, &[ChecksOnOthers])
    },
    Row {
        times: &[(Word("--date"), Ignores), (Any(&[Letters("cu"), Word("--create"), Word("--update")]), Archives)],
        caches: JVM,
        ..row("jar", Tool, &[RunsUnknownCode, ChecksOnOthers, DashIsOptional])
    },
    Row { caches: JVM, ..row("{javadoc,javap,jarsigner,jdeps,jlink,jmod,jpackage,jshell,keytool}", Tool, &[RunsUnknownCode, ChecksOnOthers]) },
    Row { caches: &[Owner::Go], ..row("{go,gofmt,gopls,asm,buildid,cgo,compile,link,pack,vet,cover}", Tool, &[RunsUnknownCode, CopiesEnvironment]) },

    // JavaScript and Python.
    Row {
        package: "{typescript,@typescript}",
        step: Some((Family::Compiler, Not(&Like("{-w,--watch,-v,--init,--lsp,--diagnostics,--extendedDiagnostics}")))),
        passes_on: &[(Like("{-v,--verbose,--diagnostics,--extendedDiagnostics,--generate*}"), &[Clock, Chance])],
        times: &[(Any(&[Word("-b"), Word("--build")]), ComparesWithOutputs)],
        rerun: Some((
            Not(&Like("-{v,f,-verbose,-force,-list,-diag,-ext,-explain,-trace,-clean}*")),
            &Rerun { reads: "*.tsbuildinfo", skips_files: "*.tsbuildinfo", skips_folders: true, keeps_state_in: "*.tsbuildinfo", ..Rerun::new("tsc", Fills) },
        )),
        ..row("{tsc,tsgo}", Tool, &[OnlyReadsCode])
    },
    Row {
        step: Some((Family::Compiler, Not(&Any(&[WATCHES, Like("{-v,--init}")])))),
        times: &[(Any(&[Word("-b"), Word("--build")]), ComparesWithOutputs)],
        ..row("vue-tsc", Tool, BUNDLER)
    },
    Row {
        package: "{esbuild,@esbuild}",
        step: Some((Family::Generator, All(&[Operand, Not(&WATCHES)]))),
        rerun: Some((Always, &Rerun { reads: "*", skips_folders: true, seeks_above: &["package.json", "tsconfig", "jsconfig.json", "node_modules", ".pnp."], ..Rerun::new("esbuild", Fills) })),
        // As a service, it runs the plugins of the script that started it.
        plugins: Some((Word("--service"), "")),
        ..row("esbuild", Tool, &[])
    },
    Row { package: "{sass,terser}", step: Some((Family::Generator, All(&[Operand, Not(&WATCHES)]))), rerun: OF_GENERATORS, ..row("{sass,terser}", Tool, &[OnlyReadsCode]) },
    Row { step: Some((Family::Generator, All(&[Operand, Not(&WATCHES)]))), ..row("{swc,babel}", Tool, BUNDLER) },
    Row { step: Some((Family::Compiler, All(&[Like("build"), Not(&WATCHES)]))), ..row("vite", Tool, BUNDLER) },
    Row { step: Some((Family::Compiler, Not(&WATCHES))), ..row("{webpack,webpack-cli,rspack,rollup,rolldown,tsup,tsdown}", Tool, BUNDLER) },
    Row { package: "rimraf", rerun: Some((Not(&Word("-")), &Rerun::new("rimraf", Wipes))), ..row("rimraf", Tool, &[]) },
    row("{eslint,prettier,stylelint,mypy,flake8,pylint,black,isort}", Tool, BUNDLER),
    Row { caches: &[Owner::Ruff], ..row("ruff", Tool, &[RunsUnknownCode]) },
    Row { launches: Some(""), ..row("npx", Tool, &[RunsUnknownCode, NeverAStep]) },
    Row { launches: Some("exec"), ..row("{npm,npm-cli,pnpm}", Tool, &[RunsUnknownCode, MeasuresTerminal, NeverAStep]) },
    Row { launches: Some("run"), caches: &[Owner::Uv], ..row("uv", Tool, &[RunsUnknownCode, NeverAStep]) },
    Row { launches: Some("run"), ..row("poetry", Tool, &[RunsUnknownCode, NeverAStep]) },
];
