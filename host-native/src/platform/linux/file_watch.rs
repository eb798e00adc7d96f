//! Notices that any process reads a file.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::descriptors;

pub(super) const STDIN: &str = "/proc/self/fd/0";

pub(in crate::platform) struct FileWatch(Option<OwnedFd>);

impl FileWatch {
    /// Detects reads of a regular file on standard input that do not move its offset, as when the step reopens `/dev/stdin`.
    pub(in crate::platform) fn start() -> io::Result<Self> {
        Self::of(STDIN, WatchFlags::ACCESS | WatchFlags::OPEN)
    }

    pub(super) fn of(path: &str, uses: WatchFlags) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC)?;
        inotify::add_watch(&events, path, uses)?;
        Ok(Self(Some(events)))
    }

    pub(in crate::platform) fn saw_a_read(&self) -> bool {
        self.0.as_ref().map(rustix::io::ioctl_fionread) != Some(Ok(0))
    }
}

impl Drop for FileWatch {
    /// The last close of an inotify descriptor sleeps for about 10 ms, even in a process that is exiting. So the descriptor is
    /// left in the queue of a socket that only its own queue keeps open, which the kernel collects in the background.
    fn drop(&mut self) {
        if let (Ok((near, far)), Some(events)) = (UnixStream::pair(), self.0.take()) {
            // If this fails, closing is only slower.
            let _ = descriptors::send(&near, 0, &[events.as_fd(), far.as_fd()]);
        }
    }
}
