//! What our programs say on stderr.

use std::fmt::Display;
use std::io::{self, Write};

use autocache_core::base::Cause;

use crate::engine::Report;

/// One line on stderr, in one write so that parallel steps do not mix theirs.
pub fn note(message: impl Display) {
    // With stderr gone there is nowhere to say so.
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
    text.chars()
        .fold(String::with_capacity(text.len()), |mut plain, character| {
            if character.is_control() {
                plain.extend(character.escape_default());
            } else {
                plain.push(character);
            }
            plain
        })
}

/// Says what the user should hear of a step.
pub fn tell<T>(report: &Report<T>, verbose: bool) {
    let name = &report.name;
    report.error.iter().for_each(error);
    if let Some(trouble) = &report.warning {
        warning(trouble);
    } else if let Some(reason) = report
        .reasons
        .first()
        .filter(|reason| reason.is(Cause::NoTracer) && !verbose)
    {
        warning(format_args!("not cached: {reason}"));
    }
    match report.differences.as_deref() {
        Some([]) if verbose => note(format_args!(
            "{name}: --check: the same as the stored result"
        )),
        Some([]) | None => {}
        Some(names) => names.iter().for_each(|differing| {
            warning(format_args!(
                "--check: {differing} differs from the stored result"
            ))
        }),
    }
    if verbose {
        let reasons: Vec<&str> = report
            .reasons
            .iter()
            .map(|reason| reason.message.as_str())
            .collect();
        let separator = if reasons.is_empty() { "" } else { ": " };
        note(format_args!(
            "{} {name}{separator}{}",
            report.outcome.label(),
            reasons.join("; ")
        ));
    }
}
