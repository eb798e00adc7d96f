//! An upper bound on the room that the store takes, so that it is measured only when it may be full.
//!
//! The bound is the length of one file, with a byte for each block. A process adds to it by appending, which needs no lock.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::layout::{self, LOCKS};

const BLOCK: u64 = 4096;

#[derive(Debug)]
pub(super) struct Meter {
    store: PathBuf,
    /// The blocks that this process has used and not yet reported.
    unreported: AtomicU64,
}

impl Meter {
    pub(super) fn new(store: &Path) -> Self {
        Self {
            store: store.into(),
            unreported: AtomicU64::new(0),
        }
    }

    fn path(&self) -> PathBuf {
        self.store.join(LOCKS).join(layout::METER)
    }

    /// Counts a write of `size` bytes, and a block for the folder and the rows of the index that may come with it.
    pub(super) fn add(&self, size: u64) {
        self.unreported.fetch_add(size.div_ceil(BLOCK) + 1, Relaxed);
    }

    /// Counts what was appended at these offsets of a file, if that took it into a new block.
    pub(super) fn add_appended(&self, Range { start, end }: Range<u64>) {
        if start.div_ceil(BLOCK) < end.div_ceil(BLOCK) {
            self.add(end - start);
        }
    }

    /// Reports what this process has added. Returns whether that may have taken the store over `limit`.
    pub(super) fn report(&self, limit: u64) -> bool {
        let blocks = self.unreported.swap(0, Relaxed);
        let report = || {
            let mut file =
                layout::open_shared(&self.store, &self.path(), OpenOptions::new().append(true))?;
            // An empty file stays so until the store has been measured.
            if file.metadata()?.len() > 0 {
                io::copy(&mut io::repeat(0).take(blocks), &mut file)?;
            }
            io::Result::Ok(())
        };
        // A store that cannot be written does not grow.
        blocks > 0 && report().is_ok() && self.may_exceed(limit)
    }

    /// The bound in bytes, or 0 if there is none.
    pub(super) fn reading(&self) -> u64 {
        self.path()
            .metadata()
            .map_or(0, |file| file.len().saturating_mul(BLOCK))
    }

    pub(super) fn may_exceed(&self, limit: u64) -> bool {
        !(1..=limit).contains(&self.reading())
    }

    /// Sets the bound to `size`, which was measured after the reading `before`, and what others have reported since.
    pub(super) fn reset(&self, size: u64, before: u64) {
        let size = size.saturating_add(self.reading().saturating_sub(before));
        let file = layout::open_shared(&self.store, &self.path(), OpenOptions::new().write(true));
        // If it fails, the store is only measured again sooner.
        let _ = file.and_then(|file| file.set_len((size / BLOCK).max(1)));
    }
}
