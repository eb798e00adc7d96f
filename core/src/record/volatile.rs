//! What a record knows of a step's use of the clock and of random numbers. Neither is ever the same again, so only a second run
//! can show that they did not reach the result.

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use crate::base::{Cause, Reason};

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 24 * 60 * 60;

/// Numbers the periods of one unit. It takes seconds since the Unix epoch, which was on a Thursday.
type Period = fn(i64) -> i64;

/// Calendars start the week on Monday or on Sunday.
const UNITS: [(&str, Period); 8] = [
    ("second", |time| time),
    ("minute", |time| time.div_euclid(60)),
    ("hour", |time| time.div_euclid(60 * 60)),
    ("day", |time| time.div_euclid(DAY)),
    ("week", |time| (time + 3 * DAY).div_euclid(7 * DAY)),
    ("week", |time| (time + 4 * DAY).div_euclid(7 * DAY)),
    ("month", month),
    ("year", |time| month(time).div_euclid(12)),
];

fn month(time: i64) -> i64 {
    let date = OffsetDateTime::from_unix_timestamp(time).unwrap_or(OffsetDateTime::UNIX_EPOCH);
    i64::from(date.year()) * 12 + date.month() as i64 - 1
}

/// When a run took place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    /// How many seconds local time was ahead of UTC.
    pub offset: i32,
}

impl Span {
    /// The first and the last period that it was in.
    fn periods(self, period: Period, is_local: bool) -> [i64; 2] {
        let offset = if is_local { self.offset.into() } else { 0 };
        [self.start, self.end].map(|time| period(time.div_euclid(SECOND) + offset))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volatile {
    /// The name of the first program that asked, or may have.
    pub asker: String,
    /// The step ran a tool that prints how long it took. Two runs agree even if those figures differ.
    pub prints_durations: bool,
    /// The first run that gave this result, if the step may have read the clock.
    pub first_run: Option<Span>,
    pub standing: Standing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    RanOnce,
    /// This is the latest run that gave the same result as the first.
    Agreed(Span),
    /// Two runs differed in this output. The record has no result.
    Varies(String),
}

impl Volatile {
    /// Why the result cannot be used at the time `now`, if it cannot.
    pub(crate) fn objection(&self, now: i64, offset: i32) -> Option<Reason> {
        let asker = &self.asker;
        let (first, latest) = match (&self.standing, self.first_run) {
            (Standing::Varies(output), _) => {
                let why = format_args!("`{asker}` may use the clock or random numbers");
                return Some(Cause::Varies.about(output).because(why));
            }
            (Standing::Agreed(latest), Some(first)) => (first, *latest),
            _ => return Some(Cause::AwaitsSecondRun.about(asker)),
        };
        let now = Span {
            start: now,
            end: now,
            offset,
        };
        // Runs that shared a period say nothing about any other.
        let holds = |period, is_local| {
            let [first, latest, now] =
                [first, latest, now].map(|span| span.periods(period, is_local));
            first[1] < latest[0] || latest[1] < first[0] || now == first || now == latest
        };
        let mut units = UNITS.iter().rev();
        let (unit, _) =
            units.find(|&&(_, period)| !holds(period, false) || !holds(period, true))?;
        Some(
            Cause::ClockMoved
                .about(asker)
                .because(format_args!("they were in the same {unit}")),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Wednesday, 10 June 2026, at noon in UTC.
    const NOON: i64 = 1_781_092_800;
    const HOUR: i64 = 3600;

    /// Each time is in seconds after [`NOON`].
    fn holds(first: [i64; 2], latest: [i64; 2], now: i64, offset: i32) -> bool {
        let span = |[start, end]: [i64; 2]| Span {
            start: (NOON + start) * SECOND,
            end: (NOON + end) * SECOND,
            offset,
        };
        let volatile = Volatile {
            asker: "perl".into(),
            prints_durations: false,
            first_run: Some(span(first)),
            standing: Standing::Agreed(span(latest)),
        };
        volatile.objection((NOON + now) * SECOND, offset).is_none()
    }

    #[test]
    fn two_runs_vouch_only_for_the_units_that_they_did_not_share() {
        for (second_run, last_hit, first_miss) in [
            (0, 0, 1),
            (2, 59, 60),
            (60, HOUR - 1, HOUR),
            (HOUR, 12 * HOUR - 1, 12 * HOUR),
            (DAY, 3 * DAY, 4 * DAY),
            (7 * DAY, 20 * DAY, 21 * DAY),
            (30 * DAY, 204 * DAY, 205 * DAY),
        ] {
            assert!(holds([0, 0], [second_run; 2], last_hit, 0), "{second_run}");
            assert!(
                !holds([0, 0], [second_run; 2], first_miss, 0),
                "{second_run}"
            );
        }
        assert!(holds([0, 0], [400 * DAY; 2], 4000 * DAY, 0));
    }

    #[test]
    fn a_day_ends_at_local_midnight_too() {
        assert!(holds([0, 0], [HOUR; 2], 4 * HOUR, 0));
        assert!(!holds([0, 0], [HOUR; 2], 4 * HOUR, 9 * 3600));
    }

    #[test]
    fn runs_that_both_cross_the_end_of_a_shared_minute_hold_in_neither() {
        assert!(
            [30, 90, 150]
                .iter()
                .all(|&now| !holds([50, 70], [110, 130], now, 0))
        );
    }
}
