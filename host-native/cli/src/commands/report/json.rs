//! A build's report as JSON.

use autocache::internal::Outcome;
use autocache_core::report::{Span, Summary};
use serde_json::{Value, json};

fn milliseconds(microseconds: i64) -> i64 {
    microseconds / 1000
}

pub(super) fn of(summary: &Summary) -> Value {
    let start = |span: &Span| milliseconds(span.start.saturating_sub(summary.start.time));
    let steps = summary.steps.iter().map(|timed| {
        let step = &timed.item;
        json!({
            "name": step.name,
            "command": step.command,
            "folder": step.folder,
            "outcome": step.outcome,
            "reasons": step.reasons,
            "start_ms": start(&step.span),
            "duration_ms": milliseconds(step.span.end.saturating_sub(step.span.start)),
            "time_saved_ms": milliseconds(step.saved),
            "differences": step.differences,
            "inside": timed.inside,
        })
    });
    let causes = summary.causes.iter().map(|cause| {
        json!({
            "outcome": cause.what.0,
            "reason": cause.what.1,
            "steps": cause.members,
            "followers": cause.followers,
            "time_ms": milliseconds(cause.time),
            "advice": cause.advice,
        })
    });
    let commands = summary.programs.iter().map(|program| {
        json!({
            "program": program.what,
            "runs": program.members.len(),
            "time_ms": milliseconds(program.time),
            "advice": program.advice,
        })
    });
    json!({
        "found": true,
        "command": summary.start.command,
        "folder": summary.start.folder,
        "started_at": summary.start.time / 1_000_000,
        "duration_ms": milliseconds(summary.duration),
        "succeeded": summary.has_succeeded,
        "hits": summary.count(Outcome::Hit),
        "misses": summary.count(Outcome::Miss),
        "bypasses": summary.count(Outcome::Bypass),
        "compared": summary.compared().count(),
        "differing": summary.differing().count(),
        "time_saved_ms": milliseconds(summary.time_saved()),
        "time_spent_ms": milliseconds(summary.time_in_steps().saturating_add(summary.time_in_commands())),
        "causes": Vec::from_iter(causes),
        "commands": Vec::from_iter(commands),
        "incomplete": summary.is_incomplete,
        "not_searched": summary.closed,
        "steps": Vec::from_iter(steps),
    })
}
