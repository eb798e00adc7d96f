//! Garbage collection: carries out `core`'s plan in small batches. Hits go on throughout.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use autocache_core::gc::{self, GcEntry, GcPlan, Limits, Recent, Room, Usage};
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;

use super::database::{Database, Indexed, key_and_id, unsigned};
use super::open::{Index, PATIENCE, Progress, QUIET};
use super::sweep::Extent;
use crate::clock;
use crate::error::{CacheError, Doing, Result, if_found};
use crate::store::foreign;
use crate::store::journal::Maintenance;
use crate::store::layout::{self, BLOBS, RECORDS, STEPS, Temporary};
use crate::store::locks::{Access, Lock};
use crate::store::records::WRITE_PATIENCE;

/// Entries evicted under one hold of the write lock.
const BATCH: usize = 128;
/// A round of collection does not see what was stored or used while it ran, so up to this many may run.
pub(super) const ROUNDS: usize = 4;
/// How long a finished step waits for the index before it gives up collecting.
const STEP_PATIENCE: Duration = Duration::from_secs(1);
/// How long `prune` waits for another collector.
const COLLECTOR_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collection {
    Evict,
    DryRun,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Collected {
    pub entries: u64,
    /// The bytes freed. It includes swept files, but not blobs that other entries still use.
    pub freed: u64,
    /// The store's size afterwards.
    pub size: u64,
}

impl Index<'_> {
    /// Does the given maintenance, unless another process is already doing it.
    pub fn maintain(&self, maintenance: Maintenance) -> Result<()> {
        match maintenance {
            Maintenance::None => Ok(()),
            Maintenance::Fold => {
                match self.with_index(Duration::ZERO, |database| database.catch_up()) {
                    Err(CacheError::Locked(_)) => Ok(()),
                    result => result,
                }
            }
            Maintenance::Collect => self.collect(),
        }
    }

    fn lock_collector(&self, patience: Duration) -> Result<Lock> {
        self.0
            .locks()
            .lock(layout::COLLECT_LOCK, Access::Exclusive, patience)
    }

    fn collect(&self) -> Result<()> {
        let budget = self.0.budget();
        for _ in 0..ROUNDS {
            let Ok(collector) = self.lock_collector(Duration::ZERO) else {
                break;
            };
            self.with_index(STEP_PATIENCE, |database| {
                let estimate = database.exclusively(WRITE_PATIENCE, |lock| Ok(lock.estimate()))?;
                let mut estimate = estimate.unwrap_or_default();
                if self.0.meter.may_exceed(budget.limit) {
                    database.fit(budget.with_margin(), QUIET)?;
                }
                estimate.size = database.size()?;
                if self.0.is_over_limit(estimate) {
                    database.evict(None, QUIET)?;
                }
                database.sweep(Extent::Briefly, QUIET)
            })?;
            drop(collector);
            // Writers that found the lock held did not collect, so check whether they took the store over its limit again.
            let estimate = self.0.locks().write(WRITE_PATIENCE)?.estimate();
            if !estimate.is_some_and(|estimate| self.0.is_over_limit(estimate))
                && self.0.meter.reading() <= budget.limit
            {
                break;
            }
        }
        Ok(())
    }

    /// Brings the store within its limit, and sweeps all of it.
    pub fn prune(&self, collection: Collection, progress: Progress) -> Result<Collected> {
        let budget = self.0.budget();
        if collection == Collection::DryRun {
            let read = |database: &Database| Ok((usage(database)?, database.footprint()?));
            let (listing, mut footprint) = self.read_index(read)?.value;
            footprint.hints = footprint.hints.min(budget.hints());
            let plan = self.plan(&listing, budget.room(footprint));
            return Ok(Collected {
                entries: plan.evict.len() as u64,
                freed: plan.size_before - plan.size_after,
                size: plan.size_after,
            });
        }
        let _collector = self.lock_collector(COLLECTOR_PATIENCE)?;
        self.with_index(PATIENCE, |database| {
            database.catch_up()?;
            let swept =
                database.sweep(Extent::Whole, progress)? + foreign::discard(self.0.folder());
            let fitted = database.fit(budget, progress)?;
            let mut collected = database.evict(None, progress)?;
            collected.entries += fitted.entries;
            collected.freed += fitted.freed + swept;
            database.compact();
            Ok(collected)
        })
    }

    /// Keeps the entries' own bytes within the limit, and what they take on the disk within `room`.
    fn plan(&self, Listing { usage, files, .. }: &Listing, room: Option<Room>) -> GcPlan {
        let mut plan = self.plan_within(usage, self.0.max_size());
        let on_disk = room.map(|room| self.plan_within(&room.on_disk(usage, files), room.limit));
        if let Some(GcPlan { evict, .. }) = on_disk.filter(|it| it.evict.len() > plan.evict.len()) {
            (plan.size_after, plan.evict) = (gc::size_without(usage, &evict), evict);
        }
        plan
    }

    fn plan_within(&self, usage: &Usage, max_size: u64) -> GcPlan {
        let limits = Limits {
            max_size,
            recent: if self.0.options().protect_recent {
                Recent::Protected
            } else {
                Recent::Yield
            },
            now: clock::now(),
        };
        match &self.0.policy {
            Some(policy) => gc::plan(usage, &limits, policy.as_ref()),
            None => self.0.core().plan_gc(usage, &limits),
        }
    }

    /// Removes every entry and hint. The hit and miss counts stay.
    pub fn clear(&self, progress: Progress) -> Result<Collected> {
        let mut discarded = Vec::new();
        foreign::set_aside(self.0.folder());
        let cleared = self.with_index(PATIENCE, |database| {
            let cleared = database.exclusively(PATIENCE, |_| {
                let freed = database.size()?;
                let entries = database.empty()?;
                // Renamed now and deleted later, so that writers wait only a moment.
                for area in [RECORDS, BLOBS, STEPS] {
                    let path = self.0.folder().join(area);
                    let aside = Temporary::reserve(self.0.folder());
                    let moved = layout::with_parents(self.0.folder(), aside.path(), || {
                        std::fs::rename(&path, aside.path())
                    });
                    if_found(moved).doing("remove", path)?;
                    discarded.push(aside);
                }
                Ok(Collected {
                    entries,
                    freed,
                    size: 0,
                })
            })?;
            database.compact();
            Ok(cleared)
        })?;
        for shard in 0..=u8::MAX {
            progress("removing", shard.into(), 256);
            discarded
                .iter()
                .try_for_each(|aside| layout::remove(&layout::shard(aside.path(), "", shard)))?;
        }
        Ok(cleared)
    }
}

