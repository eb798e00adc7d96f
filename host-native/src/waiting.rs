//! Tells the user when a step has waited long for something other than its own work.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, Builder};
use std::time::Duration;

/// A longer wait is announced.
const LONG_WAIT: Duration = Duration::from_secs(2);

type Announcer = Box<dyn Fn(&str) + Send + Sync>;

/// The library has none, since it prints nothing.
static ANNOUNCER: OnceLock<Announcer> = OnceLock::new();

/// Says how this program tells its user of a long wait. Only the first call counts.
pub fn announce_waits_with(announcer: impl Fn(&str) + Send + Sync + 'static) {
    ANNOUNCER.get_or_init(|| Box::new(announcer));
}

pub(crate) fn announce(message: &str) {
    ANNOUNCER.get().inspect(|announcer| announcer(message));
}

/// Calls `wait`, and announces it if it takes long. `what` follows the words "waiting for".
pub(crate) fn waiting_for<T>(what: &str, wait: impl FnOnce() -> T) -> T {
    if ANNOUNCER.get().is_none() {
        return wait();
    }
    let (waiting, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        // Without the thread, the wait is only silent.
        let _ = Builder::new().spawn_scoped(scope, move || {
            if ended.recv_timeout(LONG_WAIT) == Err(RecvTimeoutError::Timeout) {
                announce(&format!("waiting for {what}"));
            }
        });
        let _waiting = waiting;
        wait()
    })
}
