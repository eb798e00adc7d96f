//! Cleans up old temporary files and hints, and what killed processes left: blobs with no record, and records that the index
//! lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use autocache_core::base::{Digest, Key};

use super::database::{Database, Indexed};
use super::open::Progress;
use crate::clock::{self, DAY};
use crate::store::layout::{self, STEPS, TEMPORARIES};
use crate::store::records::WRITE_PATIENCE;

/// A temporary, or a blob whose record may be in a shard that was not visited, is left alone for this long.
const HOUR: Duration = Duration::from_secs(60 * 60);
const HINT_DAYS: u32 = 30;
/// How long a step spends on sweeping. That is enough for the whole of a small store.
const BRIEFLY: Duration = Duration::from_millis(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// As many shards as fit in `BRIEFLY`, starting at a random one.
    Briefly,
    Whole,
    /// The whole of a store that is full. Young files with no entry go too.
    Thorough,
}

/// The least and the greatest hash in a shard.
pub(super) fn bounds(shard: u8) -> [[u8; 32]; 2] {
    [0, u8::MAX].map(|fill| std::array::from_fn(|at| if at == 0 { shard } else { fill }))
}

fn discard_older(folder: &Path, age: Duration) -> u64 {
    let paths = layout::children(folder).map(|found| found.path());
    layout::discard(paths.filter(|path| layout::is_older(path, age)))
}

impl Database<'_> {
    /// Returns the bytes freed.
    pub(super) fn sweep(&self, extent: Extent, progress: Progress) -> Indexed<u64> {
        let (store, started, first) = (self.store, Instant::now(), fastrand::u8(..));
        let temporaries = store.folder().join(TEMPORARIES);
        let abandoned = layout::children(&temporaries)
            .filter(|found| layout::is_abandoned(&found.file_name().to_string_lossy()));
        let mut freed = layout::discard(abandoned.map(|found| found.path()))
            + discard_older(&temporaries, HOUR);
        store.locks().remove_abandoned();
        store.locks().remove_abandoned_claims();
        let is_old = |path: &Path| extent == Extent::Thorough || layout::is_older(path, HOUR);
        let (mut keys, mut blobs) = (Vec::<Key>::new(), Vec::<Digest>::new());
        for done in
            (0..=u8::MAX).take_while(|_| extent != Extent::Briefly || started.elapsed() < BRIEFLY)
        {
            progress("sweeping", done.into(), 256);
            let shard = first.wrapping_add(done);
            let (records, digests) = (store.keys_in(shard)?, store.blobs().digests_in(shard)?);
            let on_disk = HashSet::from_iter(records.named);
            keys.extend(self.listed_keys(shard)?.symmetric_difference(&on_disk));
            let listed = self.listed_blobs(shard)?;
            blobs.extend(digests.named.iter().filter(|blob| !listed.contains(blob)));
            let strays = records.strays.into_iter().chain(digests.strays);
            freed += layout::discard(strays.filter(|path| is_old(path)));
            let hints = layout::shard(store.folder(), STEPS, shard);
            freed += discard_older(&hints, HOUR * 24 * HINT_DAYS);
        }
        blobs.retain(|digest| is_old(&store.blobs().path(*digest)));
        self.exclusively(WRITE_PATIENCE, |lock| {
            for key in keys {
                if self.sync_key(key)?.intact.is_empty() {
                    store.remove_candidates(lock, key, &[])?;
                }
            }
            let oldest = clock::now() - DAY * i64::from(HINT_DAYS);
            self.execute("DELETE FROM runs WHERE time < ?", [oldest])?;
            Ok(freed + layout::discard(self.orphans(blobs)?))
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
