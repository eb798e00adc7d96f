//! A trace as a policy sees it. Front ends look here for what their own reviews need.

use std::collections::BTreeSet;

use super::entry::{CacheId, Entry, Use};
use super::fold::Fold;
use super::obstacles::Obstacles;
use super::policy::Policy;
use super::programs::programs;
use super::reads::Reads;
use super::scripts::{Read, Scripts, names, system_paths};
use crate::base::pattern::matches;
use crate::base::{self, Cause, Condition, Digest, Path, Reason};
use crate::tools::{Ask, Asks, CACHES, CacheKind, Language, Program, Trait};
use crate::trace::call::{Act, Need};
use crate::trace::data::Trace;
use crate::trace::visit::Id;

pub struct Accesses<'t> {
    pub(super) trace: &'t Trace,
    pub(super) policy: &'t Policy,
    /// One for each of the trace's commands, and an entry for each of its nodes.
    pub(super) programs: Vec<Program>,
    pub(super) entries: Vec<Entry<'t>>,
    pub(super) uses: Vec<Use>,
    pub(super) scripts: Scripts,
    /// What the step's macros or its build script may ask for.
    pub(super) asks_of_rust: Asks,
    pub(super) obstacles: Obstacles,
    lookups: BTreeSet<Condition>,
}

impl<'t> Accesses<'t> {
    /// `read` gives the bytes of the file at an absolute path, if that is a script to be searched.
    pub fn of(trace: &'t Trace, policy: &'t Policy, read: Read) -> Self {
        let programs = programs(trace);
        let Fold {
            entries,
            uses,
            lookups,
            obstacles,
            ..
        } = Fold::of(trace, policy, &programs);
        let scripts = Scripts::of(trace, policy, &programs, (&entries, &uses), read);
        let mut all = Self {
            trace,
            policy,
            programs,
            entries,
            uses,
            scripts,
            asks_of_rust: Asks::default(),
            obstacles,
            lookups,
        };
        forget_tested_files(&mut all);
        forget_logs_in_home(&mut all);
        if all.searches_prefixes() {
            all.lookups.insert(Condition::SearchPath);
        }
        let mut inherited = trace.inner_steps.iter().flat_map(|inner| &inner.conditions);
        if all.has_ask(Ask::MakeFlags)
            || inherited.any(|(condition, _)| *condition == Condition::MakeFlags)
        {
            all.lookups.insert(Condition::MakeFlags);
        }
        for reason in trace
            .inner_steps
            .iter()
            .filter_map(|inner| inner.obstacle.clone())
        {
            all.obstacles.refuse(reason);
        }
        all
    }

    /// Whether CMake took the folders of `PATH` for places where packages are installed.
    fn searches_prefixes(&self) -> bool {
        let mut calls = self.trace.calls.iter();
        calls.any(|call| {
            self.programs[call.command.0].language == Some(Language::CMake)
                && self.policy.lookups.is_in_prefix(call)
        })
    }

    /// Takes the sources of the macros and the build script that the step ran, and what their symbols show.
    pub(crate) fn add_rust_code(&mut self, source: &[u8], asks: Asks) {
        self.asks_of_rust.add(asks);
        // A step that reads its environment there depends on every variable instead.
        let paths = system_paths(self.trace, |_| true).into_iter();
        let named = paths.filter(|path| names(source, path) && path.name() != b"environ");
        self.scripts.system_files.extend(named.cloned());
    }

    /// An error lists what keeps the step from being stored. More may be found later, and for a step that has caches some may lapse.
    pub fn check(&self) -> Result<(), Vec<Reason>> {
        self.obstacles.check(&self.entries)
    }

    /// The lookups that the step made through a watched variable.
    pub fn lookups(&self) -> impl Iterator<Item = &Condition> {
        self.lookups.iter()
    }

    pub(crate) fn reads(&self) -> Reads {
        Reads::of(self.trace, &self.programs)
    }

