//! Cleans up old temporary files and hints, and what killed processes left: blobs with no record, and records that the index
//! lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use autocache_core::base::{Digest, Key};

use super::database::{Database, Indexed};
use super::open::Progress;
use crate::clock::{self, DAY};
use crate::error::{Doing, Result};
use crate::store::layout::{self, CLAIMS, STEP_LOCKS, STEPS, TEMPORARIES};
use crate::store::records::WRITE_PATIENCE;

/// A temporary, or a blob whose record may be in a shard that was not visited, is left alone for this long.
const HOUR: Duration = Duration::from_secs(60 * 60);
/// Longer than any step that still holds its lock or claim.
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const HINT_DAYS: u32 = 30;
/// How long a step spends on sweeping. That is enough for the whole of a small store.
const BRIEFLY: Duration = Duration::from_millis(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// As many shards as fit in `BRIEFLY`, starting at a random one.
    Briefly,
    Whole,
}

/// The least and the greatest hash in a shard.
pub(super) fn bounds(shard: u8) -> [[u8; 32]; 2] {
    [0, u8::MAX].map(|fill| std::array::from_fn(|at| if at == 0 { shard } else { fill }))
}

/// Returns the bytes freed.
pub(super) fn remove_all(paths: impl IntoIterator<Item = PathBuf>) -> Result<u64> {
    let remove = |path: PathBuf| {
        let size = path.symlink_metadata().map_or(0, |metadata| metadata.len());
        layout::remove(&path).map(|()| size)
    };
    paths.into_iter().map(remove).sum()
}

fn remove_older(folder: &Path, age: Duration) -> Result<u64> {
    let paths = layout::names(folder)
        .doing("list", folder)?
        .into_iter()
        .map(|name| folder.join(name));
    remove_all(paths.filter(|path| layout::is_older(path, age)))
}

impl Database<'_> {
    /// Returns the bytes freed.
    pub(super) fn sweep(&self, extent: Extent, progress: Progress) -> Indexed<u64> {
        let (store, started, first) = (self.store, Instant::now(), fastrand::u8(..));
        let mut freed = 0;
        for (area, age) in [(TEMPORARIES, HOUR), (STEP_LOCKS, WEEK), (CLAIMS, WEEK)] {
            freed += remove_older(&store.folder().join(area), age)?;
        }
        let (mut keys, mut blobs) = (Vec::<Key>::new(), Vec::<Digest>::new());
        for done in
            (0..=u8::MAX).take_while(|_| extent == Extent::Whole || started.elapsed() < BRIEFLY)
        {
            progress("sweeping", done.into(), 256);
            let shard = first.wrapping_add(done);
            let (records, digests) = (store.keys_in(shard)?, store.blobs().digests_in(shard)?);
            let on_disk = HashSet::from_iter(records.named);
            keys.extend(self.listed_keys(shard)?.symmetric_difference(&on_disk));
            let listed = self.listed_blobs(shard)?;
            blobs.extend(digests.named.iter().filter(|blob| !listed.contains(blob)));
            let strays = records.strays.into_iter().chain(digests.strays);
            freed += remove_all(strays.filter(|path| layout::is_older(path, HOUR)))?;
            let hints = layout::shard(store.folder(), STEPS, shard);
            freed += remove_older(&hints, HOUR * 24 * HINT_DAYS)?;
        }
        blobs.retain(|digest| layout::is_older(&store.blobs().path(*digest), HOUR));
        self.exclusively(WRITE_PATIENCE, |lock| {
            for key in keys {
                if self.sync_key(key)?.intact.is_empty() {
                    store.remove_candidates(lock, key, &[])?;
                }
            }
            let oldest = clock::now() - DAY * i64::from(HINT_DAYS);
            self.execute("DELETE FROM runs WHERE time < ?", [oldest])?;
            Ok(freed + remove_all(self.orphans(blobs)?)?)
        })
    }

    pub(super) fn listed_keys(&self, shard: u8) -> rusqlite::Result<HashSet<Key>> {
        let sql = "SELECT key FROM entries WHERE key BETWEEN ? AND ?";
        let keys = self.rows(sql, bounds(shard), |row| row.get(0).map(Key::from_bytes))?;
        Ok(HashSet::from_iter(keys))
    }

    fn listed_blobs(&self, shard: u8) -> rusqlite::Result<HashSet<Digest>> {
        let sql = "SELECT digest FROM blobs WHERE digest BETWEEN ? AND ?";
        let digests = self.rows(sql, bounds(shard), |row| row.get(0).map(Digest::from_bytes))?;
        Ok(HashSet::from_iter(digests))
    }

    /// The files among `suspects` that no entry uses. The answer holds only under the write lock.
    pub(super) fn orphans(&self, suspects: Vec<Digest>) -> rusqlite::Result<Vec<PathBuf>> {
        let mut orphans = Vec::new();
        for digest in suspects {
            let path = self.store.blobs().path(digest);
            if !self.knows_blob(digest)? && path.symlink_metadata().is_ok() {
                orphans.push(path);
            }
        }
        Ok(orphans)
    }
}
