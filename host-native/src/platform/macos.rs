//! macOS.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use autocache_core::base::Stat;
use autocache_core::check::FileSystem;
use cap_std::fs::Dir;
use rustix::fs::{AtFlags, CloneFlags};

use super::unix::files::{kind, timestamp};

pub(super) fn stat(folder: &OwnedFd, path: &[u8], flags: AtFlags) -> io::Result<Stat> {
    let stat = rustix::fs::statat(folder, path, flags)?;
    Ok(Stat {
        kind: kind(stat.st_mode),
        mode: u32::from(stat.st_mode) & 0o7777,
        size: stat.st_size.cast_unsigned(),
        mtime: timestamp(stat.st_mtime, stat.st_mtime_nsec),
        ctime: Some(timestamp(stat.st_ctime, stat.st_ctime_nsec)),
        birth: Some(timestamp(stat.st_birthtime, stat.st_birthtime_nsec)),
        inode: Some(stat.st_ino),
        device: Some(stat.st_dev.cast_unsigned().into()),
        is_reliable: true,
    })
}

/// The kind of file system that holds `path`.
pub(crate) fn file_system(path: &Path, _device: u64) -> io::Result<FileSystem> {
    let name = rustix::fs::statfs(path)?
        .f_fstypename
        .map(|byte| byte as u8);
    Ok(FileSystem::of_macos(
        name.split(|&byte| byte == 0).next().unwrap_or_default(),
    ))
}

/// What tells this machine from the others, if `folder` is on a file system that they may have mounted too.
pub(crate) fn machine_on_network(folder: &Path) -> Option<Vec<u8>> {
    let is_local = rustix::fs::statfs(folder).ok()?.f_flags & libc::MNT_LOCAL as u32 != 0;
    (!is_local).then(|| rustix::system::uname().nodename().to_bytes().into())
}

/// Process ids mean the same to every process here.
pub(crate) fn process_namespace() -> Option<u64> {
    Some(0)
}

/// Creates `name` in `folder` as a clone of `source` and returns true, or else as the empty file that `create` makes.
pub(crate) fn clone_or_create(
    source: &File,
    folder: &Dir,
    name: &str,
    create: impl FnOnce() -> io::Result<File>,
) -> io::Result<(File, bool)> {
    if rustix::fs::fclonefileat(source, folder, name, CloneFlags::empty()).is_err() {
        return Ok((create()?, false));
    }
    // A clone comes with its source's times.
    let file = folder.open(name)?.into_std();
    file.set_modified(std::time::SystemTime::now())?;
    Ok((file, true))
}

#[allow(unsafe_code)]
pub(super) fn parent_of(pid: u32) -> Option<u32> {
    let mut info = std::mem::MaybeUninit::<libc::proc_bsdinfo>::uninit();
    let size = size_of::<libc::proc_bsdinfo>() as i32;
    // SAFETY: the buffer has the size that we pass, and is read only when the call has filled all of it.
    unsafe {
        let filled = libc::proc_pidinfo(
            pid.cast_signed(),
            libc::PROC_PIDTBSDINFO,
            0,
            info.as_mut_ptr().cast(),
            size,
        );
        (filled == size).then(|| info.assume_init().pbi_ppid)
    }
}

#[cfg(feature = "command")]
pub(super) mod process {
    use std::ffi::{c_char, c_int};
    use std::io;
    use std::os::fd::BorrowedFd;
    use std::process::Command;

    /// Rust's runtime changes the first, and we the second.
    pub(in crate::platform) const SIGNALS_THAT_WE_CHANGE: [c_int; 2] =
        [libc::SIGPIPE, libc::SIGCHLD];

    #[allow(unsafe_code)]
    pub(in crate::platform) fn is_signal_ignored(signal: c_int) -> bool {
        // SAFETY: all zeros is a valid `sigaction`, and the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        }
    }

    #[allow(unsafe_code)]
    pub(in crate::platform) fn ignore_signal(signal: c_int) {
        // SAFETY: ignoring a signal runs none of our code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }

    /// The address of the C library's pointer to the environment.
    #[allow(unsafe_code)]
    pub(in crate::platform) fn environment() -> *mut *mut *mut c_char {
        // SAFETY: the function only returns an address.
        unsafe { libc::_NSGetEnviron() }
    }

    /// macOS can neither kill a child with its parent nor hand orphans to it.
    pub(in crate::platform) fn tie_to_us(_command: &mut Command) {}
    pub(in crate::platform) use tie_to_us as die_with_us;

    pub(in crate::platform) fn is_from_terminal(info: &libc::siginfo_t) -> bool {
        info.si_pid == 0
    }

    /// `/dev/stdin` shares its offset with standard input here, so the offset shows every read.
    pub(in crate::platform) struct FileWatch;

    impl FileWatch {
        pub(in crate::platform) fn start() -> io::Result<Self> {
            Ok(Self)
        }

        pub(in crate::platform) fn saw_a_read(&self) -> bool {
            false
        }
    }

    /// A pipe cannot be watched here, so a step that has one for standard input is not stored.
    pub(in crate::platform) fn hold_one_piece(_pipe: BorrowedFd) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(in crate::platform) fn copy_unread(
        _from: BorrowedFd,
        _to: BorrowedFd,
        _most: usize,
    ) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
