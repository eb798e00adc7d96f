//! The kernel's side of seccomp user notification: installing the filter, and answering calls.
//! Where there can be no listener, the same methods go through the [`relay`].
#![allow(unsafe_code)]

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::os::unix::thread::JoinHandleExt;
use std::process::Command;
use std::ptr;
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::relay::{self, Link};
use super::transport::{self, Transport};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP` (Linux 6.6): hand the processor straight to the other side.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// The flags of the message that carries the listener to the tracer. The filter lets it pass, since nobody could answer yet.
/// A local socket ignores all but the first, and no real sender has a use for this mix.
pub(super) const HANDOVER: SendFlags = SendFlags::NOSIGNAL
    .union(SendFlags::CONFIRM)
    .union(SendFlags::DONTROUTE)
    .union(SendFlags::EOR);

/// Whether another `autocache` is tracing this process.
pub(crate) fn is_watched() -> bool {
    // SAFETY: the name is a C string.
    unsafe {
        libc::syscall(
            libc::SYS_faccessat,
            crate::platform::shared::NO_FOLDER,
            c"autocache".as_ptr(),
            0,
        ) == 0
    }
}

/// Makes `command` install `program` and send its listener over `socket`, just before its `exec`.
/// If that is refused, one byte comes without a listener and the command runs unwatched.
pub(super) fn install(
    command: &mut Command,
    mut program: Vec<libc::sock_filter>,
    socket: UnixStream,
) {
    if let Ok(Transport::Relay { hidden }) = transport::chosen() {
        return relay::install(command, program, socket, hidden);
    }
    let hook = move || {
        let listener = load(&mut program);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        let rights = listener.as_ref().map(|listener| [listener.as_fd()]);
        if let Ok(rights) = &rights {
            control.push(SendAncillaryMessage::ScmRights(rights));
        }
        sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, HANDOVER)?;
        // Closing our copy before `exec` means that the step cannot wait on a dead tracer.
        drop(listener);
        Ok(())
    };
    // SAFETY: between fork and exec the hook only makes system calls; it takes no lock and
    // allocates nothing.
    unsafe { command.pre_exec(hook) };
}

/// Puts the calling thread under a filter, and returns its listener.
pub(super) fn load(program: &mut [libc::sock_filter]) -> io::Result<OwnedFd> {
    rustix::thread::set_no_new_privs(true)?;
    let program = libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_mut_ptr(),
    };
    let basic = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // The second flag, from Linux 5.19, keeps a signal from failing a call that we are looking at.
    for flags in [basic | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, basic] {
        // SAFETY: `program` points at `len` live instructions.
        let result = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &program,
            )
        };
        if result >= 0 {
            // SAFETY: the kernel has just made this descriptor for us.
            return Ok(unsafe { OwnedFd::from_raw_fd(result as i32) });
        }
    }
    Err(io::Error::last_os_error())
}

/// Lets [`interrupt`] reach the calling thread, whatever mask this process inherited.
pub(super) fn accept_interrupts() {
    let mut signals = MaybeUninit::uninit();
    // SAFETY: the set is filled in before it is read.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGURG);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, signals.as_ptr(), ptr::null_mut());
    }
}

/// Ends a thread's wait in [`Listener::take`], if it is waiting. The signal is one that does nothing by default.
pub(super) fn interrupt<T>(thread: &JoinHandle<T>) {
    extern "C" fn do_nothing(_signal: libc::c_int) {}
    // SAFETY: all zeroes is a valid `sigaction`, with no `SA_RESTART`, and the handler does nothing.
    // A thread that has not been joined has a valid id.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = do_nothing as *const () as usize;
        libc::sigaction(libc::SIGURG, &action, ptr::null_mut());
        libc::pthread_kill(thread.as_pthread_t() as _, libc::SIGURG);
    }
}

pub(super) enum Listener {
    Kernel(OwnedFd),
    Relayed(Link),
}

pub(super) enum Event {
    Call(libc::seccomp_notif),
    /// No process is left under the filter.
    Ended,
    Nothing,
}

/// What came from the child that `install` prepared.
pub(super) enum Handover {
    Listener(Listener),
    Refused,
    NeverStarted,
}

impl Listener {
    pub(super) fn receive(socket: &UnixStream) -> io::Result<Handover> {
        if transport::is_relayed() {
            return relay::receive(socket);
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let message = retry_on_intr(|| {
            recvmsg(
                socket,
                &mut [IoSliceMut::new(&mut [0])],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut rights) => rights.next(),
            _ => None,
        });
        let Some(descriptor) = descriptor else {
            return Ok(if message.bytes == 0 {
                Handover::NeverStarted
            } else {
                Handover::Refused
            });
        };
        // SAFETY: this request takes a plain integer. An older kernel refuses it and is slower.
        unsafe {
            libc::ioctl(
                descriptor.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                SYNC_WAKE_UP,
            )
        };
        Ok(Handover::Listener(Self::Kernel(descriptor)))
    }

    /// Waits for a call. `None` if it was taken back, or this thread was interrupted. Before Linux
    /// 6.11 the end of the last process does not end the wait.
    pub(super) fn take(&self) -> io::Result<Option<libc::seccomp_notif>> {
        let listener = match self {
            Self::Kernel(listener) => listener,
            Self::Relayed(link) => {
                return Ok(match link.take()? {
                    Event::Call(call) => Some(call),
                    Event::Ended | Event::Nothing => None,
                });
            }
        };
        // SAFETY: all zeroes is a valid `seccomp_notif`, and the one that the kernel asks for.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request's size is that of `call`, which the kernel fills.
        if unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &mut call,
            )
        } == 0
        {
            return Ok(Some(call));
        }
        let error = io::Error::last_os_error();
        match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::INTR) => Ok(None),
            _ => Err(error),
        }
    }

    /// Waits for a call or for the end. It takes one more system call than [`Self::take`].
    pub(super) fn next(&self, timeout: Option<&Timespec>) -> io::Result<Event> {
        let listener = match self {
            Self::Kernel(listener) => listener,
            Self::Relayed(link) => return link.next(timeout),
        };
        let mut waits = [PollFd::new(listener, PollFlags::IN)];
        retry_on_intr(|| poll(&mut waits, timeout))?;
        Ok(match waits[0].revents() {
            ready if ready.contains(PollFlags::HUP) => Event::Ended,
            ready if ready.contains(PollFlags::IN) => {
                self.take()?.map_or(Event::Nothing, Event::Call)
            }
            _ => Event::Nothing,
        })
    }

    /// Lets the kernel carry the call out.
    pub(super) fn resume(&self, id: u64) {
        self.send(id, None);
    }

    /// Gives the call a `result` without carrying it out. A negative one is an error's number.
    pub(super) fn reply(&self, id: u64, result: i64) {
        self.send(id, Some(result));
    }

    /// Gives the process that made a call a copy of `file`, and returns its descriptor there. It needs Linux 5.9.
    pub(super) fn give(&self, id: u64, file: &impl AsFd) -> io::Result<i64> {
        let listener = match self {
            Self::Kernel(listener) => listener,
            Self::Relayed(link) => return link.give(id, file.as_fd()),
        };
        let request = libc::seccomp_notif_addfd {
            id,
            flags: 0,
            srcfd: file.as_fd().as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: libc::O_CLOEXEC as u32,
        };
        // SAFETY: the request's size is that of `request`, which the kernel only reads.
        match unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ADDFD,
                &request,
            )
        } {
            -1 => Err(io::Error::last_os_error()),
            number => Ok(number.into()),
        }
    }

    fn send(&self, id: u64, result: Option<i64>) {
        let listener = match self {
            Self::Kernel(listener) => listener,
            Self::Relayed(link) => return link.answer(id, result),
        };
        let (flags, result) = match result {
            Some(result) => (0, result),
            None => (libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32, 0),
        };
        let mut answer = libc::seccomp_notif_resp {
            id,
            val: result.max(0),
            error: result.min(0) as i32,
            flags,
        };
        // Any failure but EINTR means that the caller is gone.
        // SAFETY: the request's size is that of `answer`.
        while unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &mut answer,
            )
        } != 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }

    /// Leaves a process that answers for whatever the step left running, and ends with the last of
    /// it. With no listener, their calls would fail with `ENOSYS`.
    pub(super) fn stay_behind(self) {
        // The relay is such a process already.
        let Self::Kernel(listener) = self else { return };
        // SAFETY: the child only makes system calls, takes no lock, allocates nothing and never
        // returns. It owns its copy of the descriptor table, and uses only the listener from it.
        unsafe {
            if libc::fork() != 0 {
                return;
            }
            // Keep nothing that another process may wait on: pipes, locks, the terminal, a mount.
            libc::setsid();
            libc::chdir(c"/".as_ptr());
            let mut signals = MaybeUninit::uninit();
            libc::sigfillset(signals.as_mut_ptr());
            libc::sigprocmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
            libc::dup2(listener.as_raw_fd(), 0);
            if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) != 0 {
                for descriptor in 1..1024 {
                    libc::close(descriptor);
                }
            }
            let listener = Self::Kernel(OwnedFd::from_raw_fd(0));
            loop {
                match listener.next(None) {
                    Ok(Event::Call(call)) => listener.resume(call.id),
                    Ok(Event::Nothing) => {}
                    Ok(Event::Ended) | Err(_) => libc::_exit(0),
                }
            }
        }
    }
}
