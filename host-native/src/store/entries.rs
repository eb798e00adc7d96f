//! Adds and removes entries. Blobs arrive before their record, and leave after it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use autocache_core::digest::{Digest, Key, RecordId};
use autocache_core::gc::Recent;
use autocache_core::record::Record;

use super::journal::{Backlog, Counted, Event, MAX_TEXT, cut};
use super::layout::{self, MAX_DOCUMENT, RECORDS};
use super::locks::{Gauge, WriteLock};
use super::{StagedBlob, Store};
use crate::error::{CacheError, Doing, Result, if_found};

/// The write lock is held for milliseconds, so a wait this long means that its holder is stopped.
pub(super) const WRITE_PATIENCE: Duration = Duration::from_secs(5);

/// Keeps a line of the journal well within its limit.
const BLOBS_PER_LINE: usize = 1000;

/// A record, and the blobs that it names.
#[derive(Debug)]
pub struct Draft {
    pub record: Record,
    pub blobs: Vec<StagedBlob>,
}

/// Work that has come due. The caller does it with [`Store::keep_up`], once nobody is waiting for the step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub enum Upkeep {
    None,
    /// Fold the journal in, if that needs no wait.
    Fold,
    /// Fold, collect and sweep.
    Collect,
}

impl Store {
    pub(super) fn document_path(&self, key: Key) -> PathBuf {
        layout::sharded(&self.folder, RECORDS, key)
    }

    /// The candidates of `key`, as `core` reads them. Empty if there are none.
    pub fn document(&self, key: Key) -> Result<Vec<u8>> {
        let path = self.document_path(key);
        Ok(match if_found(layout::read(&path)).doing("read", path)? {
            // We never write an empty file, so it has to read as damage and not as absence.
            Some(document) if document.is_empty() => vec![0],
            document => document.unwrap_or_default(),
        })
    }

    /// Makes `draft` the newest candidate of its key.
    pub fn commit(&self, draft: Draft) -> Result<(RecordId, Upkeep)> {
        let Draft { record, mut blobs } = draft;
        let alone = self.core.admit(&[], &record);
        let (id, size) = (
            alone.id,
            alone.size + record.blobs().iter().map(|blob| blob.size).sum::<u64>(),
        );
        for (size, limit) in [(size, self.max_size), (alone.size, MAX_DOCUMENT)] {
            if size > limit {
                return Err(CacheError::TooLarge { size, limit });
            }
        }
        blobs.sort_unstable_by_key(|staged| staged.blob.digest);
        blobs.dedup_by_key(|staged| staged.blob.digest);
        let may_compress = self.compress && !record.trees.is_empty();
        // An intact blob stays, since outputs may be links to it. Hashing is too slow for under the lock.
        let intact: Vec<bool> = blobs
            .iter()
            .map(|staged| may_compress || self.blobs.is_plain(staged.blob))
            .zip(&blobs)
            .map(|(may_stay, staged)| may_stay && self.blobs.is_intact(staged.blob))
            .collect();
        if may_compress {
            let compress = |(staged, &intact): (StagedBlob, &bool)| match intact {
                true => staged,
                false => self.blobs.compress(staged),
            };
            blobs = blobs.into_iter().zip(&intact).map(compress).collect();
        }
        let mut spare = Vec::new();

        let lock = self.write_lock(WRITE_PATIENCE)?;
        let mut added = alone.size;
        for (staged, intact) in blobs.into_iter().zip(intact) {
            if intact && self.blobs.path(staged.blob.digest).exists() {
                spare.push(staged);
            } else {
                added += staged.blob.size;
                self.blobs.publish(staged)?;
            }
        }
        let old = self.document(record.key).unwrap_or_default();
        let document = if old.is_empty() || old.len() as u64 + alone.size > MAX_DOCUMENT {
            alone.document
        } else {
            self.core.admit(&old, &record).document
        };
        let backlog = self.replace_document(&lock, record.key, &old, &document)?;
        let gauge = lock.gauge().map(|gauge| Gauge {
            size: gauge.size.saturating_add(added),
            ..gauge
        });
        gauge.into_iter().for_each(|gauge| lock.set_gauge(gauge));
        drop(lock);
        let is_due =
            backlog == Backlog::Large || gauge.is_none_or(|gauge| self.is_over_limit(gauge));
        Ok((
            id,
            if is_due {
                Upkeep::Collect
            } else {
                Upkeep::None
            },
        ))
    }

    pub(super) fn is_over_limit(&self, gauge: Gauge) -> bool {
        // Where protection keeps the store over its limit, planning again after every store would find nothing to evict.
        let is_stuck = self.recent == Recent::Protected && gauge.collected_to > self.max_size;
        gauge.size
            > if is_stuck {
                gauge.collected_to.saturating_add(self.max_size / 20)
            } else {
                self.max_size
            }
    }

    fn replace_document(
        &self,
        _lock: &WriteLock,
        key: Key,
        old: &[u8],
        document: &[u8],
    ) -> Result<Backlog> {
        let path = self.document_path(key);
        if document.is_empty() || path.is_dir() {
            layout::remove(&path)?;
        }
        if !document.is_empty() {
            layout::write(&self.folder, &path, document)?;
        }
        let mut backlog = self.append(&Event::Changed(key))?;
        if !old.is_empty() {
            // A record that came and went between two folds was never in the index, and nor were its blobs.
            let blobs = |document| {
                self.core
                    .candidates(key, document)
                    .intact
                    .into_iter()
                    .flat_map(|candidate| candidate.record.blobs())
                    .map(|blob| blob.digest)
            };
            let kept: HashSet<Digest> = blobs(document).collect();
            for released in blobs(old)
                .filter(|blob| !kept.contains(blob))
                .collect::<Vec<_>>()
                .chunks(BLOBS_PER_LINE)
            {
                backlog = backlog.max(self.append(&Event::Released(released.into()))?);
            }
        }
        Ok(backlog)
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
        self.remove_candidates(&self.write_lock(WRITE_PATIENCE)?, key, &[id])
    }

    /// Removes all of a key's candidates. False if it had none.
    pub fn forget_all(&self, key: Key) -> Result<bool> {
        let exists = self.document_path(key).exists();
        if exists {
            let lock = self.write_lock(WRITE_PATIENCE)?;
            self.replace_document(&lock, key, &self.document(key).unwrap_or_default(), &[])?;
        }
        Ok(exists)
    }

    /// Counts a step. It waits for no lock and opens no database.
    pub fn count(&self, mut step: Counted) -> Result<Upkeep> {
        if step.project.len() > MAX_TEXT {
            step.project = cut(&step.project, MAX_TEXT);
        }
        self.note_event(&Event::Step(step))
    }

    /// Keeps an entry from looking idle, and counts no step.
    pub fn count_use(&self, key: Key, id: RecordId) -> Result<Upkeep> {
        self.note_event(&Event::Used(key, id))
    }

    fn note_event(&self, event: &Event) -> Result<Upkeep> {
        Ok(match self.append(event)? {
            Backlog::Large => Upkeep::Fold,
            Backlog::Small => Upkeep::None,
        })
    }
}
