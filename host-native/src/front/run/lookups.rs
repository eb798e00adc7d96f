//! Answers what a traced record asks about variables that are not in its key: `HOME` and `PATH` under `--strict-env`, and most
//! variables for a link.

use std::path::PathBuf;
use std::{fs, io};

use autocache_core::base::{Condition, Digest, Fields, Path};
use autocache_core::front::build::LinkEnvironment;
use autocache_core::front::{EnvironmentRules, Variable};
use autocache_core::record::StepKind;
use autocache_core::trace::LookupWatch;

use crate::disk::{core_path, native_path, without_links};
use crate::front::command::{CommandStep, folders_holding};
use crate::front::workspace::Virtual;
use crate::platform;
use crate::process::Caller;

pub(super) struct Lookups<'a> {
    caller: &'a Caller,
    rules: &'a EnvironmentRules,
    /// The variables, if the step is a link.
    of_link: Option<Vec<Variable>>,
}

impl<'a> Lookups<'a> {
    pub(super) fn of(step: &'a CommandStep) -> Self {
        let is_link = step.reporter.identity.kind == StepKind::Link;
        Self {
            caller: &step.caller,
            rules: &step.settings.environment,
            of_link: is_link.then(|| step.variables()),
        }
    }

    pub(super) fn of_link(&self) -> Option<LinkEnvironment<'_>> {
        Some(LinkEnvironment {
            variables: self.of_link.as_ref()?,
            rules: self.rules,
            charset: platform::charset,
        })
    }

    pub(super) fn watch(&self) -> LookupWatch {
        let is_searching_link = self.of_link.is_some() && !self.rules.ignores(b"PATH");
        let folders = || {
            self.search()
                .map(|folder| core_path(&folder).tidy())
                .collect()
        };
        LookupWatch {
            home: self
                .rules
                .is_ambient(b"HOME")
                .then(|| core_path(&self.home()).tidy()),
            search: (self.rules.is_ambient(b"PATH") || is_searching_link).then(folders),
            forgets_failures: is_searching_link,
        }
    }

    fn home(&self) -> PathBuf {
        self.caller
            .environment
            .get("HOME")
            .unwrap_or_default()
            .into()
    }

    fn search(&self) -> impl Iterator<Item = PathBuf> {
        let current = native_path(self.caller.location.folder.as_bytes());
        self.caller
            .environment
            .search_path()
            .map(move |folder| current.join(folder))
    }

    fn folders_with(&self, name: &[u8]) -> Vec<Path> {
        let folders = Vec::from_iter(self.search().map(|folder| core_path(&folder)));
        let locate = |folder: &Path| self.caller.location.locate(folder.as_bytes());
        // The step may fill a folder of its own checkout. The record observes what that held before, unless it is a link's.
        let is_own =
            |folder: &Path| self.of_link.is_none() && !locate(&without_links(folder)).is_absolute();
        folders_holding(&folders, name, is_own)
            .iter()
            .map(locate)
            .collect()
    }
}

impl Virtual for Lookups<'_> {
    fn answer(&self, condition: &Condition) -> Option<Digest> {
        let mut fields = Fields::default();
        match condition {
            Condition::MakeFlags => {
                return Some(
                    self.rules
                        .make_flags(&self.caller.environment.variables())
                        .digest(),
                );
            }
            // Nothing there is the same in every home. The record's other observations cover what is in this one.
            Condition::Home(name) => {
                let found = fs::symlink_metadata(self.home().join(native_path(name)));
                let is_absent = found.is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
                fields.push_all(Vec::from_iter(
                    (name.is_empty() || !is_absent).then(|| core_path(&self.home())),
                ))
            }
            Condition::SearchPath if self.of_link.is_some() => fields.push_all(Vec::from_iter(
                self.search().map(|folder| core_path(&folder)),
            )),
            Condition::SearchPath => fields.push_all(self.folders_with(b"")),
            Condition::Program(name) => fields.push_all(self.folders_with(name)),
            _ => return self.of_link()?.answer(condition),
        };
        Some(fields.digest("autocache 1 lookup"))
    }
}
