//! What a step depended on, and whether it still holds.

use serde::{Deserialize, Serialize};

use crate::digest::{ContentHash, Digest, Fields};
use crate::fence::Reader;
use crate::files::{FileError, FileResult, Kind, Links, Stat};
use crate::inputs;
use crate::path::{Path, STAGED_PREFIX};
use crate::reason::{Cause, Reason};
use crate::trace::Seen;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub path: Path,
    pub state: State,
}

/// What was at a path. Every state but `Link` describes what the path leads to.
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
    /// Nothing, or a regular file that the step replaced unseen.
    Replaceable,
    /// Nothing, or a regular file with these bytes: one that the step deleted.
    Deletable(Digest),
    /// Something that only a tracer learns.
    Traced(Seen),
}

impl State {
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

/// Drops staged files from a folder's names, and sorts the rest.
pub fn sorted_names(mut names: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    names.retain(|name| !name.starts_with(STAGED_PREFIX.as_bytes()));
    names.sort_unstable();
    names
}

/// The digest of a folder's names, given in any order.
pub fn listing(names: Vec<Vec<u8>>) -> Digest {
    let mut fields = Fields::default();
    for name in sorted_names(names) {
        fields.push(name);
    }
    Digest::from_bytes(fields.hash("autocache 1 listing"))
}

/// One reason for each observation that no longer holds.
pub fn broken(reader: &mut Reader, observations: &[Observation]) -> Vec<Reason> {
    if observations.is_empty() {
        return Vec::new();
    }
    let paths: Vec<&Path> = observations
        .iter()
        .map(|observation| &observation.path)
        .collect();
    let stats = reader.files.stat(&paths, Links::Follow);
    let mut reasons = Vec::new();
    let (mut to_read, mut expected) = (Vec::new(), Vec::new());
    for (observation, stat) in observations.iter().zip(&stats) {
        if let Some(cause) = differs(reader, observation, stat) {
            reasons.push(cause.about(&observation.path));
        } else if let (State::File { digest, .. } | State::Deletable(digest), Ok(stat)) =
            (&observation.state, stat)
        {
            to_read.push((&observation.path, stat));
            expected.push(*digest);
        }
    }
    for (((path, _), expected), found) in to_read.iter().zip(expected).zip(reader.digests(&to_read))
    {
        if found != Ok(expected) {
            reasons.push(Cause::FileChanged.about(path));
        }
    }
    reasons
}

/// Tests everything but a file's bytes, which are read in one batch.
fn differs(
    reader: &mut Reader,
    observation: &Observation,
    stat: &FileResult<Stat>,
) -> Option<Cause> {
    let (files, path) = (reader.files, &observation.path);
    let unless = |holds: bool, cause: Cause| (!holds).then_some(cause);
    match (&observation.state, stat) {
        (State::Link(target), _) => unless(
            files.read_link_one(path).as_ref() == Ok(target),
            Cause::FileChanged,
        ),
        (State::Tree(content), _) => unless(
            inputs::tree(reader, path) == Ok(*content),
            Cause::FileChanged,
        ),
        (State::Absent | State::Replaceable | State::Deletable(_), Err(FileError::Absent)) => None,
        (State::Traced(_), _) => Some(Cause::Damaged),
        (State::Absent, Ok(_)) => Some(Cause::FileAdded),
        (_, Err(FileError::Absent)) => Some(Cause::FileRemoved),
        (_, Err(FileError::Other(_))) => Some(Cause::Unreadable),
        (State::File { .. }, Ok(stat)) if stat.kind != Kind::File => Some(Cause::FileChanged),
        (State::File { mode, .. } | State::Mode(mode), Ok(stat)) => {
            unless(stat.mode == *mode, Cause::ModeChanged)
        }
        (State::Kind(kind), Ok(stat)) => unless(stat.kind == *kind, Cause::FileChanged),
        (State::Replaceable | State::Deletable(_), Ok(stat)) => {
            unless(stat.kind == Kind::File, Cause::OutputKindChanged)
        }
        (State::Folder, Ok(stat)) => unless(stat.kind == Kind::Folder, Cause::FileChanged),
        (State::Listing(names), Ok(_)) => unless(
            files.list_one(path).map(listing) == Ok(*names),
            Cause::NamesChanged,
        ),
        (State::Alias(other), Ok(stat)) => {
            let same = files
                .stat_one(other, Links::Follow)
                .is_ok_and(|other| other.identity() == stat.identity());
            unless(same, Cause::FileChanged)
        }
    }
}
