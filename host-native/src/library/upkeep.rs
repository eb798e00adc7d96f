//! Folds the journal and collects garbage on a background thread, so that no look-up waits for either.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::store::{Store, Upkeep};

/// A fold waits this long for more lines, since many uses of one entry then cost one write.
const FOLD_DELAY: Duration = Duration::from_secs(1);

/// Runs a thread only while there is work. Dropping it finishes that work, so a short-lived process keeps the limit too.
#[derive(Debug, Default)]
pub(super) struct Background(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Debug, Default)]
struct State {
    due: Option<(Store, Upkeep)>,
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
            let can_wait =
                |state: &mut State| !state.closing && matches!(state.due, Some((_, Upkeep::Fold)));
            let (mut state, _) = self
                .wake
                .wait_timeout_while(self.state(), FOLD_DELAY, can_wait)
                .unwrap_or_else(PoisonError::into_inner);
            let Some((store, upkeep)) = state.due.take() else {
                state.working = false;
                return;
            };
            drop(state);
            // Nobody is listening here. The work comes due again, and `run_gc` reports what is in its way.
            let _ = store.keep_up(upkeep);
        }
    }
}

impl Background {
    pub(super) fn schedule(&self, store: &Store, upkeep: Upkeep) {
        if upkeep == Upkeep::None {
            return;
        }
        let mut state = self.0.state();
        if state.due.as_ref().is_none_or(|(_, due)| *due < upkeep) {
            state.due = Some((store.clone(), upkeep));
            self.0.wake.notify_one();
        }
        // A thread that ended while it was working met a panic in the caller's policy.
        if !state.working || state.thread.as_ref().is_some_and(JoinHandle::is_finished) {
            let shared = self.0.clone();
            state.thread = std::thread::Builder::new()
                .name("autocache-gc".into())
                .spawn(move || shared.work())
                .ok();
            state.working = state.thread.is_some();
        }
    }
}

impl Drop for Background {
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
