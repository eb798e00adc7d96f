//! The `autocache` processes inside a traced step. `outer` is their side.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use super::outer;
use autocache_core::trace::is_in_virtual_file_system;

use super::tracee::Tracee;
use crate::platform::shared::PRIVILEGED_OPTION;
use crate::platform::{REMOTE_PROGRAM, ancestors, has_ended};

struct Inner {
    /// Its executable, which tells it from a later process with the same id.
    file: PathBuf,
    /// The store that it is looking a step up in. With none, what it does is no part of the step.
    store: Option<PathBuf>,
    /// Where the calls of its descendants go.
    watcher: Option<File>,
}

/// What one thread is to the steps inside this one.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Standing {
    /// The inner `autocache` that it is a thread of.
    pub cache: Option<u32>,
    /// It is `autocache-remote`, at work for one of those.
    pub is_helper: bool,
    /// The outermost of them that watches it.
    pub watcher: Option<u32>,
}

#[derive(Default)]
pub(super) struct Nesting(HashMap<u32, Inner>);

fn process_of(thread: Tracee) -> u32 {
    let process = thread
        .field("status", "Tgid")
        .and_then(|id| id.parse().ok());
    process.unwrap_or(thread.0)
}

impl Nesting {
    /// `file` and `words` are the thread's executable and command line. `known` has the standing of some other processes.
    pub(super) fn place(
        &mut self,
        thread: Tracee,
        file: &Path,
        words: &[&[u8]],
        known: impl Fn(u32) -> Option<Standing>,
    ) -> Standing {
        // The preloaded library put it in front of a step, so even its start is no part of this one.
        let was_put_in_front = matches!(words, [b"autocache", option, ..]
                if [b"--found", PRIVILEGED_OPTION.as_bytes()].contains(option))
            && std::env::current_exe().is_ok_and(|us| us == file);
        let may_be_cache = was_put_in_front || self.0.values().any(|inner| inner.file == file);
        let process = may_be_cache.then(|| process_of(thread));
        let is_known = |nesting: &Self, process| {
            nesting
                .0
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
            is_helper: !self.0.is_empty() && file.ends_with(REMOTE_PROGRAM),
            watcher: self.watcher_of(thread, known),
        }
    }

    fn watcher_of(&self, thread: Tracee, known: impl Fn(u32) -> Option<Standing>) -> Option<u32> {
        let is_watching = |process: &u32| {
            self.0
                .get(process)
                .is_some_and(|inner| inner.watcher.is_some())
        };
        self.0.keys().find(|process| is_watching(process))?;
        let mut outermost = None;
        for process in ancestors(thread.0).take_while(|&process| process != std::process::id()) {
            outermost = Some(process).filter(is_watching).or(outermost);
            if let Some(standing) = known(process) {
                return standing.watcher.filter(is_watching).or(outermost);
            }
        }
        outermost
    }

    fn add(&mut self, process: u32, file: PathBuf) -> &mut Inner {
        self.0.retain(|&process, _| !has_ended(process));
        let inner = Inner {
            file,
            store: None,
            watcher: None,
        };
        self.0.entry(process).insert_entry(inner).into_mut()
    }

    pub(super) fn enter(&mut self, thread: Tracee, store: PathBuf) -> io::Result<()> {
        let file = std::fs::read_link(format!("/proc/{}/exe", thread.0))?;
        self.add(process_of(thread), file).store = Some(store);
        Ok(())
    }

    /// Call it when an inner `autocache` becomes another program.
    pub(super) fn leave(&mut self, process: u32) {
        self.0.remove(&process);
    }

    pub(super) fn look_away(&mut self, process: u32) {
        self.0.entry(process).and_modify(|inner| inner.store = None);
    }

    pub(super) fn is_looking(&self, process: u32) -> bool {
        self.0
            .get(&process)
            .is_some_and(|inner| inner.store.is_some())
    }

    /// Whether an inner `autocache` uses the absolute `path` only for its own sake.
    pub(super) fn is_private(&self, process: u32, path: &Path) -> bool {
        let store = self
            .0
            .get(&process)
            .and_then(|inner| inner.store.as_deref());
        // What a record asks of the machine comes in a message.
        is_in_virtual_file_system(path.as_os_str().as_encoded_bytes())
            || store.is_some_and(|store| path.starts_with(store))
    }

    /// Starts to pass calls on through the pipe that `process` has at a descriptor, or with none stops.
    pub(super) fn watch(&mut self, process: u32, pipe: Option<RawFd>) -> io::Result<()> {
        let open = |pipe| {
            OpenOptions::new()
                .write(true)
                .open(Tracee(process).descriptor_link(pipe))
        };
        let watcher = pipe.map(open).transpose()?;
        self.0
            .entry(process)
            .and_modify(|inner| inner.watcher = watcher);
        Ok(())
    }

    /// Whether the `watcher` has taken the call, which it then has to answer.
    pub(super) fn pass_on(&self, watcher: Option<u32>, call: &libc::seccomp_notif) -> bool {
        let pipe = watcher.and_then(|process| self.0.get(&process)?.watcher.as_ref());
        pipe.is_some_and(|mut pipe| pipe.write_all(outer::encode(call).as_flattened()).is_ok())
    }
}
