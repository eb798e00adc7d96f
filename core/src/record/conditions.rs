//! When a record applies, apart from the files that it observed: the standard streams and the location.

use serde::{Deserialize, Serialize};

use super::step_kind::{StepKind, StreamUse};
use crate::base::{Cause, Digest, Reason};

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
    /// Programs lay their output out for the width. In a record, zero means any width.
    Terminal {
        columns: u16,
    },
}

impl Streams {
    pub const PIPES: Self = Self::Apart {
        stdout: Sink::Pipe,
        stderr: Sink::Pipe,
    };

    /// What stderr is.
    pub fn for_messages(self) -> Sink {
        match self {
            Self::Merged(stderr) | Self::Apart { stderr, .. } => stderr,
        }
    }

    /// The same streams at any width, for a run that printed nothing.
    pub fn at_any_width(self) -> Self {
        let widen = |sink| match sink {
            Sink::Pipe => sink,
            Sink::Terminal { .. } => Sink::Terminal { columns: 0 },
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
    /// At its end.
    Empty,
    /// An open pipe with nothing in it. A run that finished with this input did not wait for data, but may have polled for it.
    Idle,
    /// There is something to read. A run that left it all there did not want any.
    #[default]
    Unread,
    /// A regular file, by a hash of its bytes and its offset. A step can learn its size, or map it, without reading it.
    File(Digest),
}

impl Stdin {
    /// A terminal. It is stored as a file that no content has, so that earlier releases can read the record.
    pub const TERMINAL: Self = Self::File(Digest::from_bytes([0; 32]));

    /// Whether a run that had this input can be reused for a call that has `other`.
    fn covers(self, other: Self) -> bool {
        self == other
            || self == Self::Unread
            || other == Self::Empty && [Self::Idle, Self::TERMINAL].contains(&self)
    }
}

/// When a record applies, apart from its observations. The default is always.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub streams: Option<Streams>,
    pub stdin: Stdin,
    pub binding: Option<Binding>,
}

/// Restricts a record to the location where it was made, although other checkouts have the same key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub location: Digest,
    /// The miss reason for a lookup from any other location.
    pub reason: Reason,
}

/// The facts that [`Conditions`] are tested against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CurrentConditions {
    pub streams: Streams,
    pub stdin: Stdin,
    pub location: Digest,
}

impl CurrentConditions {
    /// For a step that has no process and no location, such as a library call.
    pub const NONE: Self = Self {
        streams: Streams::PIPES,
        stdin: Stdin::Empty,
        location: Digest::from_bytes([0; 32]),
    };
}

impl Conditions {
    /// The conditions of a run that was made under `current`. `binding` is why other checkouts may not use it.
    pub fn of_run(
        kind: StepKind,
        current: &CurrentConditions,
        has_printed: bool,
        stdin: Stdin,
        binding: Option<Reason>,
    ) -> Self {
        let streams = match kind.stream_use() {
            StreamUse::Never => None,
            _ if has_printed => Some(current.streams),
            StreamUse::ForMessages => None,
            StreamUse::Always => Some(current.streams.at_any_width()),
        };
        let location = current.location;
        Self {
            streams,
            stdin,
            binding: binding.map(|reason| Binding { location, reason }),
        }
    }

    /// `has_only_messages` says that the step uses its streams for messages alone, and that all went to stderr.
    pub(crate) fn unmet(&self, now: &CurrentConditions, has_only_messages: bool) -> Option<Reason> {
        let fits = |streams: Streams| match has_only_messages {
            true => streams.for_messages() == now.streams.for_messages(),
            false => streams == now.streams || streams == now.streams.at_any_width(),
        };
        if let Some(binding) = &self.binding
            && binding.location != now.location
        {
            Some(binding.reason.clone())
        } else if !self.streams.is_none_or(fits) {
            Some(Cause::StreamsChanged.reason())
        } else if self.stdin.covers(now.stdin) {
            None
        } else if now.stdin == Stdin::TERMINAL {
            Some(Cause::StdinTerminal.reason())
        } else {
            Some(Cause::StdinNotEmpty.reason())
        }
    }
}
