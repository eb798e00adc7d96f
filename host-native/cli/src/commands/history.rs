//! The daily table in `stats`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use autocache::internal::Totals;

use crate::output::duration;
use crate::table::Align::{Left, Right};
use crate::table::titled;

/// Without `--days`, a terminal shows this many of the latest days that had steps.
const USUAL_DAYS: usize = 14;
const BAR_WIDTH: usize = 20;

/// A day since the epoch, as `2024-02-29`.
pub fn date(day: i64) -> String {
    let is_leap = |year: i64| year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let (mut year, mut month, mut day) = (1970, 1, day.max(0));
    loop {
        let length = match month {
            2 => 28 + i64::from(is_leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if day < length {
            return format!("{year}-{month:02}-{:02}", day + 1);
        }
        (year, month, day) = (year + month / 12, month % 12 + 1, day - length);
    }
}

/// A bar that shows the shares of local hits, remote hits and misses.
fn bar(totals: &Totals) -> String {
    let steps = (totals.hits + totals.misses).max(1) as f64;
    let cells = |count: u64| (count as f64 / steps * BAR_WIDTH as f64).round() as usize;
    let (local, hits) = (cells(totals.local_hits()), cells(totals.hits));
    "█".repeat(local) + &"▒".repeat(hits - local) + &"·".repeat(BAR_WIDTH - hits)
}

/// The daily table. It is shown if `--days` was given or stdout is a terminal. On a terminal each row has a bar too.
pub fn text(days: &BTreeMap<i64, Totals>, was_asked: bool, rate: fn(&Totals) -> String) -> String {
    let is_terminal = io::stdout().is_terminal();
    if days.is_empty() || !(was_asked || is_terminal) {
        return String::new();
    }
    let chart = |text: String| if is_terminal { text } else { String::new() };
    let legend = chart("█ LOCAL  ▒ REMOTE".into());
    let header = [
        "DAY (UTC)",
        "LOCAL",
        "REMOTE",
        "MISSES",
        "NOT CACHED",
        "SAVED",
        "RATE",
        &legend,
    ];
    let shown = if was_asked { days.len() } else { USUAL_DAYS };
    let earlier = days.len().saturating_sub(shown);
    let rows = days.iter().skip(earlier).map(|(&day, totals)| {
        [
            date(day),
            totals.local_hits().to_string(),
            totals.remote_hits.to_string(),
            totals.misses.to_string(),
            totals.bypasses.to_string(),
            duration(totals.saved),
            rate(totals),
            chart(bar(totals)),
        ]
    });
    let aligns = [Left, Right, Right, Right, Right, Right, Right, Left];
    format!("\n{}", titled(header, aligns, rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_become_dates() {
        let dates = [0, 11_016, 19_782, 20_088, 47_541].map(date);
        assert_eq!(
            dates,
            [
                "1970-01-01",
                "2000-02-29",
                "2024-02-29",
                "2024-12-31",
                "2100-03-01"
            ]
        );
    }
}
