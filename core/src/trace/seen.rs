//! The states that only a traced step observes.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::digest::{Digest, Fields};
use crate::files::{FileResult, Files, Kind, Links, Stat};
use crate::observation::{Observation, State, sorted_names};
use crate::path::Path;

/// What a step learned of a path without reading it. Records store a variant by its position.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seen {
    /// A regular file, whatever it holds. Linkers and `test -s` treat an empty one differently.
    File { is_empty: bool },
    /// Nothing, or a regular file. The step puts another in its place, but an assembler writes
    /// into one that is empty, which keeps its mode.
    Replaceable { mode_if_empty: Option<u32> },
    /// Nothing, or a regular file with this mode. The step writes it in place, which keeps a mode.
    Overwritable { mode: u32 },
    /// A folder's names and their kinds, less those that the step had already made or removed.
    Entries {
        digest: Digest,
        except: Vec<ByteBuf>,
    },
    /// A path that cannot be looked up, as beneath a folder that may not be searched.
    Denied,
    /// A modification time. Clang's precompiled headers hold those of their sources.
    Modified(i64),
    /// The digest of the [`Circumstance`] that the path names.
    Circumstance(Digest),
    /// How a header compares with another that has the same bytes. Under `#pragma once` clang takes
    /// them for one if they are one file, and gcc if they were modified in the same second.
    Twin { of: Path, likeness: [bool; 2] },
}

impl Seen {
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::File { .. } => "any file",
            Self::Replaceable { .. } | Self::Overwritable { .. } => "replaceable",
            Self::Entries { .. } => "listing",
            Self::Denied => "denied",
            Self::Modified(_) => "modified",
            Self::Circumstance(_) => "circumstance",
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

    pub(super) fn likeness(one: &Stat, other: &Stat) -> [bool; 2] {
        let second = |stat: &Stat| stat.mtime.div_euclid(1_000_000_000);
        [
            one.identity() == other.identity(),
            second(one) == second(other),
        ]
    }

    pub(super) fn any_file(stat: &Stat) -> Self {
        Self::File {
            is_empty: stat.size == 0,
        }
    }
}

/// Something that is no file, and that only some of a key's records depend on. A host answers
/// [`Files::digest`] for its path, which no real file can have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Circumstance {
    /// How diagnostics would look.
    Display,
    /// Whether there is a tracer.
    Tracer,
    /// What the outputs that have roles are called.
    Names,
}

impl Circumstance {
    fn path(self) -> &'static [u8] {
        match self {
            Self::Display => b"\0display",
            Self::Tracer => b"\0tracer",
            Self::Names => b"\0output names",
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        [Self::Display, Self::Tracer, Self::Names]
            .into_iter()
            .find(|which| which.path() == path.as_bytes())
    }

    pub fn observed(self, digest: Digest) -> Observation {
        Observation {
            path: Path::new(self.path()),
            state: State::Traced(Seen::Circumstance(digest)),
        }
    }
}

/// A folder's names in order, each with its kind: `find -type f` learns both from one listing.
pub(super) type Entries = Vec<(Vec<u8>, Kind)>;

pub(super) fn entries(
    files: &dyn Files,
    folder: &Path,
    is_left_out: impl Fn(&[u8]) -> bool,
) -> FileResult<Entries> {
    let mut names = sorted_names(files.list_one(folder)?);
    names.retain(|name| !is_left_out(name));
    let paths: Vec<Path> = names.iter().map(|name| folder.join(name)).collect();
    let stats = files.stat(&paths.iter().collect::<Vec<_>>(), Links::Keep);
    names
        .into_iter()
        .zip(stats)
        .map(|(name, stat)| Ok((name, stat?.kind)))
        .collect()
}

pub(super) fn digest_of(entries: &Entries) -> Digest {
    let mut fields = Fields::default();
    for (name, kind) in entries {
        fields.push(name).push([*kind as u8]);
    }
    Digest::from_bytes(fields.hash("autocache 1 entries"))
}
