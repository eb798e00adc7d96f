//! Time as `core` counts it: nanoseconds since the Unix epoch.

use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const DAY: i64 = 24 * 60 * 60 * SECOND;

pub fn now() -> i64 {
    nanos(SystemTime::now()) + *TEST_OFFSET
}

/// Lets tests make files look old or new without waiting, since a ctime cannot be set. A release build has no offset.
static TEST_OFFSET: LazyLock<i64> = LazyLock::new(|| {
    let seconds = cfg!(debug_assertions).then(|| {
        std::env::var("AUTO_CACHE_TEST_CLOCK")
            .ok()?
            .parse::<i64>()
            .ok()
    });
    seconds.flatten().unwrap_or(0) * SECOND
});

pub(crate) fn nanos(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => i64::try_from(since.as_nanos()).unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_nanos()).map_or(i64::MIN, |nanos| -nanos),
    }
}
