//! A local miss asks the remote, and fills the store.

use std::time::Duration;

use autocache_core::candidates::Candidate;
use autocache_core::digest::{Key, RecordId};
use autocache_core::path::Path;
use autocache_core::reason::{Cause, Reason};
use serde::{Deserialize, Serialize};

use super::{Direction, Helper, Job, Mark, Reply, State, Task};
use crate::store::{Store, Upkeep, named_key};

/// An answer that takes this share of the timeout counts against the steps that follow.
const SLOW_SHARE: u32 = 5;

/// What the review of a record needs to know of the call that wants it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Asker {
    /// What the entry is listed under here. Without one, it keeps its maker's.
    pub project: Option<String>,
    pub outputs: Vec<Path>,
    pub store: Option<Path>,
}

/// What came of asking a remote.
#[derive(Debug, Default)]
pub struct Fetched {
    /// Set if a record came into the store.
    pub upkeep: Option<Upkeep>,
    /// Why none did, where there is more to say than that the remote had none.
    pub reasons: Vec<Reason>,
    /// For the first step to meet a failure.
    pub warning: Option<String>,
}

impl Store {
    /// Takes the record that `choose` picks from the remote's document for `key`. It gives reasons if it picks none.
    pub fn fetch(
        &self,
        key: Key,
        asker: impl FnOnce() -> Asker,
        choose: impl FnOnce(&[u8]) -> Result<RecordId, Vec<Reason>>,
    ) -> Fetched {
        let Some(remote) = &self.remote else {
            return Fetched::default();
        };
        let state = State::new(self, remote);
        let unavailable = |why: &str| vec![Cause::RemoteUnavailable.reason().because(why)];
        if let Some(why) = state.recent(Mark::Paused(Direction::Fetch)) {
            return Fetched {
                reasons: unavailable(&why),
                ..Fetched::default()
            };
        }
        state
            .fetch(key, asker(), choose)
            .unwrap_or_else(|why| Fetched {
                upkeep: None,
                reasons: unavailable(&why),
                warning: state.pause(Direction::Fetch, &why).then(|| {
                    format!(
                        "cannot use the remote {}: {why}; steps do without it for a minute",
                        remote.url
                    )
                }),
            })
    }

    /// Fetches the entry under a caller's key.
    pub fn fetch_named(&self, name: &str, project: Option<&str>) -> Fetched {
        let key = named_key(name);
        let asker = || Asker {
            project: project.map(Into::into),
            ..Asker::default()
        };
        self.fetch(key, asker, |document| {
            let newest = self
                .core
                .candidates(key, document)
                .intact
                .into_iter()
                .next();
            newest.map(|Candidate { id, .. }| id).ok_or_else(Vec::new)
        })
    }
}

impl State<'_> {
    fn spent(&self) -> Duration {
        let milliseconds = self.recent(Mark::Slow).and_then(|text| text.parse().ok());
        Duration::from_millis(milliseconds.unwrap_or(0))
    }

    fn fetch(
        &self,
        key: Key,
        asker: Asker,
        choose: impl FnOnce(&[u8]) -> Result<RecordId, Vec<Reason>>,
    ) -> Result<Fetched, String> {
        const CONFUSED: &str = "autocache-remote gave an answer out of turn";
        let task = Task::Fetch {
            key,
            asker,
            spent: self.spent(),
        };
        let mut helper = Helper::start(&Job::new(self.store, self.remote, task))?;
        let Reply::Offered {
            length,
            refused,
            waited,
        } = helper.answer()?
        else {
            return Err(CONFUSED.into());
        };
        // So a remote that answers just in time costs a build one timeout, and not one for each step.
        if waited > self.remote.timeout / SLOW_SHARE {
            let _ = self.set(Mark::Slow, &(self.spent() + waited).as_millis().to_string());
        }
        let missed = |reasons| {
            Ok(Fetched {
                reasons,
                ..Fetched::default()
            })
        };
        if length == 0 {
            return missed(refused);
        }
        match choose(&helper.bytes(length)) {
            Ok(id) => helper.tell(&id),
            Err(reasons) => return missed([refused, reasons].concat()),
        }
        match helper.answer()? {
            Reply::Taken { is_over_limit } => Ok(Fetched {
                upkeep: Some(if is_over_limit {
                    Upkeep::Collect
                } else {
                    Upkeep::None
                }),
                ..Fetched::default()
            }),
            Reply::Declined(reason) => missed(vec![reason]),
            _ => Err(CONFUSED.into()),
        }
    }
}
