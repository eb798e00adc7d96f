//! Keeps bytes in this process's memory, where its user's other processes can read them with a handle.

use std::fs::File;
use std::io::{self, Read};

/// Returns a handle that works until this process ends. No child inherits a descriptor.
#[cfg(feature = "command")]
pub(crate) fn keep(bytes: Vec<u8>) -> io::Result<String> {
    use std::io::Write;
    use std::os::fd::IntoRawFd;

    use rustix::fs::{MemfdFlags, memfd_create};

    let name = format!("{:016x}", fastrand::u64(..));
    let mut file = File::from(memfd_create(&name, MemfdFlags::CLOEXEC)?);
    file.write_all(&bytes)?;
    Ok(format!(
        "{}:{}:{name}",
        std::process::id(),
        file.into_raw_fd()
    ))
}

pub(crate) fn read(handle: &str) -> io::Result<Vec<u8>> {
    let [process, descriptor, name] = Vec::from_iter(handle.split(':'))[..] else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let link = format!("/proc/{process}/fd/{descriptor}");
    // Another process may have that id by now, or in this container.
    if std::fs::read_link(&link)?.as_os_str() != &*format!("/memfd:{name} (deleted)") {
        return Err(io::ErrorKind::NotFound.into());
    }
    let mut bytes = Vec::new();
    File::open(link)?.read_to_end(&mut bytes).map(|_| bytes)
}

/// Removes a variable, also from what `/proc` and `ps` show of this process.
///
/// # Safety
///
/// No other thread may be running, and the variable has to be one that the process started with.
#[cfg(feature = "command")]
#[allow(unsafe_code)]
pub(crate) unsafe fn erase_variable(name: &str) {
    let text = std::ffi::CString::new(name).unwrap_or_default();
    // SAFETY: the value is a C string on this process's first stack, which may be written and which nothing has borrowed.
    unsafe {
        let value = libc::getenv(text.as_ptr());
        if !value.is_null() {
            value.write_bytes(0, libc::strlen(value));
        }
        std::env::remove_var(name);
    }
}
