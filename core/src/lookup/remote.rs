//! Joins the reasons for a miss in the store with those for a miss on the remote.

use crate::base::{Cause, Reason};

pub fn with_remote(mut local: Vec<Reason>, remote: &[Reason]) -> Vec<Reason> {
    // After a pull, the store has the remote's records too, and they give the same reasons.
    let further = Vec::from_iter(remote.iter().filter(|one| !one.is_among(&local)).cloned());
    // "First run" would come before the remote's more useful reason.
    if remote.iter().any(|one| !one.is(Cause::RemoteUnavailable)) {
        local.retain(|one| !one.is(Cause::FirstRun));
    }
    [local, further].concat()
}