    fn paths_where(&self, test: impl Fn(&Entry) -> bool) -> impl Iterator<Item = &'t Path> {
        (self.entries.iter())
            .filter(move |entry| test(entry))
            .map(|entry| &entry.node.path)
    }

    /// The files that the step read or looked at and did not change, except the programs that it ran.
    pub fn inputs(&self) -> impl Iterator<Item = &'t Path> {
        self.paths_where(|entry| entry.is_input() && !entry.is_run)
    }

    /// Those of [`Self::inputs`] whose bytes the step read.
    pub(crate) fn files_read(&self) -> impl Iterator<Item = &'t Path> {
        self.paths_where(|entry| entry.is_input() && entry.was_read() && !entry.is_run)
    }

    pub fn programs(&self) -> impl Iterator<Item = &'t Path> {
        self.paths_where(|entry| entry.is_run)
    }

    /// The names of the shared libraries that it looked for, as [`Condition::Libraries`] has them.
    pub fn libraries(&self) -> Condition {
        let paths = self.paths_where(|entry| entry.is_reached && entry.touched.is_none());
        let names = paths
            .map(Path::name)
            .filter(|name| matches(b"*.so{,.*}", name));
        let names = BTreeSet::from_iter(names.filter(|name| !name.starts_with(b"ld.so.")));
        Condition::Libraries(
            Vec::from_iter(names.into_iter().flat_map(|name| [name, b"/"])).concat(),
        )
    }

    /// Whether a file utility or a shell read the file at this absolute path, and so may have passed on all of it.
    pub(crate) fn is_read_as_data(&self, path: &Path) -> bool {
        let id = self.trace.nodes.find(path);
        let is_utility = |program: &Program| {
            let is_linter = program.is_known && program.has(Trait::UsesOwnCompileCommands);
            !is_linter && (program.is_known || program.has(Trait::KeepsNoCache))
        };
        (self.uses.iter())
            .any(|one| Some(one.id) == id && one.does(Act::Read) && is_utility(self.program(one)))
    }

    /// Why the step holds only here, whatever is in its result.
    pub(super) fn pinned(&self) -> Option<Reason> {
        let why = "the step reached it by a path that leaves the checkout";
        (self.trace.pinned.as_ref()).map(|path| Cause::NotShared.about(path).because(why))
    }

    /// Whether the step may have left a file behind.
    pub(crate) fn has_written(&self) -> bool {
        (self.entries.iter()).any(|entry| entry.touched.is_some() && entry.last.stat().is_some())
    }

    /// Whether the step loaded the time zone, as a compiler does only to expand `__DATE__` or the like.
    pub(crate) fn loads_time_zone(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.is_reached && is_time_zone(&entry.path))
    }

    /// The first file of the checkout that the step opened by an absolute path.
    pub(crate) fn read_by_absolute_path(&self) -> Option<Path> {
        let is_it = |one: &&Use| {
            let written = self.trace.calls.get(one.call).written;
            one.does(Act::Read)
                && one.found.kind == Some(base::Kind::File)
                && written.starts_with(b"/")
                && !written.starts_with(b"/proc/")
                && self.is_in_project(one.id)
        };
        self.uses.iter().find(is_it).map(|one| self.shown(one.id))
    }

    /// Whether a `..` led out of this absolute folder.
    pub(crate) fn has_climbed_from(&self, folder: &Path) -> bool {
        (self.trace.nodes.find(folder)).is_some_and(|id| self.entries[id].is_climbed)
    }

    /// Whether a path led into this absolute folder after a `..` or a link.
    pub(crate) fn has_detoured_into(&self, folder: &Path) -> bool {
        (self.trace.nodes.find(folder)).is_some_and(|id| self.entries[id].is_detoured)
    }

    /// Why the step holds only here, as far as the trace shows. Each reason has the absolute folder that it is about, if that is known.
    pub(crate) fn bindings(&self) -> Vec<(Option<&'t Path>, Reason)> {
        let mut all = Vec::new();
        for inner in &self.trace.inner_steps {
            let anchors = inner
                .conditions
                .iter()
                .filter(|(condition, _)| matches!(condition, Condition::AnchorPath { .. }));
            all.extend(anchors.map(|(condition, _)| (None, condition.changed())));
            let folders = inner
                .bound_to
                .iter()
                .map(Some)
                .chain(inner.bound_to.is_empty().then_some(None));
            all.extend(folders.filter_map(|folder| Some((folder, inner.binding.clone()?))));
        }
        all.sort_by_key(|(folder, _)| *folder);
        all.dedup_by_key(|(folder, _)| *folder);
        all.extend(self.pinned().map(|reason| (None, reason)));
        all
    }

    /// The digests of the files that inner steps made, and that owe nothing to one which holds only in this checkout.
    pub fn made_for_any_checkout(&self) -> BTreeSet<Digest> {
        let (mut free, mut bound) = (BTreeSet::new(), BTreeSet::new());
        for inner in &self.trace.inner_steps {
            let mut conditions = inner.conditions.iter();
            let is_bound = inner.binding.is_some()
                || conditions.any(|(it, _)| matches!(it, Condition::AnchorPath { .. }))
                || inner.read.iter().any(|digest| bound.contains(digest));
            if is_bound { &mut bound } else { &mut free }.extend(inner.made.iter().copied());
        }
        &free - &bound
    }

    /// Whether a known program or a script asks for this.
    pub(super) fn has_ask(&self, ask: Ask) -> bool {
        self.scripts.ask(None, ask)
            || self
                .programs
                .iter()
                .any(|program| program.passes_on.has(ask))
    }

    pub(super) fn program(&self, of: &Use) -> &Program {
        &self.programs[of.command.0]
    }

    /// An entry's path as people should read it.
    pub(super) fn shown(&self, id: Id) -> Path {
        self.trace.location.locate(self.entries[id].path.as_bytes())
    }

    pub(super) fn disturbed(&self, id: Id) -> Reason {
        Cause::InputDisturbed.about(self.shown(id))
    }

    pub(super) fn is_in_project(&self, id: Id) -> bool {
        let (path, location) = (&self.entries[id].path, &self.trace.location);
        path.is_within(&location.root) || path.is_within(&location.folder)
    }

    /// Whether the entry is the root, the current folder, or a folder above one of them.
    pub(super) fn holds_location(&self, entry: &Entry) -> bool {
        let location = &self.trace.location;
        location.root.is_within(&entry.path) || location.folder.is_within(&entry.path)
    }

    pub(super) fn has_output_in(&self, folder: &Entry) -> bool {
        (folder.touched_children.iter()).any(|&child| self.entries[child].is_output)
    }
}

