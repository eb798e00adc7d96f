//! Tells a step that only talks to itself from one that exchanges data with anything outside it.
//!
//! The tracer sees a call before it happens, and never learns who is at the other end of an accepted connection. So it counts:
//! the step may take no more connections and datagrams than its own processes have offered.

use std::fmt;
use std::net::SocketAddr;

use super::log::AccessLog;
use super::machine::Fact;
use crate::base::{Cause, show};
use crate::tools::Program;

/// An address that has no file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Udp(SocketAddr),
    /// A name in Linux's abstract namespace.
    Abstract(Vec<u8>),
}

impl Endpoint {
    /// Whether only this machine can answer there.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Tcp(address) | Self::Udp(address) => {
                let host = address.ip().to_canonical();
                host.is_loopback() || host.is_unspecified()
            }
            Self::Abstract(_) => true,
        }
    }

    /// Whether it leaves the choice of a port or a name to the system. Nothing can be sent to such an address.
    pub fn is_unspecified(&self) -> bool {
        match self {
            Self::Tcp(address) | Self::Udp(address) => address.port() == 0,
            Self::Abstract(name) => name.is_empty(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) | Self::Udp(address) => address.fmt(f),
            Self::Abstract(name) => write!(f, "@{}", show(name)),
        }
    }
}

/// A socket, by its inode.
pub type Socket = u64;

#[derive(Default)]
pub(super) struct Sockets {
    /// Those that the step has bound, and not connected.
    bound: Vec<Socket>,
    /// The connections and datagrams that the step has sent to itself, and those that it has taken or waited for.
    offered: usize,
    taken: usize,
}

impl AccessLog {
    /// Records that the step gives `socket` an address. `users` are the sockets at `endpoint` now.
    pub fn bind(&mut self, socket: Socket, endpoint: Option<(Endpoint, &[Socket])>) {
        self.sockets.bound.push(socket);
        // The call fails if the address is taken.
        if let Some((endpoint, users)) = endpoint.filter(|(at, _)| !at.is_unspecified()) {
            let is_taken = users.iter().any(|user| !self.sockets.bound.contains(user));
            self.rely_on_use(endpoint, is_taken);
        }
    }

    /// Records that `socket` will hear only from the address that it connects to.
    pub fn connect(&mut self, socket: Socket) {
        self.sockets.bound.retain(|bound| *bound != socket);
    }

    /// Records a connection or a datagram for `endpoint`. `users` gives the sockets that are there, and is asked only about this machine.
    pub fn send_to(
        &mut self,
        endpoint: Endpoint,
        users: impl FnOnce(&Endpoint) -> Option<Vec<Socket>>,
    ) {
        if endpoint.is_unspecified() {
            return;
        }
        match endpoint.is_local().then(|| users(&endpoint)).flatten() {
            Some(users) if users.is_empty() => self.rely_on_use(endpoint, false),
            Some(users) if users.iter().all(|user| self.sockets.bound.contains(user)) => {
                self.offer()
            }
            _ => self.refuse(Cause::Untraceable.about(format_args!(
                "reached `{endpoint}` through a network socket"
            ))),
        }
    }

    /// Records a connection or a datagram for a socket that has a file. If the step did not make that file, the file is an obstacle.
    pub fn offer(&mut self) {
        self.sockets.offered += 1;
    }

    /// Whether anyone can send to one of the step's sockets.
    pub fn has_bound_sockets(&self) -> bool {
        !self.sockets.bound.is_empty()
    }

    pub fn is_bound(&self, socket: Socket) -> bool {
        self.sockets.bound.contains(&socket)
    }

    /// Records a call that takes a connection or a datagram, or waits for one.
    pub fn take(&mut self) {
        self.sockets.taken += 1;
    }

    pub(super) fn object_to_strangers(&mut self) {
        if self.sockets.taken > self.sockets.offered {
            let what = "listened on a socket for a process that it did not start";
            self.refuse(Cause::Untraceable.about(what));
        }
    }

    /// Records a request to the kernel about its network. Only questions are harmless, and only if the answer is not passed on.
    pub fn ask_about_network(&mut self, program: Program, is_question: bool) {
        if program.manages_network || !is_question {
            self.refuse(Cause::Untraceable.about("showed or changed the network's settings"));
        }
    }

    fn rely_on_use(&mut self, endpoint: Endpoint, is_in_use: bool) {
        let fact = self.machine.facts.entry(Fact::Socket(endpoint));
        fact.or_insert(Fact::digest_of_use(is_in_use));
    }
}
