//! `put`, `get` and `remove`.

use autocache::internal::{
    Content, Engine, Flags, Identity, Keyed, Reporter, Settings, restore_artifacts,
};
use autocache_core::base::Cause;
use autocache_core::front::named;
use autocache_core::record::{Artifact, Labels, StepKind};
use serde_json::json;

use super::{Result, Status, entries};
use crate::arguments::{Get, Put, Remove};
use crate::output;

fn open(flags: Flags, mut labels: Labels) -> Result<(Engine, Reporter)> {
    let settings = Settings::load(flags)?;
    let engine = Engine::open(&settings)?;
    labels.project = settings.project;
    let reporter = Reporter::new(Identity::of_entry(StepKind::Named, labels));
    Ok((engine, reporter))
}

pub fn put(arguments: Put) -> Result {
    let keyed = Keyed::named(&arguments.key);
    let labels = Labels {
        kind: arguments
            .kind
            .unwrap_or(StepKind::Named.entry_type().into()),
        caller_key: arguments.key,
        ..Labels::default()
    };
    let flags = Flags {
        project: arguments.project,
        ..Flags::default()
    };
    let (engine, reporter) = open(flags, labels)?;
    let key = keyed.key;
    let stored = engine.put(&reporter, keyed, &[("", Content::File(&arguments.file))])?;
    reporter.warning().into_iter().for_each(output::warning);
    let blob = stored.first().map(|artifact| artifact.blob);
    let json = || json!({ "key": key, "digest": blob.map(|blob| blob.digest), "size_bytes": blob.map(|blob| blob.size) });
    arguments.format.print(json, String::new);
    Ok(Status::Success)
}

pub fn get(arguments: Get) -> Result {
    let flags = Flags {
        link: arguments.link.map(Into::into),
        ..Flags::default()
    };
    let (engine, reporter) = open(flags, Labels::default())?;
    let restore = |artifacts: &[Artifact]| {
        let Some(first) = artifacts.first() else {
            return Ok(None);
        };
        let files = [(first, arguments.file.as_path())];
        Ok(restore_artifacts(engine.store().blobs(), &files, engine.link())?.then_some(first.blob))
    };
    let report = engine.get(&reporter, Keyed::named(&arguments.key), restore)?;
    report.warning.iter().for_each(output::warning);
    if let Some(reason) = report.reasons.first() {
        let state = match reason {
            _ if reason.is(Cause::Damaged) => "is damaged",
            _ if reason.is(Cause::Disabled) => "was not looked up, since the cache is turned off",
            _ if reason.is(Cause::Untrusted) || reason.is(Cause::OlderRules) => {
                &format!("was not used: {reason}")
            }
            _ => "is not in the cache",
        };
        output::note(format_args!("`{}` {state}", arguments.key));
    }
    let blob = report.output;
    let json = || json!({ "found": blob.is_some(), "digest": blob.map(|blob| blob.digest), "size_bytes": blob.map(|blob| blob.size) });
    arguments.format.print(json, String::new);
    Ok(Status::success_if(blob.is_some()))
}

pub fn remove(arguments: &Remove) -> Result {
    // Like the other commands that manage the store, `remove` works even when the cache is turned off.
    let engine = Engine::open(&Settings {
        enabled: true,
        ..Settings::load(Flags::default())?
    })?;
    let reporter = Reporter::new(Identity::of_entry(StepKind::Named, Labels::default()));
    let remove = |key| engine.remove(&reporter, key);
    let removed = remove(named::key(&arguments.key))?
        || entries::find_by_key(engine.store(), &arguments.key)?
            .map_or(Ok(false), |entry| remove(entry.key))?;
    reporter.warning().into_iter().for_each(output::warning);
    if !removed {
        output::note(format_args!("no entry has the key `{}`", arguments.key));
    }
    arguments
        .format
        .print(|| json!({ "removed": removed }), String::new);
    Ok(Status::success_if(removed))
}
