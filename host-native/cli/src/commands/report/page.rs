//! A build's report as one page, with no script and nothing to fetch.

use autocache::internal::Outcome;
use autocache_core::report::{Span, Summary};
use html_escape::encode_safe as escape;

use super::{ADVICE, comparison, differences, ending, gaps, time, who};
use crate::output::{count, label};

const STYLE: &str = include_str!("page.css");

pub(super) fn render(summary: &Summary) -> String {
    let title = escape(&summary.start.command);
    let figure = |class: &str, name: &str, value: String| {
        format!("<div><dt class='{class}'>{name}</dt><dd>{value}</dd></div>")
    };
    let outcomes = [
        (Outcome::Hit, "Hits"),
        (Outcome::Miss, "Misses"),
        (Outcome::Bypass, "Not cached"),
    ];
    let counts = outcomes.map(|(outcome, name)| {
        figure(
            &format!("mark {}", outcome.label()),
            name,
            summary.count(outcome).to_string(),
        )
    });
    let times = [
        figure("", "Saved", time(summary.time_saved())),
        figure("", "In steps that ran", time(summary.time_in_steps())),
        figure(
            "mark command",
            "In other commands",
            time(summary.time_in_commands()),
        ),
    ];
    let has_advice = summary.has_advice();
    let notes = has_advice
        .then(|| ADVICE.into())
        .into_iter()
        .chain(gaps(summary));
    let checked = comparison(summary).into_iter().chain(differences(summary));
    [
        "<!doctype html><html lang='en'><meta charset='utf-8'><meta name='viewport' content='width=device-width'>".into(),
        "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">".into(),
        format!("<title>AutoCache: {title}</title><style>{STYLE}</style><h1>{title}</h1><p>Ran {}</p>", escape(&ending(summary))),
        format!("<dl>{}{}</dl>", counts.concat(), times.concat()),
        checked.map(|line| format!("<p>{}</p>", escape(&line))).collect(),
        timeline(summary),
        causes(summary),
        programs(summary),
        notes.map(|note| format!("<p>{}</p>", escape(&note))).collect(),
        steps(summary),
    ]
    .join("\n")
}

/// Each step and command is in the first lane that is free at its start. A step inside another shares its lane.
fn timeline(summary: &Summary) -> String {
    let bar = |span: &Span, class: &str, target: String, name: &str, title: String| {
        let share =
            |time: i64| (100.0 * time as f64 / summary.duration.max(1) as f64).clamp(0.0, 100.0);
        let left = share(span.start.saturating_sub(summary.start.time));
        let width = share(span.end.saturating_sub(span.start)).min(100.0 - left);
        let (title, name) = (
            escape(&title),
            escape(name.rsplit('/').next().unwrap_or(name)),
        );
        format!(
            "<a class='{class}' href='#{target}' style='left:{left:.3}%;width:{width:.3}%' title='{title}'>{name}</a>"
        )
    };
    // Each has its span, its position among the steps if it is one, and its bar.
    let mut bars = Vec::new();
    for (at, timed) in summary.steps.iter().enumerate() {
        let step = &timed.item;
        let class = format!(
            "{}{}",
            step.outcome.label(),
            timed.inside.map_or("", |_| " inner")
        );
        let reason = step
            .reasons
            .first()
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        let title = format!("{}\n{}{reason}", step.name, label(step.outcome));
        bars.push((
            step.span,
            Some(at),
            bar(&step.span, &class, format!("step-{at}"), &step.name, title),
        ));
    }
    for program in &summary.programs {
        // One that mostly waited for others would cover them.
        let commands = program.members.iter().map(|&at| &summary.commands[at]);
        for timed in commands.filter(|timed| {
            timed.own_time >= timed.item.span.end.saturating_sub(timed.item.span.start) / 2
        }) {
            let span = &timed.item.span;
            bars.push((
                *span,
                None,
                bar(
                    span,
                    "command",
                    "commands".into(),
                    &program.what,
                    timed.item.words.join(" "),
                ),
            ));
        }
    }
    bars.sort_by_key(|(span, ..)| span.start);
    let (mut lanes, mut lane_of) = (Vec::<(i64, String)>::new(), vec![0; summary.steps.len()]);
    for (span, step, bar) in bars {
        let outer = step
            .and_then(|at| summary.steps[at].inside)
            .map(|outer| lane_of[outer]);
        let lane = outer
            .or_else(|| lanes.iter().position(|(end, _)| *end <= span.start))
            .unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(lane + 1), Default::default());
        lanes[lane].0 = lanes[lane].0.max(span.end);
        lanes[lane].1 += &bar;
        step.into_iter().for_each(|at| lane_of[at] = lane);
    }
    let lanes = String::from_iter(
        lanes
            .iter()
            .map(|(_, bars)| format!("<div class='lane'>{bars}</div>")),
    );
    let ticks = String::from_iter(
        (0..=4).map(|quarter| format!("<span>{}</span>", time(summary.duration / 4 * quarter))),
    );
    format!("<h2>Timeline</h2>{lanes}<div class='axis'>{ticks}</div>")
}

fn table(id: &str, title: &str, heads: [&str; 3], rows: impl Iterator<Item = String>) -> String {
    let (heads, rows) = (
        heads.map(|head| format!("<th>{head}")).concat(),
        String::from_iter(rows),
    );
    match rows.is_empty() {
        true => String::new(),
        false => format!("<h2>{title}</h2><table id='{id}'><tr>{heads}{rows}</table>"),
    }
}

fn advice(advice: Option<&String>) -> String {
    advice
        .map(|lines| format!("<pre>{}</pre>", escape(lines)))
        .unwrap_or_default()
}

fn causes(summary: &Summary) -> String {
    let rows = summary.causes.iter().map(|cause| {
        let (outcome, reason) = &cause.what;
        let (class, which) = (outcome.label(), escape(&who(summary, cause)).into_owned());
        let why = format!(
            "{}{}",
            escape(&reason.message),
            advice(cause.advice.as_ref())
        );
        format!(
            "<tr><td class='mark {class}'>{which}<td>{}<td>{why}",
            time(cause.time)
        )
    });
    table("causes", "Why steps ran", ["Steps", "Time", "Reason"], rows)
}

fn programs(summary: &Summary) -> String {
    let rows = summary.programs.iter().map(|program| {
        let runs = count(program.members.len() as u64, "run", "runs");
        let what = format!(
            "<code>{}</code>{}",
            escape(&program.what),
            advice(program.advice.as_ref())
        );
        format!(
            "<tr><td class='mark command'>{runs}<td>{}<td>{what}",
            time(program.time)
        )
    });
    table(
        "commands",
        "Commands that are not steps",
        ["Runs", "Time", "Program"],
        rows,
    )
}

fn steps(summary: &Summary) -> String {
    let rows = summary.steps.iter().enumerate().map(|(at, timed)| {
        let step = &timed.item;
        let reasons = String::from_iter(step.reasons.iter().map(|reason| format!("<small>{}</small>", escape(&reason.message))));
        let (class, outcome, took) = (step.outcome.label(), label(step.outcome), time(step.span.end.saturating_sub(step.span.start)));
        let (command, name) = (escape(&step.command), escape(&step.name));
        format!("<tr id='step-{at}'><td class='mark {class}'>{outcome}<td>{took}<td><code title='{command}'>{name}</code>{reasons}")
    });
    table("steps", "Every step", ["Outcome", "Time", "Step"], rows)
}
