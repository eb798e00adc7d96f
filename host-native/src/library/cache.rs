//! The store, by keys of the caller's own.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use autocache_core::gc::GcPolicy;
use autocache_core::reason::Reason;
use autocache_core::record::{Blob, Labels};

use super::upkeep::Background;
use super::{ArtifactMetadata, ArtifactType, CacheStatistics, IntegrityReport};
use crate::error::Result;
use crate::settings::Settings;
use crate::store::{
    Collection, Content, Depth, Filter, Named, QUIET, Repair, Store, Upkeep, named_key,
};

/// A handle on a store. Clones are cheap, any number of threads may share one, and any number of processes the store.
///
/// Any string is a key. Every look-up checks the bytes against their digest, so a damaged entry is a miss, as is any other
/// trouble in reading.
///
/// The store keeps to its limit by itself, on a background thread. Dropping the last clone waits for that thread.
///
/// ```
/// use autocache::{ArtifactMetadata, ArtifactType, AutoCache};
///
/// # let folder = tempfile::tempdir()?;
/// let cache = AutoCache::new(folder.path())?;
/// cache.put_bytes("greeting", b"hello", &ArtifactMetadata::new(ArtifactType::named("text")))?;
///
/// let path = cache.get("greeting").expect("it was just stored");
/// assert_eq!(std::fs::read(path)?, b"hello");
/// assert_eq!(cache.get_statistics()?.hits, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct AutoCache {
    pub(super) store: Store,
    pub(super) enabled: bool,
    pub(super) lock_wait: Duration,
    background: Arc<Background>,
}

impl AutoCache {
    /// Opens the store in `dir`, and makes one if the folder is missing or empty.
    ///
    /// The limit and the other settings are the user's, from the environment and the user's `autocache.toml`. If those turn
    /// the cache off, every look-up is a miss and nothing is stored.
    pub fn new(dir: impl AsRef<Path>) -> Result<Self> {
        Self::with(Settings {
            dir: Some(dir.as_ref().into()),
            ..Settings::of_user()?
        })
    }

    /// Opens the store that the `autocache` command uses: `~/.auto/cache`, unless the user has set another.
    pub fn in_home_dir() -> Result<Self> {
        Self::with(Settings::of_user()?)
    }

    fn with(settings: Settings) -> Result<Self> {
        Ok(Self {
            store: settings.open_store()?,
            enabled: settings.enabled,
            lock_wait: settings.lock_wait,
            background: Arc::default(),
        })
    }

    /// Sets the limit that this handle keeps the store to, in place of the user's.
    #[must_use]
    pub fn with_max_size(mut self, bytes: u64) -> Self {
        self.store.max_size = bytes;
        self
    }

    /// Sets the order in which this handle evicts.
    ///
    /// ```
    /// use autocache::{AutoCache, GcEntry, GcPolicy};
    ///
    /// struct LargestFirst;
    ///
    /// impl GcPolicy for LargestFirst {
    ///     fn worth(&self, entry: &GcEntry) -> i64 {
    ///         -(entry.size as i64)
    ///     }
    /// }
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let cache = AutoCache::new(folder.path())?.with_gc_policy(LargestFirst);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_gc_policy(mut self, policy: impl GcPolicy + 'static) -> Self {
        self.store.policy = Some(Arc::new(policy));
        self
    }

    /// The store's folder.
    pub fn dir(&self) -> &Path {
        self.store.folder()
    }

    /// The entry's read-only file in the store. It counts as a use.
    ///
    /// Eviction may remove the file at any time; [`Self::open`] and [`Self::get_bytes`] are safe from that.
    pub fn get(&self, key: &str) -> Option<PathBuf> {
        self.fetch(key, |blob| self.store.blobs.intact_path(blob))
    }

    /// The entry's file, open at its start. It stays readable after eviction, and counts as a use.
    pub fn open(&self, key: &str) -> Option<File> {
        self.fetch(key, |blob| self.store.blobs.open(blob))
    }

    /// The entry's bytes. It counts as a use.
    pub fn get_bytes(&self, key: &str) -> Option<Vec<u8>> {
        self.fetch(key, |blob| self.store.blobs.read(blob))
    }

    fn fetch<T>(&self, key: &str, take: impl Fn(Blob) -> Option<T>) -> Option<T> {
        let look = || {
            let found = self.store.find_named(key);
            let artifact = found
                .as_ref()
                .and_then(|found| found.record.artifacts.first());
            (artifact.and_then(|artifact| take(artifact.blob)), found)
        };
        let (mut value, mut found) = self.enabled.then(look)?;
        let remote = value.is_none() && self.ask_remote(key, None).is_ok();
        if remote {
            (value, found) = look();
        }
        let project = found
            .as_ref()
            .map_or("", |found| &found.record.labels.project);
        self.keep_up(self.store.count_lookup(
            project,
            found.as_ref().filter(|_| value.is_some()),
            remote,
        ));
        value
    }

