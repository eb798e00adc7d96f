//! Folds the journal and collects garbage when that comes due, at a time when no lookup waits for it.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::error::Result;
use crate::store::{Index, Maintenance, Store};

/// A fold waits this long for more lines, since many uses of one entry then cost one write.
const FOLD_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    /// For a command, which ends when its step does.
    AfterTheStep,
    /// For the library. A thread runs while there is work, and dropping the [`Maintainer`] waits for it.
    InBackground,
}

#[derive(Debug)]
pub(super) struct Maintainer(Arc<Shared>, Timing);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Debug, Default)]
struct State {
    due: Option<(Store, Maintenance)>,
    working: bool,
    closing: bool,
    thread: Option<JoinHandle<()>>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        loop {
            let can_wait = |state: &mut State| {
                !state.closing && matches!(state.due, Some((_, Maintenance::Fold)))
            };
            let (mut state, _) = self
                .wake
                .wait_timeout_while(self.state(), FOLD_DELAY, can_wait)
                .unwrap_or_else(PoisonError::into_inner);
            let Some((store, maintenance)) = state.due.take() else {
                state.working = false;
                return;
            };
            drop(state);
            // Nobody is listening here. The work comes due again, and `run_gc` reports what is in its way.
            let _ = Index(&store).maintain(maintenance);
        }
    }
}

impl Maintainer {
    pub(super) fn new(timing: Timing) -> Self {
        Self(Arc::default(), timing)
    }

    /// Does the work that is due, unless a thread will.
    pub(super) fn step_ended(&self) -> Result<()> {
        if self.1 == Timing::InBackground {
            return Ok(());
        }
        let due = self.0.state().due.take();
        due.map_or(Ok(()), |(store, work)| Index(&store).maintain(work))
    }

    pub(super) fn schedule(&self, store: &Store, maintenance: Maintenance) {
        if maintenance == Maintenance::None {
            return;
        }
        let mut state = self.0.state();
        if state.due.as_ref().is_none_or(|(_, due)| *due < maintenance) {
            state.due = Some((store.clone(), maintenance));
            self.0.wake.notify_one();
        }
        // A thread that ended while it was working met a panic in the caller's policy.
        let is_idle = !state.working || state.thread.as_ref().is_some_and(JoinHandle::is_finished);
        if is_idle && self.1 == Timing::InBackground {
            let shared = self.0.clone();
            state.thread = std::thread::Builder::new()
                .name("autocache-gc".into())
                .spawn(move || shared.work())
                .ok();
            state.working = state.thread.is_some();
        }
    }
}

impl Drop for Maintainer {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.closing = true;
        let thread = state.thread.take();
        drop(state);
        self.0.wake.notify_one();
        // The panic hook has already shown any panic.
        let _ = thread.map(JoinHandle::join);
    }
}
