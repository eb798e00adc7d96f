//! Which entries to evict.

mod footprint;

use std::sync::Arc;

use crate::base::sorted;

pub use footprint::{Budget, Footprint, Room};

const DAY: i64 = 24 * 60 * 60 * 1_000_000_000;
/// Entries used within this time are recent.
pub const RECENT: i64 = 7 * DAY;

/// One entry, as a [`GcPolicy`] sees it. Times are nanoseconds since the Unix epoch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GcEntry {
    /// Its type, as `autocache list` shows it.
    pub kind: Arc<str>,
    /// When it was stored.
    pub created: i64,
    /// When it was last stored or hit.
    pub last_used: i64,
    /// How often it was hit.
    pub uses: u64,
    /// How long its step took, in nanoseconds.
    pub duration: u64,
    /// Its record and blobs together, in bytes. Other entries may share the blobs.
    pub size: u64,
    /// The bytes of its record, and of any blob of its own that `blobs` leaves out.
    #[doc(hidden)]
    pub record_size: u64,
    /// Positions in [`Usage::blobs`], each once.
    #[doc(hidden)]
    pub blobs: Vec<u32>,
}

/// Everything in a store.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: Vec<GcEntry>,
    /// The size of each blob.
    pub blobs: Vec<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub max_size: u64,
    pub recent: Recent,
    pub now: i64,
}

/// Whether recent entries are evicted when they alone are over the limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recent {
    Yield,
    Protected,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GcPlan {
    /// Positions in [`Usage::entries`], in the order of eviction.
    pub evict: Vec<u32>,
    pub size_before: u64,
    pub size_after: u64,
}

/// The order in which entries are evicted. A policy does not change how many go, or that recent ones go last.
pub trait GcPolicy: Send + Sync {
    /// What keeping `entry` is worth. The lowest goes first, and among equals the least recently used.
    fn worth(&self, entry: &GcEntry) -> i64;
}

/// The default policy.
#[derive(Debug, Clone, Copy, Default)]
pub struct LeastRecentlyUsed;

impl GcPolicy for LeastRecentlyUsed {
    fn worth(&self, entry: &GcEntry) -> i64 {
        entry.last_used
    }
}

/// Plans nothing at or under the limit. Over it, entries that are not recent go, down to 80% of the
/// limit. If that is not enough to get under the limit, recent ones go too, down to 95%.
pub fn plan(usage: &Usage, limits: &Limits, policy: &dyn GcPolicy) -> GcPlan {
    let mut references = vec![0u32; usage.blobs.len()];
    let mut size: u64 = 0;
    for entry in &usage.entries {
        size = size.saturating_add(count_references(entry, &usage.blobs, &mut references, 1));
    }
    let mut plan = GcPlan {
        evict: Vec::new(),
        size_before: size,
        size_after: size,
    };
    if size <= limits.max_size {
        return plan;
    }
    let order = usage
        .entries
        .iter()
        .zip(0..)
        .map(|(entry, index)| (policy.worth(entry), entry.last_used, index));
    let order: Vec<(i64, i64, u32)> = sorted(order);
    let rounds: &[(bool, u128)] = if limits.recent == Recent::Yield {
        &[(false, 80), (true, 95)]
    } else {
        &[(false, 80)]
    };
    for &(recent, percent) in rounds {
        if plan.size_after <= limits.max_size {
            break;
        }
        let goal = (u128::from(limits.max_size) * percent / 100) as u64;
        for &(_, last_used, index) in &order {
            if plan.size_after <= goal {
                break;
            }
            if (limits.now.saturating_sub(last_used) < RECENT) == recent {
                plan.evict.push(index);
                let entry = &usage.entries[index as usize];
                let freed = count_references(entry, &usage.blobs, &mut references, -1);
                plan.size_after = plan.size_after.saturating_sub(freed);
            }
        }
    }
    plan
}

/// The bytes that are left once the entries at the positions `evict` have gone.
pub fn size_without(usage: &Usage, evict: &[u32]) -> u64 {
    let mut references = vec![0u32; usage.blobs.len()];
    let mut count = |entry, change| count_references(entry, &usage.blobs, &mut references, change);
    let size = usage
        .entries
        .iter()
        .fold(0u64, |size, entry| size.saturating_add(count(entry, 1)));
    evict.iter().fold(size, |size, &index| {
        size.saturating_sub(count(&usage.entries[index as usize], -1))
    })
}

/// Adds `entry` to the blobs' reference counts (`change` is 1) or removes it (-1), and returns the bytes
/// that this takes or frees. A shared blob counts only with the first entry to come and the last to go.
fn count_references(entry: &GcEntry, sizes: &[u64], references: &mut [u32], change: i32) -> u64 {
    entry.blobs.iter().fold(entry.record_size, |bytes, &blob| {
        let Some(count) = references.get_mut(blob as usize) else {
            return bytes;
        };
        let before = std::mem::replace(count, count.wrapping_add_signed(change));
        let is_alone = before == 0 || *count == 0;
        bytes.saturating_add(if is_alone { sizes[blob as usize] } else { 0 })
    })
}
