//! Linux.

pub(super) mod access;
pub(super) mod activity;
#[cfg(feature = "command")]
pub(super) mod descriptors;
#[cfg(feature = "command")]
mod file_watch;
#[cfg(feature = "command")]
pub(crate) mod machine;
#[cfg(feature = "command")]
pub(super) mod process;
#[cfg(feature = "command")]
pub(super) mod terminal;
#[cfg(all(feature = "command", has_tracer))]
pub(super) mod unseen;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use autocache_core::base::Stat;
use autocache_core::check::FileSystem;
use cap_std::fs::Dir;
use rustix::fs::{AtFlags, Mode, OFlags, StatVfsMountFlags, Statx, StatxFlags, StatxTimestamp};
use rustix::path::Arg;

pub(super) use self::activity::parent_of;
#[cfg(all(feature = "command", has_tracer))]
use self::unseen::statx;
use super::unix::files::{kind, timestamp};

#[allow(unsafe_code)]
pub(super) fn stat(folder: &OwnedFd, path: &[u8], flags: AtFlags) -> io::Result<Stat> {
    let (flags, fields) = (
        flags | AtFlags::NO_AUTOMOUNT,
        StatxFlags::BASIC_STATS | StatxFlags::BTIME,
    );
    let mut stat = MaybeUninit::<Statx>::uninit();
    // SAFETY: the path is a C string, and the kernel fills the whole structure if the call succeeds.
    let stat = path.into_with_c_str(|path| unsafe {
        let (flags, status) = (flags.bits() as _, stat.as_mut_ptr().cast());
        match statx(
            folder.as_raw_fd(),
            path.as_ptr(),
            flags,
            fields.bits(),
            status,
        ) {
            0 => Ok(Ok(stat.assume_init())),
            _ => Ok(Err(io::Error::last_os_error())),
        }
    })??;
    Ok(from_statx(&stat))
}

/// Not every C library has this function.
#[cfg(not(all(feature = "command", has_tracer)))]
#[allow(unsafe_code)]
unsafe fn statx(
    folder: libc::c_int,
    path: *const libc::c_char,
    flags: libc::c_int,
    wanted: libc::c_uint,
    status: *mut libc::c_void,
) -> libc::c_long {
    // SAFETY: the caller passes a C string, and room for the whole structure.
    unsafe { libc::syscall(libc::SYS_statx, folder, path, flags, wanted, status) }
}

pub(super) fn from_statx(stat: &Statx) -> Stat {
    let has = |field: StatxFlags| stat.stx_mask & field.bits() != 0;
    let time = |time: StatxTimestamp| timestamp(time.tv_sec, time.tv_nsec.into());
    Stat {
        kind: kind(stat.stx_mode.into()),
        mode: u32::from(stat.stx_mode) & 0o7777,
        size: stat.stx_size,
        mtime: time(stat.stx_mtime),
        ctime: has(StatxFlags::CTIME).then(|| time(stat.stx_ctime)),
        birth: has(StatxFlags::BTIME).then(|| time(stat.stx_btime)),
        inode: has(StatxFlags::INO).then_some(stat.stx_ino),
        device: Some(rustix::fs::makedev(stat.stx_dev_major, stat.stx_dev_minor)),
        is_reliable: true,
    }
}

/// Calls `call` with a name for the absolute `path` that the kernel accepts, however long the path is.
pub(crate) fn by_short_name<T>(
    path: &Path,
    call: &dyn Fn(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let bytes = path.as_os_str().as_bytes();
    let start = bytes.get(..libc::PATH_MAX as usize);
    let Some(end) = start.and_then(|start| memchr::memrchr(b'/', start)) else {
        return call(path);
    };
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::open(&bytes[..end], flags, Mode::empty())?;
    let link = format!("/proc/self/fd/{}", folder.as_raw_fd());
    if link.len() >= end {
        return call(path);
    }
    let short = [link.as_bytes(), &bytes[end..]].concat();
    by_short_name(Path::new(OsStr::from_bytes(&short)), call)
}

/// The kind of file system that holds `path`, which is on `device`.
pub(crate) fn file_system(path: &Path, device: u64) -> io::Result<FileSystem> {
    let found = rustix::fs::statfs(path)?;
    let flags = StatVfsMountFlags::from_bits_retain(found.f_flags as u64);
    Ok(FileSystem::of_linux(
        found.f_type as u32,
        flags.contains(StatVfsMountFlags::RDONLY),
        rustix::fs::major(device),
    ))
}

/// What tells this machine from the others, if `folder` is on a file system that they may have mounted too.
pub(crate) fn machine_on_network(folder: &Path) -> Option<Vec<u8>> {
    let kind = rustix::fs::statfs(folder).ok()?.f_type as u32;
    autocache_core::check::LINUX_NETWORK
        .contains(&kind)
        .then(|| {
            let id = std::fs::read("/etc/machine-id").unwrap_or_default();
            [&id, rustix::system::uname().nodename().to_bytes()].concat()
        })
}

/// Tells apart the containers that share a store, in each of which a process id means another process.
pub(crate) fn process_namespace() -> Option<u64> {
    Some(rustix::fs::stat("/proc/self/ns/pid").ok()?.st_ino)
}

/// Creates `name` in `folder` with `create`. Returns true if it could be made a reflink of `source`; otherwise it is empty.
pub(crate) fn clone_or_create(
    source: &File,
    _folder: &Dir,
    _name: &str,
    create: impl FnOnce() -> io::Result<File>,
) -> io::Result<(File, bool)> {
    let file = create()?;
    let cloned = rustix::fs::ioctl_ficlone(&file, source).is_ok();
    Ok((file, cloned))
}
