//! What an access log knows of one path.

use std::sync::Arc;

use super::call::{Act, Expected, Placeholder};
use super::ensured::Ensuring;
use super::listing::Entries;
use super::rerun::History;
use super::route::Route;
use crate::base::{
    Access, Digest, FileError, FileResult, Files, Kind, Links, Location, Path, Reason, Stat,
    unreadable,
};
use crate::tools::{CacheSet, Languages, TimeUse};

/// A larger file is not hashed for a step that only called `stat` on it. Its size and time are observed instead.
const LARGE: u64 = 32 << 20;

/// How much of what was at a path the step can have learned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    #[default]
    Nothing,
    Kind,
    Status,
    Content,
}

/// An entry has three of these, which for most paths share one copy of the stat data.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) enum Presence {
    #[default]
    Absent,
    Denied,
    Present(Arc<Stat>),
}

impl Presence {
    pub(super) fn of(answer: FileResult<Stat>) -> Self {
        match answer {
            Ok(stat) => Self::Present(stat.into()),
            Err(FileError::Absent) => Self::Absent,
            Err(_) => Self::Denied,
        }
    }

    pub(super) fn at(files: &dyn Files, path: &Path) -> Self {
        Self::of(files.stat_one(path, Links::Keep))
    }

    pub(super) fn stat(&self) -> Option<&Stat> {
        match self {
            Self::Present(stat) => Some(stat),
            _ => None,
        }
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        self.stat().map(|stat| stat.kind)
    }

    /// Whether nothing has changed. A folder's times do not count, since they change whenever another step writes in it.
    pub(super) fn is_same_as(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Present(now), Self::Present(earlier)) if now.kind == Kind::Folder => {
                now.may_be_same_file(earlier) && now.mode == earlier.mode
            }
            _ => self == earlier,
        }
    }
}

/// How much of an entry is left out of the record, because it is ignored or belongs to a tool's cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Exemption {
    #[default]
    None,
    /// It is observed, and is no output.
    AsOutput,
    Whole,
}

pub(super) type Id = usize;
/// The entry of `/`.
pub(super) const TOP: Id = 0;

#[derive(Default)]
pub(super) struct Entry {
    /// Absolute, with no link in it.
    pub path: Path,
    pub parent: Id,
    /// What was there when the step first accessed it.
    pub before: Presence,
    /// What was there when the step last accessed it.
    pub now: Presence,
    /// What is there after the step has ended. [`AccessLog::close`](super::AccessLog::close) sets it.
    pub after: Presence,
    pub need: Need,
    pub routes: Vec<Route>,
    /// The target of the link that was there before.
    pub target: Option<Vec<u8>>,
    /// The digest of the file that was there before. It is taken early if the file may change before the step ends.
    pub digest: Option<Digest>,
    /// What the first listing found, and how many of `touched_children` it left out.
    pub listing: Option<Box<(Entries, usize)>>,
    /// The first call that may have changed it, and its route.
    pub touched: Option<(Act, Route)>,
    pub touched_children: Vec<Id>,
    /// The step threw away what was there, so its bytes cannot have lasted into a result.
    pub is_discarded: bool,
    /// It lies in a folder that the step made, so it says nothing of what the step found.
    pub is_in_new_folder: bool,
    /// The arguments name it as an output, so the step's probes of it are ignored.
    pub expected: Option<Expected>,
    pub placeholder: Option<Box<Placeholder>>,
    /// An output that has a placeholder is under it, at any depth.
    pub is_above_placeholder: bool,
    /// The step left it by `..`.
    pub is_climbed: bool,
    /// What the system answered when the step first needed each permission on what was there before.
    pub permissions: Vec<(Access, bool)>,
    /// The mode of the first file that was seen here after the step had touched the path.
    pub first_mode: Option<u32>,
    /// The most that a tool has done with the time of what was there before.
    pub time_use: TimeUse,
    /// A tool put it in order with others, while its time was one that the clock did not give it during the step.
    pub is_ordered: bool,
    /// A program that may use its size called `stat` on what was there before.
    pub is_size_seen: bool,
    /// The interpreters that looked at what was there before.
    pub seen_by: Languages,
    /// Those of them that may have run it.
    pub run_as: Languages,
    /// The step chose a time for it, or moved it here.
    pub has_explicit_time: bool,
    /// The step set its time, if only to the present.
    pub is_time_set: bool,
    /// The step tried to remove it, so it does not share the file with other writers.
    pub is_cleared: bool,
    /// Whether a path led into this folder after a `..` or a link.
    pub is_detoured: bool,
    pub is_run: bool,
    pub is_entered: bool,
    /// The step left something else there than it found. [`AccessLog::close`](super::AccessLog::close) sets it.
    pub is_output: bool,
    pub has_objection: bool,
    pub history: History,
    pub exemption: Exemption,
    /// The innermost of the log's caches that it is in.
    pub cache: Option<u32>,
    /// The caches that are foreign to some program that came to it, and to some program that listed it.
    pub foreign_caches: CacheSet,
    pub listed_caches: CacheSet,
    /// Its tool may have made it only to hold a cache.
    pub holds_cache: bool,
    /// It was missing on the way to something other than a cache.
    pub is_looked_through: bool,
    /// It is a cache, and the result may differ with another in its place.
    pub is_identified: bool,
    pub ensuring: Ensuring,
    /// It is above the root, and was listed only for the names that a tool seeks there.
    pub is_searched: bool,
}

impl Entry {
    /// Its name in a record, for each route by which the step reached it.
    pub(super) fn names(&self, location: &Location) -> impl Iterator<Item = Path> {
        self.routes
            .iter()
            .filter_map(|route| route.name(location, &self.path))
    }

    /// Whether it is a regular file that the step read or called `stat` on, and did not change.
    pub(super) fn is_input(&self) -> bool {
        self.before.kind() == Some(Kind::File)
            && self.need >= Need::Status
            && self.touched.is_none()
            && self.exemption == Exemption::None
    }

    pub(super) fn was_read(&self) -> bool {
        self.need == Need::Content
    }

    /// Whether the bytes of the file that was there before are observed.
    pub(super) fn needs_digest(&self) -> bool {
        let is_needed = |stat: &Stat| {
            self.need == Need::Content || (self.need == Need::Status && stat.size < LARGE)
        };
        self.before
            .stat()
            .is_some_and(|stat| stat.is_file() && is_needed(stat))
            && self.exemption == Exemption::None
            && !self.permissions.contains(&(Access::Read, false))
    }

    /// Records whether the system grants `access`, unless the step has changed what is there.
    pub(super) fn ask(&mut self, files: &dyn Files, access: Access) {
        let is_original = self.now.is_same_as(&self.before)
            && matches!(self.now.kind(), Some(Kind::File | Kind::Folder));
        if is_original && !self.permissions.iter().any(|(asked, _)| *asked == access) {
            self.permissions
                .push((access, files.permits(&self.path, access)));
        }
    }

    /// Call it when reading the entry has failed. If that was for lack of permission, the lack is observed in place of the bytes.
    pub(super) fn is_read_denied(&mut self, files: &dyn Files) -> bool {
        self.ask(files, Access::Read);
        self.permissions.contains(&(Access::Read, false))
    }

    pub(super) fn read_digest(&self, files: &dyn Files) -> Result<Digest, Reason> {
        files.digest_one(&self.path).map_err(unreadable(&self.path))
    }
}
