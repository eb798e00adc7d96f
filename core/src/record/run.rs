//! One finished run.

use serde::{Deserialize, Serialize};

use super::conditions::{Conditions, CurrentConditions};
use super::ending::Exit;
use super::fingerprint::Step;
use super::observation::{Observation, State, TracedState};
use super::outputs::{Blob, Made, OutputTree};
use super::provenance::{Provenance, Source};
use super::step_kind::{StepKind, StreamUse};
use crate::base::{Condition, Digest, Key, Reason, sorted};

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
    /// A store keeps it after the record's other fields. `None` if the release that stored the record noted none.
    #[serde(skip)]
    pub provenance: Option<Provenance>,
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
    /// How the two streams were interleaved: each turn is a stream and a number of bytes.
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

impl Record {
    /// What decides when it applies. Of two records of one key with the same case, only the newer is of use.
    pub(crate) fn case(&self) -> impl PartialEq + Serialize {
        let trees = Vec::from_iter(self.trees.iter().map(OutputTree::requirements));
        (&self.conditions, &self.observations, trees)
    }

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
            provenance: None,
        }
    }

    /// What a step inherits from this record by running or restoring it, if anything.
    pub fn provenance_to_inherit(&self) -> Option<Provenance> {
        let unknown = || Provenance::downloaded(Source::Unknown);
        Some(self.provenance.clone().unwrap_or_else(unknown))
            .filter(|it| *it != Provenance::default())
    }

    /// Why the record does not apply to a call, whatever the files are.
    pub(crate) fn unmet_condition(&self, now: &CurrentConditions) -> Option<Reason> {
        let streams = StepKind::of(&self.step).map(StepKind::stream_use);
        let has_only_messages =
            streams == Some(StreamUse::ForMessages) && self.transcript.stdout.is_none();
        self.conditions.unmet(now, has_only_messages)
    }

    /// Whether it is worth sending to a remote. A result that came from a tool's warm cache may be wrong, and holds only beside that cache.
    pub fn is_for_others(&self) -> bool {
        !(self.observations.iter())
            .any(|seen| matches!(seen.state, State::Traced(TracedState::WarmCache(_))))
    }

    /// How the run ended.
    pub fn exit(&self) -> Exit {
        let mut conditions = self.observations.iter().rev().map(Observation::condition);
        match conditions.any(|it| it == Some(&Condition::Probing)) {
            true => Exit::ERROR,
            false => Exit::SUCCESS,
        }
    }

    /// The digests of its blobs that have markers for the checkout's paths.
    pub fn templates(&self) -> &[Digest] {
        let mut states = self.observations.iter().rev().map(|seen| &seen.state);
        let found = states.find_map(|state| match state {
            State::Traced(TracedState::Templates(digests)) => Some(&digests[..]),
            _ => None,
        });
        found.unwrap_or_default()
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
        let blobs = files
            .chain(artifacts)
            .chain(self.transcript.stdout)
            .chain(self.transcript.stderr);
        let mut blobs = sorted(blobs);
        blobs.dedup();
        blobs
    }
}
