//! What the user should hear of a step. Trouble in the cache ends here, as one warning.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;
use std::time::Instant;

use autocache_core::base::{Cause, Digest, Location, Path, Reason};
use autocache_core::lookup::{
    Match, id_in_any_checkout, is_probe, step_ids, with_remedy, without_noise,
};
use autocache_core::record::{Labels, StepKind};

use crate::error::{CacheError, Result};
use crate::store::{CountedStep, Outcome, Run, cut};

/// A command is cut to this length where it serves as a label.
const MAX_LABEL: usize = 300;

/// What makes a step the same one as last time, and how it is shown. None of it is in the key.
#[derive(Debug, Clone)]
pub struct Identity {
    pub kind: StepKind,
    pub labels: Labels,
    /// The names that its last run is kept under, best first. With none, `explain` does not know of it.
    pub(crate) ids: Vec<Digest>,
    /// The name that its last run in any checkout of the project is kept under.
    pub(crate) anywhere: Option<Digest>,
    pub(crate) folder: String,
    pub(crate) command: String,
}

impl Identity {
    /// For an entry that has no history.
    pub fn of_entry(kind: StepKind, labels: Labels) -> Self {
        Self {
            kind,
            labels,
            ids: Vec::new(),
            anywhere: None,
            folder: String::new(),
            command: String::new(),
        }
    }

    /// `command` is not empty. A step with no `name` is called after its first output, else its command.
    pub fn of_command(
        kind: StepKind,
        location: &Location,
        project: &str,
        name: Option<&str>,
        outputs: &[Path],
        command: &[Vec<u8>],
    ) -> Self {
        let shown = cut(&String::from_utf8_lossy(&command.join(&b' ')), MAX_LABEL);
        let output = || Some(outputs.first()?.to_string().replace("<folder>/", ""));
        let labels = Labels {
            name: name
                .map(String::from)
                .or_else(output)
                .unwrap_or_else(|| shown.clone()),
            project: project.into(),
            kind: kind.entry_type().into(),
            ..Labels::default()
        };
        Self {
            ids: step_ids(kind, location, name, outputs, command),
            // Each test of the compiler has a folder of its own, and the same name as all the others.
            anywhere: (!is_probe(&location.folder))
                .then(|| id_in_any_checkout(project, location, &labels.name)),
            folder: location.folder.to_string(),
            command: shown,
            ..Self::of_entry(kind, labels)
        }
    }

    /// The name that a command's hints are kept under.
    pub fn id(&self) -> Digest {
        self.ids[0]
    }
}

/// How a step went.
#[derive(Debug, Clone)]
pub struct Report<T> {
    pub output: T,
    pub outcome: Outcome,
    pub name: String,
    pub command: String,
    /// The stored run's duration less this call's, in nanoseconds.
    pub saved: u64,
    pub reasons: Vec<Reason>,
    /// The first trouble with the cache.
    pub warning: Option<String>,
    /// Why the step itself could not do its work, where it has not said so.
    pub error: Option<String>,
    /// What `--check` found to differ from the stored result, if there was one to compare with.
    pub differences: Option<Vec<String>>,
}

/// Gathers the [`Report`] of one call.
#[derive(Debug)]
pub struct Reporter {
    pub identity: Identity,
    started: Instant,
    warning: OnceCell<String>,
    error: OnceCell<String>,
    /// Placeholders that a record has for paths, each with the path that the user knows.
    placeholders: OnceCell<Vec<(String, String)>>,
    /// What else keeps the run from being stored, beside the reason that its front end returns.
    obstacles: RefCell<Vec<Reason>>,
}

