//! The eviction plan.

use std::collections::BTreeSet;

use autocache_core::gc::{
    self, GcEntry, GcPolicy, LeastRecentlyUsed, Limits, RECENT, Recent, Usage,
};
use proptest::prelude::*;

const NOW: i64 = 10 * RECENT;

fn entry(last_used: i64, blobs: impl IntoIterator<Item = u32>) -> GcEntry {
    let mut entry = GcEntry::default();
    (entry.last_used, entry.blobs) = (last_used, blobs.into_iter().collect());
    entry
}

/// 110 entries of one byte, oldest first, of which the first `old` are not recent.
fn evicted(old: u32, max_size: u64, recent: Recent, policy: &dyn GcPolicy) -> Vec<u32> {
    let entries = (0..110)
        .map(|n| entry(if n < old { 0 } else { NOW - 1000 } + i64::from(n), [n]))
        .collect();
    gc::plan(
        &Usage {
            entries,
            blobs: vec![1; 110],
        },
        &Limits {
            max_size,
            recent,
            now: NOW,
        },
        policy,
    )
    .evict
}

#[test]
fn old_entries_go_to_80_percent_and_recent_ones_only_if_they_must() {
    for (old, max_size, recent, count) in [
        (110, 110, Recent::Yield, 0),
        (110, 100, Recent::Yield, 30),
        (12, 100, Recent::Yield, 12),
        (5, 100, Recent::Yield, 15),
        (5, 100, Recent::Protected, 5),
    ] {
        assert_eq!(
            evicted(old, max_size, recent, &LeastRecentlyUsed),
            (0..count).collect::<Vec<_>>(),
            "{old} old"
        );
    }
}

#[test]
fn a_policy_chooses_the_order_but_recent_entries_still_go_last() {
    struct NewestFirst;
    impl GcPolicy for NewestFirst {
        fn worth(&self, entry: &GcEntry) -> i64 {
            -entry.last_used
        }
    }
    assert_eq!(
        evicted(50, 100, Recent::Yield, &NewestFirst),
        (20..50).rev().collect::<Vec<_>>()
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn shared_blobs_count_once_and_the_limit_is_kept(
        entries in prop::collection::vec((0..NOW, prop::collection::btree_set(0..8u32, 0..4)), 0..12),
        blobs in prop::collection::vec(0..100u64, 8),
        max_size in 0..400u64,
    ) {
        let usage = Usage { entries: entries.iter().map(|(used, blobs)| entry(*used, blobs.clone())).collect(), blobs };
        let size_without = |gone: &[u32]| {
            let left = entries.iter().zip(0..).filter(|(_, index)| !gone.contains(index));
            left.flat_map(|((_, blobs), _)| blobs).collect::<BTreeSet<_>>().into_iter().map(|&blob| usage.blobs[blob as usize]).sum::<u64>()
        };
        let plan = gc::plan(&usage, &Limits { max_size, recent: Recent::Yield, now: NOW }, &LeastRecentlyUsed);
        prop_assert_eq!((plan.size_before, plan.size_after), (size_without(&[]), size_without(&plan.evict)));
        prop_assert!(plan.size_after <= max_size);
        prop_assert_eq!(plan.evict.is_empty(), plan.size_before <= max_size);
    }
}
