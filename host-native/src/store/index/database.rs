//! Keeps the index consistent with the records by folding the journal into it, that is, by applying the journal's new lines.

use std::time::Duration;

use autocache_core::base::{Digest, Key, RecordId};
use autocache_core::record::{Candidate, Candidates};
use rayon::prelude::*;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};

use super::totals::JournalTotals;
use crate::clock::{self, DAY};
use crate::copy;
use crate::error::CacheError;
use crate::store::journal::JournalFile;
use crate::store::layout;
use crate::store::locks::{SizeEstimate, WriteLock};
use crate::store::records::Store;

/// From this many blobs on, they are removed in parallel.
const THREADED_REMOVALS: usize = 16;

#[derive(Debug)]
pub(super) enum Fault {
    /// There is no index of this version.
    Missing,
    Sql(rusqlite::Error),
    Cache(CacheError),
}

pub(super) type Indexed<T> = Result<T, Fault>;

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<CacheError> for Fault {
    fn from(error: CacheError) -> Self {
        Self::Cache(error)
    }
}

/// An open connection to the index.
pub(super) struct Database<'a> {
    pub store: &'a Store,
    pub db: Connection,
}

/// SQLite's integers are signed.
pub(super) fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub(super) fn unsigned(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)?.try_into().unwrap_or(0))
}

/// Reads a row that starts with an entry's key and record id.
pub(super) fn key_and_id(row: &rusqlite::Row) -> rusqlite::Result<(Key, RecordId)> {
    Ok((
        Key::from_bytes(row.get(0)?),
        RecordId::from_bytes(row.get(1)?),
    ))
}

pub(super) fn has_intact(candidates: &Candidates, id: RecordId) -> bool {
    candidates.intact.iter().any(|candidate| candidate.id == id)
}

impl<'a> Database<'a> {
    pub(super) fn new(store: &'a Store, db: Connection) -> Self {
        db.set_prepared_statement_cache_capacity(32);
        Self { store, db }
    }

