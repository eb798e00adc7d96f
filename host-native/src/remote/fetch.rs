//! A local miss asks the remote, and fills the store.

use std::time::Duration;

use autocache_core::base::{Cause, Key, Reason, RecordId};

use super::helper::{Helper, Job, Reply, Requester, Task};
use super::state::{Direction, RemoteState, StateFile};
use crate::store::Maintenance;

/// A reply that takes more than a fifth of the timeout is slow. Its time is deducted from the timeout of the following steps.
const SLOW_SHARE: u32 = 5;

/// The result of asking a remote for a key.
#[derive(Debug, Default)]
pub struct Fetched {
    /// Set if a record came into the store.
    pub maintenance: Option<Maintenance>,
    /// Why no record was fetched. Empty if the remote simply had none.
    pub reasons: Vec<Reason>,
    /// Set only for the first step that meets a failure.
    pub warning: Option<String>,
}

impl Fetched {
    fn missed(reasons: Vec<Reason>) -> Self {
        Self {
            reasons,
            ..Self::default()
        }
    }
}

impl RemoteState<'_> {
    /// Fetches the record that `choose` picks from the remote's records for `key`. `choose` gives reasons if it picks none.
    pub fn fetch(
        &self,
        key: Key,
        requester: Requester,
        choose: impl FnOnce(&[u8]) -> Result<RecordId, Vec<Reason>>,
    ) -> Fetched {
        let unavailable = |why: &str| vec![Cause::RemoteUnavailable.reason().because(why)];
        if let Some(why) = self.recent(StateFile::Paused(Direction::Fetch)) {
            return Fetched::missed(unavailable(&why));
        }
        self.ask(key, requester, choose).unwrap_or_else(|why| {
            let url = &self.remote.url;
            let warning = format!(
                "cannot use the remote {url}: {why}; steps will not try it again for a minute"
            );
            Fetched {
                warning: self.pause(Direction::Fetch, &why).then_some(warning),
                ..Fetched::missed(unavailable(&why))
            }
        })
    }

    fn spent(&self) -> Duration {
        let milliseconds = self.recent(StateFile::Slow).unwrap_or_default();
        Duration::from_millis(milliseconds.parse().unwrap_or(0))
    }

    fn ask(
        &self,
        key: Key,
        requester: Requester,
        choose: impl FnOnce(&[u8]) -> Result<RecordId, Vec<Reason>>,
    ) -> Result<Fetched, String> {
        const CONFUSED: &str = "autocache-remote gave an unexpected answer";
        let task = Task::Fetch {
            key,
            requester,
            spent: self.spent(),
        };
        let mut helper = Helper::start(&Job::new(self.store, self.remote, task))?;
        let Reply::Records {
            length,
            refused,
            waited,
        } = helper.answer()?
        else {
            return Err(CONFUSED.into());
        };
        // Add up slow replies, so that a remote that answers just in time costs a build one timeout and not one for each step.
        if waited > self.remote.timeout / SLOW_SHARE {
            let spent = self.spent() + waited;
            let _ = self.set(StateFile::Slow, &spent.as_millis().to_string());
        }
        let missed = |reasons| Ok(Fetched::missed(reasons));
        if length == 0 {
            return missed(refused);
        }
        match choose(&helper.bytes(length)) {
            Ok(id) => helper.tell(&id),
            Err(reasons) => return missed([refused, reasons].concat()),
        }
        match helper.answer()? {
            Reply::Taken(maintenance) => Ok(Fetched {
                maintenance: Some(maintenance),
                ..Fetched::default()
            }),
            Reply::Declined(reason) => missed(vec![reason]),
            _ => Err(CONFUSED.into()),
        }
    }
}
