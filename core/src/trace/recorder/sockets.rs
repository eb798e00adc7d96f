//! Tells a step that only talks to itself from one that exchanges data with anything outside it.
//!
//! The tracer sees a call before it happens, and never learns who is at the other end of an accepted connection. So it counts:
//! the step may take no more connections and datagrams than its own processes have offered.

use serde::{Deserialize, Serialize};

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Cause, Condition, Digest, Endpoint, Reason};

/// A socket, by its inode.
pub type Socket = u64;

#[derive(Default, Serialize, Deserialize)]
pub struct Sockets {
    /// Those that the step has bound, and not connected.
    bound: Vec<Socket>,
    /// The connections and datagrams that the step has sent to itself, and those that it has taken or waited for.
    offered: usize,
    taken: usize,
    /// Whether each address that it tried was in use.
    in_use: BTreeMap<Endpoint, bool>,
    /// The addresses outside the step that it reached.
    reached: BTreeSet<Endpoint>,
}

impl Sockets {
    /// Records that the step gives `socket` an address. `users` are the sockets at `endpoint` now.
    pub fn bind(&mut self, socket: Socket, endpoint: Option<(Endpoint, &[Socket])>) {
        self.bound.push(socket);
        // The call fails if the address is taken.
        if let Some((endpoint, users)) = endpoint.filter(|(at, _)| !at.is_unspecified()) {
            let is_taken = users.iter().any(|user| !self.bound.contains(user));
            self.in_use.entry(endpoint).or_insert(is_taken);
        }
    }

    /// Records that `socket` will hear only from the address that it connects to.
    pub fn connect(&mut self, socket: Socket) {
        self.bound.retain(|bound| *bound != socket);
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
            Some(users) if users.is_empty() => _ = self.in_use.entry(endpoint).or_insert(false),
            Some(users) if users.iter().all(|user| self.bound.contains(user)) => self.offer(),
            _ => _ = self.reached.insert(endpoint),
        }
    }

    /// Records a connection or a datagram for a socket that has a file. If the step did not make that file, the file is an obstacle.
    pub fn offer(&mut self) {
        self.offered += 1;
    }

    /// Whether anyone can send to one of the step's sockets.
    pub fn are_any_bound(&self) -> bool {
        !self.bound.is_empty()
    }

    pub fn is_bound(&self, socket: Socket) -> bool {
        self.bound.contains(&socket)
    }

    /// Records a call that takes a connection or a datagram, or waits for one.
    pub fn take(&mut self) {
        self.taken += 1;
    }

    pub(super) fn answers(&self) -> impl Iterator<Item = (Condition, Digest)> {
        (self.in_use.iter()).map(|(at, &is_in_use)| {
            (
                Condition::Socket(at.name()),
                Endpoint::digest_of_use(is_in_use),
            )
        })
    }

    pub(super) fn troubles(&self) -> impl Iterator<Item = Reason> {
        let reached = self
            .reached
            .iter()
            .map(|at| format!("reached `{at}` through a network socket"));
        let listened = (self.taken > self.offered)
            .then(|| "listened on a socket for a process that it did not start".into());
        reached
            .chain(listened)
            .map(|what| Cause::Untraceable.about(what))
    }
}
