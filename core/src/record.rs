//! One finished run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::digest::{Digest, Key};
use crate::fingerprint::Step;
use crate::observation::{Observation, State};
use crate::outputs::{Made, OutputTree};
use crate::reason::{Cause, Reason};

/// Fields are stored in this order, so a change here is a new format version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub key: Key,
    pub labels: Labels,
    /// When the run ended.
    pub created: i64,
    /// How long it took, in nanoseconds.
    pub duration: u64,
    pub step: Step,
    pub conditions: Conditions,
    /// What the run depended on beyond its key.
    pub observations: Vec<Observation>,
    pub trees: Vec<OutputTree>,
    /// Results that belong at no path: the caller says where they go.
    pub artifacts: Vec<Artifact>,
    pub transcript: Transcript,
}

/// For `list` and `stats`. No part of the key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    pub name: String,
    pub project: String,
    /// What `list --type` selects on.
    pub kind: String,
    /// The caller's own key, for an entry that was stored under one.
    pub caller_key: String,
    /// The caller's hash of the source.
    pub source: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub blob: Blob,
    pub mode: u32,
}

/// What a run printed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transcript {
    pub stdout: Option<Blob>,
    pub stderr: Option<Blob>,
    /// Which stream gave the next so many bytes.
    pub order: Vec<Turn>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub stream: Stream,
    pub length: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What a step's stdout and stderr are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Streams {
    /// One file. Everything is captured as stdout.
    Merged(Sink),
    Apart {
        stdout: Sink,
        stderr: Sink,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sink {
    Pipe,
    /// Programs lay their output out for the width. Zero in a record stands for any.
    Terminal {
        columns: u16,
    },
}

impl Streams {
    pub const PIPES: Self = Self::Apart {
        stdout: Sink::Pipe,
        stderr: Sink::Pipe,
    };

    /// The same streams at any width, for a run that printed nothing.
    pub fn at_any_width(self) -> Self {
        let widen = |sink: Sink| {
            if sink == Sink::Pipe {
                sink
            } else {
                Sink::Terminal { columns: 0 }
            }
        };
        match self {
            Self::Merged(sink) => Self::Merged(widen(sink)),
            Self::Apart { stdout, stderr } => Self::Apart {
                stdout: widen(stdout),
                stderr: widen(stderr),
            },
        }
    }
}

/// What is known of standard input without taking any of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stdin {
    /// At its end, or a terminal.
    Empty,
    /// An open pipe with nothing in it. A run that ended beside one did not wait for input, but may have polled for it.
    Idle,
    /// There is something to read. A run that left it all there did not want any.
    #[default]
    Unread,
    /// A regular file, by a hash of its bytes and its offset. A step can learn its size, or map it, without reading it.
    File(Digest),
}

impl Stdin {
    /// Whether a run that had this input answers for one that has `other`.
    fn stands_for(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Unread, _) | (Self::Idle, Self::Empty))
    }
}

/// When a record applies, apart from its observations. The default is always.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub streams: Option<Streams>,
    pub stdin: Stdin,
    pub binding: Option<Binding>,
}

/// Keeps a record under a shared key to the place where it was made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub place: Digest,
    /// What any other place is told.
    pub reason: Reason,
}

/// The facts that [`Conditions`] are tested against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Situation {
    pub streams: Streams,
    pub stdin: Stdin,
    pub place: Digest,
}

impl Situation {
    /// For a step that has no process and no place, such as a library call.
    pub const NONE: Self = Self {
        streams: Streams::PIPES,
        stdin: Stdin::Empty,
        place: Digest::from_bytes([0; 32]),
    };
}

impl Conditions {
    pub(crate) fn unmet(&self, now: &Situation) -> Option<Reason> {
        if let Some(binding) = self
            .binding
            .as_ref()
            .filter(|binding| binding.place != now.place)
        {
            Some(binding.reason.clone())
        } else if self
            .streams
            .is_some_and(|streams| streams != now.streams && streams != now.streams.at_any_width())
        {
            Some(Cause::StreamsChanged.reason())
        } else {
            (!self.stdin.stands_for(now.stdin)).then(|| Cause::StdinNotEmpty.reason())
        }
    }
}

impl Record {
    /// A record with no results yet, which always applies.
    pub fn new(key: Key, step: Step, labels: Labels, created: i64, duration: u64) -> Self {
        Self {
            key,
            labels,
            created,
            duration,
            step,
            conditions: Conditions::default(),
            observations: Vec::new(),
            trees: Vec::new(),
            artifacts: Vec::new(),
            transcript: Transcript::default(),
        }
    }

    /// Every blob that a hit needs, each once.
    pub fn blobs(&self) -> Vec<Blob> {
        let files = self
            .trees
            .iter()
            .flat_map(|tree| &tree.outputs)
            .filter_map(|output| match output.made {
                Made::File { blob, .. } => Some(blob),
                _ => None,
            });
        let artifacts = self.artifacts.iter().map(|artifact| artifact.blob);
        let mut blobs: Vec<Blob> = files
            .chain(artifacts)
            .chain(self.transcript.stdout)
            .chain(self.transcript.stderr)
            .collect();
        blobs.sort_unstable_by_key(|blob| blob.digest);
        blobs.dedup();
        blobs
    }

    /// The results that differ between two runs of one step.
    pub fn differences(&self, other: &Record) -> Vec<String> {
        /// What is at each path after the run. A file counts the same whether it was written or already right.
        fn results(record: &Record) -> BTreeMap<String, State> {
            let mut results = BTreeMap::new();
            for tree in &record.trees {
                let kept = tree
                    .observations()
                    .filter(|kept| matches!(kept.state, State::File { .. }));
                results.extend(kept.map(|kept| (kept.path.to_string(), kept.state)));
                for output in &tree.outputs {
                    let state = match &output.made {
                        Made::File { blob, mode } => State::File {
                            digest: blob.digest,
                            mode: *mode,
                        },
                        Made::Link(target) => State::Link(target.clone()),
                        Made::Folder { .. } => continue,
                    };
                    results.insert(tree.named.join(&output.path).to_string(), state);
                }
            }
            results
        }
        let (ours, theirs) = (results(self), results(other));
        let changed = ours
            .iter()
            .filter(|(path, state)| theirs.get(*path) != Some(state))
            .map(|(path, _)| path);
        let mut names: Vec<String> = changed
            .chain(theirs.keys().filter(|path| !ours.contains_key(*path)))
            .cloned()
            .collect();
        names.extend((self.transcript.stdout != other.transcript.stdout).then(|| "stdout".into()));
        names.extend((self.transcript.stderr != other.transcript.stderr).then(|| "stderr".into()));
        names
    }
}
