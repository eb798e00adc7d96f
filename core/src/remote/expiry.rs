//! Which of a remote's objects `prune --remote` removes.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::objects::ENCRYPTION_NOTICES;

/// An object, as a listing of the remote shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub size: u64,
    pub written: SystemTime,
}

impl Listed {
    /// A bucket or a folder may hold other things too, so only a name that we could have made counts.
    fn is_ours(&self) -> bool {
        let hash = (self.name.strip_prefix("v1-")).and_then(|rest| rest.split_once('-'));
        !ENCRYPTION_NOTICES.contains(&&*self.name)
            && hash.is_some_and(|(kind, hash)| {
                kind.bytes().all(|byte| byte.is_ascii_lowercase())
                    && hash.len() >= 32
                    && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            })
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Expiry {
    pub max_age: Option<Duration>,
    pub max_size: Option<u64>,
}

impl Expiry {
    /// Splits our own among `objects` into those that stay, which are the newest, and those that go.
    pub fn split(self, mut objects: Vec<Listed>, now: SystemTime) -> [Vec<Listed>; 2] {
        objects.retain(Listed::is_ours);
        objects.sort_by_key(|object| Reverse(object.written));
        let mut total = 0_u64;
        let staying = objects.iter().take_while(|object| {
            total = total.saturating_add(object.size);
            let age = now.duration_since(object.written).unwrap_or_default();
            self.max_age.is_none_or(|most| age <= most)
                && self.max_size.is_none_or(|most| total <= most)
        });
        let going = objects.split_off(staying.count());
        [objects, going]
    }
}