    /// Brings the entry from the remote into the store, or says why not.
    pub(super) fn ask_remote(&self, key: &str, project: Option<&str>) -> Result<(), Vec<Reason>> {
        let fetched = self.store.fetch_named(key, project);
        self.keep_up(Ok(fetched.upkeep.ok_or(fetched.reasons)?));
        Ok(())
    }

    /// Takes what counting a look-up returned. A store that cannot count, being full or read-only, still answers.
    pub(super) fn keep_up(&self, counted: Result<Upkeep>) {
        self.background
            .schedule(&self.store, counted.unwrap_or(Upkeep::None));
    }

    /// Whether the entry is there and intact. It does not count as a use.
    pub fn contains(&self, key: &str) -> bool {
        let found = self.store.find_named(key).filter(|_| self.enabled);
        found.is_some_and(|found| {
            found
                .record
                .blobs()
                .into_iter()
                .all(|blob| self.store.blobs.is_intact(blob))
        })
    }

    /// Stores a copy of `file`, in place of what was under `key`. Of `metadata`, the type and the three labels are kept.
    pub fn put(
        &self,
        key: &str,
        file: impl AsRef<Path>,
        metadata: &ArtifactMetadata,
    ) -> Result<()> {
        self.put_content(key, Content::File(file.as_ref()), metadata)
    }

    /// As [`Self::put`], for bytes in memory.
    pub fn put_bytes(
        &self,
        key: &str,
        bytes: impl AsRef<[u8]>,
        metadata: &ArtifactMetadata,
    ) -> Result<()> {
        self.put_content(key, Content::Bytes(bytes.as_ref()), metadata)
    }

    fn put_content(&self, key: &str, content: Content, metadata: &ArtifactMetadata) -> Result<()> {
        let labels = Labels {
            name: metadata.module_name.clone(),
            project: metadata.project_name.clone(),
            kind: metadata.artifact_type.name().into(),
            caller_key: key.into(),
            source: metadata.source_hash.clone(),
        };
        if self.enabled {
            self.keep_up(Ok(self
                .store
                .put_named(Named::new(labels), &[("", content)])?
                .upkeep));
        }
        Ok(())
    }

    /// Removes the entry. False if there was none.
    pub fn remove(&self, key: &str) -> Result<bool> {
        let removed = self.store.forget_all(named_key(key))?;
        self.keep_up(Ok(if removed { Upkeep::Fold } else { Upkeep::None }));
        Ok(removed)
    }

    /// Up to `limit` entries that were stored under a key, of one type or of all, most recently used first.
    pub fn list_artifacts(
        &self,
        artifact_type: Option<&ArtifactType>,
        limit: usize,
    ) -> Result<Vec<ArtifactMetadata>> {
        self.describe(Filter {
            kind: artifact_type.map(ArtifactType::name),
            limit: Some(limit as u64),
            ..Filter::default()
        })
    }

    /// The entries with this `source_hash`, most recently used first.
    pub fn find_by_source_hash(&self, source_hash: &str) -> Result<Vec<ArtifactMetadata>> {
        self.describe(Filter {
            source: Some(source_hash),
            ..Filter::default()
        })
    }

    /// What is known about one entry. It does not count as a use.
    pub fn get_metadata(&self, key: &str) -> Result<Option<ArtifactMetadata>> {
        Ok(self
            .describe(Filter {
                key_prefix: Some(&named_key(key).to_string()),
                ..Filter::default()
            })?
            .pop())
    }

    fn describe(&self, filter: Filter) -> Result<Vec<ArtifactMetadata>> {
        let entries = self
            .store
            .entries(&Filter {
                named_only: true,
                ..filter
            })?
            .value;
        let describe = |entry| {
            self.store
                .record(&entry)
                .and_then(|record| ArtifactMetadata::of(&self.store, entry, &record))
        };
        Ok(entries.into_iter().filter_map(describe).collect())
    }

    /// The figures of the whole store, and of each project.
    pub fn get_statistics(&self) -> Result<CacheStatistics> {
        Ok(CacheStatistics::of(
            self.store.statistics(None)?.value,
            self.store.max_size,
        ))
    }

    /// Checks every record, and every blob against its digest. `autocache verify --repair` removes what it finds.
    pub fn verify_integrity(&self) -> Result<IntegrityReport> {
        Ok(IntegrityReport::of(&self.store.verify(
            Depth::Full,
            Repair::Report,
            QUIET,
        )?))
    }

    /// Whether the store is over its limit.
    pub fn should_gc(&self) -> Result<bool> {
        Ok(self.get_statistics()?.size_bytes > self.store.max_size)
    }

    /// Brings the store within its limit now, and returns the bytes freed. A blob that another entry still uses frees none.
    pub fn run_gc(&self) -> Result<u64> {
        Ok(self.store.prune(Collection::Evict, QUIET)?.freed)
    }

    /// Removes every entry of every project, those of the `autocache` command too. The counts stay.
    pub fn clear_all(&self) -> Result<()> {
        self.store.clear(QUIET).map(drop)
    }
}
