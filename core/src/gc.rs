//! Which entries to evict.

use std::sync::Arc;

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

/// What wins when recent entries alone are over the limit.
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

/// The order in which entries are evicted. How many go, and the sparing of recent ones, stay as they are.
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
        size = size.saturating_add(entry.record_size);
        for &blob in &entry.blobs {
            let Some(count) = references.get_mut(blob as usize) else {
                continue;
            };
            *count += 1;
            size = size.saturating_add(if *count == 1 {
                usage.blobs[blob as usize]
            } else {
                0
            });
        }
    }
    let mut plan = GcPlan {
        evict: Vec::new(),
        size_before: size,
        size_after: size,
    };
    if size <= limits.max_size {
        return plan;
    }
    let mut order: Vec<(i64, i64, u32)> = usage
        .entries
        .iter()
        .zip(0..)
        .map(|(entry, index)| (policy.worth(entry), entry.last_used, index))
        .collect();
    order.sort_unstable();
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
                let freed = release(
                    &usage.entries[index as usize],
                    &usage.blobs,
                    &mut references,
                );
                plan.size_after = plan.size_after.saturating_sub(freed);
            }
        }
    }
    plan
}

/// The bytes that evicting `entry` frees: a shared blob goes only with its last entry.
fn release(entry: &GcEntry, sizes: &[u64], references: &mut [u32]) -> u64 {
    entry.blobs.iter().fold(entry.record_size, |freed, &blob| {
        let Some(count) = references.get_mut(blob as usize) else {
            return freed;
        };
        *count -= 1;
        freed.saturating_add(if *count == 0 { sizes[blob as usize] } else { 0 })
    })
}
