//! The lines of a build's log. Each is JSON, and the preloaded library writes some of them.

use serde::{Deserialize, Serialize};

use crate::base::Reason;
use crate::front::build::Noun;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Line {
    Start(Start),
    Step(Step),
    Command(Command),
    /// A program that the library was not loaded into, so that no step under it was found.
    Closed(String),
    Warning(String),
    /// What a step has waited long for. It is shown at once, and not kept.
    Waiting(String),
    /// The log has taken all the room that it may, so later lines are missing.
    Full,
    End {
        time: i64,
        has_succeeded: bool,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Start {
    pub command: String,
    pub folder: String,
    pub root: String,
    pub time: i64,
    /// Whether `remap_paths` is on, or has been turned off on purpose.
    pub remaps_paths: bool,
    /// Stands for the CI job or the terminal that it ran in.
    #[serde(default)]
    pub session: String,
}

/// When a process ran, in microseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub process: u32,
    /// The nearest process above it that may have a line.
    pub parent: u32,
    pub start: i64,
    pub end: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Hit,
    /// It ran, and was stored.
    Miss,
    /// It ran, and was not stored.
    Bypass,
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Hit => "hit",
            Self::Miss => "miss",
            Self::Bypass => "bypass",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub span: Span,
    pub name: String,
    pub command: String,
    pub folder: String,
    pub noun: Noun,
    pub outcome: Outcome,
    /// In microseconds.
    pub saved: i64,
    pub reasons: Vec<Reason>,
    /// What `--check` found to differ from the stored result, if it had one to compare with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub differences: Option<Vec<String>>,
}

/// A program that is not a step, and took long enough to be logged.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    pub span: Span,
    pub folder: String,
    pub words: Vec<String>,
}
