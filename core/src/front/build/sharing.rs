//! Whether the checkout's path can have reached the result of a link or an archive.

use memchr::memmem;

use super::tool::Tool;
use crate::base::pattern::{matches, matches_any};
use crate::base::{Cause, Location, Path, REMAP_SETTING, Reason, show};
use crate::front::cc::likely_source;
use crate::front::moved::{MovedFolders, with_stand_in};
use crate::tools::{Family, Kind, kind_of};
use crate::trace::Accesses;

/// The options with which a driver that compiles as well as links learns nothing of the current folder, apart from [`DEBUG`].
const PLAIN: &[&str] = &[
    "-{c,S,E,P,M*,x*,i{nclude,macros,system,quote,dirafter},O*,W*,w,m*,o,s,pthread,pipe,pie,no-pie,ansi,pedantic*,std=*,shared*,static*,rdynamic,nostd*,nostartfiles,nodefaultlibs}",
    "-f{pic,PIC,pie,PIE,no-*,visibility*,exceptions,stack-protector*,function-sections,data-sections,omit-frame-pointer,strict-*,wrapv,common,openmp,use-ld=*,diagnostics-color*}",
    "-f{fast-math,unroll-*,inline*,tree-*,builtin*,cf-protection*,stack-clash-protection,asynchronous-unwind-tables,signed-char,unsigned-char,permissive}",
];
/// The same, for options that may have a path in them.
const PLAIN_STARTS: &[&str] = &["-D", "-U", "-I", "-L", "-l", "-Wl,"];
const DEBUG: &str = "-g{,[1-3],gdb,gdb[1-3],dwarf,dwarf-[2-5]}";
/// These pass options on to a program that may record the current folder.
const PASSED_ON: &[&str] = &["-Wa,", "-Wp,"];
/// The sources whose debug information a prefix map covers. The assembler's is not.
const MAPPED_SOURCES: &str = "*.{c,cc,cp,cpp,cxx,C}";
const LINKED: &str = "*.{o,a,so,so.*}";
const PREFIX_MAPS: [&[u8]; 2] = [b"-ffile-prefix-map=", b"-fdebug-prefix-map="];

