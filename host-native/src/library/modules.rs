//! A module's key, and its calls on the engine.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use autocache_core::base::{Digest, Fields, Files, Key, Reason};
use autocache_core::front::named;
use autocache_core::record::{Artifact, Labels, StepKind};

use super::artifact::ArtifactType;
use super::cache::AutoCache;
use super::fingerprint::Fingerprint;
use crate::disk::core_path;
use crate::engine::{Identity, Keyed, Reporter};
use crate::error::{CacheError, Result};
use crate::front::entry::Build;
use crate::store::{Content, Detach, LinkMode, NewEntry, Outcome, restore_artifacts};

/// How much of a name goes into the readable part of a key. The hash covers all of it.
const MAX_READABLE: usize = 64;
/// The umask used when a hard link is replaced by a copy. The real one cannot be read safely in a process with threads.
const USUAL_UMASK: u32 = 0o022;

/// A result, and whether it came from the cache.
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

/// For each module, the key that a closure call has just delivered. Linking that result is part of the same step, and is not
/// counted again.
#[derive(Debug, Default)]
pub(super) struct Delivered(Mutex<HashMap<Digest, Key>>);

impl Delivered {
    fn keys(&self) -> MutexGuard<'_, HashMap<Digest, Key>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
    for part in parts {
        fields.push(part);
    }
    let readable: Vec<String> = readable.iter().map(safe).collect();
    let hash = Digest::from_bytes(fields.hash(context));
    format!("{}_{hash}", readable.join("_"))
}

/// Which calls a module's entry belongs to. It is the context of the key's hash.
#[derive(Clone, Copy)]
pub(super) struct Family(&'static str);

impl Family {
    pub const PLAIN: Self = Self("autocache 1 module");
    /// Its entries apply only while the files that they observed are unchanged, so no other call may find them.
    pub const GENERATED: Self = Self("autocache 1 generated module");

    pub fn key(self, module: &str, kind: &ArtifactType, fingerprint: &Fingerprint) -> String {
        let hash = fingerprint.target_hash();
        readable_key(
            &[module, kind.in_key()],
            self.0,
            &[module.as_bytes(), kind.name().as_bytes(), hash.as_bytes()],
        )
    }
}

/// One artifact type of one module, in one project.
pub(super) struct Module<'a> {
    cache: &'a AutoCache,
    keyed: Keyed,
    reporter: Reporter,
}

impl<'a> Module<'a> {
    /// `folder` is where `explain` shows the module's misses.
    pub(super) fn new(
        cache: &'a AutoCache,
        project: &str,
        folder: &Path,
        name: &str,
        kind: &ArtifactType,
        fingerprint: &Fingerprint,
        family: Family,
    ) -> Self {
        let (key, folder) = (family.key(name, kind, fingerprint), core_path(folder));
        let mut id = Fields::default();
        id.push(&folder).push(project).push(name).push(kind.name());
        let labels = Labels {
            name: name.into(),
            project: project.into(),
            kind: kind.name().into(),
            caller_key: key.clone(),
            source: fingerprint.content_hash.to_string(),
        };
        Self {
            cache,
            keyed: Keyed {
                key: named::key(&key),
                step: fingerprint.step(name, kind.name()),
            },
            reporter: Reporter::new(Identity {
                ids: vec![Digest::from_bytes(id.hash("autocache 1 module step"))],
                folder: folder.to_string(),
                command: key,
                ..Identity::of_entry(StepKind::Module, labels)
            }),
        }
    }

    /// Looks the module up, and passes its artifacts to `take`, which returns `None` if they are damaged.
    fn get<T>(&self, take: impl Fn(&[Artifact]) -> Result<Option<T>>) -> Result<Option<T>> {
        let engine = &self.cache.engine;
        Ok(engine.get(&self.reporter, self.keyed.clone(), take)?.output)
    }

