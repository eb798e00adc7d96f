//! The flow that every call on a module shares: its key, a look-up with its reasons, and a store.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use autocache_core::candidates::Candidate;
use autocache_core::digest::{Digest, Fields, RecordId};
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Artifact, Labels};

use super::{ArtifactType, AutoManCache, Fingerprint};
use crate::disk::core_path;
use crate::error::{CacheError, Result};
use crate::store::{
    Content, Counted, LinkMode, Named, Note, Outcome, Run, Store, Suspect, named_key,
};

/// How much of a name goes into the readable part of a key. The hash covers all of it.
const MAX_READABLE: usize = 64;
/// For the mode of a detached output. The real mask cannot be read safely in a process with threads.
const USUAL_UMASK: u32 = 0o022;

/// A result, and how it was come by.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Built<T> {
    /// The result.
    pub value: T,
    /// Whether it came from the cache. Then the closure was not called.
    pub hit: bool,
    /// Why it missed, and why it could not be stored if so. Empty for a hit.
    pub reasons: Vec<Reason>,
}

/// `{readable}_{hash}`, where the hash covers `parts` exactly.
pub(super) fn readable_key(readable: &[&str], context: &str, parts: &[&[u8]]) -> String {
    let safe = |name: &&str| {
        name.chars()
            .take(MAX_READABLE)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect::<String>()
    };
    let mut fields = Fields::default();
    parts
        .iter()
        .fold(&mut fields, |fields, part| fields.push(part));
    format!(
        "{}_{}",
        readable.iter().map(safe).collect::<Vec<_>>().join("_"),
        Digest::from_bytes(fields.hash(context))
    )
}

pub(super) fn module_key(module: &str, kind: &ArtifactType, fingerprint: &Fingerprint) -> String {
    let hash = fingerprint.target_hash();
    readable_key(
        &[module, kind.in_key()],
        "autocache 1 module",
        &[module.as_bytes(), kind.name().as_bytes(), hash.as_bytes()],
    )
}

/// One artifact type of one module, in one project.
pub(super) struct Module<'a> {
    view: &'a AutoManCache,
    store: &'a Store,
    name: &'a str,
    kind: &'a ArtifactType,
    fingerprint: &'a Fingerprint,
    key: String,
    /// What its last run is kept under.
    id: Digest,
}

impl<'a> Module<'a> {
    pub(super) fn new(
        view: &'a AutoManCache,
        name: &'a str,
        kind: &'a ArtifactType,
        fingerprint: &'a Fingerprint,
    ) -> Self {
        let mut fields = Fields::default();
        fields
            .push(core_path(&view.folder))
            .push(view.project())
            .push(name)
            .push(kind.name());
        let id = Digest::from_bytes(fields.hash("autocache 1 module step"));
        Self {
            view,
            store: &view.cache.store,
            name,
            kind,
            fingerprint,
            key: module_key(name, kind, fingerprint),
            id,
        }
    }

    /// Looks the module up and counts that. `take` gives `None` for artifacts that are damaged.
    pub(super) fn look_up<T>(
        &self,
        take: impl Fn(&[Artifact]) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        Ok(self
            .try_anywhere(take)?
            .map_err(|reasons| self.count(Outcome::Miss, None, false, &reasons))
            .ok())
    }

    /// As [`Self::look_up`], where taking cannot fail.
    pub(super) fn query<T>(&self, take: impl Fn(&[Artifact]) -> Option<T>) -> Option<T> {
        self.look_up(|artifacts| Ok(take(artifacts)))
            .unwrap_or(None)
    }

    /// As [`Self::try_hit`], asking the remote after a local miss.
    fn try_anywhere<T>(
        &self,
        take: impl Fn(&[Artifact]) -> Result<Option<T>>,
    ) -> Result<Result<T, Vec<Reason>>> {
        let cache = &self.view.cache;
        match self.try_hit(false, &take)? {
            Err(reasons) if cache.enabled => {
                match cache.ask_remote(&self.key, Some(self.view.project())) {
                    Ok(()) => self.try_hit(true, take),
                    Err(more) => Ok(Err([reasons, more].concat())),
                }
            }
            tried => Ok(tried),
        }
    }

    /// Counts a hit, as a `remote` one if so. A miss comes with its reasons, and is not counted yet.
    fn try_hit<T>(
        &self,
        remote: bool,
        take: impl Fn(&[Artifact]) -> Result<Option<T>>,
    ) -> Result<Result<T, Vec<Reason>>> {
        if !self.view.cache.enabled {
            return Ok(Err(vec![Cause::Disabled.reason()]));
        }
        let candidates = self.store.candidates(named_key(&self.key));
        let Some(found) = candidates.intact.first() else {
            return Ok(Err(if candidates.damaged {
                vec![Cause::Damaged.reason()]
            } else {
                self.explain()
            }));
        };
        let Some(value) = take(&found.record.artifacts)? else {
            return Ok(Err(vec![Cause::Damaged.reason()]));
        };
        if !self.store.last_run_was(self.id, found.id) {
            self.remember(found.id);
        }
        self.count(Outcome::Hit, Some(found), remote, &[]);
        Ok(Ok(value))
    }

