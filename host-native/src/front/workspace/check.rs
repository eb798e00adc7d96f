//! Checks a key's records against the files as they are now.

use std::collections::HashSet;
use std::time::Duration;

use autocache_core::base::{Cause, Digest, Files, Kind, Path, Reason};
use autocache_core::check::{Declared, Snapshot, merge_fences, snapshot};
use autocache_core::lookup::{Lookup, Verdict};
use autocache_core::record::{CurrentConditions, OutputTree, Stdin, label};

use super::large_files::LargeFiles;
use super::view::View;
use crate::engine::{Attempt, Fences};
use crate::store::Hint;
use crate::{clock, platform};

/// A parent that gives us a pipe for standard input often closes it just after we start.
const STDIN_PATIENCE: Duration = Duration::from_millis(30);

/// A step reads its own source whatever the other steps have read. Below this many files, sharing costs more than it saves.
const WORTH_SHARING: usize = 4;

/// The files and streams of one step.
pub struct Workspace<'a> {
    pub attempt: &'a Attempt<'a>,
    pub files: Box<dyn View + 'a>,
    pub declared: &'a Declared,
    pub current: CurrentConditions,
    pub umask: u32,
}

impl Workspace<'_> {
    pub fn check(&self, document: &[u8]) -> Result<Verdict, Reason> {
        let (core, now) = (self.attempt.engine.store().core(), clock::now());
        let outputs = if self.is_traced() {
            Vec::new()
        } else {
            snapshot::take(&*self.files, self.declared)?
        };
        let fences = self.observed_fences();
        let mut lookup = Lookup {
            key: self.attempt.key,
            document,
            current: self.current,
            outputs: &outputs,
            fences: &fences.document,
            now,
        };
        let large_files = LargeFiles::new(&*self.files, self.attempt);
        let files: &dyn Files = if self.is_traced() {
            &large_files
        } else {
            &*self.files
        };
        let mut verdict = core.select(files, &lookup);
        let mut reasons = verdict
            .rejected
            .iter()
            .flat_map(|rejection| &rejection.reasons);
        let wants_stdin_closed = reasons.any(|reason| reason.is(Cause::StdinNotEmpty));
        if verdict.matched.is_none() && wants_stdin_closed && self.current.stdin == Stdin::Idle {
            lookup.current.stdin = platform::stdin_state(STDIN_PATIENCE);
            verdict = core.select(files, &lookup);
        }
        if let Some(learned) = verdict.fences.take() {
            fences.save(&learned, self.attempt.reporter);
            // Misses share their fences after the run, but a store that a remote filled has had no miss.
            if verdict.matched.is_some() && self.is_traced() {
                self.share_fences(&learned, &large_files);
            }
        }
        let mut trees = verdict.matched.iter().flat_map(|found| &found.record.trees);
        match trees.find_map(|tree| self.protected_output(&outputs, tree)) {
            Some(path) => Err(Cause::ModeChanged.about(path).because("it is read-only")),
            None => Ok(verdict),
        }
    }

    pub(super) fn is_traced(&self) -> bool {
        self.attempt.reporter.identity.kind.is_traced()
    }

    /// A traced step that has no fences of its own starts from those of the last steps that used its tool.
    /// That spares each new step, and each new checkout, from reading the compiler and its libraries.
    pub(crate) fn observed_fences(&self) -> Fences<'_> {
        let load = |id| Fences::load(self.attempt.engine, id, Hint::ObservedFences);
        let mut fences = load(self.attempt.reporter.identity.id());
        if fences.document.is_empty() && self.is_traced() {
            fences.document = load(self.tool_id()).document;
        }
        fences
    }

    /// Leaves fences for [`Self::observed_fences`] to give to other steps, if they cost enough reading.
    pub(crate) fn share_fences(&self, document: &[u8], files: &LargeFiles) {
        if files.count() >= WORTH_SHARING {
            let (engine, name) = (self.attempt.engine, (self.tool_id(), Hint::ObservedFences));
            let merged = merge_fences(document, || Fences::load(engine, name.0, name.1).document);
            Fences::keep(engine, self.attempt.reporter, name, &merged);
        }
    }

    /// A driver reads other files when it links than when it compiles.
    fn tool_id(&self) -> Digest {
        let parts = [label::FRONT_END, label::TOOL].map(|label| self.attempt.step.part(label));
        Digest::of(
            parts
                .map(|part| part.map_or(&[][..], |part| &part.value))
                .concat(),
        )
    }

    pub(super) fn may_have_linked(&self) -> bool {
        self.attempt.engine.may_have_linked(self.attempt.reporter)
    }

    /// A file that restoring `tree` would make writable. `core` takes it for a hard link of ours; only a host can tell that it is not.
    fn protected_output(&self, outputs: &[Snapshot], tree: &OutputTree) -> Option<Path> {
        let snapshot = outputs
            .iter()
            .find(|snapshot| snapshot.named == tree.named)?;
        let is_read_only = |mode: u32| mode & 0o222 == 0;
        let mut found = HashSet::new();
        for one in &snapshot.found {
            if one.stat.kind == Kind::File && is_read_only(one.stat.mode) {
                found.insert(&one.path);
            }
        }
        if found.is_empty() || self.may_have_linked() {
            return None;
        }
        // The stored run showed that it does not keep the modes of these.
        for deletion in &tree.deletions {
            found.remove(&deletion.path);
        }
        let outputs = tree.outputs.iter().filter(|output| {
            found.contains(&output.path)
                && output.made.mode().is_some_and(|mode| !is_read_only(mode))
        });
        outputs
            .map(|output| snapshot.base.join(&output.path))
            .find(|path| {
                platform::open_regular(&self.files.resolve(path))
                    .and_then(|(file, _)| platform::link_count(&file))
                    .is_ok_and(|names| names == 1)
            })
    }
}
