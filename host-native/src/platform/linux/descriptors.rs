//! Sends open files through a local socket.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::io::retry_on_intr;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

/// Sends a `number` with at most two `files`.
pub(in crate::platform) fn send(
    socket: impl AsFd,
    number: i32,
    files: &[BorrowedFd],
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(files));
    let bytes = number.to_ne_bytes();
    let text = [IoSlice::new(&bytes)];
    retry_on_intr(|| sendmsg(&socket, &text, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// Receives a number, and the first file that came with it.
#[cfg(has_tracer)]
pub(in crate::platform) fn receive(
    socket: impl AsFd,
) -> io::Result<(i32, Option<std::os::fd::OwnedFd>)> {
    use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, mut bytes) = (RecvAncillaryBuffer::new(&mut space), [0; 4]);
    let message = retry_on_intr(|| {
        let text = &mut [io::IoSliceMut::new(&mut bytes)];
        recvmsg(&socket, text, &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    if message.bytes < bytes.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    Ok((i32::from_ne_bytes(bytes), file))
}
