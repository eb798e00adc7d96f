//! Answers what a traced command's record asks beyond its files: about variables, what they lead to, and the checkout's paths.

use std::io::Read;
use std::path::PathBuf;
use std::{fs, io};

use autocache_core::base::{Cause, Condition, Digest, Fields, Path, Reason};
use autocache_core::front::build::LinkEnvironment;
use autocache_core::front::run::{Code, LARGEST_CODE, Markers, Variables, observes_variables};
use autocache_core::front::{EnvironmentRules, Variable, folders_with_libraries};
use autocache_core::record::StepKind;
use autocache_core::trace::LookupWatch;

use crate::disk::{core_path, native_path, without_links};
use crate::front::command::{CommandStep, folders_holding};
use crate::front::workspace::Virtual;
use crate::platform;
use crate::process::Caller;
use crate::store::Hint;

pub(super) struct Lookups<'a> {
    step: &'a CommandStep,
    caller: &'a Caller,
    rules: &'a EnvironmentRules,
    pub markers: &'a Markers,
    /// The variables, if the step is a link.
    of_link: Option<Vec<Variable>>,
}

impl<'a> Lookups<'a> {
    pub(super) fn of(step: &'a CommandStep, markers: &'a Markers) -> Self {
        let is_link = step.reporter.identity.kind == StepKind::Link;
        Self {
            step,
            caller: &step.caller,
            rules: &step.settings.environment,
            markers,
            of_link: is_link.then(|| step.variables()),
        }
    }

    pub(super) fn of_link(&self) -> Option<LinkEnvironment<'_>> {
        Some(LinkEnvironment {
            variables: self.of_link.as_ref()?,
            rules: self.rules,
            location: &self.caller.location,
            charset: platform::charset,
        })
    }

    /// The variables, if the step's record decides which of them it depends on.
    pub(super) fn variables(&self) -> Option<Variables<'a>> {
        let (all, root) = (&self.caller.environment, &self.caller.location.root);
        observes_variables(self.step.reporter.identity.kind, self.rules)
            .then(|| Variables::new(all.variables(), self.rules, self.markers, root))
    }

    pub(super) fn watch(&self) -> LookupWatch {
        let is_searching_link = self.of_link.is_some() && !self.rules.ignores(b"PATH");
        let is_watched = |name: &[u8]| {
            let is_observed = observes_variables(self.step.reporter.identity.kind, self.rules);
            self.rules.is_ambient(name) || (is_observed && !self.rules.ignores(name))
        };
        let folders = || {
            self.search()
                .map(|folder| core_path(&folder).tidy())
                .collect()
        };
        LookupWatch {
            home: is_watched(b"HOME").then(|| core_path(&self.home()).tidy()),
            search: (is_watched(b"PATH") || is_searching_link).then(folders),
            forgets_failures: is_searching_link,
        }
    }

    /// At most so many bytes from the start of the file at one of a record's paths.
    pub(super) fn read_start(&self, path: &Path, most: usize) -> Option<Vec<u8>> {
        let real = self.markers.real_path(path);
        let path = self.step.disk.resolve(real.as_ref().unwrap_or(path));
        let (file, metadata) = platform::open_regular(&path).ok()?;
        let mut bytes = Vec::with_capacity(most.min(metadata.len() as usize));
        file.take(most as u64).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn home(&self) -> PathBuf {
        self.caller
            .environment
            .get("HOME")
            .unwrap_or_default()
            .into()
    }

    pub(super) fn search(&self) -> impl Iterator<Item = PathBuf> {
        let current = native_path(self.caller.location.folder.as_bytes());
        (self.caller.environment.search_path()).map(move |folder| current.join(folder))
    }

    fn folders_with(&self, name: &[u8]) -> Vec<Path> {
        let folders = Vec::from_iter(self.search().map(|folder| core_path(&folder)));
        let locate = |folder: &Path| self.caller.location.locate(folder.as_bytes());
        // The step may fill a folder of its own checkout. The record observes what that held before, unless it is a link's.
        let is_own =
            |folder: &Path| self.of_link.is_none() && !locate(&without_links(folder)).is_absolute();
        let found = folders_holding(&folders, name, is_own);
        // A script may put the path that it found into its result.
        let is_spelled = observes_variables(self.step.reporter.identity.kind, self.rules);
        let names = found
            .iter()
            .map(|(spelled, real)| locate(if is_spelled { spelled } else { real }));
        names.collect()
    }

    /// Where `name` is in the folders above the checkout. If it ends in `*`, it is the start of a name.
    fn above(&self, name: &[u8]) -> Vec<Path> {
        let with_start = |folder: &Path, start: &[u8]| {
            let entries = fs::read_dir(native_path(folder.as_bytes()))
                .into_iter()
                .flatten()
                .flatten();
            let mut found = Vec::from_iter(entries.map(|entry| core_path(&entry.path())));
            found.retain(|path| path.name().starts_with(start));
            found.sort_unstable();
            found
        };
        let root = &self.caller.location.root;
        let found = root
            .ancestors()
            .flat_map(|folder| match name.strip_suffix(b"*") {
                Some(start) => with_start(&folder, start),
                None => Vec::from_iter(Some(folder.join(name)).filter(exists)),
            });
        found.filter(|path| !root.is_within(path)).collect()
    }
}

fn exists(path: &Path) -> bool {
    native_path(path.as_bytes()).symlink_metadata().is_ok()
}

impl Code for Lookups<'_> {
    fn read(&self, path: &Path, digest: Digest) -> Option<Vec<u8>> {
        let bytes = self.read_start(path, LARGEST_CODE)?;
        let is_it = Digest::of(&bytes) == digest
            || self.markers.digest_of_input(path, &bytes) == Some(digest);
        is_it.then_some(bytes)
    }

    fn recall(&self, name: Digest) -> Option<Vec<u8>> {
        self.step
            .engine
            .store()
            .hints()
            .get(name, Hint::NamesInCode)
    }

    fn keep(&self, name: Digest, answers: &[u8]) {
        // Without the hint, the next lookup only searches again.
        let _ = self
            .step
            .engine
            .store()
            .hints()
            .set(name, Hint::NamesInCode, answers);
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
            Condition::PlainPaths
            | Condition::PathLength { .. }
            | Condition::PathWords(_)
            | Condition::PathOrder(_) => {
                return self.markers.answer(condition);
            }
            Condition::MovedFolders => return Some(self.markers.moved.digest()),
            Condition::Probing => return Some(self.step.digest_of_probing()),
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
            Condition::Above { name, .. } => fields.push_all(self.above(name)),
            Condition::Libraries(names) => {
                let (variables, location) = (self.of_link.as_ref()?, &self.caller.location);
                fields.push(folders_with_libraries(names, variables, location, exists))
            }
            _ => return self.of_link()?.answer(condition),
        };
        Some(fields.digest("autocache 1 lookup"))
    }

    fn real_path(&self, path: &Path) -> Option<Path> {
        self.markers.real_path(path)
    }

    fn marked_digest(&self, path: &Path) -> Option<Digest> {
        let bytes = self.read_start(path, LARGEST_CODE)?;
        self.markers.digest_of_input(path, &bytes)
    }

    fn changed_variables(
        &self,
        seen: &[u8],
        inputs: &mut dyn Iterator<Item = (&Path, Digest)>,
    ) -> Vec<Reason> {
        let variables = self.variables();
        variables.map_or(vec![Cause::Damaged.reason()], |it| {
            it.changed(seen, inputs, self)
        })
    }
}