impl Tool {
    /// Why another checkout may not use the result of the run that made these `accesses`.
    pub fn binding(
        &self,
        arguments: &[Vec<u8>],
        location: &Location,
        accesses: &Accesses,
    ) -> Option<Reason> {
        // A test of the compiler has been searched for the ways in which it could use such a path.
        if let Some(path) = accesses.read_by_absolute_path().filter(|_| !self.is_probe) {
            return Some(
                Cause::NotShared
                    .about(path)
                    .because("the step read it by its absolute path"),
            );
        }
        let mut has_compiled = false;
        for program in accesses.programs() {
            let kind = kind_of(program.as_bytes());
            if !kind.is_some_and(Kind::is_toolchain) {
                return Some(Cause::NotShared.about(program).because("the step ran it"));
            }
            has_compiled |= matches!(kind, Some(Kind::Compiler | Kind::Assembler));
        }
        let is_source = |word: &Vec<u8>| {
            let name = Path::new(&word[..]);
            !word.starts_with(b"-")
                && Some(word) != self.output.as_ref()
                && name.name().contains(&b'.')
                && !matches(LINKED.as_bytes(), name.name())
        };
        // clang compiles without starting another program. Only gcc links through collect2.
        let has_run = |name: &[u8]| accesses.programs().any(|it| matches(name, it.name()));
        has_compiled |= self.is_driver()
            && (has_run(b"*clang*") || !has_run(b"collect2"))
            && arguments
                .iter()
                .any(|word| is_source(word) || word.starts_with(b"-x"));
        let mut mapped = Vec::from_iter(arguments.iter().filter_map(|word| mapped_folder(word)));
        mapped.retain(|folder| location.folder.as_bytes().starts_with(folder.as_bytes()));
        let hides_folder = location.folder_aliases.is_empty()
            // A map compares text, so one of `/src/app` leaves the `-build` of `/src/app-build` in.
            && mapped.last().is_some_and(|last| location.folder.is_within(last))
            // A map of a folder above the checkout leaves the checkout's name in.
            && mapped.iter().all(|folder| location.mark(folder.as_bytes()) != folder.as_bytes())
            && (arguments.iter().filter(|word| is_source(word)))
                .all(|word| matches(MAPPED_SOURCES.as_bytes(), Path::new(&word[..]).name()));
        let has_written = accesses.has_written();
        let is_thin =
            |at: usize, word: &[u8]| word == b"--thin" || (at == 0 && word.contains(&b'T'));
        let shows_path = |&(at, word): &(usize, &Vec<u8>)| match &word[..] {
            word if mapped_folder(word).is_some() => false,
            word if word.starts_with(b"@") => true,
            // The linker only searches there, and it has been seen to read nothing by such a path.
            word if (word.strip_prefix(b"-Wl,-rpath-link,"))
                .is_some_and(|it| !it.contains(&b',')) =>
            {
                false
            }
            word if location.mark(word) != word => !self.is_probe || word.starts_with(b"-D"),
            // All that it printed is searched.
            _ if !has_written => false,
            word if self.family == Some(Family::Archiver) => is_thin(at, word),
            // With link-time optimisation, the linker's plugin compiles.
            word if word.starts_with(b"-flto") || memmem::find(word, b"plugin").is_some() => true,
            word if !has_compiled || !word.starts_with(b"-") => false,
            word if matches(DEBUG.as_bytes(), word) => !hides_folder,
            word => {
                let starts = |starts: &[&str]| {
                    starts
                        .iter()
                        .any(|start| word.starts_with(start.as_bytes()))
                };
                starts(PASSED_ON) || !(starts(PLAIN_STARTS) || matches_any(PLAIN, word))
            }
        };
        let (_, word) = arguments.iter().enumerate().find(shows_path)?;
        let reason = Cause::NotShared.about(show(word));
        Some(match matches(DEBUG.as_bytes(), word) {
            true => reason.because(format_args!(
                "{REMAP_SETTING} keeps the checkout's path out of debug information"
            )),
            false if word.starts_with(b"@") => {
                reason.because("a response file may hold the checkout's path")
            }
            false if self.family == Some(Family::Archiver) && location.mark(word) == *word => {
                reason.because("a thin archive holds the paths of its members")
            }
            false if has_compiled && location.mark(word) == *word => reason.because(
                "the step compiled too, and with that option it may record the checkout's path",
            ),
            false => reason,
        })
    }
}

/// A source of a test of the compiler, or a header of its project, that asks for its own path. `read` gives the bytes of a file.
pub fn asks_for_own_path(
    accesses: &Accesses,
    read: impl Fn(&Path) -> Option<Vec<u8>>,
) -> Option<Reason> {
    let asks = |text: Vec<u8>| {
        ["_FILE__", "__builtin_FILE", "source_location"]
            .iter()
            .any(|it| memmem::find(&text, it.as_bytes()).is_some())
    };
    let is_own = |path: &&Path| {
        !matches_any(
            &["/{usr,lib,lib64,etc}/**", "**/*.{o,a,so,so.*}"],
            path.as_bytes(),
        )
    };
    let mut own = accesses.files_read().filter(is_own);
    Some(Cause::NotShared.about(own.find(|path| read(path).is_none_or(asks))?))
}

/// Whether the name of one of the `moved` folders may count for a link, though it is not in the result.
pub fn keeps_moved_names(moved: &MovedFolders, arguments: &[Vec<u8>], accesses: &Accesses) -> bool {
    let mut kinds = accesses.programs().map(|it| kind_of(it.as_bytes()));
    let is_unclear = |word: &Vec<u8>| {
        word.starts_with(b"@")
            || word.starts_with(b"-flto")
            || moved.are_named_in(&with_stand_in(moved, word))
    };
    kinds.any(|kind| !matches!(kind, Some(Kind::Driver | Kind::Toolchain)))
        || likely_source(arguments).is_some()
        || arguments.iter().any(is_unclear)
        || moved.are_crossed(accesses)
}

/// The folder that an argument keeps out of debug information.
fn mapped_folder(word: &[u8]) -> Option<Path> {
    let map = PREFIX_MAPS
        .iter()
        .find_map(|option| word.strip_prefix(*option))?;
    // The new name must not be a path of this checkout in turn.
    let (old, new) = map.split_at(memchr::memrchr(b'=', map)?);
    (new == b"=.").then(|| Path::new(old))
}
