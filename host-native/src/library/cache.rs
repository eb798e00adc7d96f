//! Stores and fetches files under keys that the caller chooses.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use autocache_core::front::named;
use autocache_core::gc::GcPolicy;
use autocache_core::record::{Artifact, Blob, Labels, StepKind};

use super::artifact::{ArtifactMetadata, ArtifactType};
use super::modules::Delivered;
use super::reports::{CacheStatistics, IntegrityReport};
use crate::engine::{Engine, Identity, Keyed, Reporter};
use crate::error::Result;
use crate::settings::Settings;
use crate::store::{Blobs, Collection, Content, Depth, Filter, Index, QUIET, Repair};

/// A handle on a store. Clones are cheap, any number of threads may share one, and any number of processes may share the store.
///
/// Any string is a key. Every lookup checks the bytes against their digest, so a damaged entry is a miss, as is any other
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
    pub(super) engine: Engine,
    pub(super) delivered: Arc<Delivered>,
}

impl AutoCache {
    /// Opens the store in `dir`, and makes one if the folder is missing or empty.
    ///
    /// The limit and the other settings are the user's, from the environment and the user's `autocache.toml`. If those turn
    /// the cache off, every lookup is a miss and nothing is stored.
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
            engine: Engine::open_for_library(&settings)?,
            delivered: Arc::default(),
        })
    }

    fn index(&self) -> Index<'_> {
        Index(&self.engine.store)
    }

    pub(super) fn blobs(&self) -> &Blobs {
        self.engine.store.blobs()
    }

    /// Sets the limit that this handle keeps the store to, in place of the user's.
    #[must_use]
    pub fn with_max_size(mut self, bytes: u64) -> Self {
        self.engine.store.set_max_size(bytes);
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
        self.engine.store.set_policy(Arc::new(policy));
        self
    }

    /// The store's folder.
    pub fn dir(&self) -> &Path {
        self.engine.store.folder()
    }

    /// The entry's read-only file in the store. It counts as a use.
    ///
    /// Eviction may remove the file at any time; [`Self::open`] and [`Self::get_bytes`] are safe from that.
    pub fn get(&self, key: &str) -> Option<PathBuf> {
        self.fetch(key, |blob| self.blobs().intact_path(blob))
    }

    /// The entry's file, open at its start. It stays readable after eviction, and counts as a use.
    pub fn open(&self, key: &str) -> Option<File> {
        self.fetch(key, |blob| self.blobs().open(blob))
    }

    /// The entry's bytes. It counts as a use.
    pub fn get_bytes(&self, key: &str) -> Option<Vec<u8>> {
        self.fetch(key, |blob| self.blobs().read(blob))
    }

    fn fetch<T>(&self, key: &str, take: impl Fn(Blob) -> Option<T>) -> Option<T> {
        let take =
            |artifacts: &[Artifact]| Ok(artifacts.first().and_then(|first| take(first.blob)));
        self.engine
            .get(&reporter(Labels::default()), Keyed::named(key), take)
            .ok()?
            .output
    }

    /// Whether the entry is there and intact. It does not count as a use.
    pub fn contains(&self, key: &str) -> bool {
        self.engine.contains(named::key(key))
    }

    /// Stores a copy of `file`, replacing what was under `key`. Of `metadata`, the type and the three labels are kept.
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
        self.engine
            .put(&reporter(labels), Keyed::named(key), &[("", content)])
            .map(drop)
    }

    /// Removes the entry. False if there was none.
    pub fn remove(&self, key: &str) -> Result<bool> {
        self.engine
            .remove(&reporter(Labels::default()), named::key(key))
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
        let key = named::key(key).to_string();
        Ok(self.describe(Filter::by_key(&key))?.pop())
    }

    fn describe(&self, mut filter: Filter) -> Result<Vec<ArtifactMetadata>> {
        filter.named_only = true;
        let entries = self.index().entries(&filter)?.value;
        let describe = |entry| {
            let record = self.index().record(&entry)?;
            ArtifactMetadata::of(&self.engine.store, entry, &record)
        };
        Ok(entries.into_iter().filter_map(describe).collect())
    }

    /// The figures of the whole store, and of each project.
    pub fn get_statistics(&self) -> Result<CacheStatistics> {
        let statistics = self.index().statistics(None, None)?.value;
        Ok(CacheStatistics::of(
            statistics,
            self.engine.store.max_size(),
        ))
    }

    /// Checks every record, and every blob against its digest. `autocache verify --repair` removes what it finds.
    pub fn verify_integrity(&self) -> Result<IntegrityReport> {
        let found = self.index().verify(Depth::Full, Repair::Report, QUIET)?;
        Ok(IntegrityReport::of(&found))
    }

    /// Whether the store is over its limit.
    pub fn should_gc(&self) -> Result<bool> {
        Ok(self.get_statistics()?.size_bytes > self.engine.store.max_size())
    }

    /// Brings the store within its limit now, and returns the bytes freed. A blob that another entry still uses frees none.
    pub fn run_gc(&self) -> Result<u64> {
        Ok(self.index().prune(Collection::Evict, QUIET)?.freed)
    }

    /// Removes every entry of every project, those of the `autocache` command too. The counts stay.
    pub fn clear_all(&self) -> Result<()> {
        self.index().clear(QUIET).map(drop)
    }
}

fn reporter(labels: Labels) -> Reporter {
    Reporter::new(Identity::of_entry(StepKind::Named, labels))
}
