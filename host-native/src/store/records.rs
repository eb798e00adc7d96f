//! The handle on a store, which adds and removes entries. Blobs are written before their record, and removed after it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use autocache_core::base::{Digest, Key, RecordId};
use autocache_core::gc::{Budget, GcPolicy};
use autocache_core::record::{Artifact, Candidates, Record};
use autocache_core::{Core, Linked};
use serde::{Deserialize, Serialize};

use super::blobs::{Blobs, Content, StagedBlob};
use super::compressed::Compression;
use super::hints::Hints;
use super::journal::{Event, Journal, Maintenance};
use super::layout::{self, MAX_DOCUMENT, RECORDS, Shard};
use super::locks::{Locks, SizeEstimate, WriteLock};
use super::meter::Meter;
use crate::error::{CacheError, Doing, Result, if_found};

/// The write lock is held for milliseconds, so a wait this long means that its holder is stopped.
pub(super) const WRITE_PATIENCE: Duration = Duration::from_secs(5);

/// Keeps a line of the journal well within its limit.
const BLOBS_PER_LINE: usize = 1000;

/// A record, and the blobs that it names.
#[derive(Debug)]
pub struct NewEntry {
    pub record: Record,
    pub blobs: Vec<StagedBlob>,
}

impl NewEntry {
    /// Stages each file as an artifact with that name.
    pub fn add_artifacts(&mut self, store: &Store, files: &[(&str, Content)]) -> Result<()> {
        let sizes = files.iter().map(|(_, content)| content.size());
        let (size, limit) = (sizes.sum::<Result<u64>>()?, store.max_size());
        if size > limit {
            return Err(CacheError::TooLarge { size, limit });
        }
        for &(name, content) in files {
            let (staged, mode) = store.blobs.stage(content)?;
            self.record.artifacts.push(Artifact {
                name: name.into(),
                blob: staged.blob,
                mode,
            });
            self.blobs.push(staged);
        }
        Ok(())
    }
}

/// The user's settings for a store.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct StoreOptions {
    pub max_size: u64,
    /// Whether recently used entries stay even when they alone are over the limit.
    pub protect_recent: bool,
    pub compression: Compression,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            max_size: 10_000_000_000,
            protect_recent: false,
            compression: Compression::LargeObjects,
        }
    }
}

/// A handle on a store. It holds no connection, so it is cheap to clone and to share.
#[derive(Clone)]
pub struct Store {
    blobs: Blobs,
    journal: Arc<Journal>,
    pub(super) meter: Arc<Meter>,
    options: StoreOptions,
    core: Arc<dyn Core>,
    /// `None` evicts the least recently used.
    pub(super) policy: Option<Arc<dyn GcPolicy>>,
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.folder()).finish()
    }
}

impl Store {
    /// Opens the store in `folder`, and makes one if the folder is missing or empty.
    pub fn open(folder: &Path, options: StoreOptions) -> Result<Self> {
        let mut folder = super::marker::adopt(folder)?;
        if let Some(machine) = crate::platform::machine_on_network(&folder) {
            folder = super::network::of_machine(folder, &machine)?;
        }
        Ok(Self::unopened(&folder, options))
    }

    /// A handle that neither checks nor creates `folder`, for a cache that is not in use.
    pub(crate) fn unopened(folder: &Path, options: StoreOptions) -> Self {
        let meter = Arc::new(Meter::new(folder));
        Self {
            blobs: Blobs::new(folder),
            journal: Arc::new(Journal::new(folder, meter.clone())),
            meter,
            options,
            core: Arc::new(Linked),
            policy: None,
        }
    }

    pub(crate) fn set_core(&mut self, core: Arc<dyn Core>) {
        self.core = core;
    }

    pub(crate) fn set_policy(&mut self, policy: Arc<dyn GcPolicy>) {
        self.policy = Some(policy);
    }

    pub(crate) fn set_max_size(&mut self, bytes: u64) {
        self.options.max_size = bytes;
    }

    /// Absolute, with no link in it.
    pub fn folder(&self) -> &Path {
        &self.blobs.store
    }

    pub fn options(&self) -> StoreOptions {
        self.options
    }

    pub fn max_size(&self) -> u64 {
        self.options.max_size
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget::new(self.max_size())
    }

    /// Reports what this process has written to the store, and returns the maintenance that is due for it.
    pub(crate) fn report_growth(&self) -> Maintenance {
        match self.meter.report(self.budget().limit) {
            true => Maintenance::Collect,
            false => Maintenance::None,
        }
    }

    /// Reports that a file of the store has grown over these offsets, as [`Self::report_growth`] does.
    #[cfg(feature = "command")]
    pub(crate) fn grew(&self, offsets: std::ops::Range<u64>) -> Maintenance {
        self.meter.add_appended(offsets);
        self.report_growth()
    }