impl Reporter {
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            started: Instant::now(),
            warning: OnceCell::new(),
            error: OnceCell::new(),
            placeholders: OnceCell::new(),
            obstacles: RefCell::default(),
        }
    }

    pub fn warn(&self, warning: Option<String>) {
        if let Some(warning) = warning {
            self.warning.get_or_init(|| warning);
        }
    }

    pub fn warning(&self) -> Option<&String> {
        self.warning.get()
    }

    /// Warns of trouble that keeps the step from being cached, and returns it as a reason.
    pub fn trouble(&self, error: impl Display) -> Reason {
        self.warning.get_or_init(|| error.to_string());
        Cause::CacheTrouble.reason().because(error)
    }

    /// As [`Self::trouble`], except that a result which is merely too large gets no warning.
    pub fn not_stored(&self, error: CacheError) -> Reason {
        match error {
            CacheError::TooLarge { .. } => Cause::TooLarge.reason(),
            error => self.trouble(error),
        }
    }

    /// Warns of trouble that the step can do without.
    pub fn unless_trouble<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.trouble(error)).ok()
    }

    /// Says why the step could not do its work. The first message stands.
    pub fn fail(&self, message: String) -> &str {
        self.error.get_or_init(|| message)
    }

    pub fn name_placeholders(&self, paths: Vec<(String, String)>) {
        self.placeholders.get_or_init(|| paths);
    }

    /// Returns the first of the reasons why a run cannot be stored, and keeps the rest to be reported after it.
    pub fn first_of(&self, obstacles: Vec<Reason>) -> Reason {
        let mut obstacles = obstacles.into_iter();
        let first = obstacles.next();
        self.obstacles.borrow_mut().extend(obstacles);
        first.unwrap_or_else(|| Cause::CacheTrouble.reason())
    }

    pub(crate) fn other_obstacles(&self) -> Vec<Reason> {
        self.obstacles.take()
    }

    /// `names` with paths in place of placeholders.
    pub(super) fn with_paths(&self, mut names: Vec<String>) -> Vec<String> {
        for (placeholder, path) in self.placeholders.get().into_iter().flatten() {
            for name in names
                .iter_mut()
                .filter(|name| name.starts_with(placeholder))
            {
                name.replace_range(..placeholder.len(), path);
            }
        }
        names
    }

    /// `reasons` with paths in place of placeholders, each said once, and with its remedy.
    pub(super) fn for_the_user(&self, mut reasons: Vec<Reason>) -> Vec<Reason> {
        for (placeholder, path) in self.placeholders.get().into_iter().flatten() {
            for reason in reasons
                .iter_mut()
                .filter(|reason| reason.subject.starts_with(placeholder))
            {
                reason.message = reason.message.replace(placeholder, path);
                reason.subject = reason.subject.replacen(placeholder, path, 1);
            }
        }
        let mut said = HashSet::new();
        reasons.retain(|reason| said.insert(reason.message.clone()));
        let kind = self.identity.kind;
        let reasons = without_noise(reasons, kind).into_iter();
        reasons.map(|reason| with_remedy(reason, kind)).collect()
    }

    pub(super) fn counted(&self, outcome: Outcome, reasons: &[Reason]) -> CountedStep {
        let Identity {
            labels,
            ids,
            folder,
            command,
            ..
        } = &self.identity;
        CountedStep {
            outcome,
            project: labels.project.clone(),
            used: None,
            saved: 0,
            remote: false,
            run: ids
                .first()
                .map(|&id| Run::new(id, folder, &labels.name, command, reasons)),
        }
    }

    pub(super) fn counted_hit(
        &self,
        Match { id, record, .. }: &Match,
        remote: bool,
    ) -> CountedStep {
        let mut step = self.counted(Outcome::Hit, &[]);
        // A lookup by key alone belongs to no project, so its hit counts for the one that stored the entry.
        if step.project.is_empty() {
            step.project.clone_from(&record.labels.project);
        }
        CountedStep {
            used: Some((record.key, *id)),
            saved: record
                .duration
                .saturating_sub(self.started.elapsed().as_nanos() as u64),
            remote,
            ..step
        }
    }

    /// The report of a step, without counting it.
    pub fn report<T>(&self, outcome: Outcome, output: T, reasons: Vec<Reason>) -> Report<T> {
        Report {
            output,
            outcome,
            name: self.identity.labels.name.clone(),
            command: self.identity.command.clone(),
            saved: 0,
            reasons,
            warning: self.warning.get().cloned(),
            error: self.error.get().cloned(),
            differences: None,
        }
    }
}
