//! Lets an `autocache` inside a traced step make its most frequent calls without waiting for that step's tracer.

use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::platform::shared::UNSEEN_MARK;

static IS_ON: AtomicBool = AtomicBool::new(false);

#[cfg(all(feature = "command", has_tracer))]
pub(in crate::platform) fn set(is_on: bool) {
    IS_ON.store(is_on, Relaxed);
}

/// Whether the tracer of the step around this process has stopped following it.
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// The first argument of a call, for one that is an `int`.
pub(in crate::platform) fn first(argument: c_int) -> c_long {
    let mark = if is_on() { UNSEEN_MARK } else { 0 };
    (u64::from(mark) << 32 | u64::from(argument as u32)) as c_long
}
