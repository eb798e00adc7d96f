//! `config` and `completions`.

use std::path::PathBuf;

use autocache::internal::{Flags, Settings, public_key_text, user_file};
use clap::CommandFactory;
use serde_json::{Value, json};

use super::{Result, Status};
use crate::arguments::{Arguments, Completions, Format};
use crate::output::size;
use crate::table::{Align, table};

pub fn config(format: &Format) -> Result {
    let settings = Settings::load(Flags::default())?;
    let remote = settings.remote.as_ref();
    let keys = remote.iter().flat_map(|remote| &remote.trusted_keys);
    let shown = |path: &Option<PathBuf>| Some(path.as_ref()?.display().to_string());
    let values = [
        (
            "dir",
            json!(settings.dir.as_ref().map(|dir| dir.to_string_lossy())),
        ),
        ("max_size", json!(settings.max_size)),
        ("enabled", json!(settings.enabled)),
        ("debug", json!(settings.debug)),
        ("link", json!(settings.link)),
        ("fences", json!(settings.fences)),
        ("protect_recent", json!(settings.protect_recent)),
        ("lock_wait", json!(settings.lock_wait.as_secs())),
        ("compress", json!(settings.compress)),
        ("remote", json!(remote.map(|remote| &remote.url))),
        (
            "remote_read_only",
            json!(remote.map(|remote| remote.read_only)),
        ),
        (
            "remote_timeout",
            json!(remote.map(|remote| remote.timeout.as_secs())),
        ),
        (
            "remote_token_file",
            json!(remote.and_then(|remote| shown(&remote.token_file))),
        ),
        (
            "signing_key_file",
            json!(remote.and_then(|remote| shown(&remote.signing_key_file))),
        ),
        ("trusted_keys", keys.copied().map(public_key_text).collect()),
        ("root", json!(settings.root.to_string_lossy())),
        ("project", json!(settings.project)),
        ("env", json!(settings.env)),
        ("ignore_env", json!(settings.ignore_env)),
    ];
    let origin = |name: &str| settings.origins.get(name).map_or("default", String::as_str);
    let user_file = user_file().map(|path| path.to_string_lossy().into_owned());
    let json = || {
        let mut json: Value = values.iter().cloned().collect();
        json["origins"] = values
            .iter()
            .map(|(name, _)| (*name, origin(name)))
            .collect();
        json["user_file"] = json!(user_file);
        json
    };
    let text = || {
        let rows = values.iter().map(|(name, value)| {
            let value = if *name == "max_size" {
                size(settings.max_size)
            } else if value.is_null() {
                "-".into()
            } else {
                value.as_str().map_or(value.to_string(), String::from)
            };
            [(*name).into(), value, origin(name).into()]
        });
        let header = ["SETTING", "VALUE", "FROM"].map(String::from);
        let footer = user_file.as_ref().map_or(String::new(), |path| {
            format!("\nYour own settings go in {path}.\n")
        });
        table("", [Align::Left; 3], [header].into_iter().chain(rows)) + &footer
    };
    format.print(json, text);
    Ok(Status::Success)
}

pub fn completions(arguments: &Completions) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut Arguments::command(),
        "autocache",
        &mut script,
    );
    let script = String::from_utf8_lossy(&script);
    arguments.format.print(
        || json!({ "shell": arguments.shell.to_string(), "script": script }),
        || script.to_string(),
    );
    Ok(Status::Success)
}