pub(super) fn is_time_zone(path: &Path) -> bool {
    path.parts()
        .any(|part| matches!(part, b"localtime" | b"zoneinfo"))
}

/// A file that known programs only tested, as `test -f` does, counts for the answer and not for its bytes.
fn forget_tested_files(accesses: &mut Accesses) {
    let only_tests = |one: &Use| {
        let program = accesses.program(one);
        program.is_known
            && program.has(Trait::OnlyTestsFiles)
            && !program.passes_on.has(Ask::FileSizes)
            && !(program.language.is_some()
                && accesses.scripts.ask(program.language, Ask::FileSizes))
    };
    let mut is_tested = Vec::from_iter(
        accesses
            .entries
            .iter()
            .map(|entry| entry.is_input() && !entry.was_read()),
    );
    for one in accesses
        .uses
        .iter()
        .filter(|one| one.learned >= Need::Status)
    {
        is_tested[one.id] = is_tested[one.id] && only_tests(one);
    }
    for (entry, _) in
        (accesses.entries.iter_mut().zip(is_tested)).filter(|(_, is_tested)| *is_tested)
    {
        (entry.need, entry.is_only_tested) = (Need::Kind, true);
    }
}

/// A tool names each of its logs anew and deletes old ones, so it does not matter whether one that the step made is still under `HOME`.
fn forget_logs_in_home(accesses: &mut Accesses) {
    let (Some(places), Some(home)) = (&accesses.policy.places, &accesses.policy.lookups.home)
    else {
        return;
    };
    for entry in &accesses.entries {
        let is_log = |cache: CacheId| CACHES[places.0[cache.place].row].kind == CacheKind::Log;
        if entry.touched.is_some()
            && entry.before.stat().is_none()
            && entry.cache.is_some_and(is_log)
            && let Some(rest) = entry.path.strip(home)
        {
            accesses.lookups.remove(&Condition::Home(rest.into()));
        }
    }
}
