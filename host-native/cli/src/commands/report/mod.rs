//! `report`.

mod json;
mod markdown;
mod page;

use std::collections::BTreeSet;
use std::time::Duration;

use autocache::CacheError;
use autocache::internal::{Coverage, Flags, Logged, Outcome, Settings, logged};
use autocache_core::base::Reason;
use autocache_core::report::{Group, Noun, Summary};
use serde_json::json;

use super::{Result, Status};
use crate::arguments::Report;
use crate::output::{self, age, count, plain};

/// How many rows of each list the text has.
const SHOWN: usize = 10;
/// How many crates one row names.
const NAMED: usize = 4;

pub fn report(arguments: &Report) -> Result {
    let settings = Settings::load(Flags::default())?;
    let coverage = match arguments.all || arguments.markdown {
        true => Coverage::Session,
        false => Coverage::Last,
    };
    let Some(Logged { summary, others }) = logged(&settings, coverage)? else {
        let text =
            "No build has been logged. Run one with autocache in front, as in `autocache make`.\n";
        arguments
            .format
            .print(|| json!({ "found": false }), || text.into());
        return Ok(Status::Negative);
    };
    if let Some(file) = &arguments.html {
        let unwritten =
            |error| CacheError::Invalid(format!("cannot write {}: {error}", file.display()));
        std::fs::write(file, page::render(&summary)).map_err(unwritten)?;
    }
    if arguments.markdown {
        output::print(markdown::render(&summary));
    } else if arguments.html.is_none() || arguments.format.json {
        let elsewhere = match std::path::Path::new(&summary.start.root) == settings.root {
            true => "",
            false => {
                "No build has been logged in this checkout, so this is the last one anywhere.\n\n"
            }
        };
        let more = match others {
            1.. if coverage == Coverage::Last => {
                "\n`autocache report --all` adds the earlier commands of this CI job or terminal.\n"
            }
            _ => "",
        };
        let text = || elsewhere.to_owned() + &text(&summary) + more;
        arguments.format.print(|| json::of(&summary), text);
    }
    Ok(Status::Success)
}

fn time(microseconds: i64) -> String {
    output::duration(Duration::from_micros(microseconds.max(0) as u64))
}

fn counts(summary: &Summary) -> String {
    let [hits, misses, bypasses] =
        [Outcome::Hit, Outcome::Miss, Outcome::Bypass].map(|outcome| summary.count(outcome) as u64);
    format!(
        "{}, {}, {bypasses} not cached",
        count(hits, "hit", "hits"),
        count(misses, "miss", "misses")
    )
}

fn times(summary: &Summary) -> String {
    format!(
        "The hits saved {}; {} went to steps that ran, and {} to other commands.",
        time(summary.time_saved()),
        time(summary.time_in_steps()),
        time(summary.time_in_commands())
    )
}

/// What `--check` found, if it compared any step.
fn comparison(summary: &Summary) -> Option<String> {
    let (compared, differing) = (summary.compared().count(), summary.differing().count());
    let results = count(compared as u64, "stored result", "stored results");
    (compared > 0).then(|| format!("--check compared {results}, and {differing} differed"))
}

/// A line for each step whose result `--check` found to differ.
pub fn differences(summary: &Summary) -> impl Iterator<Item = String> {
    summary.differing().map(|(step, names)| {
        let more = match names.len().saturating_sub(SHOWN) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let names = names[..names.len().min(SHOWN)].join(", ");
        format!(
            "the step `{}` differs from its stored result in {names}{more}",
            step.name
        )
    })
}

/// What a build ends with on a terminal.
pub fn summary_line(summary: &Summary) -> String {
    let more = match summary.unshared() {
        _ if summary.causes.is_empty() => String::new(),
        0 => "; `autocache report` says why".into(),
        steps => format!(
            "; `autocache init` lets {} use another checkout's results",
            count(steps as u64, "step", "steps")
        ),
    };
    if let Some(compared) = comparison(summary) {
        return format!("{}; {compared}", counts(summary));
    }
    format!(
        "{}, {} saved{more}",
        counts(summary),
        time(summary.time_saved())
    )
}

/// Where the build ran, and how it ended.
fn ending(summary: &Summary) -> String {
    let verb = match summary.has_succeeded {
        Some(true) => "took",
        Some(false) => "failed after",
        None => "had not ended after",
    };
    format!(
        "in {}, and {verb} {}.",
        summary.start.folder,
        time(summary.duration)
    )
}

