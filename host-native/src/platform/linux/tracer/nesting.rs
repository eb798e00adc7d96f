//! The `autocache` processes inside a traced step. `outer` is their side.

use std::collections::HashMap;
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};

use autocache_core::trace::is_in_virtual_file_system;

use super::steps::StepId;
use super::tracee::Tracee;
use crate::platform::shared::PRIVILEGED_OPTION;
use crate::platform::{REMOTE_PROGRAM, ancestors, has_ended};

struct Inner {
    /// Its executable, which tells it from a later process with the same id.
    file: PathBuf,
    /// The store that it is looking a step up in. With none, what it does is no part of the step.
    store: Option<PathBuf>,
    /// The step that its descendants are in.
    step: Option<StepId>,
    /// The recording of that step, from its end until it is fetched.
    parcel: Vec<u8>,
}

/// What one thread is to the steps inside this one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Standing {
    /// The inner `autocache` that it is a thread of.
    pub cache: Option<u32>,
    /// It is `autocache-remote`, at work for one of those.
    pub is_helper: bool,
    /// The innermost step that it is in.
    pub step: StepId,
}

#[derive(Default)]
pub(super) struct Nesting {
    inner: HashMap<u32, Inner>,
    /// The steps whose `autocache` has ended without taking them back.
    abandoned: Vec<StepId>,
}

fn process_of(thread: Tracee) -> u32 {
    let process = thread
        .field("status", "Tgid")
        .and_then(|id| id.parse().ok());
    process.unwrap_or(thread.0)
}

impl Nesting {
    /// `file` and `words` are the thread's executable and command line. `step` is the one that it is in.
    pub(super) fn place(
        &mut self,
        thread: Tracee,
        file: &Path,
        words: &[&[u8]],
        (step, us): (StepId, &Path),
    ) -> Standing {
        // The preloaded library put it in front of a step, so even its start is no part of this one.
        let was_put_in_front = matches!(words, [b"autocache", option, ..]
                if [b"--found", PRIVILEGED_OPTION.as_bytes()].contains(option))
            && us == file;
        let may_be_cache = was_put_in_front || self.has_program(file);
        let process = may_be_cache.then(|| process_of(thread));
        let is_known = |nesting: &Self, process| {
            nesting
                .inner
                .get(&process)
                .is_some_and(|inner| inner.file == file)
        };
        if let Some(process) =
            process.filter(|&process| was_put_in_front && !is_known(self, process))
        {
            self.add(process, file.into());
        }
        Standing {
            cache: process.filter(|&process| is_known(self, process)),
            is_helper: !self.inner.is_empty() && file.ends_with(REMOTE_PROGRAM),
            step,
        }
    }

    /// Whether some inner `autocache` runs this executable.
    pub(super) fn has_program(&self, file: &Path) -> bool {
        self.inner.values().any(|inner| inner.file == file)
    }

    /// The innermost step that a thread is in. `known` has that of some other processes.
    pub(super) fn step_of(&self, thread: Tracee, known: impl Fn(u32) -> Option<StepId>) -> StepId {
        if self.inner.values().all(|inner| inner.step.is_none()) {
            return StepId::default();
        }
        let mut above = ancestors(thread.0).take_while(|&process| process != std::process::id());
        let own = |process| self.inner.get(&process)?.step;
        let step = above.find_map(|process| own(process).or_else(|| known(process)));
        step.unwrap_or_default()
    }

    fn add(&mut self, process: u32, file: PathBuf) -> &mut Inner {
        let ended = self.inner.extract_if(|&process, _| has_ended(process));
        self.abandoned
            .extend(ended.filter_map(|(_, inner)| inner.step));
        let inner = Inner {
            file,
            store: None,
            step: None,
            parcel: Vec::new(),
        };
        self.inner.entry(process).insert_entry(inner).into_mut()
    }

    pub(super) fn enter(&mut self, thread: Tracee, store: PathBuf) -> io::Result<()> {
        let file = std::fs::read_link(format!("/proc/{}/exe", thread.0))?;
        self.add(process_of(thread), file).store = Some(store);
        Ok(())
    }

    /// Call it when an inner `autocache` becomes another program.
    pub(super) fn leave(&mut self, process: u32) {
        self.inner.remove(&process);
    }

    pub(super) fn look_away(&mut self, process: u32) {
        self.inner
            .entry(process)
            .and_modify(|inner| inner.store = None);
    }

    pub(super) fn is_looking(&self, process: u32) -> bool {
        self.inner
            .get(&process)
            .is_some_and(|inner| inner.store.is_some())
    }

    /// Whether an inner `autocache` uses the absolute `path` only for its own sake.
    pub(super) fn is_private(&self, process: u32, path: &Path) -> bool {
        let store = self
            .inner
            .get(&process)
            .and_then(|inner| inner.store.as_deref());
        // What a record asks of the machine comes in a message.
        is_in_virtual_file_system(path.as_os_str().as_encoded_bytes())
            || store.is_some_and(|store| path.starts_with(store))
    }

    pub(super) fn watch(&mut self, process: u32, step: StepId) {
        (self.inner.entry(process)).and_modify(|inner| inner.step = Some(step));
    }

    pub(super) fn unwatch(&mut self, process: u32) -> Option<StepId> {
        self.inner.get_mut(&process)?.step.take()
    }

    pub(super) fn take_abandoned(&mut self) -> Vec<StepId> {
        take(&mut self.abandoned)
    }

    pub(super) fn keep_parcel(&mut self, process: u32, parcel: Vec<u8>) {
        (self.inner.entry(process)).and_modify(|inner| inner.parcel = parcel);
    }

    pub(super) fn take_parcel(&mut self, process: u32) -> Vec<u8> {
        let inner = self.inner.get_mut(&process);
        inner
            .map(|inner| take(&mut inner.parcel))
            .unwrap_or_default()
    }
}
