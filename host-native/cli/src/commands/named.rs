//! `put`, `get` and `remove`.

use autocache::internal::core::record::Labels;
use autocache::internal::{Content, Flags, Named, PLAIN_FILE, Settings, Upkeep, named_key};
use serde_json::json;

use super::{Result, Status, entries, open_store};
use crate::arguments::{Get, Put, Remove};
use crate::output;

pub fn put(arguments: Put) -> Result {
    let settings = Settings::load(Flags {
        project: arguments.project,
        ..Flags::default()
    })?;
    let store = settings.open_store()?;
    let key = named_key(&arguments.key);
    let labels = Labels {
        project: settings.project,
        kind: arguments.kind.unwrap_or(PLAIN_FILE.into()),
        caller_key: arguments.key,
        ..Labels::default()
    };
    let stored = store.put_named(Named::new(labels), &[("", Content::File(&arguments.file))])?;
    store.keep_up(stored.upkeep).unwrap_or_else(output::warning);
    stored.warning.iter().for_each(output::warning);
    let artifact = &stored.artifacts[0];
    arguments.format.print(
        || json!({ "key": key, "digest": artifact.blob.digest, "size_bytes": artifact.blob.size }),
        String::new,
    );
    Ok(Status::Success)
}

pub fn get(arguments: Get) -> Result {
    let settings = Settings::load(Flags {
        link: arguments.link.map(Into::into),
        ..Flags::default()
    })?;
    let store = settings.open_store()?;
    let mut stored = store.find_named(&arguments.key);
    let mut remote = false;
    if stored.is_none() {
        let fetched = store.fetch_named(&arguments.key, Some(&settings.project));
        fetched.warning.iter().for_each(output::warning);
        if let Some(upkeep) = fetched.upkeep {
            store.keep_up(upkeep).unwrap_or_else(output::warning);
            (stored, remote) = (store.find_named(&arguments.key), true);
        }
    }
    let artifact = stored
        .as_ref()
        .and_then(|stored| stored.record.artifacts.first());
    let found = artifact.map_or(Ok(false), |artifact| {
        store.restore_artifacts(&[(artifact, &arguments.file)], settings.link)
    })?;
    let counted = store.count_lookup(&settings.project, stored.as_ref().filter(|_| found), remote);
    counted
        .and_then(|upkeep| store.keep_up(upkeep))
        .unwrap_or_else(output::warning);
    if !found {
        let state = if artifact.is_some() {
            "is damaged"
        } else {
            "is not in the cache"
        };
        output::note(format_args!("`{}` {state}", arguments.key));
    }
    let blob = artifact.filter(|_| found).map(|artifact| artifact.blob);
    let json = || json!({ "found": found, "digest": blob.map(|blob| blob.digest), "size_bytes": blob.map(|blob| blob.size) });
    arguments.format.print(json, String::new);
    Ok(Status::success_if(found))
}

pub fn remove(arguments: &Remove) -> Result {
    let store = open_store()?;
    let removed = store.forget_all(named_key(&arguments.key))?
        || entries::find_by_key(&store, &arguments.key)?
            .map_or(Ok(false), |entry| store.forget_all(entry.key))?;
    if removed {
        store.keep_up(Upkeep::Fold).unwrap_or_else(output::warning);
    } else {
        output::note(format_args!("no entry has the key `{}`", arguments.key));
    }
    arguments
        .format
        .print(|| json!({ "removed": removed }), String::new);
    Ok(Status::success_if(removed))
}