/// A step's name or a phrase such as "31 compiles", and how many steps followed from those.
fn who(summary: &Summary, cause: &Group<(Outcome, Reason)>) -> String {
    let leaders = match *cause.leaders() {
        [only] => summary.steps[only].item.name.clone(),
        _ => several(summary, cause.leaders()),
    };
    match cause.followers as u64 {
        0 => leaders,
        followers => format!(
            "{leaders}, and {} that followed",
            count(followers, "step", "steps")
        ),
    }
}

/// Such as "31 compiles". Crates are known by their names, so the slowest few of those are named too.
fn several(summary: &Summary, members: &[usize]) -> String {
    let nouns = BTreeSet::from_iter(members.iter().map(|&at| summary.steps[at].item.noun));
    let noun = nouns
        .first()
        .filter(|_| nouns.len() == 1)
        .unwrap_or(&Noun::Step)
        .text();
    let all = count(members.len() as u64, noun, &format!("{noun}s"));
    let mut crates = Vec::from_iter(members.iter().map(|&at| &summary.steps[at]));
    crates.retain(|step| matches!(step.item.noun, Noun::Crate | Noun::BuildScript));
    crates.sort_by_key(|step| std::cmp::Reverse(step.own_time));
    let names = Vec::from_iter(crates.iter().take(NAMED).map(|step| &*step.item.name));
    match names.len() {
        0 => all,
        named if named < members.len() => format!("{all} ({} and others)", names.join(", ")),
        _ => format!("{all} ({})", names.join(", ")),
    }
}

/// Says what the report does not show.
fn gaps(summary: &Summary) -> impl Iterator<Item = String> {
    let programs = Vec::from_iter(summary.closed.iter().take(SHOWN).map(String::as_str)).join(", ");
    let why = "It cannot see inside a statically linked, 32-bit, set-user-ID or sanitized program, under bear, or under a program's own seccomp filter.";
    let closed = (!programs.is_empty())
        .then(|| format!("AutoCache did not look for steps under {programs}. {why}"));
    let incomplete = "The build's log reached a tenth of the cache's size limit, so its later steps are not counted here.";
    closed
        .into_iter()
        .chain(summary.is_incomplete.then(|| incomplete.into()))
}

fn text(summary: &Summary) -> String {
    let mut lines = vec![
        summary.start.command.clone(),
        format!(
            "Started {} {}",
            age(summary.start.time.saturating_mul(1000)),
            ending(summary)
        ),
        format!("{}. {}", counts(summary), times(summary)),
    ];
    if let Some(compared) = comparison(summary) {
        lines.extend([String::new(), compared + "."]);
        lines.extend(differences(summary).map(|line| format!("  {line}")));
    }
    let mut section = |title: &str, rows: Vec<(String, &Option<String>)>| {
        if !rows.is_empty() {
            lines.extend([String::new(), title.into()]);
        }
        for (row, advice) in rows.iter().take(SHOWN) {
            lines.push(format!("  {row}"));
            lines.extend(
                advice
                    .iter()
                    .flat_map(|advice| advice.lines())
                    .map(|line| format!("      {line}")),
            );
        }
        lines.extend((rows.len() > SHOWN).then(|| {
            format!(
                "  and {} more, which --json and --html list",
                rows.len() - SHOWN
            )
        }));
    };
    for (outcome, title) in [
        (Outcome::Miss, "Misses:"),
        (Outcome::Bypass, "Steps that were not cached:"),
    ] {
        let causes = summary
            .causes
            .iter()
            .filter(|cause| cause.what.0 == outcome);
        let row = |cause: &Group<_>| {
            format!(
                "{}, {}: {}",
                who(summary, cause),
                time(cause.time),
                cause.what.1
            )
        };
        section(
            title,
            causes.map(|cause| (row(cause), &cause.advice)).collect(),
        );
    }
    let row = |program: &Group<String>| {
        format!(
            "{}, {}: {}",
            count(program.members.len() as u64, "run", "runs"),
            time(program.time),
            program.what
        )
    };
    section(
        "Commands that are not steps:",
        summary
            .programs
            .iter()
            .map(|program| (row(program), &program.advice))
            .collect(),
    );
    if summary.has_advice() {
        lines.extend([String::new(), ADVICE.into()]);
    }
    lines.extend(gaps(summary).flat_map(|note| [String::new(), note]));
    lines.iter().map(|line| plain(line) + "\n").collect()
}

const ADVICE: &str = "The advice is lines for autocache.toml. AutoCache believes what they declare, so add one only if it is true of your build.";
