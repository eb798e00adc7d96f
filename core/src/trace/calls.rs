//! A trace's calls. Each different thing that was done is kept once, however many commands did it and however often.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::call::{Act, CommandId};
use super::visit::Visit;

#[derive(Debug, Clone, Copy)]
pub(super) struct Call<'t> {
    pub command: CommandId,
    pub act: Act,
    /// The path in it, as a [`Request`](super::Request) has it.
    pub written: &'t [u8],
    pub visits: &'t [Visit],
}

/// A call without its command.
#[derive(Serialize, Deserialize)]
struct Action {
    act: Act,
    #[serde(with = "serde_bytes")]
    written: Box<[u8]>,
    visits: Box<[Visit]>,
}

impl Action {
    fn key(&self) -> (Act, &[u8], &[Visit]) {
        (self.act, &self.written, &self.visits)
    }
}

/// A command, and a position among the actions.
type Pair = (u32, u32);

/// In order. A call that only repeats an earlier one of its command, and finds the same, is left out.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calls {
    actions: Vec<Action>,
    order: Vec<Pair>,
    #[serde(skip)]
    positions: HashTable<u32>,
    /// Each pair, with how many different ones there were when it last joined the order.
    #[serde(skip)]
    known: FxHashMap<Pair, u32>,
}

impl Calls {
    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    pub(super) fn get(&self, at: usize) -> Call<'_> {
        let (command, action) = self.order[at];
        let (act, written, visits) = self.actions[action as usize].key();
        Call {
            command: CommandId(command as usize),
            act,
            written,
            visits,
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Call<'_>> {
        (0..self.len()).map(|at| self.get(at))
    }

    pub(super) fn add(&mut self, call: Call) {
        let key = (call.act, call.written, call.visits);
        let is_it = |&at: &u32| self.actions[at as usize].key() == key;
        let found = self.positions.find(FxBuildHasher.hash_one(key), is_it);
        let action = found.copied().unwrap_or_else(|| {
            self.actions.push(Action {
                act: call.act,
                written: call.written.into(),
                visits: call.visits.into(),
            });
            self.add_position(self.actions.len() - 1)
        });
        let (pair, count) = ((call.command.0 as u32, action), self.known.len() as u32);
        let (is_news, count) = match self.known.get(&pair) {
            None => (true, count + 1),
            // A listing may mean something else after other calls.
            Some(&then) => (call.act == Act::List && then != count, count),
        };
        if is_news {
            self.known.insert(pair, count);
            self.order.push(pair);
        }
    }

    fn add_position(&mut self, at: usize) -> u32 {
        let hash = |&at: &u32| FxBuildHasher.hash_one(self.actions[at as usize].key());
        let at = at as u32;
        self.positions.insert_unique(hash(&at), at, hash);
        at
    }

    /// Frees what only [`Self::add`] needs. A later call may then be kept although it repeats an earlier one.
    pub(super) fn close(&mut self) {
        (self.positions, self.known) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeating_calls_adds_nothing_and_commands_share_what_they_both_did() {
        let mut calls = Calls::default();
        for _ in 0..1000 {
            for (command, act) in [(2, Act::List), (2, Act::Read), (3, Act::Read)] {
                calls.add(Call {
                    command: CommandId(command),
                    act,
                    written: b"a",
                    visits: &[],
                });
            }
        }
        let acts = Vec::from_iter(calls.iter().map(|call| call.act));
        assert_eq!(acts, [Act::List, Act::Read, Act::Read, Act::List]);
        assert_eq!(calls.actions.len(), 2);
    }
}
