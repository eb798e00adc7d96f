//! What a step saw that is not in its key: variables, the paths that it reached through `HOME` and `PATH`, and the places of a Rust
//! step's anchors.
//!
//! An ordinary observation names the path that the variable led to on the machine that ran the step. On another machine it leads elsewhere.

use std::collections::BTreeSet;

use super::call::Act;
use crate::base::{Cause, Digest, FileError, Files, Links, Location, Path, Reason, show};
use crate::record::{Observation, State, TracedState};

const HOME: &[u8] = b"\0~/";
const PROGRAM: &[u8] = b"\0PATH/";
const MAKE: &[u8] = b"\0MAKEFLAGS";
const VARIABLE: &[u8] = b"\0$/";
const PLACE: &[u8] = b"\0path of/";
const ABOVE: &[u8] = b"\0above/";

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
    /// The path of a folder that a Rust step's record otherwise has a marker for. The text is the folder's name, the subject of the
    /// miss and its detail, with a line break between them.
    Place(Vec<u8>),
    /// Where a name is found above such a folder. The text is the folder's name, a line break and that name.
    Above(Vec<u8>),
}

impl Ambient {
    pub fn at(path: &Path) -> Option<Self> {
        let rest = |prefix| path.as_bytes().strip_prefix(prefix).map(Vec::from);
        (rest(HOME).map(Self::Home))
            .or_else(|| rest(PROGRAM).map(Self::Program))
            .or_else(|| rest(MAKE).map(|_| Self::Make))
            .or_else(|| rest(VARIABLE).map(Self::Variable))
            .or_else(|| rest(PLACE).map(Self::Place))
            .or_else(|| rest(ABOVE).map(Self::Above))
    }

    pub(super) fn is_place(path: &Path) -> bool {
        path.as_bytes().starts_with(PLACE)
    }

    pub(crate) fn path(&self) -> Path {
        let (prefix, name) = match self {
            Self::Home(name) => (HOME, &name[..]),
            Self::Program(name) => (PROGRAM, &name[..]),
            Self::Make => (MAKE, &[][..]),
            Self::Variable(name) => (VARIABLE, &name[..]),
            Self::Place(text) => (PLACE, &text[..]),
            Self::Above(text) => (ABOVE, &text[..]),
        };
        Path::new([prefix, name].concat())
    }

    pub fn observed(&self, digest: Digest) -> Observation {
        Observation::new(
            self.path(),
            State::Traced(TracedState::VirtualInput(digest)),
        )
    }

    pub(super) fn changed(&self) -> Reason {
        let line = |text: &[u8], at| show(text.split(|&byte| byte == b'\n').nth(at).unwrap_or(b""));
        let (variable, detail) = match self {
            Self::Place(text) => {
                return Cause::NotShared.about(line(text, 1)).because(line(text, 2));
            }
            Self::Above(text) => {
                return Cause::NotShared.about(line(text, 1)).because(
                    "the step may have searched for it in the folders above the checkout",
                );
            }
            Self::Variable(name) if name.is_empty() => {
                return Cause::ContextChanged
                    .about("environment")
                    .because("a script, wrapper or plugin may read any variable");
            }
            Self::Variable(name) => return Cause::VariableChanged.about(show(name)),
            Self::Home(name) => ("HOME", format!("the step looks at `~/{}`", show(name))),
            Self::Make => ("MAKEFLAGS", "the step runs make".into()),
            Self::Program(name) if name.is_empty() => {
                ("PATH", "the step depends on every folder in it".into())
            }
            Self::Program(name) => ("PATH", format!("it finds a different `{}`", show(name))),
        };
        Cause::VariableChanged.about(variable).because(detail)
    }
}

/// Collects the lookups that a step makes through `HOME` and `PATH`.
#[derive(Debug, Default)]
pub struct AmbientWatch {
    home: Option<Path>,
    search: Vec<Path>,
    /// A record names no folder of `PATH` that lacked the program, so that it holds with another `PATH`.
    forgets_failures: bool,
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

    pub fn forget_failed_searches(&mut self) {
        self.forgets_failures = true;
    }

    /// Records a lookup that fails in a folder of `PATH`, if such failures need no observation of their own.
    pub(super) fn takes_over(&mut self, files: &dyn Files, written: &[u8], act: Act) -> bool {
        if !self.forgets_failures
            || !matches!(act, Act::Probe | Act::Stat | Act::TestAccess(_) | Act::Run)
        {
            return false;
        }
        let Some(slash) = memchr::memrchr(b'/', written) else {
            return false;
        };
        let (folder, name) = (
            written[..slash]
                .strip_suffix(b"/")
                .unwrap_or(&written[..slash]),
            &written[slash + 1..],
        );
        let is_failed = self.search.iter().any(|one| one.as_bytes() == folder)
            && !name.is_empty()
            && files.stat_one(&Path::new(written), Links::Keep) == Err(FileError::Absent);
        self.met
            .extend(is_failed.then(|| Ambient::Program(name.into())));
        is_failed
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
