//! The shared memory through which a build's processes send lines to its first process. `mailbox.h` has its layout.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::platform::shared::LONGEST_LINE;

unsafe extern "C" {
    safe fn autocache_mailbox_size() -> usize;
    fn autocache_open_mailbox(path: *const c_char, id: *const c_char) -> *mut c_void;
    fn autocache_send_line(mailbox: *mut c_void, line: *const c_char);
    fn autocache_receive_line(mailbox: *mut c_void, line: *mut c_char) -> c_int;
}

/// It stays mapped until the process ends.
pub(crate) struct Mailbox(NonNull<c_void>);

// SAFETY: the memory is never unmapped, and its slots change hands by atomic operations.
unsafe impl Send for Mailbox {}

impl Mailbox {
    /// Makes the mailbox of the build `id`. Other processes can open it by the returned path until this one ends.
    pub(crate) fn create(id: &str) -> io::Result<(Self, PathBuf)> {
        let mut file = File::from(memfd_create("autocache", MemfdFlags::CLOEXEC)?);
        file.set_len(autocache_mailbox_size() as u64)?;
        file.write_all(id.as_bytes())?;
        let path = super::keep_open(file);
        Ok((Self::open(&path, id).ok_or(io::ErrorKind::NotFound)?, path))
    }

    pub(crate) fn open(path: &Path, id: &str) -> Option<Self> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        let id = CString::new(id).ok()?;
        // SAFETY: the function only reads the two C strings.
        NonNull::new(unsafe { autocache_open_mailbox(path.as_ptr(), id.as_ptr()) }).map(Self)
    }

    /// The line is lost if it is too long, or if the mailbox is full.
    pub(crate) fn send(&self, line: &[u8]) {
        if let Ok(line) = CString::new(line) {
            // SAFETY: the pointer is to a mailbox, and the function only reads the C string.
            unsafe { autocache_send_line(self.0.as_ptr(), line.as_ptr()) };
        }
    }

    pub(crate) fn receive(&mut self) -> Option<Vec<u8>> {
        // The extra byte ends a line that a process has overwritten.
        let mut line = [0_u8; LONGEST_LINE + 1];
        // SAFETY: the pointer is to a mailbox, and the function writes `LONGEST_LINE` bytes.
        let has_line = unsafe { autocache_receive_line(self.0.as_ptr(), line.as_mut_ptr().cast()) };
        let line = CStr::from_bytes_until_nul(&line).ok();
        line.filter(|_| has_line != 0)
            .map(|line| line.to_bytes().into())
    }
}
