//! Checks every record and blob, and removes what is damaged.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use autocache_core::base::{Digest, Key, RecordId};
use autocache_core::record::Blob;
use rayon::prelude::*;

use super::database::{Database, Indexed, has_intact, key_and_id, unsigned};
use super::open::{Index, PATIENCE, Progress};
use super::sweep::bounds;
use crate::copy;
use crate::error::Result;
use crate::store::blobs::Stored;
use crate::store::layout;
use crate::store::locks::WriteLock;

/// Returns a row if the database's structure is intact and its stored sums match its rows. SQLite checks only the former.
const INDEX_IS_SOUND: &str = "
    SELECT 1 FROM pragma_integrity_check(1), total,
        (SELECT count(*) AS number, total(record_size) AS records, total(size) AS size FROM entries) AS listed,
        (SELECT total(users) AS users, total(size) AS size FROM blobs) AS held
    WHERE integrity_check = 'ok'
        AND total.size = listed.records + held.size
        AND held.users = (SELECT count(*) FROM refs)
        AND (listed.number, listed.size) = (SELECT total(entries), total(size) FROM projects)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Blobs are checked by size alone.
    Quick,
    Full,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repair {
    Report,
    Remove,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Verified {
    pub entries: u64,
    pub blob_files: u64,
    /// The key of each entry whose record or blob is damaged or missing.
    pub corrupted: Vec<Key>,
    /// Files that no entry uses.
    pub orphans: Vec<PathBuf>,
}

impl Verified {
    pub fn is_valid(&self) -> bool {
        self.corrupted.is_empty() && self.orphans.is_empty()
    }
}

/// What looked wrong while other processes were at work. Each is looked at again under the write lock.
#[derive(Default)]
struct Suspects {
    keys: BTreeSet<Key>,
    damaged: Vec<Blob>,
    unlisted: Vec<Digest>,
}

impl Index<'_> {
    /// Checks the store. The index is derived from the records, so it is repaired whatever `repair` says.
    pub fn verify(&self, depth: Depth, repair: Repair, progress: Progress) -> Result<Verified> {
        self.with_index(PATIENCE, |database| {
            // If this returns no row, the error counts as damage and the index is rebuilt.
            database.db.query_row(INDEX_IS_SOUND, [], |_| Ok(()))?;
            database.catch_up()?;
            let (mut verified, mut suspects) = (Verified::default(), Suspects::default());
            for shard in 0..=u8::MAX {
                progress("verifying", shard.into(), 256);
                database.check_records(shard, &mut verified, &mut suspects)?;
                database.check_blobs(shard, depth, &mut verified, &mut suspects)?;
            }
            database.exclusively(PATIENCE, |lock| {
                database.confirm(lock, suspects, depth, repair, verified)
            })
        })
    }

    fn passes(&self, blob: Blob, depth: Depth) -> bool {
        // Only its bytes tell a compressed blob from one that was cut short.
        let blobs = self.0.blobs();
        let has_right_size = || matches!(blobs.open_stored(blob), Some(Stored::Plain(..)));
        matches!(depth, Depth::Quick) && has_right_size() || blobs.is_intact(blob)
    }
}

impl Database<'_> {
    fn check_records(
        &self,
        shard: u8,
        verified: &mut Verified,
        suspects: &mut Suspects,
    ) -> Indexed<()> {
        let files = self.store.keys_in(shard)?;
        verified.orphans.extend(files.strays);
        let listed = self.listed_keys(shard)?;
        for key in BTreeSet::from_iter(listed.into_iter().chain(files.named)) {
            let candidates = self.store.candidates(key);
            let on_disk: HashSet<RecordId> = candidates.intact.iter().map(|it| it.id).collect();
            let listed = HashSet::from_iter(self.listed(key)?.into_iter().map(|(_, id)| id));
            if candidates.damaged || on_disk.is_empty() || on_disk != listed {
                suspects.keys.insert(key);
            }
        }
        Ok(())
    }

    fn check_blobs(
        &self,
        shard: u8,
        depth: Depth,
        verified: &mut Verified,
        suspects: &mut Suspects,
    ) -> Indexed<()> {
        let store = self.store;
        let files = store.blobs().digests_in(shard)?;
        verified.blob_files += files.named.len() as u64;
        verified.orphans.extend(files.strays);
        let sql = "SELECT digest, size FROM blobs WHERE digest BETWEEN ? AND ?";
        let listed = self.rows(sql, bounds(shard), |row| {
            let (digest, size) = (Digest::from_bytes(row.get(0)?), unsigned(row, 1)?);
            Ok(Blob { digest, size })
        })?;
        let digests: HashSet<Digest> = listed.iter().map(|blob| blob.digest).collect();
        let unlisted = files.named.iter().filter(|blob| !digests.contains(blob));
        suspects.unlisted.extend(unlisted);
        let fails = |blob: &Blob| !Index(store).passes(*blob, depth);
        if copy::has_threads() {
            suspects
                .damaged
                .par_extend(listed.into_par_iter().filter(fails));
        } else {
            suspects.damaged.extend(listed.into_iter().filter(fails));
        }
        Ok(())
    }

    fn confirm(
        &self,
        lock: &WriteLock,
        mut suspects: Suspects,
        depth: Depth,
        repair: Repair,
        mut verified: Verified,
    ) -> Indexed<Verified> {
        let store = self.store;
        let mut unwanted: Vec<(Key, Vec<RecordId>)> = Vec::new();
        for key in suspects.keys {
            let listed = self.listed(key)?;
            let candidates = self.sync_key(key)?;
            let is_lost = listed.iter().any(|(_, id)| !has_intact(&candidates, *id));
            if is_lost
                || candidates.damaged
                || candidates.intact.is_empty() && store.document_path(key).exists()
            {
                unwanted.push((key, Vec::new()));
            }
        }
        verified.entries = self.number("SELECT count(*) FROM entries", [])?;

        suspects
            .damaged
            .retain(|blob| !Index(store).passes(*blob, depth));
        self.db.execute_batch(
            "CREATE TEMP TABLE IF NOT EXISTS damaged (id INTEGER PRIMARY KEY); DELETE FROM damaged",
        )?;
        for blob in &suspects.damaged {
            let sql = "INSERT INTO damaged SELECT id FROM blobs WHERE digest = ?";
            self.execute(sql, [blob.digest.as_bytes()])?;
        }
        let users = "SELECT key, record FROM entries WHERE id IN (SELECT entry FROM refs WHERE blob IN (SELECT id FROM damaged))";
        let users = self.rows(users, [], key_and_id)?;
        unwanted.extend(users.into_iter().map(|(key, id)| (key, vec![id])));

        verified.corrupted = unwanted.iter().map(|(key, _)| *key).collect();
        verified.orphans.extend(self.orphans(suspects.unlisted)?);
        if repair == Repair::Remove {
            for (key, ids) in &unwanted {
                store.remove_candidates(lock, *key, ids)?;
            }
            verified
                .orphans
                .iter()
                .try_for_each(|path| layout::remove(path))?;
            suspects
                .damaged
                .iter()
                .try_for_each(|blob| layout::remove(&store.blobs().path(blob.digest)))?;
        }
        Ok(verified)
    }
}
