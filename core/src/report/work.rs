//! Joins the logs of a CI job's or a terminal's commands into one.

use super::log::{Line, Span, Start};

/// The first of these that is set tells one CI job from another, with those after it in its row.
pub const JOB_VARIABLES: [&[&str]; 7] = [
    &["GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB"],
    &["CI_JOB_ID"],
    &["BUILDKITE_JOB_ID"],
    &["CIRCLE_WORKFLOW_JOB_ID"],
    &["SYSTEM_JOBID", "BUILD_BUILDID"],
    &["BUILD_TAG"],
    &["CI"],
];

/// How many commands the title of a joined log names.
const NAMED: usize = 4;

/// One log with the lines of `logs`, each of which begins with its start. The time between two commands is left out.
pub fn join(mut logs: Vec<Vec<Line>>) -> Vec<Line> {
    let start_of = |log: &[Line]| match log.first() {
        Some(Line::Start(start)) => Some(start.clone()),
        _ => None,
    };
    logs.retain(|log| start_of(log).is_some());
    logs.sort_by_cached_key(|log| start_of(log).map(|start| start.time));
    let starts = Vec::from_iter(logs.iter().filter_map(|log| start_of(log)));
    let [first, _, ..] = &starts[..] else {
        return logs.concat();
    };
    let (mut joined, mut reached, mut idle) = (Vec::new(), first.time, 0_i64);
    let (mut has_ended, mut have_succeeded) = (true, true);
    for (log, start) in logs.into_iter().zip(&starts) {
        idle = idle.saturating_add(start.time.saturating_sub(reached).max(0));
        (reached, has_ended) = (reached.max(start.time), false);
        for mut line in log.into_iter().skip(1) {
            let span: &mut Span = match &mut line {
                Line::Step(step) => &mut step.span,
                Line::Command(command) => &mut command.span,
                Line::End {
                    time,
                    has_succeeded,
                } => {
                    (reached, has_ended) = (reached.max(*time), true);
                    have_succeeded &= *has_succeeded;
                    continue;
                }
                _ => {
                    joined.push(line);
                    continue;
                }
            };
            reached = reached.max(span.end);
            [span.start, span.end] = [span.start, span.end].map(|time| time.saturating_sub(idle));
            joined.push(line);
        }
    }
    let mut command = Vec::from_iter(starts.iter().take(NAMED).map(|it| &*it.command)).join("; ");
    if starts.len() > NAMED {
        command += &format!("; and {} more", starts.len() - NAMED);
    }
    joined.push(Line::Start(Start {
        command,
        remaps_paths: starts.iter().all(|start| start.remaps_paths),
        ..first.clone()
    }));
    joined.extend(has_ended.then_some(Line::End {
        time: reached.saturating_sub(idle),
        has_succeeded: have_succeeded,
    }));
    joined
}
