//! What our programs say on stderr.

use std::fmt::Display;
use std::io::{self, Write};

use autocache_core::base::Cause;

use crate::engine::Report;

/// One line on stderr, in one write so that parallel steps do not mix theirs.
pub fn note(message: impl Display) {
    // If stderr is closed, there is nowhere to report that.
    let _ =
        io::stderr().write_all(format!("autocache: {}\n", plain(&message.to_string())).as_bytes());
}

pub fn warning(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}

/// Escapes control characters, so that a file's name cannot move the cursor or start a line.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            plain.extend(character.escape_default());
        } else {
            plain.push(character);
        }
    }
    plain
}

/// Prints a step's errors and warnings, and with `verbose` its outcome and reasons.
pub fn tell<T>(report: &Report<T>, verbose: bool) {
    let name = &report.name;
    report.error.iter().for_each(error);
    if let Some(trouble) = &report.warning {
        warning(trouble);
    } else if let Some(reason) = report.reasons.first()
        && reason.is(Cause::NoTracer)
        && !verbose
    {
        warning(format_args!("not cached: {reason}"));
    }
    for differing in report.differences.iter().flatten() {
        warning(format!(
            "--check: {differing} differs from the stored result"
        ));
    }
    if verbose {
        if report.differences.as_ref().is_some_and(Vec::is_empty) {
            note(format!("{name}: --check: the same as the stored result"));
        }
        let reasons = Vec::from_iter(report.reasons.iter().map(|reason| &*reason.message));
        let separator = if reasons.is_empty() { "" } else { ": " };
        let (outcome, reasons) = (report.outcome.label(), reasons.join("; "));
        note(format_args!("{outcome} {name}{separator}{reasons}"));
    }
}
