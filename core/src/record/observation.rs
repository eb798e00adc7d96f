//! What a step depended on.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::volatile::Volatile;
use crate::base::{
    Access, Cause, Condition, ContentHash, Digest, Fields, Files, Kind, Path, Reason,
    STAGED_PREFIX, Stat, sorted,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub path: Path,
    pub state: State,
}

impl Observation {
    pub(crate) fn new(path: Path, state: State) -> Self {
        Self { path, state }
    }

    /// Of something that is no file. No real file can have its path.
    pub(crate) fn without_path(state: TracedState) -> Self {
        Self::new(Path::new(b"\0"), State::Traced(state))
    }

    pub fn of(condition: Condition, digest: Digest) -> Self {
        Self::without_path(TracedState::Condition(condition.into(), digest))
    }

    /// Of the value that a condition has now.
    pub fn asking(files: &dyn Files, condition: Condition) -> Result<Self, Reason> {
        let digest = files
            .answer(&condition)
            .ok_or_else(|| Cause::Unreadable.about(&condition))?;
        Ok(Self::of(condition, digest))
    }

    pub fn condition(&self) -> Option<&Condition> {
        match &self.state {
            State::Traced(TracedState::Condition(condition, _)) => Some(condition),
            _ => None,
        }
    }

    pub fn volatile(&self) -> Option<&Volatile> {
        match &self.state {
            State::Traced(TracedState::Volatile(volatile)) => Some(volatile),
            _ => None,
        }
    }

    /// What it is about, for people.
    pub fn subject(&self) -> String {
        match (self.condition(), self.volatile()) {
            (Some(condition), _) => format!("<{condition}>"),
            (_, Some(_)) => "<clock and random numbers>".into(),
            _ => match self.state {
                State::Traced(TracedState::Variables(_)) => "<variables>".into(),
                State::Traced(TracedState::Templates(_)) => "<paths in the result>".into(),
                _ => self.path.to_string(),
            },
        }
    }
}

/// What was at a path. In a traced record no final link is followed. In any other, every state but `Link` describes what the path leads to.
///
/// Records store a variant by its position, so new ones go at the end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// A regular file. All its permission bits count, because `cp` and `tar` carry them into outputs.
    File {
        digest: Digest,
        mode: u32,
    },
    Absent,
    /// A folder, whatever it holds.
    Folder,
    /// A folder, with the [`listing`] of its names.
    Listing(Digest),
    /// A link, with its target.
    Link(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The same folder as another path.
    Alias(Path),
    /// Anything with these permission bits.
    Mode(u32),
    /// Whatever a scan of the path as an input finds.
    Tree(ContentHash),
    /// Anything of this kind.
    Kind(Kind),
    /// Nothing, or a regular file that the step replaced without looking at it.
    Replaceable,
    /// Nothing, or a regular file with these bytes: one that the step deleted.
    Deletable(Digest),
    /// Something that only a tracer learns.
    Traced(TracedState),
}

impl State {
    pub(crate) fn file(digest: Digest, mode: u32) -> Self {
        Self::File { digest, mode }
    }

    /// A regular file with these bytes, whatever its mode.
    pub fn bytes(digest: Digest) -> Self {
        Self::Traced(TracedState::Bytes(digest))
    }

    /// The digest of the bytes that have to be there.
    pub fn digest(&self) -> Option<Digest> {
        match *self {
            Self::File { digest, .. }
            | Self::Deletable(digest)
            | Self::Traced(TracedState::Bytes(digest) | TracedState::WarmCache(digest)) => {
                Some(digest)
            }
            _ => None,
        }
    }

    /// The same, or for a file with markers the digest of that form.
    pub(crate) fn content(&self) -> Option<Digest> {
        match *self {
            Self::Traced(TracedState::Marked { digest, .. }) => Some(digest),
            _ => self.digest(),
        }
    }

    /// Whether it says only that a folder is there to be passed through.
    pub(crate) fn is_passage(&self) -> bool {
        matches!(
            self,
            Self::Folder | Self::Mode(_) | Self::Traced(TracedState::Access(_, true))
        )
    }

    /// The mode that has to be there, if one has to.
    pub(crate) fn mode_mut(&mut self) -> Option<&mut u32> {
        match self {
            Self::File { mode, .. }
            | Self::Mode(mode)
            | Self::Traced(
                TracedState::Overwritable { mode }
                | TracedState::FolderIfAny { mode }
                | TracedState::Marked { mode, .. },
            ) => Some(mode),
            Self::Traced(TracedState::Replaceable { mode_if_empty }) => mode_if_empty.as_mut(),
            _ => None,
        }
    }

    /// The state's name, in keys and in JSON.
    pub fn label(&self) -> &'static str {
        match self {
            Self::File { .. } => "file",
            Self::Absent => "absent",
            Self::Folder => "folder",
            Self::Listing(_) => "listing",
            Self::Link(_) => "link",
            Self::Alias(_) => "alias",
            Self::Mode(_) => "mode",
            Self::Tree(_) => "tree",
            Self::Kind(_) => "kind",
            Self::Replaceable => "replaceable",
            Self::Deletable(_) => "deletable",
            Self::Traced(seen) => seen.label(),
        }
    }

    pub(crate) fn encode(&self, fields: &mut Fields) {
        fields.push(self.label());
        match self {
            Self::File { digest, mode } => fields.push(digest.as_bytes()).push(mode.to_le_bytes()),
            Self::Absent | Self::Folder | Self::Replaceable => fields,
            Self::Kind(kind) => fields.push([*kind as u8]),
            Self::Listing(digest) | Self::Deletable(digest) => fields.push(digest.as_bytes()),
            Self::Link(target) => fields.push(target),
            Self::Alias(path) => fields.push(path),
            Self::Mode(mode) => fields.push(mode.to_le_bytes()),
            Self::Tree(content) => fields.push(content.as_bytes()),
            Self::Traced(seen) => fields.push(seen.to_bytes()),
        };
    }
}