    /// As [`Self::get`], for a `take` that cannot fail.
    pub(super) fn query<T>(&self, take: impl Fn(&[Artifact]) -> Option<T>) -> Option<T> {
        self.get(|artifacts| Ok(take(artifacts))).ok()?
    }

    /// Stores named files as one entry.
    pub(super) fn store(self, files: &[(&str, Content)]) -> Result<()> {
        let engine = &self.cache.engine;
        engine.put(&self.reporter, self.keyed, files).map(drop)
    }

    /// Looks the module up, and on a miss builds and stores it. A problem in the cache is reported as a reason, never as an
    /// error.
    pub(super) fn get_or_build<T, E>(
        &self,
        load: impl Fn(&[Artifact]) -> Option<T>,
        build: impl FnOnce() -> Result<T, E>,
        files: impl for<'v> Fn(&'v T) -> Vec<(&'static str, Content<'v>)>,
    ) -> Result<Built<T>, E> {
        let store = &self.cache.engine.store;
        let save = |value: &T, entry: &mut NewEntry| entry.add_artifacts(store, &files(value));
        let built = self.perform(None, &load, &save, build)?;
        let id = self.reporter.identity.id();
        self.cache.delivered.keys().insert(id, self.keyed.key);
        Ok(built)
    }

    /// As [`Self::get_or_build`], with the fields of a [`Build`].
    pub(super) fn perform<T, E>(
        &self,
        files: Option<&dyn Files>,
        load: &dyn Fn(&[Artifact]) -> Option<T>,
        save: &dyn Fn(&T, &mut NewEntry) -> Result<()>,
        build: impl FnOnce() -> Result<T, E>,
    ) -> Result<Built<T>, E> {
        let front_end = Build {
            keyed: self.keyed.clone(),
            files,
            load,
            save,
            build,
        };
        let report = self.cache.engine.perform(&self.reporter, front_end);
        Ok(Built {
            value: report.output?,
            hit: report.outcome == Outcome::Hit,
            reasons: report.reasons,
        })
    }

    /// Builds a module that cannot be looked up because of `error`.
    pub(super) fn without_cache<T, E>(
        &self,
        error: CacheError,
        build: impl FnOnce() -> Result<T, E>,
    ) -> Result<Built<T>, E> {
        Ok(Built {
            value: build()?,
            hit: false,
            reasons: vec![self.reporter.trouble(error)],
        })
    }

    /// Links artifacts to the paths that `assign` gives them, all or none. After a miss, no path in `outputs` is a link to the store.
    pub(super) fn link<'p, T>(
        &self,
        outputs: &[&Path],
        assign: impl for<'r> Fn(&'r [Artifact]) -> Option<(Vec<(&'r Artifact, &'p Path)>, T)>,
    ) -> Result<Option<T>> {
        let blobs = self.cache.blobs();
        let link = |artifacts: &[Artifact]| match assign(artifacts) {
            Some((paths, value)) => {
                Ok(restore_artifacts(blobs, &paths, LinkMode::Hard)?.then_some(value))
            }
            None => Ok(None),
        };
        let delivered = (self.cache.delivered.keys()).remove(&self.reporter.identity.id());
        let delivered = delivered.filter(|&key| key == self.keyed.key);
        if let Some(record) = delivered.and_then(|key| self.cache.engine.peek(key))
            && let Some(value) = link(&record.artifacts)?
        {
            return Ok(Some(value));
        }
        let linked = self.get(link)?;
        if linked.is_none() {
            for output in outputs.iter().flat_map(dunce::canonicalize) {
                blobs.detach(&output, Detach::AllReadOnly, USUAL_UMASK)?;
            }
        }
        Ok(linked)
    }

    /// The artifact's file in the store, if it is intact.
    pub(super) fn path(&self, artifact: &Artifact) -> Option<PathBuf> {
        self.cache.blobs().intact_path(artifact.blob)
    }

    /// The artifact's bytes, if they are intact.
    pub(super) fn read(&self, artifact: &Artifact) -> Option<Vec<u8>> {
        self.cache.blobs().read(artifact.blob)
    }
}
