//! What a front end knows of a step, beyond its trace.

use super::crates::CrateSearch;
use super::lookups::LookupWatch;
use super::places::Places;
use crate::base::Path;

#[derive(Default)]
pub struct Policy {
    pub vouched: Vouched,
    /// Where its tools keep their caches, if the step may run any program. A compile has no use for a cache, or for the machine's size.
    pub places: Option<Places>,
    pub unasked: Option<Unasked>,
    /// Paths in `/proc` and `/sys` that the key covers.
    pub keyed: Vec<Path>,
    /// Absolute paths, as the step writes them, whose lookups are ignored while no file is there. The key covers them, or they
    /// cannot matter.
    pub passed_over: Vec<Path>,
    pub lookups: LookupWatch,
    /// Only a run of rustc has one.
    pub crates: Option<CrateSearch>,
    /// A step that has expected outputs may write other files too.
    pub allows_side_files: bool,
    /// The step is a call of gcc or clang that has sources among its arguments, and is more than one plain compile.
    pub may_compile: bool,
    /// The user says that the result does not depend on which checkout it was made in.
    pub is_relocatable: bool,
}

impl Policy {
    pub(super) fn is_any_command(&self) -> bool {
        self.places.is_some()
    }

    /// The tool's own folder, if `path` is one.
    pub(super) fn own_folder(&self, path: &Path) -> Option<&OwnFolder> {
        let own = self.unasked.as_ref()?.own_folder.as_ref();
        own.filter(|own| own.name == path.name())
    }
}

/// What the user has said does not matter to a step. Each includes the one before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vouched {
    #[default]
    Nothing,
    /// The clock, random numbers, the user, the machine, and files' times and owners, except where a known program or a word in a
    /// script asks for them. `autocache run` says so.
    UnknownCode,
    /// The clock and random numbers, whoever asks. A rule with `deterministic = true` says so.
    Deterministic,
}

/// What is known of a step that was found in a build, where other steps run beside it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unasked {
    pub own_folder: Option<OwnFolder>,
    pub umask: u32,
}

/// A folder that a tool makes for its own files, beside its output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnFolder {
    pub name: &'static [u8],
    /// The starts of the names that matter to the tool when it lists the folder.
    pub listed: Vec<Vec<u8>>,
}

/// What a step may write, and what needs no observation.
pub struct Scope<'a> {
    pub writes: Writes,
    /// Absolute. A step that writes there is not stored.
    pub store: Option<&'a Path>,
    /// The time, read after the step has ended.
    pub now: i64,
    /// The fences that earlier runs left, and what keeps them if this one adds any.
    pub fences: &'a [u8],
    pub keep_fences: &'a dyn Fn(Vec<u8>),
    /// Whether the key already covers what is at an absolute path.
    pub is_keyed: &'a dyn Fn(&Path) -> bool,
    /// Whether a file's modification time is an input, beyond what is known of the step's tools.
    pub is_dated: &'a dyn Fn(&Path) -> bool,
    /// Whether the file at an absolute path is a hard link to another.
    pub has_other_names: &'a dyn Fn(&Path) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    /// Anything in the root, and the declared outputs.
    Root,
    /// Only what was named to `Recording::expect_output`.
    Expected,
}
