//! The tools that give the same result when they run again over their own outputs.

use self::Folders::{Fills, Makes, Minds, Wipes};
use super::call::Argument::{self, Letters, Word};
use super::call::Call;
use super::languages::{Language, Sign};
use crate::base::Search;
use crate::base::pattern::matches;

/// What a tool does about an output folder that is already there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folders {
    /// It may fail, or do something else.
    Minds,
    /// It carries on, and does not look inside.
    Makes,
    /// It carries on, and may look inside.
    Fills,
    /// It removes the folder with all that is in it, and does not mind if there is none.
    Wipes,
}

#[derive(Debug)]
pub(crate) struct Rerun {
    name: &'static str,
    /// The row applies if all of `when` and none of `unless` are among the arguments.
    when: &'static [Argument],
    unless: &'static [Argument],
    pub folders: Folders,
    /// The outputs that it may look for without minding what it finds.
    looks_for: &'static str,
    /// The outputs that it may read, only to spare itself work.
    reads: &'static str,
    /// The same, for outputs that are also its inputs. It cannot have used one that was missing.
    compares: &'static str,
    /// It runs plugins, so a file that it looks for outside an output folder may be state that one of them keeps.
    pub has_plugins: bool,
    /// The new files that it does not mind in a folder that it lists.
    skips_files: &'static str,
    /// Whether it does not mind a new folder there, and the sign with which it does.
    pub skips_folders: Option<Option<Sign>>,
    /// If it wrote a file like this, the next run leaves all its outputs alone.
    keeps_state_in: &'static str,
    /// The starts of the names that it looks for when it lists the folders above the project.
    pub seeks_above: Option<&'static [&'static str]>,
}

const fn tool(name: &'static str, folders: Folders, looks_for: &'static str) -> Rerun {
    Rerun {
        name,
        when: &[],
        unless: &[],
        folders,
        looks_for,
        reads: "",
        compares: "",
        has_plugins: false,
        skips_files: "",
        skips_folders: None,
        keeps_state_in: "",
        seeks_above: None,
    }
}

/// A compiler's driver and the programs that it starts work on the same outputs, so they share a row.
pub(super) const TOOLCHAIN: &str = "{,*-}{gcc,g++,cc,c++,gfortran,clang,clang++,rustc,collect2,cc1,cc1plus,f951,as,ld,ld.*,lld,mold}{,-[0-9]*}";
/// LLVM's tools in one program, which takes the tool's name as its first argument.
const LLVM: &str = "{,*-}llvm";
/// With these, `mkdir` reports a new folder, or gives it a mode.
const MKDIR_MINDS: &[Argument] = &[Letters("vm"), Word("--v"), Word("--m")];

/// The first row that fits a call applies.
#[rustfmt::skip]
const RERUNS: &[Rerun] = &[
    // File utilities.
    Rerun { when: &[Letters("p")], unless: MKDIR_MINDS, ..tool("mkdir", Makes, "") },
    Rerun { when: &[Word("--parents")], unless: MKDIR_MINDS, ..tool("mkdir", Makes, "") },
    Rerun { when: &[Word("make_directory")], ..tool("cmake", Makes, "") },
    Rerun { when: &[Letters("rR"), Letters("f")], unless: &[Letters("viI"), Word("--")], ..tool("rm", Wipes, "*") },
    Rerun { unless: &[Word("-")], ..tool("rimraf", Wipes, "*") },
    Rerun { unless: &[Letters("abdinlsuvrRPS"), Word("--")], ..tool("{cp,mv}", Minds, "*") },
    Rerun { unless: &[Letters("bCSv"), Word("--")], ..tool("install", Fills, "*") },
    Rerun { unless: &[Word("-")], ..tool("touch", Minds, "*") },
    // Compilers.
    Rerun { unless: &[Word("-Cincremental"), Word("incremental"), Word("-fprofile"), Word("--coverage")], compares: "*.{mod,smod}", ..tool(TOOLCHAIN, Fills, "*") },
    Rerun { unless: &[Word("-verbose"), Word("-Xlint")], skips_files: "*.class", skips_folders: Some(None), ..tool("javac", Fills, "*.class") },
    tool("{protoc,protoc-[0-9]*,flatc,sass,terser,babel,swc}", Fills, "*"),
    Rerun { reads: "*", skips_folders: Some(None), seeks_above: Some(&["package.json", "tsconfig", "jsconfig.json", "node_modules", ".pnp."]), ..tool("esbuild", Fills, "*") },
    Rerun {
        unless: &[Word("-v"), Word("--verbose"), Word("-f"), Word("--force"), Word("--list"), Word("--diag"), Word("--ext"), Word("--explain"), Word("--trace"), Word("--clean")],
        reads: "*.tsbuildinfo",
        skips_files: "*.tsbuildinfo",
        skips_folders: Some(Some(Sign::ReplacesExclusions)),
        keeps_state_in: "*.tsbuildinfo",
        ..tool("{tsc,tsgo,vue-tsc}", Fills, "*")
    },
    Rerun { has_plugins: true, ..tool("{vite,rollup,rolldown,webpack,webpack-cli,rspack,tsup,tsdown}", Fills, "*") },
];

/// What a process is, as far as running again goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Actor {
    /// A position in the table.
    Tool(u8),
    /// Its scripts show whether it minds a folder that is there.
    Script(Language),
    #[default]
    Unknown,
}

impl Actor {
    pub(super) fn of(calls: &[Call], language: Option<Language>) -> Self {
        let fits = |row: &Rerun, call: &Call| {
            call.is(row.name)
                && row.when.iter().all(|wanted| call.has(wanted))
                && !call.has_any(row.unless)
        };
        let mut rows = RERUNS.iter();
        match rows.position(|row| calls.iter().any(|call| fits(row, call))) {
            Some(row) => Self::Tool(row as u8),
            None => language.map_or(Self::Unknown, Self::Script),
        }
    }

    /// Whether its attempt to make a folder comes to the same if the folder is there.
    pub(crate) fn only_ensures_folders(self) -> bool {
        self.row()
            .is_some_and(|row| matches!(row.folders, Makes | Fills) && row.name != "install")
    }

    pub(crate) fn row(self) -> Option<&'static Rerun> {
        match self {
            Self::Tool(row) => Some(&RERUNS[usize::from(row)]),
            _ => None,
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
    let is_multi_call = matches(LLVM.as_bytes(), words[0]);
    let call = words[usize::from(is_multi_call)..].split_first();
    let call = call.map(|(name, arguments)| Call { name, arguments });
    let row = Actor::of(call.as_slice(), None).row();
    row.filter(|row| row.name == TOOLCHAIN)?;
    let mut search = Search::new(["__has_embed"]);
    words
        .into_iter()
        .chain([stdin])
        .for_each(|text| search.feed(text));
    Some(search)
}

impl Rerun {
    pub(crate) fn looks_for(&self, name: &[u8]) -> bool {
        matches(self.looks_for.as_bytes(), name)
    }

    pub(crate) fn reads(&self, name: &[u8], was_missing: bool) -> bool {
        matches(self.reads.as_bytes(), name)
            || (was_missing && matches(self.compares.as_bytes(), name))
    }

    pub(crate) fn skips_file(&self, name: &[u8]) -> bool {
        matches(self.skips_files.as_bytes(), name)
    }

    pub(crate) fn keeps_state_in(&self, name: &[u8]) -> bool {
        matches(self.keeps_state_in.as_bytes(), name)
    }
}
