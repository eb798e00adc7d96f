//! Survives the truncation of a file that is mapped into memory, as SQLite maps `index.db-shm`.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// The size of a page, and the action that ours replaced.
static INSTALLED: OnceLock<(usize, libc::sigaction)> = OnceLock::new();

/// While `work` runs, this thread reads zeros from a mapped page that was truncated away, instead of dying by `SIGBUS`.
pub(crate) fn surviving_truncation<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid `sigaction`, and the handler makes only system calls.
    INSTALLED.get_or_init(|| unsafe {
        let (mut ours, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &ours, &mut old);
        (libc::sysconf(libc::_SC_PAGESIZE) as usize, old)
    });
    let was_guarded = IS_GUARDED.replace(true);
    let value = work();
    IS_GUARDED.set(was_guarded);
    value
}

/// The instruction that faulted runs again when this returns.
extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    let Some((page, old)) = INSTALLED.get() else {
        return;
    };
    // SAFETY: a handler installed with SA_SIGINFO is given a valid `info`. The page that is replaced has lost its
    // bytes already, and SQLite expects other processes to change them.
    unsafe {
        let is_remapped = IS_GUARDED.get()
            && (*info).si_code == libc::BUS_ADRERR
            && libc::mmap(
                (*info).si_addr().map_addr(|address| address & !(page - 1)),
                *page,
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON,
                -1,
                0,
            ) != libc::MAP_FAILED;
        if !is_remapped {
            libc::sigaction(signal, old, std::ptr::null_mut());
        }
    }
}
