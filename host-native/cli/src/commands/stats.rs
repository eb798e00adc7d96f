//! `stats`.

use autocache::internal::{Index, Statistics, Store, Totals};
use serde_json::{Value, json};

use super::{Result, Status, answered, history, open_store};
use crate::arguments::Stats;
use crate::output::{self, duration, size};
use crate::table::Align::{Left, Right};
use crate::table::{fields, titled};

pub fn stats(arguments: &Stats) -> Result {
    let store = open_store()?;
    if arguments.zero {
        Index(&store).zero_counts(arguments.project.as_deref())?;
    }
    let mut statistics =
        answered(Index(&store).statistics(arguments.project.as_deref(), arguments.days)?);
    if let Some(project) = &arguments.project {
        statistics.projects.retain(|name, _| name == project);
        let totals = statistics.projects.get(project);
        statistics.total = totals.copied().unwrap_or_default();
    }
    if arguments.prometheus {
        output::print(prometheus(&statistics, &store));
    } else {
        let days = || history::text(&statistics.days, arguments.days.is_some(), rate);
        let text = || text(&statistics, &store) + &days();
        arguments
            .format
            .print(|| to_json(&statistics, &store), text);
    }
    Ok(Status::Success)
}

fn to_json(statistics: &Statistics, store: &Store) -> Value {
    let totals = |totals: &Totals| {
        json!({
            "hits": totals.hits,
            "local_hits": totals.local_hits(),
            "remote_hits": totals.remote_hits,
            "misses": totals.misses,
            "bypasses": totals.bypasses,
            "hit_rate": totals.hit_rate(),
            "time_saved_ms": totals.saved.as_millis() as u64,
            "entries": totals.entries,
            "size_bytes": totals.size,
        })
    };
    let project = |(name, counts): (&String, &Totals)| {
        let mut project = totals(counts);
        project["project"] = name.as_str().into();
        project
    };
    let day = |(&day, counts): (&i64, &Totals)| {
        let mut counts = totals(counts);
        counts["date"] = history::date(day).into();
        if let Some(fields) = counts.as_object_mut() {
            fields.retain(|name, _| name != "entries" && name != "size_bytes");
        }
        counts
    };
    let mut all = totals(&statistics.total);
    all["max_size_bytes"] = store.max_size().into();
    all["projects"] = statistics.projects.iter().map(project).collect();
    all["days"] = statistics.days.iter().map(day).collect();
    all
}

fn rate(totals: &Totals) -> String {
    if totals.hits + totals.misses == 0 {
        "-".into()
    } else {
        format!("{:.0}%", totals.hit_rate() * 100.0)
    }
}

fn text(statistics: &Statistics, store: &Store) -> String {
    let (total, projects) = (&statistics.total, &statistics.projects);
    let hits = match (total.local_hits(), total.remote_hits) {
        (_, 0) => total.hits.to_string(),
        (local, remote) => format!("{} ({local} local, {remote} remote)", total.hits),
    };
    let limit = size(store.max_size());
    let summary = [
        ("Hits", hits),
        ("Misses", total.misses.to_string()),
        ("Not cached", total.bypasses.to_string()),
        ("Hit rate", rate(total)),
        ("Time saved", duration(total.saved)),
        ("Entries", total.entries.to_string()),
        ("Size", format!("{} of {limit}", size(total.size))),
        ("Store", store.folder().display().to_string()),
    ];
    let mut text = fields(summary);
    if projects.len() > 1 {
        let header = [
            "PROJECT",
            "HITS",
            "MISSES",
            "NOT CACHED",
            "RATE",
            "SAVED",
            "ENTRIES",
            "SIZE",
        ];
        let rows = projects.iter().map(|(name, totals)| {
            [
                name.clone(),
                totals.hits.to_string(),
                totals.misses.to_string(),
                totals.bypasses.to_string(),
                rate(totals),
                duration(totals.saved),
                totals.entries.to_string(),
                size(totals.size),
            ]
        });
        let aligns = [Left, Right, Right, Right, Right, Right, Right, Right];
        text += &format!("\n{}", titled(header, aligns, rows));
        text += "A project's size counts a file once for each entry that has it.\n";
    }
    text
}

fn prometheus(statistics: &Statistics, store: &Store) -> String {
    let heading = |name, kind, help| {
        format!("# HELP autocache_{name} {help}\n# TYPE autocache_{name} {kind}\n")
    };
    let mut text = String::new();
    let mut counter = |name, value: fn(&Totals) -> f64, help| {
        text += &heading(name, "counter", help);
        for (project, totals) in &statistics.projects {
            let label = project.replace('\\', r"\\").replace('"', "\\\"");
            let (label, value) = (label.replace('\n', r"\n"), value(totals));
            text += &format!("autocache_{name}{{project=\"{label}\"}} {value}\n");
        }
    };
    let help = "Steps that were restored.";
    counter("hits_total", |all| all.hits as f64, help);
    let help = "Those of the hits that were fetched from a remote.";
    counter("remote_hits_total", |all| all.remote_hits as f64, help);
    let help = "Steps that ran and were stored.";
    counter("misses_total", |all| all.misses as f64, help);
    let help = "Steps that ran and were not stored.";
    counter("bypasses_total", |all| all.bypasses as f64, help);
    let help = "Time that hits saved.";
    counter("saved_seconds_total", |all| all.saved.as_secs_f64(), help);

    let (Totals { entries, size, .. }, limit) = (statistics.total, store.max_size());
    for (name, value, help) in [
        ("entries", entries, "Entries in the store."),
        ("size_bytes", size, "Size of the store's records and blobs."),
        ("max_size_bytes", limit, "The limit on the store's size."),
    ] {
        text += &heading(name, "gauge", help);
        text += &format!("autocache_{name} {}\n", value as f64);
    }
    text
}
