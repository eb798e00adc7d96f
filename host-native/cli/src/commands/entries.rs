//! `list` and `inspect`.

use autocache::CacheError;
use autocache::internal::{Entry, Filter, Index, Store};
use autocache_core::front::named;
use serde_json::{Value, json};

use super::{Result, Status, answered, open_store, record};
use crate::arguments::{Inspect, List};
use crate::output::{self, age, seconds, size};
use crate::table::{Align, titled};

/// How much of a key `list` shows.
const SHORT_KEY: usize = 12;
/// Fewer digits than this would too often match a key by chance.
const MIN_PREFIX: usize = 6;
const MAX_NAME: usize = 80;

pub fn list(arguments: &List) -> Result {
    let (kind, project) = (arguments.kind.as_deref(), arguments.project.as_deref());
    let entries = answered(Index(&open_store()?).entries(&Filter {
        kind,
        project,
        limit: arguments.limit,
        ..Filter::default()
    })?);
    arguments.format.print(
        || json!({ "entries": entries.iter().map(to_json).collect::<Vec<_>>() }),
        || text(&entries),
    );
    Ok(Status::Success)
}

pub(super) fn to_json(entry: &Entry) -> Value {
    json!({
        "key": entry.key,
        "name": entry.name(),
        "caller_key": entry.labels.caller_key,
        "type": entry.labels.kind,
        "project": entry.labels.project,
        "size_bytes": entry.size,
        "duration_ms": entry.duration / 1_000_000,
        "created_at": seconds(entry.created),
        "last_used_at": seconds(entry.last_used),
        "hits": entry.uses,
    })
}

fn text(entries: &[Entry]) -> String {
    use Align::{Left, Right};
    if entries.is_empty() {
        return "No entries.\n".into();
    }
    let header = ["KEY", "TYPE", "PROJECT", "SIZE", "HITS", "USED", "NAME"];
    let rows = entries.iter().map(|entry| {
        let [kind, project, name] =
            [&entry.labels.kind, &entry.labels.project, entry.name()].map(|label| {
                if label.chars().count() > MAX_NAME {
                    format!("{label:.MAX_NAME$}…")
                } else {
                    label.into()
                }
            });
        [
            format!("{:.SHORT_KEY$}", entry.key),
            kind,
            project,
            size(entry.size),
            entry.uses.to_string(),
            age(entry.last_used),
            name,
        ]
    });
    titled(header, [Left, Left, Left, Right, Right, Right, Left], rows)
}

/// The most recently used entry with the key that `put` was given, else with a key that starts with `text`.
pub(super) fn find_by_key(store: &Store, text: &str) -> Result<Option<Entry>> {
    let by_prefix = |prefix: &str| Index(store).entries(&Filter::by_key(prefix)).map(answered);
    let mut found = by_prefix(&named::key(text).to_string())?;
    if found.is_empty() && (MIN_PREFIX..=64).contains(&text.len()) {
        found = by_prefix(text)?;
    }
    if found.iter().any(|entry| entry.key != found[0].key) {
        return Err(CacheError::Invalid(format!(
            "several keys start with `{text}`; give more digits"
        )));
    }
    Ok(found.into_iter().next())
}

pub fn inspect(arguments: &Inspect) -> Result {
    let store = open_store()?;
    let ending = format!("/{}", arguments.entry);
    let mut entry = find_by_key(&store, &arguments.entry)?;
    for (name, name_ending) in [(Some(&*arguments.entry), None), (None, Some(&*ending))] {
        if entry.is_none() {
            let filter = Filter {
                name,
                name_ending,
                limit: Some(1),
                ..Filter::default()
            };
            entry = answered(Index(&store).entries(&filter)?).pop();
        }
    }
    let found = entry.and_then(|entry| Index(&store).record(&entry).map(|record| (entry, record)));
    let Some((entry, record)) = found else {
        let text = &arguments.entry;
        output::note(format_args!("no entry has the key or name `{text}`"));
        let json = || json!({ "found": false });
        arguments.format.print(json, String::new);
        return Ok(Status::Negative);
    };
    arguments.format.print(
        || record::to_json(&entry, &record),
        || record::text(&entry, &record, arguments.all),
    );
    Ok(Status::Success)
}
