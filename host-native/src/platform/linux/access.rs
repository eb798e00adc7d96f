//! Who may use a file, and who is using it.

use std::os::fd::AsRawFd;
use std::path::Path;

use autocache_core::base::Access;
use autocache_core::check::LINUX_NETWORK;

pub(crate) fn permits(path: &Path, access: Access) -> bool {
    let mode = match access {
        Access::Read => libc::R_OK,
        Access::Write => libc::W_OK,
        Access::Execute => libc::X_OK,
    };
    crate::platform::unix::files::may_access(path, mode)
}

/// Whether some process has the file open for writing. The kernel then refuses a read lease on it.
#[allow(unsafe_code)]
pub(crate) fn has_writer(path: &Path) -> bool {
    /// From fcntl.h. The libc crate lacks it.
    const F_SETSIG: libc::c_int = 10;
    let Ok((file, _)) = crate::platform::open_regular(path) else {
        return false;
    };
    // SAFETY: both calls take an open descriptor and a number.
    let is_leased = unsafe {
        // A writer that comes before `file` is closed makes the kernel signal us. This signal does nothing by default.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    // A network file system refuses a lease in the same way when its server has not delegated the file.
    let is_network = || {
        rustix::fs::fstatfs(&file)
            .is_ok_and(|system| LINUX_NETWORK.contains(&(system.f_type as u32)))
    };
    !is_leased
        && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
        && !is_network()
}
