//! What one row of the table says of a program.

use super::arguments::{Arguments, Test};
use super::asks::Ask;
use super::caches::Owner;
use super::languages::Language;
use crate::base::pattern::matches;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// gcc's or clang's, or that of Fortran.
    Driver,
    /// What a driver starts to compile, such as `cc1`.
    Compiler,
    Assembler,
    /// `strip` or `objcopy`.
    Copier,
    /// A linker, an archiver, the system's loader, or any other part of a toolchain.
    Toolchain,
    /// rustc or clippy. What it loads as it runs is a macro.
    Rustc,
    BuildScript,
    Make,
    Interpreter(Language),
    /// Another cache, which a build may put in front of a compiler.
    CompilerCache,
    /// The client of a compile farm, which goes in the same place.
    FarmClient,
    /// It takes a path only as the way to a file, and reads variables only with `getenv`.
    Utility,
    /// Any other program. It may do anything with a path.
    Tool,
}

impl Kind {
    /// Whether it is part of a C toolchain, or does the same work for Rust.
    pub(crate) fn is_toolchain(self) -> bool {
        matches!(
            self,
            Self::Driver | Self::Compiler | Self::Assembler | Self::Copier | Self::Toolchain
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trait {
    /// The row only adds conditions. Whatever the program asks for counts, as for a program with no row.
    RunsUnknownCode,
    /// It checks or translates the code that it reads, and runs only its configuration.
    OnlyReadsCode,
    /// It copies the whole environment when it starts, so no `getenv` shows which variables matter.
    CopiesEnvironment,
    /// It prints the variables that its arguments name, or else all of them.
    PrintsVariables,
    /// It keeps no cache, so it was asked for whatever it does in a cache folder.
    KeepsNoCache,
    /// It calls `stat` on a file that it then replaces, and learns no more of its size than whether it is empty.
    IgnoresOldSize,
    /// Unless it asks for sizes, its `stat` of a file only tests whether one is there, its mode, its time, and whether it is empty.
    OnlyTestsFiles,
    /// A copy that it makes may get the time of the original, and no other file's.
    CopiesTimes,
    /// Unless it asks for modes, a mode that it sets follows from the umask or from the file that it copies.
    FollowsUmask,
    /// It works out `__DATE__` and `__TIME__` whether or not a source uses them.
    AlwaysReadsClock,
    /// What it finds in a folder that it lists does not reach its result.
    IgnoresListings,
    /// Of `compile_commands.json`, it uses only the entries for the sources that its arguments name.
    UsesOwnCompileCommands,
    /// It matches the absolute paths of headers against a filter in its settings.
    FiltersHeaders,
    /// The programs that it starts are out of the preloaded library's sight.
    StartsUnseen,
    /// It prints what it reads in `/proc` and `/sys`, without being given the path.
    ReportsSystem,
    /// It shows or changes the machine's network. Its requests to the kernel look like those of a runtime.
    ManagesNetwork,
    /// It tries io_uring, and does the same work with ordinary calls if the kernel has none.
    DoesWithoutRing,
    /// It asks whether other processes still run, only to clean up after those that do not.
    ChecksOnOthers,
    /// It opens the terminal only to ask for its width.
    MeasuresTerminal,
    /// It takes a group of options without a dash as its first argument.
    DashIsOptional,
    /// It acts as the tool that it was called as.
    MultiCall,
    /// It would be wrong or useless to suggest it as a step.
    NeverAStep,
}

/// How the steps of a build's known tools differ.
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
    /// CMake, when it configures and generates.
    CMake,
    /// It reads standard input only if an argument asks for that.
    Compiler,
    Generator,
    Rustc,
    /// It is a step only if cargo runs it.
    BuildScript,
}

/// What a tool does with the modification times of the files that it looks at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TimeUse {
    #[default]
    Ignores,
    /// It only asks whether a source is newer than an earlier output that it found.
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

/// How a tool gives the same result when it runs again over its own outputs. The texts are patterns for names.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rerun {
    /// Programs that work on the same outputs, as a driver and what it starts do, have the same name here.
    pub name: &'static str,
    pub folders: Folders,
    /// The outputs that it may look for without minding what it finds.
    pub looks_for: &'static str,
    /// The outputs that it may read, only to spare itself work.
    pub reads: &'static str,
    /// The same, for outputs that are also its inputs. It cannot have used one that was missing.
    pub compares: &'static str,
    /// It replaces an output that it does not read in the same way whatever bytes that holds.
    pub replaces: bool,
    /// The new files that it does not mind in a folder that it lists.
    pub skips_files: &'static str,
    /// Whether it does not mind a new folder there.
    pub skips_folders: bool,
    /// If it wrote a file like this, the next run leaves all its outputs alone.
    pub keeps_state_in: &'static str,
    /// The starts of the names that it looks for when it lists the folders above the project.
    pub seeks_above: &'static [&'static str],
}

impl Rerun {
    pub(super) const fn new(name: &'static str, folders: Folders) -> Self {
        Self {
            name,
            folders,
            looks_for: "*",
            reads: "",
            compares: "",
            replaces: false,
            skips_files: "",
            skips_folders: false,
            keeps_state_in: "",
            seeks_above: &[],
        }
    }

    /// Whether its attempt to make a folder comes to the same if the folder is there. `install` also sets the folder's mode.
    pub(crate) fn only_ensures_folders(&self) -> bool {
        matches!(self.folders, Folders::Makes | Folders::Fills) && self.name != "install"
    }
}

/// Unless it [runs unknown code](Trait::RunsUnknownCode), a row vouches that nothing which the program asks for reaches its result,
/// other than what `passes_on` and `times` say.
#[derive(Debug)]
pub(super) struct Row {
    /// A pattern for the name of the program, or of the script that an interpreter runs.
    pub name: &'static str,
    /// For a script, a pattern for the npm package that it has to be part of.
    pub package: &'static str,
    pub kind: Kind,
    pub traits: &'static [Trait],
    /// The arguments with which it is a step of any build.
    pub step: Option<(Family, Test)>,
    pub passes_on: &'static [(Test, &'static [Ask])],
    /// The arguments with which it runs code that we do not know, and a pattern for the files that hold such code.
    pub plugins: Option<(Test, &'static str)>,
    /// The first that fits applies.
    pub times: &'static [(Test, TimeUse)],
    pub rerun: Option<(Test, &'static Rerun)>,
    pub caches: &'static [Owner],
    /// It starts the program among its arguments, after this word.
    pub launches: Option<&'static str>,
}

impl Row {
    pub(super) fn is_named(&self, name: &[u8]) -> bool {
        matches(self.name.as_bytes(), name)
    }

    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub(super) fn arguments<'a>(&self, words: &'a [&'a [u8]]) -> Arguments<'a> {
        Arguments {
            words,
            is_dash_optional: self.has(Trait::DashIsOptional),
        }
    }

    pub(super) fn language(&self) -> Option<Language> {
        match self.kind {
            Kind::Interpreter(language) => Some(language),
            _ => None,
        }
    }
}
