//! Lets an `autocache` inside a traced step make its most frequent calls without waiting for that step's tracer.
//! `finder/own_calls.h` does the work.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_long, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::platform::shared::UNSEEN_MARK;

unsafe extern "C" {
    safe fn autocache_set_unseen(is_unseen: c_int);
    safe fn autocache_is_unseen() -> c_int;
    fn autocache_start_lookup(store: *const c_char);
    #[link_name = "autocache_statx"]
    pub(super) fn statx(
        folder: c_int,
        path: *const c_char,
        flags: c_int,
        wanted: c_uint,
        status: *mut c_void,
    ) -> c_int;
}

/// Says that nothing this process does is part of a step, until [`start_lookup`].
pub(crate) fn turn_on() {
    autocache_set_unseen(1);
}

/// Says that what it does outside the `store` is part of the step around it. Call it while no other thread uses a file.
pub(in crate::platform) fn start_lookup(store: &Path) {
    let store = CString::new(store.as_os_str().as_bytes()).unwrap_or_default();
    // SAFETY: the function only reads the C string.
    unsafe { autocache_start_lookup(store.as_ptr()) }
}

pub(crate) fn is_on() -> bool {
    autocache_is_unseen() != 0
}

/// The first argument of a call, for one that is an `int`.
pub(in crate::platform) fn first(argument: c_int) -> c_long {
    let mark = if is_on() { UNSEEN_MARK } else { 0 };
    (u64::from(mark) << 32 | u64::from(argument as u32)) as c_long
}
