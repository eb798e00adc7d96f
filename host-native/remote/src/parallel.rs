//! Threads for work that waits on the network, where the number of cores is no guide.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;

/// Calls `work` on each item, `width` at a time, in no order. After a failure no more are begun.
pub fn map<T: Sync, R: Send>(
    width: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let taken = std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)));
        let done: Result<Vec<R>> = taken.map(&work).collect();
        done.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))
    };
    std::thread::scope(|scope| {
        // If no thread can be created, the current thread does all the work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
        let others: Vec<_> = (1..width.min(items.len())).filter_map(spawn).collect();
        let mut all = worker()?;
        for other in others {
            all.extend(other.join().expect("a worker does not panic")?);
        }
        Ok(all)
    })
}