impl Database<'_> {
    /// Empties the index, and returns how many entries it had. Triggers are turned off so that SQLite frees whole pages instead
    /// of deleting rows.
    fn empty(&self) -> rusqlite::Result<u64> {
        let triggers = |on| self.db.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, on);
        triggers(false)?;
        let entries = self.execute("DELETE FROM entries", [])? as u64;
        self.db.execute_batch(
            "DELETE FROM refs; DELETE FROM blobs; DELETE FROM projects; DELETE FROM runs; UPDATE total SET size = 0",
        )?;
        triggers(true).map(|_| entries)
    }

    pub(super) fn evict(&self, room: Option<Room>, progress: Progress) -> Indexed<Collected> {
        let mut collected = Collected {
            size: self.size()?,
            ..Collected::default()
        };
        let listing = match room.is_some() || collected.size > self.store.max_size() {
            true => usage(self)?,
            false => Default::default(),
        };
        let plan = Index(self.store).plan(&listing, room);
        let Listing { usage, rows, .. } = listing;
        for (batch, done) in plan.evict.chunks(BATCH).zip((0..).step_by(BATCH)) {
            progress("evicting", done, plan.evict.len() as u64);
            self.exclusively(WRITE_PATIENCE, |lock| {
                let before = self.size()?;
                for &index in batch {
                    // An entry that was hit since the plan was made stays.
                    let sql = "SELECT key, record FROM entries WHERE id = ? AND last_used = ?";
                    let unused = [
                        rows[index as usize],
                        usage.entries[index as usize].last_used,
                    ];
                    for (key, id) in self.rows(sql, unused, key_and_id)? {
                        self.store.remove_candidates(lock, key, &[id])?;
                        collected.entries += 1;
                    }
                }
                self.release(lock)?;
                collected.size = self.size()?;
                collected.freed += before.saturating_sub(collected.size);
                Ok(())
            })?;
        }
        let lock = self.store.locks().write(WRITE_PATIENCE)?;
        lock.update_estimate(|estimate| estimate.collected_to = collected.size);
        Ok(collected)
    }
}

#[derive(Default)]
struct Listing {
    usage: Usage,
    /// The row of each entry.
    rows: Vec<i64>,
    /// How many files each entry's `record_size` stands for.
    files: Vec<u32>,
}

/// Everything in the store.
///
/// Only shared blobs are listed. To save memory, any other blob's size is added to its entry's `record_size`.
fn usage(db: &Database) -> rusqlite::Result<Listing> {
    // Read all three tables in one transaction, so that they agree.
    let _reading = db.db.unchecked_transaction()?;
    let (mut usage, mut entry_rows, mut blob_rows) = (Usage::default(), Vec::new(), Vec::new());
    let sql = "SELECT id, size FROM blobs WHERE users > 1 ORDER BY id";
    db.rows(sql, [], |row| {
        blob_rows.push(row.get::<_, i64>(0)?);
        usage.blobs.push(unsigned(row, 1)?);
        Ok(())
    })?;
    let mut kinds: HashMap<String, Arc<str>> = HashMap::new();
    let sql = "SELECT id, kind, created, last_used, uses, duration, size FROM entries ORDER BY id";
    db.rows(sql, [], |row| {
        let mut entry = GcEntry::default();
        entry.kind = kinds
            .entry(row.get(1)?)
            .or_insert_with_key(|kind| kind.as_str().into())
            .clone();
        (entry.created, entry.last_used) = (row.get(2)?, row.get(3)?);
        (entry.uses, entry.duration) = (unsigned(row, 4)?, unsigned(row, 5)?);
        entry.size = unsigned(row, 6)?;
        entry.record_size = entry.size;
        entry_rows.push(row.get::<_, i64>(0)?);
        usage.entries.push(entry);
        Ok(())
    })?;
    let mut files = vec![1; entry_rows.len()];
    db.rows("SELECT entry, blob FROM refs", [], |row| {
        let Ok(entry) = entry_rows.binary_search(&row.get(0)?) else {
            return Ok(());
        };
        if let Ok(blob) = blob_rows.binary_search(&row.get(1)?) {
            let entry = &mut usage.entries[entry];
            entry.blobs.push(blob as u32);
            entry.record_size = entry.record_size.saturating_sub(usage.blobs[blob]);
        } else {
            files[entry] += 1;
        }
        Ok(())
    })?;
    Ok(Listing {
        usage,
        rows: entry_rows,
        files,
    })
}
