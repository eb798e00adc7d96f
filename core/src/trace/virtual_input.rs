//! Inputs that are not files, but that a record observes as if they were.

use crate::base::{Files, Path, Reason, unreadable};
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
}

impl VirtualInput {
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

    pub fn observe(self, files: &dyn Files) -> Result<Observation, Reason> {
        let path = Path::new(self.path());
        let digest = files.digest_one(&path).map_err(unreadable(&path))?;
        Ok(Observation::new(
            path,
            State::Traced(TracedState::VirtualInput(digest)),
        ))
    }
}
