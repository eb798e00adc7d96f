//! Results, their targets, and the table that shows both.

use std::time::Duration;

/// What a time should be, relative to the peer's.
#[derive(Clone, Copy)]
pub enum Target {
    /// Ours divided by the peer's is at most this.
    AtMost(f64),
    /// The peer's divided by ours is at least this.
    TimesAsFast(f64),
    /// Ours less the peer's is at most this.
    NoMoreThan(Duration),
    /// The ratio is only reported.
    None,
}

pub struct Row {
    work: String,
    ours: String,
    peer: String,
    ratio: String,
    target: String,
    is_met: bool,
}

/// A number of things, which becomes a row once it has a target.
pub struct Count(Row, u64);

impl Count {
    pub fn reported(self) -> Row {
        self.0
    }

    pub fn at_most(self, limit: u64) -> Row {
        Row {
            target: format!("at most {limit}"),
            is_met: self.1 <= limit,
            ..self.0
        }
    }

    pub fn at_least(self, limit: u64) -> Row {
        Row {
            target: format!("at least {limit}"),
            is_met: self.1 >= limit,
            ..self.0
        }
    }
}

impl Row {
    pub fn count(work: &str, count: u64) -> Count {
        let row = Self {
            work: work.to_owned(),
            ours: count.to_string(),
            peer: "-".to_owned(),
            ratio: "-".to_owned(),
            target: String::new(),
            is_met: true,
        };
        Count(row, count)
    }

    pub fn time(work: &str, ours: Duration, peer: (&str, Duration), target: Target) -> Self {
        let (peer_name, peer) = peer;
        let ratio = ours.div_duration_f64(peer);
        let (ratio, target, is_met) = match target {
            Target::AtMost(limit) => (
                format!("{ratio:.2}"),
                format!("at most {limit}"),
                ratio <= limit,
            ),
            Target::NoMoreThan(extra) => (
                format!("{ratio:.2} ({:.2?} more)", ours.saturating_sub(peer)),
                format!("at most {extra:?} more"),
                ours <= peer + extra,
            ),
            Target::None => (format!("{ratio:.2}"), String::new(), true),
            Target::TimesAsFast(times) => (
                format!("{ratio:.2} ({:.2} times as fast)", ratio.recip()),
                format!("at least {times} times as fast"),
                ratio.recip() >= times,
            ),
        };
        Self {
            work: work.to_owned(),
            ours: format!("{ours:.2?}"),
            peer: format!("{peer_name}: {peer:.2?}"),
            ratio,
            target,
            is_met,
        }
    }

    /// Adds a second peer's time, and its own ratio to the first peer's time, which is `base`.
    pub fn beside(mut self, (name, time): (&str, Duration), base: Duration) -> Self {
        self.peer += &format!("; {name}: {time:.2?}");
        self.ratio += &format!("; {name}: {:.2}", time.div_duration_f64(base));
        self
    }

    /// Peak memory in bytes, held to a multiple of the peer's.
    pub fn memory_ratio(work: &str, ours: u64, peer: (&str, u64), limit: f64) -> Self {
        let ratio = ours as f64 / peer.1 as f64;
        Self {
            ratio: format!("{ratio:.2}"),
            target: format!("at most {limit}"),
            is_met: ratio <= limit,
            ..Self::memory(work, ours, peer, 0)
        }
    }

    /// A file's size in bytes, held to a limit.
    pub fn size(work: &str, ours: u64, limit: u64) -> Self {
        Self {
            work: work.to_owned(),
            ours: size(ours),
            peer: "-".to_owned(),
            ratio: "-".to_owned(),
            target: format!("under {} KB", limit / 1000),
            is_met: ours < limit,
        }
    }

    /// Peak memory in bytes, held to a limit of its own. The peer is there for scale.
    pub fn memory(work: &str, ours: u64, peer: (&str, u64), limit: u64) -> Self {
        Self {
            work: work.to_owned(),
            ours: size(ours),
            peer: format!("{}: {}", peer.0, size(peer.1)),
            ratio: "-".to_owned(),
            target: format!("under {} MB", limit / 1_000_000),
            is_met: ours < limit,
        }
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} KB", bytes / 1000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub fn render(rows: &[Row]) -> String {
    let mut lines = vec![["Work", "AutoCache", "Peer", "Ratio", "Target", "Result"]];
    for row in rows {
        let result = match row.is_met {
            _ if row.target.is_empty() => "",
            true => "met",
            false => "missed",
        };
        lines.push([
            &row.work,
            &row.ours,
            &row.peer,
            &row.ratio,
            &row.target,
            result,
        ]);
    }
    let widths: [usize; 6] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| line[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    let rule = widths.map(|width| "-".repeat(width));
    lines.insert(1, rule.each_ref().map(String::as_str));

    let mut table = String::new();
    for line in lines {
        for (cell, width) in line.iter().zip(widths) {
            table += &format!("| {cell:width$} ");
        }
        table += "|\n";
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_target_is_met_or_missed() {
        let time = |ours, target| {
            let peer = ("peer", Duration::from_millis(100));
            Row::time("work", Duration::from_millis(ours), peer, target).is_met
        };
        assert!(time(59, Target::AtMost(0.6)));
        assert!(!time(61, Target::AtMost(0.6)));
        assert!(time(14, Target::TimesAsFast(7.0)));
        assert!(!time(15, Target::TimesAsFast(7.0)));
        assert!(Row::count("work", 64).at_least(64).is_met);
        assert!(!Row::count("work", 63).at_least(64).is_met);
        assert!(Row::memory("work", 31, ("peer", 1), 32).is_met);
        assert!(!Row::memory("work", 32, ("peer", 1), 32).is_met);
    }
}
