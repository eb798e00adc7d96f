//! Hints: small files that the store keeps about a step, a tool or a build. Losing one costs time or an explanation, but never
//! changes a result.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use autocache_core::base::{Digest, RecordId};

use super::layout::{self, STEPS};
use super::meter::Meter;
use crate::error::Result;
use crate::platform;

const LINKED: &str = "linked";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    /// The fences of a step's declared inputs, or of a tool.
    InputFences,
    /// A summary of the last scan of its inputs, if they are many.
    Summary,
    /// The fences of its records' observations.
    ObservedFences,
    /// The fence of one large file, which every step shares.
    LargeFile,
    /// What its last run was, for `explain`.
    LastRun,
    /// The obstacle that the latest runs under a key have met.
    Strikes,
    /// Present while its outputs may be hard links into the store.
    Linked,
    /// Whether the program with this digest is a real compiler driver.
    Driver,
    /// A copy of the header with this digest, which lets a compile's record outlive a harmless edit to it.
    Header,
    /// What one set of edits to headers has changed, and which headers mention the macros that changed.
    HeaderEdits,
    /// Present once a copy of the preloaded library has loaded on one system.
    LibraryLoads,
    /// A set of observations with this digest, which a remote's records refer to.
    SharedSet,
    /// The keys of the steps with one name in the last pull.
    TeamSteps,
    /// The warning, if any, that a record's files name one of a set of hidden variables.
    HiddenVariables,
    /// Which variables a set of files of code can lead to.
    NamesInCode,
    /// The checkout in which a step that is kept to one last ran.
    LastPlace,
    /// The log of one build.
    BuildLog,
    /// The id of the latest build in one root or of all, or the ids of those that a CI job or a terminal has run in one root.
    LastBuild,
    /// The logs of the steps that ran in one root outside any build.
    LoneSteps,
}

/// The hints in the store at this path.
pub(crate) struct Hints<'a>(pub(super) &'a Path, pub(super) &'a Meter);

impl Hints<'_> {
    pub fn path(&self, step: Digest, hint: Hint) -> PathBuf {
        let extension = match hint {
            Hint::InputFences => "inputs",
            Hint::Summary => "summary",
            Hint::ObservedFences => "observed",
            Hint::LargeFile => "large",
            Hint::LastRun => "last",
            Hint::Strikes => "strikes",
            Hint::Linked => LINKED,
            Hint::Driver => "driver",
            Hint::Header => "header",
            Hint::HeaderEdits => "edits",
            Hint::LibraryLoads => "loads",
            Hint::SharedSet => "set",
            Hint::TeamSteps => "team",
            Hint::HiddenVariables => "hidden",
            Hint::NamesInCode => "names",
            Hint::LastPlace => "place",
            Hint::BuildLog => "build",
            Hint::LastBuild => "last-build",
            Hint::LoneSteps => "lone",
        };
        layout::sharded(self.0, STEPS, format_args!("{step}.{extension}"))
    }

    pub fn get(&self, step: Digest, hint: Hint) -> Option<Vec<u8>> {
        layout::read(&self.path(step, hint)).ok()
    }

    pub fn set(&self, step: Digest, hint: Hint, bytes: &[u8]) -> Result<()> {
        // On ext4 a rename over a file starts writing the new one to disk, which a hint is not worth.
        // If the old one stays, the rename replaces it or says why not.
        let _ = self.remove(step, hint);
        self.1.add(bytes.len() as u64);
        layout::write(self.0, &self.path(step, hint), bytes)
    }

    pub fn remove(&self, step: Digest, hint: Hint) -> Result<()> {
        layout::remove(&self.path(step, hint))
    }

    /// Stores the same `LastRun` hint under each of a step's ids, as hard links where possible.
    pub fn set_last_run(&self, ids: &[Digest], bytes: &[u8]) -> Result<()> {
        let Some((&first, others)) = ids.split_first() else {
            return Ok(());
        };
        self.set(first, Hint::LastRun, bytes)?;
        let from = self.path(first, Hint::LastRun);
        for &id in others {
            let to = self.path(id, Hint::LastRun);
            // If the old one stays, linking fails and `set` replaces it.
            let _ = self.remove(id, Hint::LastRun);
            self.1.add(0);
            if layout::with_parents(self.0, &to, || fs::hard_link(&from, &to)).is_err() {
                self.set(id, Hint::LastRun, bytes)?;
            }
        }
        Ok(())
    }

    /// Calls `each` with every hint, its place in the order of removal, and its share of the room that the hints take.
    fn visit(&self, mut each: impl FnMut(PathBuf, (bool, SystemTime), u64)) {
        for shard in layout::children(&self.0.join(STEPS)) {
            let hints = Vec::from_iter(layout::children(&shard.path()));
            let folder = shard
                .metadata()
                .map_or(0, |folder| platform::disk_usage(&folder));
            for hint in &hints {
                let (path, Ok(file)) = (hint.path(), hint.metadata()) else {
                    continue;
                };
                // The loss of a `Linked` hint costs a hit, so those go last.
                let is_linked = path
                    .extension()
                    .is_some_and(|extension| extension == LINKED);
                let order = (is_linked, file.modified().unwrap_or(SystemTime::UNIX_EPOCH));
                let own = platform::disk_usage(&file).div_ceil(platform::names_of(&file));
                each(path, order, own + folder.div_ceil(hints.len() as u64));
            }
        }
    }

    /// The room that the hints and their folders take on the disk.
    pub(super) fn disk_usage(&self) -> u64 {
        let mut total = 0;
        self.visit(|_, _, size| total += size);
        total
    }

    /// Removes the oldest hints, so that the others take about `room` at most.
    pub(super) fn trim(&self, room: u64) {
        // There may be millions, so their paths are not kept.
        let mut hints = Vec::new();
        self.visit(|_, order, size| hints.push((order, size)));
        hints.sort_unstable();
        let mut kept = 0;
        let newest_to_go = hints.into_iter().rfind(|(_, size)| {
            kept += size;
            kept > room
        });
        if let Some((last, _)) = newest_to_go {
            self.visit(|path, order, _| {
                layout::discard((order <= last).then_some(path));
            });
        }
        layout::remove_empty_folders(&self.0.join(STEPS));
    }

    /// Whether the step's last run stored or hit `record`.
    pub fn last_run_was(&self, step: Digest, record: RecordId) -> bool {
        let mut head = [0; 32];
        let read = File::open(self.path(step, Hint::LastRun))
            .and_then(|mut file| file.read_exact(&mut head));
        read.is_ok() && head == *record.as_bytes()
    }
}
