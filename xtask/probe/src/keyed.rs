//! `get` and `put` of 10 KB among 1,000 entries, beside the `cacache` crate and beside one thread.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use autocache::AutoCache;

use crate::fill::{fill, key, metadata};
use crate::measure::{content, pair};

const ENTRIES: usize = 1000;
const BYTES: usize = 10_000;

/// Both caches in `folder`, with the same entries.
fn filled(folder: &Path) -> Result<(AutoCache, std::path::PathBuf)> {
    let (ours, peer) = (folder.join("ours"), folder.join("cacache"));
    fill(&ours, ENTRIES, BYTES)?;
    (0..ENTRIES).try_for_each(|number| {
        cacache::write_sync(&peer, key(number), content(number, BYTES)).map(drop)
    })?;
    Ok((AutoCache::new(ours)?, peer))
}

fn whole(bytes: Option<Vec<u8>>) -> Result<()> {
    ensure!(
        bytes.context("a look-up missed")?.len() == BYTES,
        "an entry is cut short"
    );
    Ok(())
}

/// Both sides check the bytes against their hash.
pub fn get(folder: &Path) -> Result<()> {
    let (ours, peer) = filled(folder)?;
    let key = |round: usize| key(round * 7 % ENTRIES);
    pair(
        20_000,
        |round| whole(ours.get_bytes(&key(round))),
        |round| whole(cacache::read_sync(&peer, key(round)).ok()),
    )
}

/// Each round stores new bytes under a new key.
pub fn put(folder: &Path) -> Result<()> {
    let (ours, peer) = filled(folder)?;
    let new: Vec<(String, Vec<u8>)> = (ENTRIES..2 * ENTRIES)
        .map(|number| (key(number), content(number, BYTES)))
        .collect();
    pair(
        new.len(),
        |round| Ok(ours.put_bytes(&new[round].0, &new[round].1, &metadata())?),
        |round| Ok(cacache::write_sync(&peer, &new[round].0, &new[round].1).map(drop)?),
    )
}

/// The same number of look-ups, shared between two threads and done by one.
pub fn threads(folder: &Path) -> Result<()> {
    const LOOKUPS: usize = 10_000;
    let (cache, _) = filled(folder)?;
    let look_up = |threads: usize| {
        std::thread::scope(|scope| {
            let cache = &cache;
            let share = |first: usize| {
                (first..LOOKUPS)
                    .step_by(threads)
                    .try_for_each(|number| whole(cache.get_bytes(&key(number % ENTRIES))))
            };
            let workers: Vec<_> = (0..threads)
                .map(|first| scope.spawn(move || share(first)))
                .collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().expect("a look-up does not panic"))
        })
    };
    pair(41, |_| look_up(2), |_| look_up(1))
}
