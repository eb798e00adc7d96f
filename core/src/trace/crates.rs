//! Leaves out of a record what rustc sees of the folders that it shares with the rest of a build.
//!
//! rustc lists each folder of libraries as it starts, and looks at every file that may be a crate which it needs. Those folders fill
//! up as the build goes on. It tells crates apart by the hashes inside them, so only the files that it reads decide its result.

use super::call::Act;
use super::entry::{Entry, Id};
use super::log::AccessLog;
use crate::base::{Cause, Kind, Path, Stat};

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
    pub(super) fn is_only_linked(&self, entry: &Entry) -> bool {
        let pair = entry.before.stat().zip(entry.after.stat());
        entry.touched.is_none()
            && pair.is_some_and(|(before, after)| {
                let ctime = before.ctime;
                Stat { ctime, ..*after } == *before
            })
            && self.may_be_crate(entry.path.as_bytes())
    }
}

impl AccessLog {
    /// Says that the step is a run of rustc.
    pub fn expect_crates(&mut self, search: CrateSearch) {
        self.crates = Some(search);
    }

    /// What a call on an entry comes to for the record.
    pub(super) fn act_among_crates(&mut self, id: Id, act: Act) -> Act {
        let (Some(search), entry) = (&mut self.crates, &self.entries[id]) else {
            return act;
        };
        if act == Act::Read {
            search.source.take_if(|source| *source == entry.path);
        }
        if act == Act::List && search.source.is_some() {
            let mut folders = search.dependencies.iter().chain(&search.native);
            if folders.any(|folder| *folder == entry.path) {
                return Act::Probe;
            }
        }
        let is_old_state = |folder: &&Path| {
            entry.path.is_within(folder)
                && (entry.before.stat()).is_some_and(|old| old.kind == Kind::File && old.size > 0)
        };
        if let Some(folder) = search.incremental.as_ref().filter(is_old_state) {
            let reason = Cause::ReusedState.about(self.location.locate(folder.as_bytes()));
            self.refuse(reason);
        }
        act
    }
}
