//! Reads a socket call's addresses out of the step, and records them.

use std::ffi::c_int;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use autocache_core::base::{Cause, Endpoint};
use autocache_core::trace::{Act, CommandId, Question, Recording};
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, AF_UNSPEC};

use super::caller::Caller;
use super::tracee::Tracee;
use crate::platform::machine;

/// The most messages that the kernel sends in one call.
const MOST_MESSAGES: usize = 1024;

/// An address in the process, and a length or a count.
pub(super) type Span = (u64, usize);

#[derive(Clone, Copy)]
pub(super) enum Use {
    Bind(Span),
    Connect(Span),
    Send {
        to: Span,
        data: u64,
    },
    /// An array of `mmsghdr`, whose start is a `msghdr`.
    SendMessages(Span),
    Accept,
    Receive,
}

#[derive(Clone, Copy)]
pub(super) struct SocketCall {
    pub descriptor: c_int,
    pub how: Use,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// The sockets' files that the call names, which the caller records.
    pub files: Vec<(Vec<u8>, Act)>,
    /// The error with which the call has to fail.
    pub error: Option<c_int>,
}

enum Address {
    Endpoint(Endpoint),
    File(Vec<u8>),
    Kernel,
    /// It undoes a connection, or the call will fail.
    Nothing,
    Unknown,
}

/// A socket of one of the step's threads.
struct Open {
    tracee: Tracee,
    descriptor: c_int,
}

pub(super) fn record(
    recording: &mut Recording,
    caller: &Caller,
    command: CommandId,
    SocketCall { descriptor, how }: SocketCall,
) -> io::Result<Outcome> {
    let (tracee, mut outcome) = (caller.tracee, Outcome::default());
    if matches!(how, Use::Receive) && !recording.sockets.are_any_bound() {
        return Ok(outcome);
    }
    let inode = match fs::metadata(tracee.descriptor_link(descriptor)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(outcome),
        socket => socket?.ino(),
    };
    let socket = Open { tracee, descriptor };
    if let Use::Connect(to) = how
        && caller.handling().only_checks_for_updates
        && matches!(
            socket.address(to)?,
            Address::Endpoint(Endpoint::Tcp(_) | Endpoint::Udp(_))
        )
    {
        outcome.error = Some(libc::ENETUNREACH);
        return Ok(outcome);
    }
    let mut send = |recording: &mut Recording, to: Span, data: Option<u64>| {
        match socket.address(to)? {
            Address::Endpoint(endpoint) => recording
                .sockets
                .send_to(endpoint, |at| machine::users(at).ok()),
            Address::File(path) => {
                if tracee.resolve(&path).exists() {
                    recording.sockets.offer();
                }
                outcome.files.push((path, Act::Probe));
            }
            Address::Kernel => {
                let [header] = data.map_or(Ok([QUESTION]), |data| tracee.read_words(data))?;
                match header & KIND {
                    QUESTION => recording.ask(command, Question::NetworkSettings),
                    _ => recording.refuse(
                        Cause::Untraceable.about("showed or changed the network's settings"),
                    ),
                }
            }
            Address::Nothing => {}
            Address::Unknown => {
                recording.refuse(Cause::Untraceable.about("used an unusual network socket"))
            }
        }
        io::Result::Ok(())
    };
    match how {
        Use::Connect(to) => {
            send(recording, to, None)?;
            if !matches!(socket.address(to)?, Address::Nothing) {
                recording.sockets.connect(inode);
            }
        }
        Use::Send { to, data } => send(recording, to, Some(data))?,
        Use::SendMessages((start, count)) => {
            for index in 0..count.min(MOST_MESSAGES) {
                let [name, length, pieces] =
                    tracee.read_words(start + (index * size_of::<libc::mmsghdr>()) as u64)?;
                if name != 0 {
                    let data = tracee.read_words(pieces).ok().map(|[first]| first);
                    send(recording, (name, length as u32 as usize), data)?;
                }
            }
        }
        Use::Bind(at) => match socket.address(at)? {
            Address::Endpoint(endpoint) => {
                let users = match endpoint.is_unspecified() {
                    true => Vec::new(),
                    false => machine::users(&endpoint)?,
                };
                recording.sockets.bind(inode, Some((endpoint, &users)));
            }
            Address::File(path) => {
                recording.sockets.bind(inode, None);
                outcome.files.push((path, Act::Make));
            }
            Address::Kernel => recording.ask(command, Question::NetworkSettings),
            Address::Nothing | Address::Unknown => recording.sockets.bind(inode, None),
        },
        // Answering here keeps a connection that arrives just now from going uncounted.
        Use::Accept if socket.is_non_blocking() && machine::is_idle(inode, socket.is("TCP")) => {
            outcome.error = Some(libc::EAGAIN);
        }
        Use::Accept => recording.sockets.take(),
        Use::Receive if recording.sockets.is_bound(inode) => recording.sockets.take(),
        Use::Receive => {}
    }
    Ok(outcome)
}

/// In the first word of a routing message, the bits of its type that tell new, delete, get and set apart, and their value for get.
const KIND: u64 = 3 << 32;
const QUESTION: u64 = 2 << 32;

impl Open {
    /// Whether the name of its protocol starts like this.
    fn is(&self, protocol: &str) -> bool {
        let (link, mut name) = (self.tracee.descriptor_link(self.descriptor), [0; 32]);
        rustix::fs::getxattr(link, "system.sockprotoname", &mut name).is_ok()
            && name.starts_with(protocol.as_bytes())
    }

    fn is_non_blocking(&self) -> bool {
        let flags = self
            .tracee
            .field(&format!("fdinfo/{}", self.descriptor), "flags");
        let flags = flags.and_then(|flags| c_int::from_str_radix(&flags, 8).ok());
        flags.is_some_and(|flags| flags & libc::O_NONBLOCK != 0)
    }

    fn address(&self, (start, length): Span) -> io::Result<Address> {
        let mut whole = [0; size_of::<libc::sockaddr_storage>()];
        let length = length.min(whole.len());
        if start == 0 || length < 2 {
            return Ok(Address::Nothing);
        }
        self.tracee.read(start, &mut whole[..length])?;
        let internet = |host: IpAddr| {
            let address = SocketAddr::new(host, u16::from_be_bytes([whole[2], whole[3]]));
            match (self.is("TCP"), self.is("UDP")) {
                (true, _) => Address::Endpoint(Endpoint::Tcp(address)),
                (_, true) => Address::Endpoint(Endpoint::Udp(address)),
                _ => Address::Unknown,
            }
        };
        Ok(
            match (
                u16::from_ne_bytes([whole[0], whole[1]]).into(),
                &whole[2..length],
            ) {
                (AF_INET, _) => {
                    internet(std::array::from_fn::<u8, 4, _>(|at| whole[4 + at]).into())
                }
                (AF_INET6, _) => {
                    internet(std::array::from_fn::<u8, 16, _>(|at| whole[8 + at]).into())
                }
                (AF_UNIX, []) => Address::Endpoint(Endpoint::Abstract(Vec::new())),
                (AF_UNIX, [0, name @ ..]) => Address::Endpoint(Endpoint::Abstract(name.into())),
                (AF_UNIX, path) => Address::File(
                    path.split(|&byte| byte == 0)
                        .next()
                        .unwrap_or_default()
                        .into(),
                ),
                (AF_NETLINK, _) => Address::Kernel,
                (AF_UNSPEC, _) => Address::Nothing,
                _ => Address::Unknown,
            },
        )
    }
}
