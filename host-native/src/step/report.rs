//! Counts a step, and gathers what the user should hear of it. Trouble in the cache ends here, as one warning.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::fmt::{self, Display};
use std::io;
use std::time::Instant;

use autocache_core::candidates::Match;
use autocache_core::digest::Digest;
use autocache_core::explain::step_ids;
use autocache_core::path::Path;
use autocache_core::place::Place;
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::Labels;

use crate::error::Result;
use crate::platform;
use crate::store::{Counted, Outcome, Run, Store, Upkeep, cut};

/// A command is cut to this length where it serves as a label.
const MAX_LABEL: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);

    /// What a shell gives and says for a command that could not be started.
    pub fn not_started(name: impl Display, error: &io::Error) -> (Self, String) {
        match error.kind() {
            io::ErrorKind::NotFound => (Self::Code(127), format!("{name}: command not found")),
            _ => (Self::Code(126), format!("{name}: {error}")),
        }
    }

    /// Ends this process the same way.
    pub fn end_process(self) -> ! {
        match self {
            Self::Code(code) => std::process::exit(code),
            Self::Signal(signal) => platform::die_by(signal),
        }
    }
}

impl Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit status {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

/// What makes a step the same one as last time, and how it is shown. None of it is in the key.
#[derive(Debug, Clone)]
pub struct Identity {
    /// Never empty. The first is the one that notes are kept under.
    pub ids: Vec<Digest>,
    pub labels: Labels,
    folder: String,
    command: String,
}

impl Identity {
    /// `command` is not empty. A step with no `name` is called after its first output, else its command.
    pub fn new(
        place: &Place,
        kind: &str,
        project: &str,
        name: Option<&str>,
        outputs: &[Path],
        command: &[Vec<u8>],
    ) -> Self {
        let shown = cut(&String::from_utf8_lossy(&command.join(&b' ')), MAX_LABEL);
        let unnamed = || {
            outputs.first().map_or_else(
                || shown.clone(),
                |output| output.to_string().replace("<folder>/", ""),
            )
        };
        let name_shown = name.map_or_else(unnamed, str::to_owned);
        Self {
            ids: step_ids(place, name, outputs, command),
            labels: Labels {
                name: name_shown,
                project: project.into(),
                kind: kind.into(),
                ..Labels::default()
            },
            folder: place.folder.to_string(),
            command: shown,
        }
    }

    pub fn id(&self) -> Digest {
        self.ids[0]
    }
}

/// How a step went.
#[derive(Debug, Clone)]
pub struct Report {
    pub exit: Exit,
    pub outcome: Outcome,
    pub name: String,
    pub reasons: Vec<Reason>,
    /// The first trouble with the cache.
    pub warning: Option<String>,
    /// Why the step itself could not do its work, where it has not said so.
    pub error: Option<String>,
    /// What `--check` found to differ from the stored result, if there was one to compare with.
    pub differences: Option<Vec<String>>,
}

#[derive(Debug)]
pub struct Reporter {
    pub identity: Identity,
    started: Instant,
    warning: OnceCell<String>,
    error: OnceCell<String>,
    upkeep: Cell<Upkeep>,
    /// The step has taken a record from the remote.
    pub(super) fetched: Cell<bool>,
    /// Names that a record has for paths, and the paths that the user knows.
    pub(crate) role_names: OnceCell<Vec<(String, String)>>,
}

impl Reporter {
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            started: Instant::now(),
            warning: OnceCell::new(),
            error: OnceCell::new(),
            upkeep: Cell::new(Upkeep::None),
            fetched: Cell::new(false),
            role_names: OnceCell::new(),
        }
    }

    /// Notes trouble that keeps the step from being cached.
    pub fn trouble(&self, error: impl Display) -> Reason {
        self.warning.get_or_init(|| error.to_string());
        Cause::CacheTrouble.reason().because(error)
    }

    pub(super) fn warn(&self, warning: Option<String>) {
        if let Some(warning) = warning {
            self.warning.get_or_init(|| warning);
        }
    }

    /// Notes trouble that the step can do without.
    pub fn unless_trouble<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.trouble(error)).ok()
    }

    /// The step's command could not be started.
    pub fn not_started(&self, name: impl Display, error: &io::Error) -> (Exit, Reason) {
        let (exit, message) = Exit::not_started(&name, error);
        (
            exit,
            Cause::NotFound
                .about(name)
                .because(self.error.get_or_init(|| message)),
        )
    }

    /// Our own stdout or stderr failed. Returns how the step would have ended, had it been the one to write.
    pub fn output_lost(&self, error: &io::Error) -> Exit {
        if error.kind() == io::ErrorKind::BrokenPipe {
            return platform::BROKEN_PIPE;
        }
        self.error
            .get_or_init(|| format!("cannot pass on the step's output: {error}"));
        Exit::Code(1)
    }

    pub fn owe(&self, upkeep: Upkeep) {
        self.upkeep.set(self.upkeep.get().max(upkeep));
    }

    pub(super) fn hit(&self, store: &Store, found: &Match, exit: Exit) -> Report {
        self.finish(Some(store), Outcome::Hit, exit, Vec::new(), Some(found))
    }

    pub(super) fn missed(&self, store: &Store, reasons: Vec<Reason>) -> Report {
        self.finish(Some(store), Outcome::Miss, Exit::SUCCESS, reasons, None)
    }

    /// The step ran, or is about to, and is not stored.
    pub fn bypassed(&self, store: Option<&Store>, exit: Exit, reasons: Vec<Reason>) -> Report {
        self.finish(store, Outcome::Bypass, exit, reasons, None)
    }

    fn finish(
        &self,
        store: Option<&Store>,
        outcome: Outcome,
        exit: Exit,
        mut reasons: Vec<Reason>,
        hit: Option<&Match>,
    ) -> Report {
        for (role, path) in self.role_names.get().into_iter().flatten() {
            for reason in reasons.iter_mut().filter(|reason| reason.subject == *role) {
                reason.message = reason.message.replace(role, path);
                reason.subject.clone_from(path);
            }
        }
        let mut said = HashSet::new();
        reasons.retain(|reason| said.insert(reason.message.clone()));
        let Identity {
            labels,
            folder,
            command,
            ..
        } = &self.identity;
        if let Some(store) = store {
            let run = Run::new(self.identity.id(), folder, &labels.name, command, &reasons);
            let counted = store.count(Counted {
                outcome,
                project: labels.project.clone(),
                used: hit.map(|hit| (hit.record.key, hit.id)),
                saved: hit.map_or(0, |hit| {
                    hit.record
                        .duration
                        .saturating_sub(self.started.elapsed().as_nanos() as u64)
                }),
                run: Some(run),
                remote: self.fetched.get(),
            });
            self.owe(self.unless_trouble(counted).unwrap_or(Upkeep::None));
            self.unless_trouble(store.keep_up(self.upkeep.replace(Upkeep::None)));
        }
        let (warning, error) = (self.warning.get().cloned(), self.error.get().cloned());
        Report {
            exit,
            outcome,
            name: labels.name.clone(),
            reasons,
            warning,
            error,
            differences: None,
        }
    }
}
