//! Leaves out of a record what rustc sees of the folders that it shares with the rest of a build.
//!
//! rustc lists each folder of libraries as it starts, and looks at every file that may be a crate which it needs. Those folders fill
//! up as the build goes on. It tells crates apart by the hashes inside them, so only the files that it reads decide its result.

use crate::base::{Path, Stat};
use crate::trace::call::Act;

const CRATE_SUFFIXES: [&[u8]; 3] = [b".rlib", b".rmeta", b".so"];

/// Each path is absolute. A folder is there as the arguments spell it, and without links.
#[derive(Debug, Clone, Default)]
pub struct CrateSearch {
    /// The folders that hold the dependencies of dependencies.
    pub dependencies: Vec<Path>,
    /// The folders of native libraries, which rustc looks up by name.
    pub native: Vec<Path>,
    pub incremental: Option<Path>,
    /// The crate's first source. Once rustc has read it, a listing may be a macro's.
    pub source: Option<Path>,
}

impl CrateSearch {
    fn may_be_crate(&self, path: &[u8]) -> bool {
        let Some(slash) = memchr::memrchr(b'/', path) else {
            return false;
        };
        let (folder, name) = (&path[..slash], &path[slash + 1..]);
        name.starts_with(b"lib")
            && CRATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            && self.dependencies.iter().any(|one| one.as_bytes() == folder)
    }

    /// Whether a call only looks at a file that may be a crate.
    pub(super) fn passes_over(&self, written: &[u8], act: Act) -> bool {
        matches!(act, Act::Probe | Act::Stat) && self.may_be_crate(written)
    }

    /// Whether a crate has at most gained another name, as it does when cargo links it into place during the run.
    pub(super) fn is_only_linked(&self, path: &Path, before: &Stat, after: &Stat) -> bool {
        let ctime = before.ctime;
        Stat { ctime, ..*after } == *before && self.may_be_crate(path.as_bytes())
    }

    pub(super) fn is_library_folder(&self, path: &Path) -> bool {
        self.dependencies.contains(path) || self.native.contains(path)
    }
}
