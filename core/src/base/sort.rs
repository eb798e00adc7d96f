//! Sorting, for code that the WebAssembly component holds.

use std::collections::BinaryHeap;

/// The standard library's sort is 4 KB of code for each type, which a page has to download. A heap needs a tenth of that.
pub(crate) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    if cfg!(target_family = "wasm") {
        return BinaryHeap::from(items).into_sorted_vec();
    }
    items.sort_unstable();
    items
}
