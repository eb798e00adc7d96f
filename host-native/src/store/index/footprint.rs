//! Keeps all that the store takes on the disk within the limit.

use std::path::Path;
use std::time::Duration;

use autocache_core::base::Key;
use autocache_core::gc::{Budget, Footprint};

use super::collect::{Collected, ROUNDS};
use super::database::{Database, Indexed, signed};
use super::open::Progress;
use super::sweep::Extent;
use crate::platform;
use crate::store::foreign;
use crate::store::layout::{
    self, BLOBS, INDEX, JOURNAL, LOCKS, OUTBOX, RECORDS, REMOTE, STEPS, TEMPORARIES,
};
use crate::store::records::WRITE_PATIENCE;

/// About what a row of `counts` takes, and what a row of `runs` takes beside its text.
const ROW: u64 = 150;
/// What is known of a remote, such as a pause, no longer matters after this long.
const REMOTE_STATE_AGE: Duration = Duration::from_secs(24 * 60 * 60);

impl Database<'_> {
    /// Measures the store. It visits every file.
    pub(super) fn footprint(&self) -> rusqlite::Result<Footprint> {
        let mut footprint = Footprint::default();
        for part in layout::children(self.store.folder()) {
            if part.file_name() == BLOBS || part.file_name() == RECORDS {
                footprint.entries += layout::disk_usage(&part);
            }
        }
        footprint.entries += self.bytes_in("page_count")?;
        Ok(self.with_all_but_entries(footprint))
    }

    /// `footprint` with its other parts measured anew.
    fn with_all_but_entries(&self, footprint: Footprint) -> Footprint {
        let folder = self.store.folder();
        let own = |path: &Path| path.metadata().map_or(0, |it| platform::disk_usage(&it));
        // The index's log goes when its last connection closes, and another machine's store has a limit of its own.
        let is_counted = |name: &str| {
            [BLOBS, JOURNAL, layout::MACHINES, RECORDS, STEPS].contains(&name)
                || name.starts_with(INDEX)
        };
        let rest = layout::children(folder)
            .filter(|part| !is_counted(&part.file_name().to_string_lossy()));
        Footprint {
            hints: self.store.hints().disk_usage(),
            journal: self.store.journal().disk_usage(),
            rest: own(folder)
                + own(&folder.join(JOURNAL))
                + own(&folder.join(STEPS))
                + rest.map(|part| layout::disk_usage(&part)).sum::<u64>(),
            ..footprint
        }
    }

    /// The size of the pages that a pragma counts.
    fn bytes_in(&self, pages: &str) -> rusqlite::Result<u64> {
        self.number(
            &format!("SELECT {pages} * page_size FROM pragma_{pages}, pragma_page_size"),
            [],
        )
    }

    /// Measures the store, and if it is full, frees what is least missed: leftovers, history, old hints, and then entries.
    pub(super) fn fit(&self, mut budget: Budget, progress: Progress) -> Indexed<Collected> {
        let (store, mut collected) = (self.store, Collected::default());
        let mut reading = store.meter.reading();
        let mut footprint = self.footprint()?;
        for round in 0..ROUNDS {
            if budget.room(footprint).is_none() {
                break;
            }
            if round == 0 {
                collected.freed += self.remove_leftovers(progress)?;
                self.trim_history(budget.history())?;
            }
            store.hints().trim(budget.hints());
            reading = store.meter.reading();
            footprint = match round {
                0 => self.footprint()?,
                _ => self.with_all_but_entries(footprint),
            };
            let Some(room) = budget.room(footprint) else {
                break;
            };
            let evicted = self.evict(Some(room), progress)?;
            if evicted.entries == 0 {
                break;
            }
            collected.entries += evicted.entries;
            collected.freed += evicted.freed;
            self.trim_history(budget.history())?;
            // What an eviction frees is only known afterwards: a folder goes with its last file.
            reading = store.meter.reading();
            (footprint, budget) = (self.footprint()?, store.budget());
        }
        store.meter.reset(budget.baseline(footprint), reading);
        Ok(collected)
    }

    /// Returns the bytes freed.
    fn remove_leftovers(&self, progress: Progress) -> Indexed<u64> {
        let folder = self.store.folder();
        foreign::set_aside(folder);
        let freed = self.sweep(Extent::Thorough, progress)? + foreign::discard(folder);
        let is_evicted = |name: &str| {
            let key = name
                .split('.')
                .next()
                .and_then(|key| key.parse::<Key>().ok());
            key.is_none_or(|key| !self.store.document_path(key).exists())
        };
        for remote in layout::children(&folder.join(REMOTE)).map(|found| found.path()) {
            let unsent = layout::children(&remote.join(OUTBOX));
            let gone = unsent.filter(|found| is_evicted(&found.file_name().to_string_lossy()));
            layout::discard(gone.map(|found| found.path()));
            let state = layout::children(&remote).map(|found| found.path());
            layout::discard(
                state.filter(|path| path.is_file() && layout::is_older(path, REMOTE_STATE_AGE)),
            );
            layout::remove_empty_folders(&remote);
        }
        layout::remove_empty_folders(&folder.join(REMOTE));
        layout::remove_empty_folders(&folder.join(LOCKS));
        // A folder keeps the size that it once needed. This fails while it is in use.
        let _ = std::fs::remove_dir(folder.join(TEMPORARIES));
        Ok(freed)
    }

    /// Cuts the journal, the latest runs and the counts by project to `room` each, and gives back what evictions left empty.
    fn trim_history(&self, room: u64) -> Indexed<()> {
        let retired = self.store.journal().retire_if_over(room);
        self.exclusively(WRITE_PATIENCE, |_| {
            self.execute(
                "DELETE FROM runs WHERE step IN (SELECT step FROM (
                     SELECT step, sum(octet_length(folder || name || command || reasons) + ?1) OVER (ORDER BY time DESC) AS newer
                     FROM runs) WHERE newer > ?2)",
                [signed(ROW), signed(room)],
            )?;
            // The oldest counts lose their project, and stay in the totals.
            let oldest = "SELECT * FROM counts WHERE project <> '' ORDER BY day DESC, project LIMIT -1 OFFSET ?1";
            let merge = format!(
                "INSERT INTO counts SELECT day, '', hits, misses, bypasses, saved, remote FROM ({oldest}) WHERE true
                 ON CONFLICT DO UPDATE SET hits = hits + excluded.hits, misses = misses + excluded.misses,
                     bypasses = bypasses + excluded.bypasses, remote = remote + excluded.remote,
                     saved = min(saved + excluded.saved, 0x7fffffffffffffff)"
            );
            let delete = format!("DELETE FROM counts WHERE (day, project) IN (SELECT day, project FROM ({oldest}))");
            for sql in [merge, delete] {
                self.execute(&sql, [signed(room / ROW)])?;
            }
            Ok(self.execute("DELETE FROM projects WHERE entries = 0", [])?)
        })?;
        layout::discard(retired);
        for area in [BLOBS, RECORDS] {
            layout::remove_empty_folders(&self.store.folder().join(area));
        }
        self.compact();
        Ok(())
    }

    /// Rewrites the index if a quarter of it is free pages.
    pub(super) fn compact(&self) {
        let compact = || -> rusqlite::Result<()> {
            if self.bytes_in("freelist_count")? > self.bytes_in("page_count")? / 4 {
                self.db
                    .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
            }
            Ok(())
        };
        // If it is busy or the disk is full, new rows use the free pages.
        let _ = compact();
    }
}
