//! The shape of what each command prints under `--json`, and the names of the metrics.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use xtask::help;
use xtask::servers::Nginx;

use super::{assert_snapshot, built};
use crate::harness::World;

/// Steps that leave every kind of input, output and reason that has fields of its own.
const STEPS: &str = r#"
    mkdir in out; echo one >in/file; ln -s file in/link; echo old >out/old
    autocache run --name tree --in in --out out -- \
        sh -c 'rm out/old; cp in/file out; ln -s file out/link; mkdir out/folder; echo done'
    autocache run --name shared --relocatable --in in -- true
    printf 'env = ["A"]\nignore_env = ["B"]\n' >autocache.toml"#;

/// A build with a step inside another, a miss that has advice, a step whose result varies, and two commands of which one has advice.
const BUILD: &str = r#"
    echo 'int a;' >a.c; echo 'import time; time.sleep(0.3)' >slow.py
    printf '#!/bin/sh\ngcc -c a.c; echo >>log' >inner; chmod +x inner
    printf '[[step]]\nprogram = "inner"\n' >autocache.toml
    echo 'echo $$ >id' >varying; twice='autocache run --in varying --out id -- sh varying'
    mkdir ../other; (cd ../other; touch autocache.toml in.m4; autocache m4 in.m4); touch in.m4; autocache m4 in.m4
    autocache --check sh -c "./inner; $twice; $twice; python3 slow.py; sleep 0.1" "#;

/// In this order. A command that can find nothing is also asked for what is not there.
const CALLS: &[&str] = &[
    "put key in/file",
    "get key got",
    "get absent got",
    "explain",
    "report --all",
    "stats",
    "list",
    "inspect tree",
    "inspect shared",
    "inspect absent",
    "digest in",
    "verify",
    "keygen other.key",
    "push",
    "pull",
    "config",
    "doctor",
    "prune --remote --older-than 1d",
    "remove key",
    "prune",
    "clear --yes",
    "completions bash",
    "init",
];

/// The types that were seen at each path, such as `.entries[].key`.
#[derive(Default)]
struct Shape(BTreeMap<String, BTreeSet<&'static str>>);

impl Shape {
    fn add(&mut self, path: &str, value: &Value) {
        let kind = match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.add(&format!("{path}.{name}"), field);
                }
                return;
            }
            Value::Array(items) => {
                for item in items {
                    self.add(&format!("{path}[]"), item);
                }
                "array"
            }
            Value::Number(number) if number.is_f64() => "number",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Bool(_) => "boolean",
            Value::Null => "null",
        };
        self.0.entry(path.into()).or_default().insert(kind);
    }
}

#[test]
fn the_json() {
    let (world, nginx) = (World::new(), Nginx::start(None).unwrap());
    let app = world.checkout("app");
    app.sh(BUILD);
    app.sh(STEPS);
    let public_key = app.sh("autocache keygen secret.key");
    app.write("token", Nginx::WRITE_TOKEN);
    let settings = format!(
        "remote = 'http://127.0.0.1:{}'\nremote_timeout = 50\nremote_token_file = {:?}\n\
         signing_key_file = {:?}\ntrusted_keys = [{:?}]",
        nginx.port,
        app.path("token"),
        app.path("secret.key"),
        public_key.trim(),
    );

    let mut shape = Shape::default();
    shape.add("config ", &app.autocache("config --json").succeeds().json());
    for call in CALLS {
        let name = call.split(' ').next().unwrap();
        if name == "push" {
            world
                .top()
                .write("home/.config/autocache/autocache.toml", &settings);
        }
        if name == "init" {
            app.remove("autocache.toml");
        }
        let mut command = app.autocache(call);
        if call.contains("--remote") {
            command = command.env(
                "AUTO_CACHE_REMOTE",
                format!("file://{}", app.path("remote").display()),
            );
        }
        let finished = command.arg("--json").exits(call.contains("absent").into());
        shape.add(&format!("{name} "), &finished.json());
    }

    for page in help::pages(&built("autocache")).unwrap() {
        let name = page.command.trim_start_matches("autocache ");
        let is_called = CALLS
            .iter()
            .any(|call| call.split(' ').next() == Some(name));
        assert_eq!(is_called, page.text.contains("--json"), "{name} in CALLS");
    }
    let line = |(path, kinds)| format!("{path}: {}\n", Vec::from_iter(kinds).join(" or "));
    assert_snapshot("json", &shape.0.into_iter().map(line).collect::<String>());
}

#[test]
fn the_metrics() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh(STEPS);
    let metrics =
        app.sh("autocache stats --prometheus | grep -v '^# HELP' | sed 's/ [0-9.e-]*$//'");
    assert_snapshot("metrics", &metrics);
}
