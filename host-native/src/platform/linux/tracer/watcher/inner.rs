//! The calls and the messages of an `autocache` inside the step.

use std::{fs, io};

use autocache_core::base::Cause;
use autocache_core::trace::Act;

use super::super::calls::{Call, Operand};
use super::super::listener::Listener;
use super::super::outer::{Message, YES};
use super::super::privileged;
use super::super::sockets::Span;
use super::super::tracee::Tracee;
use super::{Watcher, name};
use crate::platform::path_from_bytes;

/// A longer message is not one of ours.
const LONGEST_MESSAGE: usize = 1 << 30;

impl Watcher<'_> {
    /// Whether a call is no part of the step, because an inner `autocache` makes it for its own sake.
    pub(super) fn is_inner_business(&mut self, tracee: Tracee, call: &Call) -> bool {
        let Some(process) = self.caller.standing.cache else {
            return self.caller.standing.is_helper;
        };
        let nesting = &mut self.processes.nesting;
        match call {
            Call::AskIfWatched | Call::Swap => false,
            Call::Access(_, Act::Run) => {
                nesting.leave(process);
                false
            }
            Call::Access(operand, _)
            | Call::OpenHow(operand, _)
            | Call::Rename(_, operand, _)
            | Call::Link(_, operand)
                if nesting.is_looking(process) =>
            {
                absolute(tracee, *operand).is_ok_and(|path| nesting.is_private(process, &path))
            }
            _ => true,
        }
    }

    /// Each tracer from the outermost inward hears a message, and the last gives the call's result.
    pub(super) fn hear(
        &mut self,
        listener: &Listener,
        id: u64,
        tracee: Tracee,
        (address, length): Span,
    ) -> io::Result<Option<i64>> {
        const NO: Option<i64> = Some(0);
        let mut text = vec![0; length.min(LONGEST_MESSAGE)];
        tracee.read(address, &mut text)?;
        let standing = self.caller.standing;
        let is_last = standing.watcher.is_none();
        let nesting = &mut self.processes.nesting;
        match (serde_json::from_slice(&text), standing.cache) {
            (Ok(Message::Enter(store)), _) if self.recording.takes_inner_steps => {
                nesting.enter(tracee, path_from_bytes(&store))?;
                self.processes.forget(tracee);
            }
            (Ok(Message::LookAway), Some(process)) => nesting.look_away(process),
            (Ok(Message::Bequeath(inheritance)), Some(_)) => {
                self.recording.inherit_from(*inheritance)
            }
            (Ok(Message::Watch(pipe)), Some(process)) if is_last => {
                let lent = listener
                    .lend(id)
                    .and_then(|number| nesting.watch(process, Some(pipe)).map(|()| number));
                return Ok(lent.ok().or(NO));
            }
            (Ok(Message::Watch(_)), Some(_)) => {}
            (Ok(Message::Unwatch), Some(process)) => nesting.watch(process, None)?,
            (Ok(Message::Doubt), _) => return Ok(Some(self.may_have_failed_a_call().into())),
            (Ok(Message::Shows(asked)), _) => {
                let shown = self.inherited.descriptors();
                return Ok(Some(
                    asked.iter().all(|number| shown.contains(number)).into(),
                ));
            }
            (Ok(Message::Privileged(path)), _) => self.refuse(Cause::RanPrivileged.about(path)),
            (Ok(Message::StartOutside), _) => {
                let socket = privileged::launch_starter(tracee);
                return Ok(socket.and_then(|it| listener.give(id, &it)).ok().or(NO));
            }
            _ => return Ok(NO),
        }
        Ok(is_last.then_some(YES))
    }
}

fn absolute(tracee: Tracee, operand: Operand) -> io::Result<std::path::PathBuf> {
    let name = path_from_bytes(&name(tracee, operand)?);
    match name.is_absolute() {
        true => Ok(name),
        false => Ok(fs::read_link(tracee.descriptor_link(operand.folder))?.join(name)),
    }
}
