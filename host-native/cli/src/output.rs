//! Prints results and messages, and puts sizes and times in human units.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use autocache::internal::{Outcome, end_process, now};
pub use autocache::internal::{error, note, plain, warning};
use autocache_core::record::Exit;
use serde_json::Value;

use crate::arguments::Format;
use crate::commands::Status;

/// Writes a result to stdout. If the reader closes the pipe early, as `head` does, the process exits quietly.
pub fn print(text: impl Display) {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => end_process(Exit::SUCCESS),
        Err(cause) => {
            error(format_args!("cannot write to stdout: {cause}"));
            end_process(Exit::Code(Status::WrongCall as i32))
        }
    }
}

impl Format {
    /// Prints a result in the form that was asked for.
    pub fn print(self, json: impl FnOnce() -> Value, text: impl FnOnce() -> String) {
        if self.json {
            print(format_args!("{:#}\n", json()))
        } else {
            print(text())
        }
    }
}

/// An outcome as people read it.
pub fn label(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Bypass => "not cached",
        other => other.label(),
    }
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis()),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// Converts nanoseconds since the epoch to the whole seconds that the JSON output uses.
pub fn seconds(time: i64) -> i64 {
    time / 1_000_000_000
}

pub fn age(time: i64) -> String {
    match seconds(now().saturating_sub(time)) {
        ..=0 => "just now".into(),
        seconds @ 1..60 => format!("{seconds} s ago"),
        seconds @ 60..3600 => format!("{} min ago", seconds / 60),
        seconds @ 3600..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}