    pub fn core(&self) -> &dyn Core {
        &*self.core
    }

    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }

    pub(crate) fn hints(&self) -> Hints<'_> {
        Hints(self.folder(), &self.meter)
    }

    pub(crate) fn locks(&self) -> Locks<'_> {
        Locks(self.folder())
    }

    pub(super) fn document_path(&self, key: Key) -> PathBuf {
        layout::sharded(self.folder(), RECORDS, key)
    }

    pub(super) fn keys_in(&self, shard: u8) -> Result<Shard<Key>> {
        layout::read_shard(self.folder(), RECORDS, shard)
    }

    /// The file that holds the candidates of `key`, for `core` to parse. Empty if there are none.
    pub fn document(&self, key: Key) -> Result<Vec<u8>> {
        let path = self.document_path(key);
        Ok(match if_found(layout::read(&path)).doing("read", path)? {
            // We never write an empty file, so it has to read as damage and not as absence.
            Some(document) if document.is_empty() => vec![0],
            document => document.unwrap_or_default(),
        })
    }

    /// The records under `key`. A file that cannot be read counts as damage.
    pub fn candidates(&self, key: Key) -> Candidates {
        match self.document(key) {
            Ok(document) => self.core.candidates(key, &document),
            Err(_) => Candidates {
                intact: Vec::new(),
                damaged: true,
            },
        }
    }

    /// The newest record under `key` that can be read.
    pub(crate) fn newest(&self, key: Key) -> Option<Record> {
        let newest = self.candidates(key).intact.into_iter().next();
        newest.map(|candidate| candidate.record)
    }

    /// Makes `entry` the newest candidate of its key.
    pub fn commit(&self, entry: NewEntry) -> Result<(RecordId, Maintenance)> {
        let NewEntry { record, mut blobs } = entry;
        let alone = self.core.admit(&[], &record);
        let size = alone.size + record.blobs().iter().map(|blob| blob.size).sum::<u64>();
        for (size, limit) in [(size, self.max_size()), (alone.size, MAX_DOCUMENT)] {
            if size > limit {
                return Err(CacheError::TooLarge { size, limit });
            }
        }
        blobs.sort_unstable_by_key(|staged| staged.blob.digest);
        blobs.dedup_by_key(|staged| staged.blob.digest);
        // An intact blob is not replaced, since outputs may be hard links to it. Hashing is slow, so it happens before taking the
        // lock.
        let prepare = |staged: StagedBlob| {
            let may_compress = self.options.compression.covers(&record, &staged);
            let intact = (may_compress || self.blobs.is_plain(staged.blob))
                && self.blobs.is_intact(staged.blob);
            match may_compress && !intact {
                true => (self.blobs.compress(staged), intact),
                false => (staged, intact),
            }
        };
        let blobs: Vec<(StagedBlob, bool)> = blobs.into_iter().map(prepare).collect();

        // These temporary files are deleted only after the lock is released.
        let mut unneeded = Vec::new();

        let lock = self.locks().write(WRITE_PATIENCE)?;
        let mut added = alone.size;
        self.meter.add(alone.size);
        for (staged, intact) in blobs {
            if intact && self.blobs.path(staged.blob.digest).exists() {
                unneeded.push(staged);
            } else {
                added += staged.blob.size;
                self.meter.add(staged.blob.size);
                self.blobs.publish(staged)?;
            }
        }
        let old = self.document(record.key).unwrap_or_default();
        let document = if old.is_empty() || old.len() as u64 + alone.size > MAX_DOCUMENT {
            alone.document
        } else {
            self.core.admit(&old, &record).document
        };
        let due = self.replace_document(&lock, record.key, &old, &document)?;
        let estimate = lock.update_estimate(|all| all.size = all.size.saturating_add(added));
        drop(lock);
        let is_due = due.max(self.report_growth()) != Maintenance::None
            || estimate.is_none_or(|estimate| self.is_over_limit(estimate));
        match is_due {
            true => Ok((alone.id, Maintenance::Collect)),
            false => Ok((alone.id, Maintenance::None)),
        }
    }

    pub(super) fn is_over_limit(&self, estimate: SizeEstimate) -> bool {
        // If `protect_recent` left the store over its limit, collecting after every new entry would evict nothing. Wait until it
        // has grown by 5% of the limit.
        if self.options.protect_recent && estimate.collected_to > self.max_size() {
            return estimate.size > estimate.collected_to.saturating_add(self.max_size() / 20);
        }
        estimate.size > self.max_size()
    }

    fn replace_document(
        &self,
        _lock: &WriteLock,
        key: Key,
        old: &[u8],
        document: &[u8],
    ) -> Result<Maintenance> {
        let path = self.document_path(key);
        if document.is_empty() || path.is_dir() {
            layout::remove(&path)?;
        }
        if !document.is_empty() {
            layout::write(self.folder(), &path, document)?;
        }
        let mut due = self.journal.append(&Event::Changed(key))?;
        if !old.is_empty() {
            // Name the released blobs in the journal. The index never saw those of a record that was added and removed between
            // two folds.
            let blobs = |document| {
                let candidates = self.core.candidates(key, document).intact.into_iter();
                let blobs = candidates.flat_map(|candidate| candidate.record.blobs());
                blobs.map(|blob| blob.digest)
            };
            let kept: HashSet<Digest> = blobs(document).collect();
            let released: Vec<Digest> = blobs(old).filter(|blob| !kept.contains(blob)).collect();
            for released in released.chunks(BLOBS_PER_LINE) {
                due = due.max(self.journal.append(&Event::Released(released.into()))?);
            }
        }
        Ok(due)
    }

    /// Removes some of a key's candidates, and any damage. Their blobs go at the next fold.
    pub(super) fn remove_candidates(
        &self,
        lock: &WriteLock,
        key: Key,
        unwanted: &[RecordId],
    ) -> Result<()> {
        let old = self.document(key).unwrap_or_default();
        self.replace_document(lock, key, &old, &self.core.without(key, &old, unwanted))
            .map(drop)
    }

    /// Removes one of a key's candidates.
    pub fn forget(&self, key: Key, id: RecordId) -> Result<()> {
        self.remove_candidates(&self.locks().write(WRITE_PATIENCE)?, key, &[id])
    }

    /// Removes all of a key's candidates. False if it had none.
    pub fn forget_all(&self, key: Key) -> Result<bool> {
        let exists = self.document_path(key).exists();
        if exists {
            let lock = self.locks().write(WRITE_PATIENCE)?;
            self.replace_document(&lock, key, &self.document(key).unwrap_or_default(), &[])?;
        }
        Ok(exists)
    }
}
