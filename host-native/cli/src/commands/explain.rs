//! `explain`.

use autocache::internal::{Flags, Index, LatestRun, Outcome, Settings, core_path};
use serde_json::{Value, json};

use super::{Result, Status, answered};
use crate::arguments::Explain;
use crate::output::{age, count, plain, seconds};

const SHOWN: usize = 20;

pub fn explain(arguments: &Explain) -> Result {
    let settings = Settings::load(Flags::default())?;
    let here = core_path(&settings.folder).to_string();
    let runs =
        answered(Index(&settings.open_store()?).latest_runs(&here, arguments.name.as_deref())?);
    arguments.format.print(
        || json!({ "steps": runs.iter().map(to_json).collect::<Vec<_>>() }),
        || text(&runs, &here, arguments),
    );
    Ok(Status::success_if(
        arguments.name.is_none() || !runs.is_empty(),
    ))
}

fn to_json(LatestRun { time, outcome, run }: &LatestRun) -> Value {
    json!({
        "name": run.name,
        "command": run.command,
        "folder": run.folder,
        "outcome": outcome,
        "reasons": run.reasons,
        "ran_at": seconds(*time),
    })
}

fn text(runs: &[LatestRun], here: &str, arguments: &Explain) -> String {
    if runs.is_empty() {
        let which = arguments
            .name
            .as_ref()
            .map_or(String::new(), |name| format!(" named `{}`", plain(name)));
        return format!("No step{which} has run in or under this folder.\n");
    }
    let show_all = arguments.all || arguments.name.is_some();
    let (listed, hits): (Vec<_>, Vec<_>) = runs
        .iter()
        .partition(|latest| show_all || latest.outcome != Outcome::Hit);
    let shown = if show_all {
        listed.len()
    } else {
        listed.len().min(SHOWN)
    };
    let mut lines = Vec::new();
    for LatestRun { time, outcome, run } in &listed[..shown] {
        let folder = run
            .folder
            .strip_prefix(here)
            .unwrap_or(&run.folder)
            .trim_start_matches('/');
        let folder = if folder.is_empty() {
            String::new()
        } else {
            format!(" in {folder}")
        };
        let outcome = if *outcome == Outcome::Bypass {
            "not cached"
        } else {
            outcome.label()
        };
        lines.push(format!("{}{folder}: {outcome}, {}", run.name, age(*time)));
        lines.extend(run.reasons.iter().map(|reason| format!("  {reason}")));
    }
    if listed.len() > shown {
        lines.push(format!(
            "{} ran earlier; --all shows them.",
            count((listed.len() - shown) as u64, "more step", "more steps")
        ));
    }
    if !hits.is_empty() {
        let other = if listed.is_empty() { "" } else { "other " };
        lines.push(format!(
            "{} hit.",
            count(
                hits.len() as u64,
                &format!("{other}step"),
                &format!("{other}steps")
            )
        ));
    }
    lines.iter().map(|line| plain(line) + "\n").collect()
}
