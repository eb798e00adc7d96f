//! The ways in which a command can have come by a variable.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::{Digest, Path};
use crate::record::{Record, State, TracedState};
use crate::tools::{Mention, Syntax};

/// Which variables count although nothing names them. Each includes the one before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Breadth {
    #[default]
    Named,
    /// Those that a C toolchain acts on.
    Toolchain,
    /// It ran code that cannot be searched.
    Unsearchable,
    /// It listed them.
    Listed,
}

/// `File` is how a file of code is named.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariableUse<File = Path> {
    pub(crate) breadth: Breadth,
    /// The names that it asked for, and patterns for those that its programs act on.
    pub(crate) names: Vec<ByteBuf>,
    /// What is in the code that no input holds, such as arguments and the scripts that the step wrote. They are in order.
    pub(crate) mentions: Vec<Mention>,
    /// The inputs that are code, in order.
    pub(crate) code: Vec<(File, Syntax)>,
}

/// What a record has of a command's variables. Fields are stored in this order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SeenVariables {
    /// Each name, with a hash of its value.
    pub values: Vec<(ByteBuf, Digest)>,
    /// It names a file by [`short_name`], since the record's observations have the whole path.
    pub uses: VariableUse<u32>,
}

/// Two paths that collide only make one more file count as code.
pub(crate) fn short_name(path: &Path) -> u32 {
    let [a, b, c, d, ..] = *Digest::of(path).as_bytes();
    u32::from_le_bytes([a, b, c, d])
}

impl SeenVariables {
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    pub(crate) fn to_state(&self) -> TracedState {
        let bytes = postcard::to_allocvec(self).expect("variables are plain data");
        TracedState::Variables(bytes.into())
    }

    pub(super) fn of(record: &Record) -> Option<Self> {
        record
            .observations
            .iter()
            .find_map(|seen| match &seen.state {
                State::Traced(TracedState::Variables(bytes)) => Self::from_bytes(bytes),
                _ => None,
            })
    }

    /// How the input at `path` is searched, if it is code.
    pub(crate) fn syntaxes(&self, path: &Path) -> impl Iterator<Item = Syntax> {
        let (code, name) = (&self.uses.code, short_name(path));
        let rest = &code[code.partition_point(|(other, _)| *other < name)..];
        rest.iter()
            .map_while(move |&(other, syntax)| (other == name).then_some(syntax))
    }
}
