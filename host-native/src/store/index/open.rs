//! Opens `index.db`, and rebuilds it from the records when it is missing or damaged.
//!
//! Each operation has a connection of its own, and holds `locks/index` shared. Only a rebuild holds it exclusively, since
//! deleting a database that another process has open would damage the next one.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::database::{Database, Fault, Indexed};
use crate::error::{CacheError, Result};
use crate::platform;
use crate::store::foreign;
use crate::store::layout::{self, INDEX};
use crate::store::locks::Access;
use crate::store::records::Store;

const SCHEMA: &str = include_str!("schema.sql");
const VERSION: i64 = 1;

/// How long a command that the user typed waits for another writer.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
/// How long a reader waits before it does without the index.
const READ_PATIENCE: Duration = Duration::from_secs(3);

impl Fault {
    fn is_busy(&self) -> bool {
        matches!(self, Self::Sql(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    }

    /// Whether the database is damaged. Every error counts, even a row of the wrong type, unless it comes from locks, the disk,
    /// permissions or memory.
    fn is_damage(&self) -> bool {
        use ErrorCode::*;
        let Self::Sql(error) = self else { return false };
        !matches!(
            error.sqlite_error_code(),
            Some(
                DatabaseBusy
                    | DatabaseLocked
                    | FileLockingProtocolFailed
                    | DiskFull
                    | SystemIoFailure
                    | CannotOpen
                    | PermissionDenied
                    | OutOfMemory
                    | ReadOnly
            )
        )
    }
}

/// An answer from the index.
#[derive(Debug)]
pub struct Answer<T> {
    pub value: T,
    /// Why the index could not be brought up to date. Then `value` is as of the last fold, or else comes from the
    /// records, with only the counts that the journal still has.
    pub trouble: Option<CacheError>,
}

/// A callback for the progress of a long operation. It gets what is being done, the units done and the total.
pub type Progress<'a> = &'a (dyn Fn(&'static str, u64, u64) + Sync);

/// For a caller that shows no progress.
pub const QUIET: Progress<'static> = &|_, _, _| {};

/// The index of a store. It connects for each operation.
#[derive(Debug, Clone, Copy)]
pub struct Index<'a>(pub &'a Store);

impl Index<'_> {
    fn index_path(&self) -> PathBuf {
        self.0.folder().join(INDEX)
    }

    /// Runs `work` on the index. If that turns out to be damaged, it is rebuilt and `work` runs again. So it does if
    /// another user's files were in the way.
    pub(super) fn with_index<T>(
        &self,
        patience: Duration,
        mut work: impl FnMut(&Database) -> Indexed<T>,
    ) -> Result<T> {
        let mut attempt = || -> Indexed<T> {
            let _shared = self
                .0
                .locks()
                .lock(layout::INDEX_LOCK, Access::Shared, patience)?;
            work(&Database::new(self.0, self.connect(patience)?))
        };
        let mut repairing = || match attempt() {
            Err(fault) if matches!(fault, Fault::Missing) || fault.is_damage() => {
                self.rebuild(&fault, patience).and_then(|()| attempt())
            }
            result => result,
        };
        let result = platform::surviving_truncation(|| match repairing() {
            Err(fault) if !fault.is_busy() && foreign::set_aside(self.0.folder()) => repairing(),
            result => result,
        });
        result.map_err(|fault| self.describe(fault))
    }

    /// Answers `query` from an index that is up to date. A locked, read-only or full store still answers.
    pub(super) fn read_index<T>(
        &self,
        query: impl Fn(&Database) -> rusqlite::Result<T>,
    ) -> Result<Answer<T>> {
        let on_disk = self.with_index(READ_PATIENCE, |database| {
            let trouble = match database.catch_up() {
                // A busy writer does not block readers, and reading a slightly old index is far quicker than reading every
                // record.
                Err(fault) if fault.is_busy() => Some(self.describe(fault)),
                result => result.map(|()| None)?,
            };
            let value = query(database)?;
            Ok(Answer { value, trouble })
        });
        let trouble = match on_disk {
            Ok(answer) => return Ok(answer),
            Err(trouble) => Some(trouble),
        };
        let in_memory = || -> Indexed<T> {
            let database = self.populate(Connection::open_in_memory()?)?;
            database.fold()?;
            Ok(query(&database)?)
        };
        Ok(Answer {
            value: in_memory().map_err(|fault| self.describe(fault))?,
            trouble,
        })
    }

    fn describe(&self, fault: Fault) -> CacheError {
        let path = self.index_path();
        match fault {
            _ if fault.is_busy() => CacheError::Locked(path),
            Fault::Cache(error) => error,
            Fault::Sql(error) => CacheError::Index {
                path,
                message: error.to_string(),
            },
            Fault::Missing => CacheError::Index {
                path,
                message: "it was removed while it was being rebuilt".into(),
            },
        }
    }

    fn open_database(&self, flags: OpenFlags, patience: Duration) -> rusqlite::Result<Connection> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(self.index_path(), flags)?;
        db.busy_timeout(patience)?;
        // A power cut may damage the index, which costs a rebuild and no entry.
        db.execute_batch(
            "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16000",
        )?;
        Ok(db)
    }

    fn connect(&self, patience: Duration) -> Indexed<Connection> {
        if !self.index_path().is_file() {
            return Err(Fault::Missing);
        }
        let db = self.open_database(OpenFlags::empty(), patience)?;
        if db.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? == VERSION {
            Ok(db)
        } else {
            Err(Fault::Missing)
        }
    }

    fn rebuild(&self, fault: &Fault, patience: Duration) -> Indexed<()> {
        let _alone = self
            .0
            .locks()
            .lock(layout::INDEX_LOCK, Access::Exclusive, patience)?;
        if matches!(fault, Fault::Missing) && self.connect(patience).is_ok() {
            // Another process got here first.
            return Ok(());
        }
        for suffix in ["-wal", "-shm", "-journal", ""] {
            layout::remove(&self.0.folder().join(format!("{INDEX}{suffix}")))?;
        }
        let db = self.open_database(OpenFlags::SQLITE_OPEN_CREATE, patience)?;
        // SQLite gives its other files to the owner of this one.
        platform::give_to_folder_owner(&self.index_path());
        db.pragma_update(None, "journal_mode", "WAL")?;
        self.populate(db).map(drop)
    }

    /// Creates the tables and fills them from the records. It uses one transaction, so an index that has a version lists every
    /// record.
    fn populate(&self, db: Connection) -> Indexed<Database<'_>> {
        let database = Database::new(self.0, db);
        let transaction = database.begin()?;
        transaction.execute_batch(SCHEMA)?;
        for shard in 0..=u8::MAX {
            for key in self.0.keys_in(shard)?.named {
                database.sync_key(key)?;
            }
        }
        transaction.commit()?;
        Ok(database)
    }
}
