//! A step's side of the lock across machines. `autocache-remote` takes, renews and frees the lease.

use std::time::Duration;

use autocache_core::base::Key;

use super::helper::{Helper, Job, Missed, Reply, Task, Turn};
use super::state::{Direction, RemoteState, StateFile};

/// A step takes the lease once it has run for this long.
pub const SLOW_STEP: Duration = Duration::from_secs(1);

/// Dropping it lets the helper free the lease, as soon as the step's result is on the remote.
pub struct Lease(Helper);

impl RemoteState<'_> {
    fn is_usable(&self) -> bool {
        self.recent(StateFile::Paused(Direction::Fetch)).is_none()
    }

    /// Starts to ask whether another machine is running the step, if the user wants that.
    ///
    /// A step inside another takes no lease, since its result is not sent until the outer one has ended.
    pub fn ask_for_lease(&self, key: Key, patience: Duration) -> Option<Lease> {
        if !self.remote.locks || !self.is_usable() || self.is_inside_a_step() {
            return None;
        }
        let job = Job::new(self.store, self.remote, Task::Lease { key, patience });
        // The lookup that follows warns of a helper that cannot start.
        Helper::start_apart(&job).ok().map(Lease)
    }

    /// Call it after a miss on the remote. Returns whether it waited for another machine.
    pub fn await_turn(&self, Lease(helper): &mut Lease, is_slow: bool) -> bool {
        helper.disown();
        if !self.is_usable() {
            return false;
        }
        helper.tell(&Missed { is_slow });
        matches!(helper.answer(), Ok(Reply::Turn(Turn::AfterAnother)))
    }
}