    pub(super) fn begin(&self) -> rusqlite::Result<Transaction<'_>> {
        Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)
    }

    pub(super) fn execute(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
    ) -> rusqlite::Result<usize> {
        self.db.prepare_cached(sql)?.execute(values)
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        let mut statement = self.db.prepare_cached(sql)?;
        statement.query_map(values, read)?.collect()
    }

    /// Runs a query whose answer is one number.
    pub(super) fn number(&self, sql: &str, values: impl rusqlite::Params) -> rusqlite::Result<u64> {
        let mut statement = self.db.prepare_cached(sql)?;
        statement.query_row(values, |row| unsigned(row, 0))
    }

    pub(super) fn size(&self) -> rusqlite::Result<u64> {
        self.number("SELECT size FROM total", [])
    }

    /// Brings the index up to date, and frees unused blobs if no writer is in the way.
    pub(super) fn catch_up(&self) -> Indexed<()> {
        match self.exclusively(Duration::ZERO, |_| Ok(())) {
            Err(Fault::Cache(CacheError::Locked(_))) => Ok(()),
            result => result,
        }
    }

    /// Runs `work` under the write lock, with every record in the index. A blob that the index shows as unused is then really
    /// unused.
    pub(super) fn exclusively<T>(
        &self,
        patience: Duration,
        work: impl FnOnce(&WriteLock) -> Indexed<T>,
    ) -> Indexed<T> {
        let transaction = self.begin()?;
        // The bulk of the journal is folded before writers are held up.
        let mut files = self.fold()?;
        let result = match self.store.locks().write(patience) {
            Err(error) => Err(error.into()),
            Ok(lock) => {
                self.fold()?;
                let value = work(&lock)?;
                files = self.release(&lock)?;
                lock.set_estimate(SizeEstimate {
                    size: self.size()?,
                    ..lock.estimate().unwrap_or_default()
                });
                Ok(value)
            }
        };
        transaction.commit()?;
        files
            .into_iter()
            .for_each(|(file, offset)| file.tidy(offset));
        result
    }

    /// Reads what is new in the journal. Returns its files, each with how far it is now folded.
    pub(super) fn fold(&self) -> Indexed<Vec<(JournalFile, u64)>> {
        let (mut files, mut totals, mut any_new) = (Vec::new(), JournalTotals::default(), false);
        for mut file in self.store.journal().files()? {
            let sql = "SELECT offset FROM journals WHERE id = ?";
            let known = self.rows(sql, [file.id.as_bytes()], |row| unsigned(row, 0))?;
            let start = known.first().copied().unwrap_or(0);
            any_new |= known.is_empty();
            let offset = file.read_from(start, |time, event| totals.add(time, event))?;
            if offset != start {
                self.execute(
                    "REPLACE INTO journals VALUES (?, ?, ?)",
                    params![file.id.as_bytes(), signed(offset), clock::now()],
                )?;
            }
            files.push((file, offset));
        }
        totals.write(self)?;
        if any_new {
            self.forget_journals_but(&files)?;
        }
        Ok(files)
    }

    /// Forgets the offsets of journal files that no longer exist. A listing can miss a file that is being renamed, so each offset
    /// is kept for a day.
    fn forget_journals_but(&self, files: &[(JournalFile, u64)]) -> rusqlite::Result<()> {
        let sql = "SELECT id FROM journals WHERE folded < ?";
        for id in self.rows(sql, [clock::now() - DAY], |row| row.get::<_, [u8; 32]>(0))? {
            if files.iter().all(|(file, _)| *file.id.as_bytes() != id) {
                self.execute("DELETE FROM journals WHERE id = ?", [id])?;
            }
        }
        Ok(())
    }

    /// The row and the id of each candidate that the index lists under `key`.
    pub(super) fn listed(&self, key: Key) -> rusqlite::Result<Vec<(i64, RecordId)>> {
        self.rows(
            "SELECT id, record FROM entries WHERE key = ?",
            [key.as_bytes()],
            |row| Ok((row.get(0)?, RecordId::from_bytes(row.get(1)?))),
        )
    }

    /// Makes the index list exactly the intact candidates of `key`, and returns them.
    pub(super) fn sync_key(&self, key: Key) -> Indexed<Candidates> {
        let candidates = self.store.candidates(key);
        let listed = self.listed(key)?;
        for (row, _) in listed
            .iter()
            .filter(|(_, id)| !has_intact(&candidates, *id))
        {
            self.execute("DELETE FROM entries WHERE id = ?", [row])?;
        }
        for candidate in &candidates.intact {
            if listed.iter().all(|(_, id)| candidate.id != *id) {
                self.insert(candidate)?;
            }
        }
        Ok(candidates)
    }

    fn insert(&self, Candidate { id, size, record }: &Candidate) -> rusqlite::Result<()> {
        let (labels, blobs) = (&record.labels, record.blobs());
        let total = blobs
            .iter()
            .fold(*size, |total, blob| total.saturating_add(blob.size));
        self.execute(
            "INSERT INTO entries (key, record, name, project, kind, caller_key, source, record_size, size, duration, created, last_used)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?11)",
            params![
                record.key.as_bytes(),
                id.as_bytes(),
                labels.name,
                labels.project,
                labels.kind,
                labels.caller_key,
                labels.source,
                signed(*size),
                signed(total),
                signed(record.duration),
                record.created,
            ],
        )?;
        let entry = self.db.last_insert_rowid();
        for blob in blobs {
            let upsert = "INSERT INTO blobs (digest, size, users) VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET users = users + 1, size = excluded.size RETURNING id";
            let row = self.number(upsert, params![blob.digest.as_bytes(), signed(blob.size)])?;
            self.execute(
                "INSERT OR IGNORE INTO refs VALUES (?, ?)",
                [entry, signed(row)],
            )?;
        }
        Ok(())
    }

    pub(super) fn knows_blob(&self, digest: Digest) -> rusqlite::Result<bool> {
        let sql = "SELECT 1 FROM blobs WHERE digest = ?";
        self.db.prepare_cached(sql)?.exists([digest.as_bytes()])
    }

    /// Folds the journal, and removes the blobs that no entry uses any more.
    pub(super) fn release(&self, _lock: &WriteLock) -> Indexed<Vec<(JournalFile, u64)>> {
        let files = self.fold()?;
        let sql = "DELETE FROM blobs WHERE users = 0 RETURNING digest";
        let unused = self.rows(sql, [], |row| row.get(0).map(Digest::from_bytes))?;
        let blobs = self.store.blobs();
        let remove = |digest: &Digest| layout::remove(&blobs.path(*digest));
        if unused.len() >= THREADED_REMOVALS && copy::has_threads() {
            unused.par_iter().try_for_each(remove)?;
        } else {
            unused.iter().try_for_each(remove)?;
        }
        Ok(files)
    }
}
