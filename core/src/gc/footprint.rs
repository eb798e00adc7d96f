//! Shares the limit out among all that a store keeps on a disk, of which the entries' own bytes are only a part.

use super::Usage;

/// An empty store's folders and index take a fifth of this, so a lower limit applies only to the entries' own bytes.
const LEAST_LIMIT: u64 = 1_000_000;

/// The room that a store takes on the disk, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Footprint {
    /// What eviction frees: records and blobs in whole blocks, their folders, and the index.
    pub entries: u64,
    pub hints: u64,
    pub journal: u64,
    /// Locks, temporary files, and whatever others have left.
    pub rest: u64,
}

/// The room that a store may take, and the part of it that each kind of file keeps when it is full.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    pub limit: u64,
    /// A store that takes more than this is full.
    full: u64,
}

/// What a full store can give its entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Room {
    pub limit: u64,
    /// What they take now.
    taken: u64,
}

impl Budget {
    pub fn new(max_size: u64) -> Self {
        let limit = max_size.max(LEAST_LIMIT);
        Self { limit, full: limit }
    }

    /// Counts a store that is nearly full as full, since it would soon have to be measured again.
    pub fn with_margin(self) -> Self {
        Self {
            full: self.limit - self.limit / 50,
            ..self
        }
    }

    pub fn hints(self) -> u64 {
        self.limit / 5
    }

    /// For the log of one build, which is a hint.
    pub fn build_log(self) -> u64 {
        self.hints() / 2
    }

    /// For the journal, and for each of the index's tables that outlive entries.
    pub fn history(self) -> u64 {
        self.limit / 32
    }

    /// What counts against the limit. Files that we cannot remove must not keep every entry out.
    fn counted(self, footprint: Footprint) -> u64 {
        let Footprint {
            entries,
            hints,
            journal,
            rest,
        } = footprint;
        entries
            .saturating_add(hints)
            .saturating_add(journal)
            .saturating_add(rest.min(self.limit / 2))
    }

    /// `None` unless the store is full.
    pub fn room(self, footprint: Footprint) -> Option<Room> {
        let excess = self
            .counted(footprint)
            .checked_sub(self.full)
            .filter(|&excess| excess > 0)?;
        Some(Room {
            limit: footprint.entries.saturating_sub(excess),
            taken: footprint.entries,
        })
    }

    /// What to count the store's growth from. One that had to stay over its limit is measured again after 5% of the limit.
    pub fn baseline(self, footprint: Footprint) -> u64 {
        match self.counted(footprint) {
            counted if counted <= self.limit => counted,
            _ => self.limit - self.limit / 20,
        }
    }
}

impl Room {
    /// `usage` in bytes of the disk. Each file bears an equal part of what the entries take beyond their own bytes.
    ///
    /// `files` has, for each entry, the number of files in its `record_size`.
    pub fn on_disk(self, usage: &Usage, files: &[u32]) -> Usage {
        let count =
            files.iter().map(|&files| u64::from(files)).sum::<u64>() + usage.blobs.len() as u64;
        let beyond = self.taken.saturating_sub(super::size_without(usage, &[]));
        let each = beyond.div_ceil(count.max(1));
        let mut usage = usage.clone();
        for (entry, &files) in usage.entries.iter_mut().zip(files) {
            entry.record_size = entry
                .record_size
                .saturating_add(each.saturating_mul(files.into()));
        }
        for size in &mut usage.blobs {
            *size = size.saturating_add(each);
        }
        usage
    }
}
