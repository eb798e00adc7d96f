//! Paths, modes, links and owners.

use std::ffi::OsStr;
use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use autocache_core::base::{Kind, Links, Stat};
use cap_std::fs::Dir;
use rustix::fs::{Access, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};

use crate::platform::system;

pub(crate) fn path_to_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().to_vec()
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The current folder, with no link in it.
pub(crate) fn current_folder() -> io::Result<PathBuf> {
    std::env::current_dir()
}

/// An open folder, so that each `stat` in it need not resolve the folder's path again.
#[derive(Debug)]
pub(crate) struct Anchor(OwnedFd);

impl Anchor {
    const FLAGS: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, Self::FLAGS, Mode::empty())?))
    }

    pub(crate) fn open_under(&self, path: &[u8]) -> io::Result<Self> {
        let folder = rustix::fs::openat(&self.0, path, Self::FLAGS, Mode::empty())?;
        Ok(Self(folder))
    }

    pub(crate) fn stat(&self, path: &[u8], links: Links) -> io::Result<Stat> {
        match links {
            Links::Keep => system::stat(&self.0, path, AtFlags::SYMLINK_NOFOLLOW),
            Links::Follow => system::stat(&self.0, path, AtFlags::empty()),
        }
    }
}

pub(in crate::platform) fn kind(mode: rustix::fs::RawMode) -> Kind {
    match FileType::from_raw_mode(mode) {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

pub(in crate::platform) fn timestamp(seconds: i64, nanos: i64) -> i64 {
    seconds
        .saturating_mul(crate::clock::SECOND)
        .saturating_add(nanos)
}

pub(in crate::platform) fn open_without_blocking(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
}

/// It goes through the C library's function, which the command replaces so as not to wait for a tracer.
#[cfg(any(feature = "command", target_os = "linux"))]
#[allow(unsafe_code)]
pub(in crate::platform) fn may_access(path: &Path, how: libc::c_int) -> bool {
    // SAFETY: the function only reads the C string.
    let ask = |path: &std::ffi::CStr| Ok(unsafe { libc::access(path.as_ptr(), how) } == 0);
    rustix::path::Arg::into_with_c_str(path, ask) == Ok(true)
}

pub(crate) fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// `current` with its permission bits set to `mode`.
pub(crate) fn permissions(
    _current: impl FnOnce() -> io::Result<Metadata>,
    mode: u32,
) -> io::Result<Permissions> {
    Ok(Permissions::from_mode(mode))
}

/// Whether two paths lead to one file.
pub(crate) fn same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// How many hard links an open file has.
pub(crate) fn link_count(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.nlink())
}

pub(crate) fn symlink(target: &Path, folder: &Dir, name: &str) -> io::Result<()> {
    folder.symlink_contents(target, name)
}

/// Swaps two names in one step. Not every file system can.
pub(crate) fn exchange((from, one): (&Dir, &Path), (to, other): (&Dir, &Path)) -> io::Result<()> {
    rustix::fs::renameat_with(from, one, to, other, RenameFlags::EXCHANGE).map_err(Into::into)
}

/// Closes a program that was just written, so that running it cannot fail with `ETXTBSY`.
///
/// A child that another thread has forked holds our descriptor until it calls `exec`. A lock lasts as long as any copy of
/// the descriptor, so getting the lock again proves that all are closed.
pub(crate) fn close_program(file: File, reopen: impl FnOnce() -> io::Result<File>) {
    if file.try_lock().is_ok() {
        drop(file);
        // If locking fails, the program is still complete; only the rare `ETXTBSY` race remains.
        let _ = reopen().and_then(|file| file.lock_shared());
    }
}

/// Sets the modification time of a file that is open for reading.
pub(crate) fn touch(file: &File, _path: &Path, time: std::time::SystemTime) -> io::Result<()> {
    file.set_modified(time)
}

/// The room that a file takes, as `du` counts it.
pub(crate) fn disk_usage(metadata: &Metadata) -> u64 {
    metadata.blocks().saturating_mul(512)
}

/// How many hard links a file has.
pub(crate) fn names_of(metadata: &Metadata) -> u64 {
    metadata.nlink().max(1)
}

/// If we are root, gives the file or folder that we have just made at `path` to the owner of the folder that holds it.
///
/// That owner could swap names meanwhile, so this goes by descriptors, and follows no link of either kind.
pub(crate) fn give_to_folder_owner(path: &Path) {
    let give = || {
        let folder = path
            .parent()
            .filter(|folder| folder.metadata().is_ok_and(|it| it.uid() != 0))?;
        let folder = File::from(Anchor::open(folder).ok()?.0);
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let made = rustix::fs::openat(&folder, path.file_name()?, flags, Mode::empty()).ok()?;
        let (made, owner) = (File::from(made), folder.metadata().ok()?);
        made.metadata()
            .ok()
            .filter(|made| made.is_dir() || made.nlink() == 1)?;
        std::os::unix::fs::fchown(&made, Some(owner.uid()), Some(owner.gid())).ok()
    };
    static IS_ROOT: LazyLock<bool> = LazyLock::new(|| geteuid().is_root());
    if *IS_ROOT {
        // If it fails, the owner sets the file aside on meeting it.
        give();
    }
}

pub(crate) fn is_ours(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.uid() == geteuid().as_raw())
}

/// Whether `path` is another user's, and we may not read and write it.
pub(crate) fn shuts_us_out(path: &Path) -> bool {
    !is_ours(path)
        && rustix::fs::access(path, Access::READ_OK | Access::WRITE_OK) == Err(Errno::ACCESS)
}

/// Whether no process has the id `pid`.
pub(crate) fn has_ended(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
}

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    std::fs::remove_file(path)
}

/// Removes a file, even a read-only one, from the open `folder` at `_folder_path`.
pub(crate) fn remove_in(folder: &Dir, _folder_path: &Path, name: &str) -> io::Result<()> {
    folder.remove_file(name)
}

pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    std::fs::remove_dir_all(path)
}
