//! What a ledger knows of one path.

use super::call::{Act, Expected, Placeholder};
use super::listing::Entries;
use super::walk::Route;
use crate::base::{Digest, FileError, FileResult, Kind, Path, Stat};

/// How much of what was at a path the step can have learned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    #[default]
    Nothing,
    Kind,
    Status,
    Content,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Presence {
    #[default]
    Absent,
    Denied,
    Present(Stat),
}

impl Presence {
    pub(super) fn of(answer: FileResult<Stat>) -> Self {
        match answer {
            Ok(stat) => Self::Present(stat),
            Err(FileError::Absent) => Self::Absent,
            Err(_) => Self::Denied,
        }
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

    /// A folder's times move whenever a neighbouring step writes in it, so they do not count.
    pub(super) fn is_as(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Present(now), Self::Present(earlier)) if now.kind == Kind::Folder => {
                now.may_be_same_file(earlier) && now.mode == earlier.mode
            }
            _ => self == earlier,
        }
    }
}

pub(super) type Id = usize;
/// The entry of `/`.
pub(super) const TOP: Id = 0;

#[derive(Default)]
pub(super) struct Entry {
    /// Absolute, with no link in it.
    pub path: Path,
    pub parent: Id,
    /// What was there when the step first came to it.
    pub before: Presence,
    /// What was there when it last did.
    pub now: Presence,
    pub need: Need,
    pub routes: Vec<Route>,
    /// The target of the link that was there before.
    pub target: Option<Vec<u8>>,
    /// The digest of the file that was there before, where it cannot wait for the end of the step.
    pub digest: Option<Digest>,
    /// What the first listing found, and how many of `touched_children` it left out.
    pub listing: Option<(Entries, usize)>,
    /// The first call that may have changed it, and its route.
    pub touched: Option<(Act, Route)>,
    pub touched_children: Vec<Id>,
    /// The step threw away what was there, so its bytes cannot have lasted into a result.
    pub is_discarded: bool,
    /// It lies in a folder that the step made, so it says nothing of what the step found.
    pub is_in_new_folder: bool,
    /// The arguments name it as an output, so the step's probes of it are ignored.
    pub expected: Option<Expected>,
    pub placeholder: Option<Placeholder>,
    /// It holds an output that has a role, at any depth.
    pub is_above_placeholder: bool,
    /// The step left it by `..`.
    pub is_climbed: bool,
    pub is_run: bool,
    pub is_entered: bool,
}
