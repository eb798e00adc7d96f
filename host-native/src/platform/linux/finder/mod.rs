//! The library that finds a build's steps. `preload.c` is its source.
#![allow(unsafe_code)]

mod mailbox;

use std::ffi::{CString, c_char, c_int};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{MemfdFlags, StatVfsMountFlags, fstatvfs, memfd_create};

pub(crate) use self::mailbox::Mailbox;

pub(crate) const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

const SHELL: &str = "/bin/sh";

unsafe extern "C" {
    fn autocache_can_preload(path: *const c_char) -> c_int;
    fn autocache_gains_privileges(path: *const c_char) -> c_int;
}

pub(crate) fn can_preload_into(program: &Path) -> bool {
    // SAFETY: the function only reads the C string that it is given.
    CString::new(program.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { autocache_can_preload(path.as_ptr()) != 0 })
}

/// Whether the system would run `program` with another user, another group or capabilities.
pub(crate) fn gains_privileges(program: &Path) -> bool {
    // SAFETY: the function only reads the C string that it is given.
    CString::new(program.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { autocache_gains_privileges(path.as_ptr()) != 0 })
}

/// A path by which `LD_PRELOAD` can name the copy of the library at `library`.
pub(crate) fn preloadable(library: &Path) -> io::Result<PathBuf> {
    let file = File::open(library)?;
    if fstatvfs(&file)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other(
            "the cache folder's file system does not allow programs to be loaded",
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
            true => keep_open(file),
            false => library.into(),
        },
    )
}

/// The path of a copy of the library that lasts as long as this process.
pub(crate) fn copy_in_memory() -> io::Result<PathBuf> {
    let mut file = File::from(memfd_create("autocache", MemfdFlags::CLOEXEC)?);
    file.write_all(LIBRARY)?;
    Ok(keep_open(file))
}

/// A path by which other processes can open `file` until this one ends.
fn keep_open(file: File) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.into_raw_fd()).into()
}

/// Tells this system from another that uses the same store.
pub(crate) fn system_name() -> String {
    let shell = std::fs::metadata(SHELL).map(|shell| (shell.len(), shell.mtime()));
    format!("{:?}", shell.ok())
}

/// Fails if the library keeps a program from starting, as it does where the C library is older than the one it was built with.
pub(crate) fn try_out(library: &Path) -> io::Result<()> {
    if !can_preload_into(SHELL.as_ref()) {
        return Ok(());
    }
    let (reader, writer) = io::pipe()?;
    let mut shell = Command::new(SHELL)
        .args(["-c", ":"])
        .env_clear()
        .env("LD_PRELOAD", library)
        .stderr(writer)
        .spawn()?;
    let complaint = io::read_to_string(reader);
    // There is no status if our caller ignores `SIGCHLD`.
    let _ = shell.wait();
    match complaint?.lines().next() {
        Some(line) => Err(io::Error::other(line.to_owned())),
        None => Ok(()),
    }
}
