//! Inputs that are not files, but that a record observes as if they were.

use crate::base::{Cause, Digest, Files, Path, Reason, unreadable};
use crate::record::{Observation, State, TracedState};

/// Something that is no file, and that only some of a key's records depend on. A host answers
/// [`Files::digest`] for its path, which no real file can have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VirtualInput {
    /// How diagnostics would look.
    Display,
    /// Whether there is a tracer.
    Tracer,
    /// The commands that a compiler's driver would run.
    Commands,
    /// What a compile's source is preprocessed to.
    Text,
    /// The real names of the outputs that have placeholders.
    Names,
    /// The name of a compile's build folder.
    BuildFolder,
    /// Whether messages are in English.
    Language,
    /// The locale's character set, which decides how messages quote names.
    Charset,
    Umask,
}

impl VirtualInput {
    pub(crate) fn path(self) -> Path {
        Path::new(self.name())
    }

    fn name(self) -> &'static [u8] {
        match self {
            Self::Display => b"\0display",
            Self::Tracer => b"\0tracer",
            Self::Commands => b"\0commands of the compiler",
            Self::Text => b"\0preprocessed text",
            Self::Names => b"\0output names",
            Self::BuildFolder => b"\0build folder",
            Self::Language => b"\0language of messages",
            Self::Charset => b"\0character set of messages",
            Self::Umask => b"\0umask",
        }
    }

    pub(super) fn changed(self) -> Reason {
        let cause = match self {
            Self::Display => Cause::DisplayChanged,
            Self::Tracer => Cause::TracerGained,
            Self::Commands => Cause::CommandsChanged,
            Self::Text => Cause::TextChanged,
            _ => Cause::ContextChanged,
        };
        match self {
            Self::Language | Self::Charset => cause.about(self.path()).because("see LANG and LC_*"),
            _ => cause.about(self.path()),
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        [
            Self::Display,
            Self::Tracer,
            Self::Commands,
            Self::Text,
            Self::Names,
            Self::BuildFolder,
            Self::Language,
            Self::Charset,
            Self::Umask,
        ]
        .into_iter()
        .find(|which| which.name() == path.as_bytes())
    }

    pub fn observe(self, files: &dyn Files) -> Result<Observation, Reason> {
        let path = self.path();
        Ok(self.observed(files.digest_one(&path).map_err(unreadable(&path))?))
    }

    pub fn observed(self, digest: Digest) -> Observation {
        Observation::new(
            self.path(),
            State::Traced(TracedState::VirtualInput(digest)),
        )
    }
}
