//! A report as Markdown, for a CI job's summary.

use autocache::internal::Outcome;
use autocache_core::report::Summary;

use super::{ADVICE, SHOWN, comparison, counts, differences, gaps, time, times, who};
use crate::output::{count, plain};

/// A code span, in which nothing is markup, a link or a mention. It may stand in a table.
fn code(text: &str) -> String {
    let text = plain(text);
    let longest = text.split(|one| one != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or_default() + 1);
    // A table's row is cut at each bar before any span is read, and a backslash of the text's own would undo our escape.
    let text = text.replace("\\|", "\\ |").replace('|', "\\|");
    format!("{fence} {text} {fence}")
}

fn table(heading: [&str; 4], rows: Vec<[String; 4]>) -> Option<String> {
    let row = |cells: &[String; 4]| format!("| {} |", cells.join(" | "));
    let mut lines = vec![
        row(&heading.map(String::from)),
        "| --- | ---: | --- | --- |".into(),
    ];
    lines.extend(rows.iter().take(SHOWN).map(row));
    if rows.len() > SHOWN {
        lines.push(format!("\nAnd {} more.", rows.len() - SHOWN));
    }
    (!rows.is_empty()).then(|| lines.join("\n"))
}

pub(super) fn render(summary: &Summary) -> String {
    let advice = |advice: &Option<String>| {
        let lines = advice.iter().flat_map(|advice| advice.lines());
        Vec::from_iter(lines.map(code)).join("<br>")
    };
    let mut parts = vec![
        format!("### AutoCache: {}", counts(summary)),
        code(&summary.start.command),
        times(summary),
    ];
    parts.extend(comparison(summary).map(|compared| compared + "."));
    parts.extend(differences(summary).map(|line| code(&line)));
    for (outcome, title) in [(Outcome::Miss, "Misses"), (Outcome::Bypass, "Not cached")] {
        let causes = summary.causes.iter().filter(|it| it.what.0 == outcome);
        let rows = causes.map(|cause| {
            let (who, why) = (code(&who(summary, cause)), code(&cause.what.1.message));
            [who, time(cause.time), why, advice(&cause.advice)]
        });
        parts.extend(table([title, "Time", "Why", "Advice"], rows.collect()));
    }
    let rows = summary.programs.iter().map(|program| {
        let runs = count(program.members.len() as u64, "run", "runs");
        [
            code(&program.what),
            time(program.time),
            runs,
            advice(&program.advice),
        ]
    });
    parts.extend(table(
        ["Other commands", "Time", "Runs", "Advice"],
        rows.collect(),
    ));
    parts.extend(summary.has_advice().then(|| ADVICE.into()));
    parts.extend(gaps(summary).map(|note| code(&note)));
    parts.join("\n\n") + "\n"
}
