//! The library that finds a build's steps. `preload.c` is its source.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, fstatvfs};

pub(crate) const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

unsafe extern "C" {
    fn autocache_can_preload(path: *const c_char) -> c_int;
}

pub(crate) fn can_preload_into(program: &Path) -> bool {
    // SAFETY: the function only reads the C string that it is given.
    CString::new(program.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { autocache_can_preload(path.as_ptr()) != 0 })
}

/// A path by which `LD_PRELOAD` can name the copy of the library at `library`.
pub(crate) fn preloadable(library: &Path) -> io::Result<PathBuf> {
    let file = File::open(library)?;
    if fstatvfs(&file)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other(
            "the store's file system does not allow programs",
        ));
    }
    // The loader splits the variable at the first two of these, and expands the third.
    Ok(
        match library
            .as_os_str()
            .as_bytes()
            .iter()
            .any(|byte| b" :$".contains(byte))
        {
            true => format!("/proc/{}/fd/{}", std::process::id(), file.into_raw_fd()).into(),
            false => library.into(),
        },
    )
}
