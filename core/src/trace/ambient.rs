//! What a step reached through `HOME`, `PATH` and `MAKEFLAGS`, when it can read those variables and they are not in its key.
//!
//! An ordinary observation names the path that the variable led to on the machine that ran the step. On another machine it leads elsewhere.

use std::collections::BTreeSet;

use super::call::Act;
use crate::base::{Cause, Digest, Location, Path, Reason, show};
use crate::record::{Observation, State, TracedState};

const HOME: &[u8] = b"\0~/";
const PROGRAM: &[u8] = b"\0PATH/";
const MAKE: &[u8] = b"\0MAKEFLAGS";
const VARIABLE: &[u8] = b"\0$/";

/// A lookup whose result depends on a variable. A host answers [`Files::digest`](crate::base::Files::digest) for its path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ambient {
    /// A path under `HOME`. An empty path means the whole variable.
    Home(Vec<u8>),
    /// A name in the folders of `PATH`. An empty name means the whole variable.
    Program(Vec<u8>),
    /// What make takes from `MAKEFLAGS` and `MAKELEVEL`.
    Make,
    /// A variable that is not in the key. An empty name means the whole environment.
    Variable(Vec<u8>),
}

impl Ambient {
    pub fn at(path: &Path) -> Option<Self> {
        let rest = |prefix| path.as_bytes().strip_prefix(prefix).map(Vec::from);
        (rest(HOME).map(Self::Home))
            .or_else(|| rest(PROGRAM).map(Self::Program))
            .or_else(|| rest(MAKE).map(|_| Self::Make))
            .or_else(|| rest(VARIABLE).map(Self::Variable))
    }

    pub fn observed(&self, digest: Digest) -> Observation {
        let (prefix, name) = match self {
            Self::Home(name) => (HOME, &name[..]),
            Self::Program(name) => (PROGRAM, &name[..]),
            Self::Make => (MAKE, &[][..]),
            Self::Variable(name) => (VARIABLE, &name[..]),
        };
        Observation::new(
            Path::new([prefix, name].concat()),
            State::Traced(TracedState::VirtualInput(digest)),
        )
    }

    pub(super) fn changed(&self) -> Reason {
        let (variable, detail) = match self {
            Self::Variable(name) if name.is_empty() => {
                return Cause::ContextChanged
                    .about("environment")
                    .because("a script, wrapper or plugin may read any variable");
            }
            Self::Variable(name) => return Cause::VariableChanged.about(show(name)),
            Self::Home(name) => ("HOME", format!("the step looks at `~/{}`", show(name))),
            Self::Make => ("MAKEFLAGS", "the step runs make".into()),
            Self::Program(name) if name.is_empty() => ("PATH", "the step uses all of it".into()),
            Self::Program(name) => ("PATH", format!("it leads elsewhere for `{}`", show(name))),
        };
        Cause::VariableChanged.about(variable).because(detail)
    }
}

/// Collects the lookups that a step makes through `HOME` and `PATH`.
#[derive(Debug, Default)]
pub struct AmbientWatch {
    home: Option<Path>,
    search: Vec<Path>,
    pub(super) met: BTreeSet<Ambient>,
}

impl AmbientWatch {
    pub fn watch_home(&mut self, home: Path) {
        // If `HOME` is empty, relative or `/`, any path might have been made from it.
        if home.is_absolute() && home.parent().is_some() {
            self.home = Some(home);
        } else {
            self.met.insert(Ambient::Home(Vec::new()));
        }
    }

    /// `folders` are absolute. With none, programs fall back on a search path of their own.
    pub fn watch_search(&mut self, folders: Vec<Path>) {
        if folders.is_empty() {
            self.met.insert(Ambient::Program(Vec::new()));
        }
        self.search = folders;
    }

    /// `written` is absolute, and its links have not been followed.
    pub(super) fn record(&mut self, location: &Location, written: &[u8], act: Act) {
        if self.home.is_none() && self.search.is_empty() {
            return;
        }
        let path = Path::new(written).tidy();
        let is_searched = |folder: &Path| self.search.contains(folder);
        if matches!(act, Act::List | Act::Enter) && is_searched(&path) {
            self.met.insert(Ambient::Program(Vec::new()));
        } else if let Some(name) = path.parts().next_back()
            && path.parent().is_some_and(|folder| is_searched(&folder))
        {
            self.met.insert(Ambient::Program(name.into()));
        }

        let Some((home, rest)) =
            (self.home.as_ref()).and_then(|home| Some((home, path.strip(home)?)))
        else {
            return;
        };
        // A checkout is usually under HOME, but a step does not use the variable to reach it or the folders above it.
        let is_own = [&location.root, &location.folder].into_iter().any(|own| {
            (path.is_within(own) && !home.is_within(own))
                || (own.is_within(&path)
                    && matches!(act, Act::Probe | Act::Stat | Act::TestAccess(_)))
        });
        if !is_own {
            self.met.insert(Ambient::Home(rest.into()));
        }
    }
}
