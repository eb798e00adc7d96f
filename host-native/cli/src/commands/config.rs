//! `config` and `completions`.

use std::path::PathBuf;

use autocache::internal::{Flags, Settings, user_file};
use autocache_core::front::StepRule;
use autocache_core::remote::{Trusted, public_key_text};
use clap::CommandFactory;
use serde_json::{Value, json};

use super::{Result, Status};
use crate::arguments::{Arguments, Completions, Format};
use crate::output::{count, size, warning};
use crate::table::{Align, titled};

pub fn config(format: &Format) -> Result {
    let settings = Settings::load(Flags::default())?;
    let remote = settings.remote.as_ref();
    settings.mistake().into_iter().for_each(warning);
    let keys = match &settings.trusted {
        Trusted::Keys(keys) => &keys[..],
        Trusted::Anyone | Trusted::Nobody(_) => &[],
    };
    let shown = |path: &Option<PathBuf>| Some(path.as_ref()?.display().to_string());
    let read_only = remote.map(|remote| remote.read_only);
    let timeout = remote.map(|remote| remote.timeout.as_secs());
    let files = &settings.secret_files;
    let values = [
        ("dir", json!(shown(&settings.dir))),
        ("max_size", json!(settings.max_size)),
        ("enabled", json!(settings.enabled)),
        ("debug", json!(settings.debug)),
        ("link", json!(settings.link)),
        ("fences", json!(settings.fences)),
        ("protect_recent", json!(settings.protect_recent)),
        ("lock_wait", json!(settings.lock_wait.as_secs())),
        ("compress", json!(settings.compress == Some(true))),
        ("remote", json!(remote.map(|remote| &remote.url))),
        ("remote_read_only", json!(read_only)),
        ("remote_timeout", json!(timeout)),
        ("remote_token_file", json!(shown(&files.token))),
        ("remote_login_file", json!(shown(&files.login))),
        ("remote_lock", json!(remote.map(|remote| remote.locks))),
        ("encryption_key_file", json!(shown(&files.encryption_key))),
        ("signing_key_file", json!(shown(&files.signing_key))),
        (
            "trusted_keys",
            keys.iter().copied().map(public_key_text).collect(),
        ),
        ("remap_paths", json!(settings.remap_paths)),
        ("relocatable", json!(settings.relocatable)),
        ("root", json!(settings.root.to_string_lossy())),
        ("project", json!(settings.project)),
        ("env", json!(settings.env)),
        ("ignore_env", json!(settings.ignore_env)),
        ("step", settings.rules.iter().map(rule_to_json).collect()),
    ];
    let origin = |name: &str| settings.origins.get(name).map_or("default", String::as_str);
    let user_file = user_file().map(|path| path.to_string_lossy().into_owned());
    let json = || {
        let mut json: Value = values.iter().cloned().collect();
        json["origins"] = Value::from_iter(values.iter().map(|(name, _)| (*name, origin(name))));
        json["user_file"] = json!(user_file);
        json
    };
    let text = || {
        let rows = values.iter().map(|(name, value)| {
            let value = match value {
                _ if *name == "max_size" => size(settings.max_size),
                _ if *name == "compress" && settings.compress.is_none() => "large objects".into(),
                Value::Array(rules) if *name == "step" => {
                    count(rules.len() as u64, "rule", "rules")
                }
                Value::Null => "-".into(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            [(*name).into(), value, origin(name).into()]
        });

        let footer = user_file.as_ref().map_or(String::new(), |path| {
            format!("\nYour own settings go in {path}.\n")
        });
        titled(["SETTING", "VALUE", "FROM"], [Align::Left; 3], rows) + &footer
    };
    format.print(json, text);
    Ok(Status::Success)
}

fn rule_to_json(rule: &StepRule) -> Value {
    json!({
        "program": rule.program,
        "cache": rule.cache,
        "ignore": rule.ignore,
        "env": rule.env,
        "ignore_env": rule.ignore_env,
    })
}

pub fn completions(arguments: &Completions) -> Result {
    let (shell, mut script) = (arguments.shell, Vec::new());
    clap_complete::generate(shell, &mut Arguments::command(), "autocache", &mut script);
    if shell == clap_complete::Shell::Bash {
        script.extend(include_bytes!("files.bash"));
    }
    let script = String::from_utf8_lossy(&script);
    let json = || json!({ "shell": shell.to_string(), "script": script });
    arguments.format.print(json, || script.to_string());
    Ok(Status::Success)
}
