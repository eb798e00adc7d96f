//! What a run wrote and deleted, as a record stores it.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::observation::Observation;
use super::times::Time;
use crate::base::{Digest, Kind, Path};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

/// What one run did at and under one output path, `named`. The other paths are relative to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputTree {
    pub named: Path,
    /// The named path was the user's own link, and the run wrote through it.
    pub through_link: bool,
    /// Parents come before their children.
    pub outputs: Vec<Output>,
    /// Children come before their parents. An output is here too if the run replaced the mode that it found.
    pub deletions: Vec<Deletion>,
    /// What the run left alone or inherited. It has to be there for a hit.
    pub kept: Vec<Observation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(Path, Stored)", into = "(Path, Stored)")]
pub struct Output {
    pub path: Path,
    pub made: Made,
    pub time: Time,
}

impl Output {
    pub fn new(path: Path, made: Made) -> Self {
        Self {
            path,
            made,
            time: Time::Now,
        }
    }
}

/// How a record stores what was made. The first three variants encode as [`Made`] does.
#[derive(Serialize, Deserialize)]
enum Stored {
    File(Blob, u32),
    Link(#[serde(with = "serde_bytes")] Vec<u8>),
    Folder(Option<u32>),
    Timed(Made, Time),
}

impl From<(Path, Stored)> for Output {
    fn from((path, stored): (Path, Stored)) -> Self {
        match stored {
            Stored::File(blob, mode) => Self::new(path, Made::File { blob, mode }),
            Stored::Link(target) => Self::new(path, Made::Link(target)),
            Stored::Folder(mode) => Self::new(path, Made::Folder { mode }),
            Stored::Timed(made, time) => Self { path, made, time },
        }
    }
}

impl From<Output> for (Path, Stored) {
    fn from(Output { path, made, time }: Output) -> Self {
        let stored = match made {
            _ if time != Time::Now => Stored::Timed(made, time),
            Made::File { blob, mode } => Stored::File(blob, mode),
            Made::Link(target) => Stored::Link(target),
            Made::Folder { mode } => Stored::Folder(mode),
        };
        (path, stored)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Made {
    File {
        blob: Blob,
        mode: u32,
    },
    Link(#[serde(with = "serde_bytes")] Vec<u8>),
    /// With no mode, the run used a folder that was there: one that is there now keeps its own.
    Folder {
        mode: Option<u32>,
    },
}

impl Made {
    /// The mode that a restore sets.
    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } => Some(*mode),
            Self::Link(_) => None,
            Self::Folder { mode } => *mode,
        }
    }

    pub(crate) fn mode_mut(&mut self) -> Option<&mut u32> {
        match self {
            Self::File { mode, .. } => Some(mode),
            Self::Link(_) => None,
            Self::Folder { mode } => mode.as_mut(),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::File { .. } => Kind::File,
            Self::Link(_) => Kind::Link,
            Self::Folder { .. } => Kind::Folder,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deletion {
    pub path: Path,
    pub kind: Kind,
}

/// What a host does under one path to repeat a run: the deletions, then the outputs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestorePlan {
    pub base: Path,
    pub deletions: Vec<Deletion>,
    pub outputs: Vec<Output>,
}

impl OutputTree {
    /// Whether every path stays under the named one, and each output's parent is a folder of this tree.
    pub(crate) fn is_sound(&self) -> bool {
        let mut folders = FxHashSet::default();
        let outputs_are_sound = self.outputs.iter().all(|output| {
            if output.made.kind() == Kind::Folder {
                folders.insert(&output.path);
            }
            let parent = output.path.parent();
            output.path.is_plain() && parent.is_none_or(|parent| folders.contains(&parent))
        });
        outputs_are_sound
            && self.deletions.iter().all(|gone| gone.path.is_plain())
            && self.kept.iter().all(|kept| kept.path.is_plain())
    }

    /// What has to hold under the named path, as observations like any other.
    pub fn observations(&self) -> impl Iterator<Item = Observation> {
        self.kept
            .iter()
            .map(|kept| Observation::new(self.named.join(&kept.path), kept.state.clone()))
    }

    /// The fields that decide when the tree can be restored, as opposed to what a restore writes.
    pub(crate) fn requirements(&self) -> (&Path, bool, &[Observation], &[Deletion]) {
        (&self.named, self.through_link, &self.kept, &self.deletions)
    }

    /// Every output, with its whole path.
    pub fn paths(&self) -> impl Iterator<Item = (Path, &Made)> {
        let outputs = self.outputs.iter();
        outputs.map(|output| (self.named.join(&output.path), &output.made))
    }

    /// The plan that makes exactly the changes that the run made.
    pub fn replay(&self) -> RestorePlan {
        RestorePlan {
            base: self.named.clone(),
            deletions: self.deletions.clone(),
            outputs: self.outputs.clone(),
        }
    }
}
