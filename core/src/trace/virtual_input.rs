//! Inputs that are not files, but that a record observes as if they were.

use crate::base::{Cause, Files, Path, Reason, unreadable};
use crate::record::{Observation, State, TracedState};

/// Something that is no file, and that only some of a key's records depend on. A host answers
/// [`Files::digest`] for its path, which no real file can have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VirtualInput {
    /// How diagnostics would look.
    Display,
    /// Whether there is a tracer.
    Tracer,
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
        let digest = files.digest_one(&path).map_err(unreadable(&path))?;
        Ok(Observation::new(
            path,
            State::Traced(TracedState::VirtualInput(digest)),
        ))
    }
}
