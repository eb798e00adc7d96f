//! Looking into a thread that waits for the tracer's answer.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::platform::system::unseen;

/// The kernel's `PATH_MAX`, and a size that divides every page size.
const PATH_MAX: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Tracee(pub(super) u32);

impl Tracee {
    /// It is empty for a thread that has gone.
    pub(super) fn executable(self) -> std::path::PathBuf {
        std::fs::read_link(format!("/proc/{}/exe", self.0)).unwrap_or_default()
    }

    /// Its name and its arguments, with a NUL between them. It is empty for a thread that has gone.
    pub(super) fn command_line(self) -> Vec<u8> {
        let mut line = self.read_file("cmdline").unwrap_or_default();
        line.pop_if(|last| *last == 0);
        line
    }

    pub(super) fn umask(self) -> Option<u32> {
        u32::from_str_radix(&self.field("status", "Umask")?, 8).ok()
    }

    /// The process that its `kill` of `target` is for. For a group, the leader counts. `timeout` leads a group of its own, and
    /// signals that.
    pub(super) fn addressee(self, target: libc::pid_t) -> u32 {
        match target {
            0 => (self.field("status", "NSpgid"))
                .and_then(|group| group.parse().ok())
                .unwrap_or(1),
            _ => target.unsigned_abs(),
        }
    }

    /// Whether it has our user, our root folder and our namespaces.
    pub(super) fn has_our_view(self) -> bool {
        let credentials = |process: Self| {
            let names = ["Uid", "Gid", "Groups", "CapInh", "CapBnd", "CapAmb"];
            names.map(|name| process.field("status", name))
        };
        let surroundings = |process: Self| {
            let names =
                "root ns/cgroup ns/ipc ns/mnt ns/net ns/pid ns/time ns/user ns/uts".split(' ');
            let files =
                names.map(|name| std::fs::metadata(format!("/proc/{}/{name}", process.0)).ok());
            Vec::from_iter(files.map(|file| file.map(|file| (file.dev(), file.ino()))))
        };
        let us = Self(std::process::id());
        credentials(self) == credentials(us) && surroundings(self) == surroundings(us)
    }

    /// Fills `buffer`, or as much of it as is mapped.
    pub(super) fn read(self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (local, remote) = vectors(buffer.as_mut_ptr(), address, buffer.len());
        // SAFETY: the kernel writes at most `buffer.len()` bytes, into `buffer`.
        let count = unsafe {
            libc::syscall(
                libc::SYS_process_vm_readv,
                unseen::first(self.0 as i32),
                &local,
                1_usize,
                &remote,
                1_usize,
                0_usize,
            )
        };
        usize::try_from(count).map_err(|_| io::Error::last_os_error())
    }

    /// The bytes up to a NUL. One that is too long for the kernel reads as `ENAMETOOLONG`.
    pub(super) fn read_text(self, address: u64) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            // Most paths are short, and the next page may not be mapped.
            let (start, next) = (text.len(), address.wrapping_add(text.len() as u64));
            text.resize(start + (PATH_MAX - next as usize % PATH_MAX).min(256), 0);
            self.read(next, &mut text[start..])?;
            if let Some(end) = memchr::memchr(0, &text[start..]) {
                text.truncate(start + end);
                return Ok(text);
            }
        }
        Err(io::Error::from_raw_os_error(libc::ENAMETOOLONG))
    }

    /// Overwrites its memory at `address`.
    pub(super) fn write(self, address: u64, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let bytes = bytes.as_ref();
        let (local, remote) = vectors(bytes.as_ptr().cast_mut(), address, bytes.len());
        // SAFETY: in this process the kernel only reads `bytes`.
        match unsafe { libc::process_vm_writev(self.0 as i32, &local, 1, &remote, 1, 0) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    /// The first `N` 64-bit fields of the structure at `address`.
    pub(super) fn read_words<const N: usize>(self, address: u64) -> io::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    /// One of its files under `/proc`. These have no size, so `fs::read` would take them in many small pieces.
    fn read_file(self, name: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(PATH_MAX);
        let file = File::open(format!("/proc/{}/{name}", self.0))?;
        file.take(u64::MAX).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The value of a `Name: value` line in one of its files under `/proc`.
    pub(super) fn field(self, file: &str, name: &str) -> Option<String> {
        let text = self.read_file(file).ok()?;
        let text = String::from_utf8_lossy(&text);
        let mut values = text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        Some(values.next()?.trim().into())
    }

    /// A path by which we reach what it calls `path`.
    pub(super) fn resolve(self, path: &[u8]) -> PathBuf {
        PathBuf::from(self.descriptor_link(libc::AT_FDCWD)).join(OsStr::from_bytes(path))
    }

    /// The path under `/proc` of one of its descriptors, or of its current folder.
    pub(super) fn descriptor_link(self, descriptor: i32) -> String {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0),
            _ => format!("/proc/{}/fd/{descriptor}", self.0),
        }
    }
}

fn vectors(local: *mut u8, remote: u64, iov_len: usize) -> (libc::iovec, libc::iovec) {
    let vector = |iov_base| libc::iovec { iov_base, iov_len };
    (vector(local.cast()), vector(remote as *mut c_void))
}

/// This process's own descriptors that pass to the programs that it starts.
pub(super) fn inheritable_descriptors() -> io::Result<Vec<i32>> {
    let entries = std::fs::read_dir("/proc/self/fd")?.flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    // SAFETY: this only asks for flags, and a number that is not open gives an error.
    let survives_exec = |&number: &i32| unsafe { libc::fcntl(number, libc::F_GETFD) == 0 };
    Ok(numbers.filter(survives_exec).collect())
}

/// Fails with the cause if this process cannot read its children's state and memory.
pub(super) fn look_into_children() -> Result<(), &'static str> {
    let (us, byte) = (std::process::id(), 0u8);
    let shown = std::fs::read_link("/proc/self").map_err(|_| "/proc is not mounted")?;
    if shown.as_os_str() != us.to_string().as_str() {
        return Err("/proc belongs to another process namespace");
    }
    let yama = std::fs::read("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if yama.starts_with(b"3") || (yama.starts_with(b"2") && !rustix::process::geteuid().is_root()) {
        return Err("kernel.yama.ptrace_scope forbids reading a child's memory");
    }
    let read = Tracee(us).read(&raw const byte as u64, &mut [0]);
    read.map(drop).map_err(|_| "process_vm_readv is refused")
}
