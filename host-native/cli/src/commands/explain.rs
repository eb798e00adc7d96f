//! `explain`.

use autocache::internal::{Flags, Index, LatestRun, Outcome, Settings, core_path};
use autocache_core::base::Path;
use autocache_core::lookup::is_probe;
use serde_json::{Value, json};

use super::{Result, Status, answered};
use crate::arguments::Explain;
use crate::output::{age, count, label, plain, seconds};

const SHOWN: usize = 20;
/// How many of the steps in a group are named.
const NAMED: usize = 3;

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

/// A step's name, and its folder if that is not `here`.
fn name_from(here: &str, LatestRun { run, .. }: &LatestRun) -> String {
    let folder = run.folder.strip_prefix(here).unwrap_or(&run.folder);
    match folder.trim_start_matches('/') {
        "" => run.name.clone(),
        folder => format!("{} in {folder}", run.name),
    }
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
    let is_of_probe = |latest: &&LatestRun| {
        let path = Path::new(latest.run.folder.as_bytes());
        latest
            .run
            .command
            .split(' ')
            .any(|word| is_probe(&path.join(word)))
    };
    let (probes, own): (Vec<&LatestRun>, Vec<_>) = listed
        .iter()
        .copied()
        .partition(|latest| !show_all && is_of_probe(latest));
    // Steps that ran for the same reasons are told of together, in the place of the latest.
    let mut groups: Vec<Vec<&LatestRun>> = Vec::new();
    let mut earlier = 0;
    for latest in own {
        let is_like = |group: &Vec<&LatestRun>| {
            (group[0].outcome, &group[0].run.reasons) == (latest.outcome, &latest.run.reasons)
        };
        match (!show_all)
            .then(|| groups.iter().position(is_like))
            .flatten()
        {
            Some(at) => groups[at].push(latest),
            None if show_all || groups.len() < SHOWN => groups.push(vec![latest]),
            None => earlier += 1,
        }
    }
    let mut lines = Vec::new();
    for group in &groups {
        let LatestRun { time, outcome, run } = group[0];
        let names = Vec::from_iter(
            group
                .iter()
                .take(NAMED)
                .map(|latest| name_from(here, latest)),
        )
        .join(", ");
        let more = (group.len() > NAMED).then(|| format!(" and {} more", group.len() - NAMED));
        lines.push(format!(
            "{names}{}: {}, {}",
            more.unwrap_or_default(),
            label(*outcome),
            age(*time)
        ));
        lines.extend(run.reasons.iter().map(|reason| format!("  {reason}")));
    }
    if earlier > 0 {
        let steps = count(earlier, "more step", "more steps");
        lines.push(format!("{steps} ran earlier; --all shows them."));
    }
    if !probes.is_empty() {
        let tests = count(probes.len() as u64, "test", "tests");
        lines.push(format!(
            "{tests} of the compiler ran while the build was configured; --all shows them."
        ));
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
