//! `stats`.

use std::fmt::Write;

use autocache::internal::{Index, Statistics, Store, Totals};
use serde_json::{Value, json};

use super::{Result, Status, answered, history, open_store};
use crate::arguments::Stats;
use crate::output::{self, duration, size};
use crate::table::{Align, fields, table};

pub fn stats(arguments: &Stats) -> Result {
    let store = open_store()?;
    if arguments.zero {
        Index(&store).zero_counts(arguments.project.as_deref())?;
    }
    let mut statistics =
        answered(Index(&store).statistics(arguments.project.as_deref(), arguments.days)?);
    if let Some(project) = &arguments.project {
        statistics.projects.retain(|name, _| name == project);
        statistics.total = statistics
            .projects
            .get(project)
            .copied()
            .unwrap_or_default();
    }
    if arguments.prometheus {
        output::print(prometheus(&statistics, &store));
    } else {
        arguments.format.print(
            || to_json(&statistics, &store),
            || {
                text(&statistics, &store)
                    + &history::text(&statistics.days, arguments.days.is_some(), rate)
            },
        );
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

fn text(
    Statistics {
        total, projects, ..
    }: &Statistics,
    store: &Store,
) -> String {
    let hits = match total.remote_hits {
        0 => total.hits.to_string(),
        remote => format!(
            "{} ({} local, {remote} remote)",
            total.hits,
            total.local_hits()
        ),
    };
    let summary = [
        ("Hits", hits),
        ("Misses", total.misses.to_string()),
        ("Not cached", total.bypasses.to_string()),
        ("Hit rate", rate(total)),
        ("Time saved", duration(total.saved)),
        ("Entries", total.entries.to_string()),
        (
            "Size",
            format!("{} of {}", size(total.size), size(store.max_size())),
        ),
        ("Store", store.folder().display().to_string()),
    ];
    let mut text = fields("", summary);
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
        ]
        .map(String::from);
        let rows = projects.iter().map(|(name, totals)| {
            let [hits, misses, bypasses, entries] =
                [totals.hits, totals.misses, totals.bypasses, totals.entries]
                    .map(|n| n.to_string());
            [
                name.clone(),
                hits,
                misses,
                bypasses,
                rate(totals),
                duration(totals.saved),
                entries,
                size(totals.size),
            ]
        });
        let aligns = std::array::from_fn(|column| {
            if column == 0 {
                Align::Left
            } else {
                Align::Right
            }
        });
        text += &format!("\n{}", table("", aligns, [header].into_iter().chain(rows)));
    }
    text
}

fn prometheus(statistics: &Statistics, store: &Store) -> String {
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
        let _ = writeln!(
            text,
            "# HELP autocache_{name} {help}\n# TYPE autocache_{name} {kind}"
        );
        for (labels, value) in samples {
            let _ = writeln!(text, "autocache_{name}{labels} {value}");
        }
    };
    let by_project = |value: fn(&Totals) -> f64| {
        let label = |name: &str| {
            format!(
                "{{project=\"{}\"}}",
                name.replace('\\', r"\\")
                    .replace('"', "\\\"")
                    .replace('\n', r"\n")
            )
        };
        statistics
            .projects
            .iter()
            .map(|(name, totals)| (label(name), value(totals)))
            .collect()
    };
    let alone = |value: u64| vec![(String::new(), value as f64)];
    family(
        "hits_total",
        "counter",
        "Steps that were restored.",
        by_project(|totals| totals.hits as f64),
    );
    family(
        "remote_hits_total",
        "counter",
        "Those of the hits that were fetched from a remote.",
        by_project(|totals| totals.remote_hits as f64),
    );
    family(
        "misses_total",
        "counter",
        "Steps that ran and were stored.",
        by_project(|totals| totals.misses as f64),
    );
    family(
        "bypasses_total",
        "counter",
        "Steps that ran and were not stored.",
        by_project(|totals| totals.bypasses as f64),
    );
    family(
        "saved_seconds_total",
        "counter",
        "Time that hits saved.",
        by_project(|totals| totals.saved.as_secs_f64()),
    );
    family(
        "entries",
        "gauge",
        "Entries in the store.",
        alone(statistics.total.entries),
    );
    family(
        "size_bytes",
        "gauge",
        "Size of the store's records and blobs.",
        alone(statistics.total.size),
    );
    family(
        "max_size_bytes",
        "gauge",
        "The limit on the store's size.",
        alone(store.max_size()),
    );
    text
}