/// What a step learned of a path without reading it. Records store a variant by its position.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TracedState {
    /// A regular file, whatever it holds. Linkers and `test -s` treat an empty one differently.
    File { is_empty: bool },
    /// Nothing, or a regular file. The step replaces the file, except that an assembler writes
    /// into an existing empty file, which then keeps its mode.
    Replaceable { mode_if_empty: Option<u32> },
    /// Nothing, or a regular file with this mode. The step writes it in place, which keeps a mode.
    Overwritable { mode: u32 },
    /// A folder's names and their kinds, except the names that the step had already made or removed.
    Entries {
        digest: Digest,
        except: Vec<ByteBuf>,
    },
    /// A path that cannot be looked up, as under a folder that may not be searched.
    Denied,
    /// A modification time, which the step compared or copied.
    Modified(i64),
    /// It is in records that were made under earlier rules, and never holds.
    Retired(Digest),
    /// How a header compares with another that has the same bytes. Under `#pragma once` clang takes
    /// them for one if they are one file, and gcc if they were modified in the same second.
    Twin { of: Path, likeness: [bool; 2] },
    /// A modification time in this range, ends included.
    ModifiedBetween(i64, i64),
    /// A regular file of this size, on which the step only called `stat`.
    Size(u64),
    /// Whether the user may use the path in this way. It holds if nothing is there.
    Access(Access, bool),
    /// A regular file with these bytes, whatever its mode.
    Bytes(Digest),
    /// Whether a file was modified later than another.
    Newer { than: Path, is_newer: bool },
    /// The very same file or folder, and no copy of it or new one in its place.
    Identity {
        inode: Option<u64>,
        birth: Option<i64>,
    },
    /// Nothing, or a folder with this mode. The step makes it if it is missing.
    FolderIfAny { mode: u32 },
    /// As `Entries`, for the names that have one of these starts. A missing folder has none.
    EntriesLike {
        starts: Vec<ByteBuf>,
        digest: Digest,
        except: Vec<ByteBuf>,
    },
    /// A modification time that is not in the future. The step compared it only with that of a file which it had just made.
    Past,
    /// The digest of something that is no file.
    Condition(Box<Condition>, Digest),
    /// The step may have used the clock or random numbers.
    Volatile(Box<Volatile>),
    /// A modification time that code which we do not know may have used. Two runs that agree can free the result from it.
    SeenTime(i64),
    /// The ids of a file's user and group.
    Owner(u32, u32),
    /// A file of a tool's own cache, with the bytes that the step left in it. The step used what was there before.
    WarmCache(Digest),
    /// A text file that has this digest once it has markers for the checkout's paths, and lacks an installer's bookkeeping.
    Marked { digest: Digest, mode: u32 },
    /// A command's variables, and which of them can matter, as `front::run::Variables` encodes them.
    Variables(ByteBuf),
    /// These blobs have markers, in whose place a hit writes its own paths. It always holds.
    Templates(Vec<Digest>),
    /// A file, a folder or a link.
    Present,
    /// A hit gives the output `copy` this file's modification time, in whole multiples of `grain` nanoseconds. It always holds.
    TimeOf { copy: Path, grain: i64 },
}

impl TracedState {
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::File { .. } => "any file",
            Self::Replaceable { .. } | Self::Overwritable { .. } => "replaceable",
            Self::Entries { .. } | Self::EntriesLike { .. } => "listing",
            Self::FolderIfAny { .. } => "folder if any",
            Self::Denied => "denied",
            Self::Modified(_)
            | Self::SeenTime(_)
            | Self::ModifiedBetween(..)
            | Self::Newer { .. }
            | Self::Past => "modified",
            Self::Identity { .. } => "identity",
            Self::Size(_) => "size",
            Self::Bytes(_) | Self::WarmCache(_) | Self::Marked { .. } => "file",
            Self::Present | Self::TimeOf { .. } => "present",
            Self::Owner(..) => "owner",
            Self::Access(..) => "access",
            Self::Retired(_)
            | Self::Condition(..)
            | Self::Volatile(_)
            | Self::Variables(_)
            | Self::Templates(_) => "circumstance",
            Self::Twin { .. } => "twin",
        }
    }

    /// The stored form, for a host that passes it on without looking.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a state is plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    pub(crate) fn likeness(one: &Stat, other: &Stat) -> [bool; 2] {
        let second = |stat: &Stat| stat.mtime.div_euclid(1_000_000_000);
        [
            one.identity() == other.identity(),
            second(one) == second(other),
        ]
    }

    pub(crate) fn identity(stat: &Stat) -> Self {
        Self::Identity {
            inode: stat.inode,
            birth: stat.birth,
        }
    }

    pub(crate) fn any_file(stat: &Stat) -> Self {
        Self::File {
            is_empty: stat.size == 0,
        }
    }
}

/// Drops staged files from a folder's names, and sorts the rest.
pub fn sorted_names(mut names: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    names.retain(|name| !name.starts_with(STAGED_PREFIX.as_bytes()));
    sorted(names)
}

/// The digest of a folder's names, given in any order.
pub fn listing(names: Vec<Vec<u8>>) -> Digest {
    let mut fields = Fields::default();
    fields.push_all(sorted_names(names));
    fields.digest("autocache 1 listing")
}
