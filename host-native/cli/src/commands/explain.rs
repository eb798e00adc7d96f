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
    let is_unknown_name = arguments.name.is_some() && runs.is_empty();
    Ok(Status::success_if(!is_unknown_name))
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
        let named = |name| format!(" named `{}`", plain(name));
        let which = arguments.name.as_deref().map_or(String::new(), named);
        return format!("No step{which} has run in or under this folder.\n");
    }
    let show_all = arguments.all || arguments.name.is_some();
    let (listed, hits): (Vec<_>, Vec<_>) = runs
        .iter()
        .partition(|latest| show_all || latest.outcome != Outcome::Hit);
    let shown = if show_all { listed.len() } else { SHOWN };
    let mut lines = Vec::new();
    for LatestRun { time, outcome, run } in listed.iter().take(shown) {
        let folder = run.folder.strip_prefix(here).unwrap_or(&run.folder);
        let folder = match folder.trim_start_matches('/') {
            "" => String::new(),
            folder => format!(" in {folder}"),
        };
        let outcome = match outcome {
            Outcome::Bypass => "not cached",
            other => other.label(),
        };
        lines.push(format!("{}{folder}: {outcome}, {}", run.name, age(*time)));
        lines.extend(run.reasons.iter().map(|reason| format!("  {reason}")));
    }
    if listed.len() > shown {
        let steps = count((listed.len() - shown) as u64, "more step", "more steps");
        lines.push(format!("{steps} ran earlier; --all shows them."));
    }
    if !hits.is_empty() {
        let step = if listed.is_empty() {
            "step"
        } else {
            "other step"
        };
        lines.push(count(hits.len() as u64, step, &format!("{step}s")) + " hit.");
    }
    lines.iter().map(|line| plain(line) + "\n").collect()
}