    fn explain(&self) -> Vec<Reason> {
        let last_run = self.store.note(self.id, Note::LastRun).unwrap_or_default();
        self.store.core.explain(
            &self.fingerprint.step(self.name, self.kind.name()),
            &last_run,
            &[],
        )
    }

    fn remember(&self, record: RecordId) {
        let note = self.store.core.last_run(
            &self.fingerprint.step(self.name, self.kind.name()),
            Some(record),
        );
        // Without the note, the next miss is compared with an older run.
        let _ = self.store.set_last_run(&[self.id], &note);
    }

    fn count(&self, outcome: Outcome, hit: Option<&Candidate>, remote: bool, reasons: &[Reason]) {
        if self.view.cache.enabled {
            let run = Run::new(
                self.id,
                &core_path(&self.view.folder).to_string(),
                self.name,
                &self.key,
                reasons,
            );
            self.view.cache.keep_up(self.store.count(Counted {
                run: Some(run),
                remote,
                ..Counted::new(outcome, self.view.project(), hit)
            }));
        }
    }

    /// Stores named files as one entry.
    pub(super) fn store(&self, files: &[(&str, Content)], took: Duration) -> Result<()> {
        if !self.view.cache.enabled {
            return Ok(());
        }
        let labels = Labels {
            name: self.name.into(),
            project: self.view.project().into(),
            kind: self.kind.name().into(),
            caller_key: self.key.clone(),
            source: self.fingerprint.content_hash.to_string(),
        };
        let step = self.fingerprint.step(self.name, self.kind.name());
        let stored = self.store.put_named(
            Named {
                step,
                took,
                ..Named::new(labels)
            },
            files,
        )?;
        self.remember(stored.id);
        self.view.cache.keep_up(Ok(stored.upkeep));
        Ok(())
    }

    /// Looks the module up, and else builds and stores it. Trouble in the cache is a reason, never an error.
    pub(super) fn get_or_build<T, E>(
        &self,
        read: impl Fn(&[Artifact]) -> Option<T>,
        build: impl FnOnce() -> Result<T, E>,
        files: impl for<'v> FnOnce(&'v T) -> Vec<(&'static str, Content<'v>)>,
    ) -> Result<Built<T>, E> {
        let take = |artifacts: &[Artifact]| Ok(read(artifacts));
        let hit = |value| {
            Ok(Built {
                value,
                hit: true,
                reasons: Vec::new(),
            })
        };
        if let Ok(Ok(value)) = self.try_hit(false, take) {
            return hit(value);
        }
        let cache = &self.view.cache;
        let _lock = cache
            .enabled
            .then(|| self.store.lock_step(named_key(&self.key), cache.lock_wait));
        // Whoever held the lock may have stored the result.
        let mut reasons = match self.try_anywhere(take) {
            Ok(Ok(value)) => return hit(value),
            Ok(Err(reasons)) => reasons,
            Err(error) => vec![trouble(error)],
        };
        let started = Instant::now();
        let built = build();
        let stored = match &built {
            Ok(value) => self
                .store(&files(value), started.elapsed())
                .map_err(trouble),
            Err(_) => Err(Cause::Failed.about("an error")),
        };
        let outcome = if stored.is_ok() {
            Outcome::Miss
        } else {
            Outcome::Bypass
        };
        reasons.splice(..0, stored.err());
        self.count(outcome, None, false, &reasons);
        Ok(Built {
            value: built?,
            hit: false,
            reasons,
        })
    }

    /// Links artifacts to the paths that `place` gives them, all or none. After a miss, no path in `outputs` is a link to the store.
    pub(super) fn link<'p, T>(
        &self,
        outputs: &[&Path],
        place: impl for<'r> Fn(&'r [Artifact]) -> Option<(Vec<(&'r Artifact, &'p Path)>, T)>,
    ) -> Result<Option<T>> {
        let linked = self.look_up(|artifacts| {
            let Some((placed, value)) = place(artifacts) else {
                return Ok(None);
            };
            Ok(self
                .store
                .restore_artifacts(&placed, LinkMode::Hard)?
                .then_some(value))
        })?;
        if linked.is_none() {
            for output in outputs
                .iter()
                .filter_map(|output| dunce::canonicalize(output).ok())
            {
                self.store
                    .blobs
                    .detach(&output, Suspect::AllReadOnly, USUAL_UMASK)?;
            }
        }
        Ok(linked)
    }

    /// The artifact's file in the store, if it is intact.
    pub(super) fn path(&self, artifact: &Artifact) -> Option<PathBuf> {
        self.store.blobs.intact_path(artifact.blob)
    }

    /// The artifact's bytes, if they are intact.
    pub(super) fn read(&self, artifact: &Artifact) -> Option<Vec<u8>> {
        self.store.blobs.read(artifact.blob)
    }
}

fn trouble(error: CacheError) -> Reason {
    match error {
        CacheError::TooLarge { .. } => Cause::TooLarge.reason(),
        error => Cause::CacheTrouble.reason().because(error),
    }
}
