//! The calls and the messages of an `autocache` inside the step.

use std::{fs, io};

use autocache_core::base::Cause;
use autocache_core::trace::{Act, Recording};

use super::super::calls::{self, Call, Operand};
use super::super::listener::Listener;
use super::super::outer::{Message, Parcel, VERSION, YES};
use super::super::privileged;
use super::super::processes::Thread;
use super::super::sockets::Span;
use super::super::step::{Recorded, Step, Terms};
use super::super::steps::StepId;
use super::super::tracee::Tracee;
use super::Watcher;
use crate::platform::child::Programs;
use crate::platform::path_from_bytes;

/// A longer message is not one of ours.
const LONGEST_MESSAGE: usize = 1 << 30;

impl Watcher<'_> {
    /// Whether a call is no part of the step, because an inner `autocache` makes it for its own sake.
    pub(super) fn is_inner_business(
        &mut self,
        tracee: Tracee,
        thread: Thread,
        call: &Call,
    ) -> bool {
        let Some(process) = thread.standing.cache else {
            return thread.standing.is_helper;
        };
        let nesting = &mut self.processes.nesting;
        match call {
            Call::AskIfWatched | Call::Join(_) | Call::Swap => false,
            Call::Access(_, Act::Run) => {
                nesting.leave(process);
                false
            }
            Call::Access(operand, _)
            | Call::AccessWithMode(operand, _)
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

    /// Returns the result of the call that carried the message.
    pub(super) fn hear(
        &mut self,
        listener: &Listener,
        id: u64,
        (tracee, Thread { standing, .. }): (Tracee, Thread),
        (address, length): Span,
    ) -> io::Result<Option<i64>> {
        const NO: Option<i64> = Some(0);
        let mut text = vec![0; length.min(LONGEST_MESSAGE)];
        tracee.read(address, &mut text)?;
        let nesting = &mut self.processes.nesting;
        match (postcard::from_bytes(&text), standing.cache) {
            (Ok(Message::Enter { version, store }), _) => {
                let objects = |step: &mut Step| (!step.recording.takes_inner_steps).then_some(());
                if version != VERSION || self.steps.find_map(standing.step, objects).is_some() {
                    return Ok(NO);
                }
                nesting.enter(tracee, path_from_bytes(store))?;
                for step in nesting.take_abandoned() {
                    self.steps.remove(step);
                }
                self.processes.forget(tracee);
            }
            (Ok(Message::LookAway), Some(process)) => nesting.look_away(process),
            (Ok(Message::Bequeath(inheritance)), Some(_)) => {
                let inherit = |step: &mut Step| step.recording.inherit_from((*inheritance).clone());
                self.steps.for_each(standing.step, inherit);
            }
            (Ok(Message::Watch(terms, recording)), Some(process)) => {
                let Some(step) = self.watch(tracee, standing.step, terms, recording) else {
                    return Ok(NO);
                };
                self.processes.nesting.watch(process, step);
            }
            (Ok(Message::Unwatch), Some(process)) => {
                let parcel = self.unwatch(process).unwrap_or_default();
                let length = parcel.len() as i64;
                self.processes.nesting.keep_parcel(process, parcel);
                return Ok(Some(length));
            }
            (Ok(Message::Fetch(address)), Some(process)) => {
                tracee.write(address, nesting.take_parcel(process))?
            }
            (Ok(Message::Privileged(path)), _) => {
                let reason = Cause::RanPrivileged.about(path);
                let refuse = |step: &mut Step| step.recording.refuse(reason.clone());
                self.steps.for_each(standing.step, refuse);
            }
            (Ok(Message::StartOutside), _) => {
                let socket = privileged::launch_starter(tracee);
                return Ok(socket.and_then(|it| listener.give(id, &it)).ok().or(NO));
            }
            _ => return Ok(NO),
        }
        Ok(Some(YES))
    }

    /// Starts to record the step that `tracee` is about to run.
    fn watch(
        &mut self,
        tracee: Tracee,
        around: StepId,
        terms: Terms,
        recording: &[u8],
    ) -> Option<StepId> {
        let outermost = &self.steps.outermost;
        // We look at its files for it. A step that has changed its user or its mounts has been refused for that.
        if outermost.recording.is_refused() && !tracee.has_our_view() {
            return None;
        }
        // The filter shows only the use of descriptors that the outermost step was handed too.
        let shown = outermost.terms.inherited.descriptors();
        let is_shown = (terms.inherited.descriptors().iter()).all(|number| shown.contains(number));
        let mut step = Step::new(Recording::from_bytes(recording)?, terms);
        if step.terms.programs == Programs::Arbitrary && !is_shown {
            step.cannot_account("inherited open files from the step around it");
        }
        Some(self.steps.add(step, around))
    }

    /// Ends the step of an inner `autocache`, and returns its encoded [`Parcel`].
    fn unwatch(&mut self, process: u32) -> Option<Vec<u8>> {
        let mut step = self
            .steps
            .remove(self.processes.nesting.unwatch(process)?)?;
        if self.signals.may_have_failed_a_call() {
            step.cannot_account(calls::INTERRUPTED);
        }
        let Recorded { recording, warning } = step.into_recorded();
        let recording = &recording.to_bytes();
        postcard::to_allocvec(&Parcel { warning, recording }).ok()
    }
}

fn absolute(tracee: Tracee, operand: Operand) -> io::Result<std::path::PathBuf> {
    let name = match operand.address {
        0 => std::path::PathBuf::new(),
        address => path_from_bytes(&tracee.read_text(address)?),
    };
    match name.is_absolute() {
        true => Ok(name),
        false => Ok(fs::read_link(tracee.descriptor_link(operand.folder))?.join(name)),
    }
}
