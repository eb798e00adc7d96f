//! Commands that work on entries: `put`, `get`, `remove`, `inspect`, `list` and `clear`.

use serde_json::Value;

use super::copying;
use crate::harness::{Input, Streams, World, assert_holds, noise};

fn list(world: &World, options: &str) -> Vec<Value> {
    let report = world
        .autocache("list --json")
        .words(options)
        .succeeds()
        .json();
    report["entries"].as_array().unwrap().clone()
}

#[test]
fn a_file_is_put_got_replaced_and_removed() {
    for json in ["", "--json"] {
        let world = World::new();
        let top = world.top();
        let exits = |words: &str, code| {
            let finished = top.autocache(words).words(json).exits(code);
            assert!(json.is_empty() || finished.json().is_object());
        };
        top.write("got", "untouched");
        exits("get key got", 1);
        assert_eq!(top.read("got"), "untouched");
        for bytes in [noise("file", 300_000), Vec::new(), b"short".into()] {
            top.write("file", &bytes);
            exits("put key file", 0);
            top.write("file", "changed afterwards");
            exits("get key got", 0);
            assert!(top.bytes("got") == bytes);
            top.sh("echo scribble >>got");
            assert_eq!(world.stat("entries"), 1);
        }
        exits("inspect key", 0);
        exits("remove key", 0);
        for words in ["remove key", "get key got"] {
            exits(words, 1);
        }
        top.autocache("inspect key").words(json).exits(1);
        assert_eq!((world.stat("entries"), world.stat("size_bytes")), (0, 0));
    }
}

#[test]
fn a_callers_key_is_text_and_never_a_path() {
    let world = World::new();
    let app = world.checkout("app");
    let (absolute, long) = (
        world.path("escape").display().to_string(),
        "long".repeat(100),
    );
    let keys = [
        "../escape",
        "../../escape",
        &absolute,
        "a:b",
        "a_b",
        "A_B",
        "it's 100%",
        "größe",
        "line\nbreak",
        &long,
    ];
    for key in keys {
        app.write("file", key);
        app.autocache("put").arg(key).arg("file").succeeds();
    }
    for key in keys {
        app.autocache("get").arg(key).arg("file").succeeds();
        assert_eq!(app.read("file"), key);
    }
    assert_eq!(list(&world, "").len(), keys.len());
    assert_eq!(
        world.top().sh("find . -name '*escape*' -o -name 'a_b*'"),
        ""
    );
}

#[test]
fn list_filters_and_its_keys_can_be_inspected_and_removed() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    app.write("autocache.toml", "project = 'from-file'");
    let steps = [
        ("main.o", "--project alpha"),
        ("main.c", "--project alpha"),
        ("lib.rs", ""),
    ]
    .map(|(output, options)| {
        let labels = format!("--in source.txt --out {output} --name make-{output} {options}");
        let step = app.step(&labels, &format!("seq 1000 >{output}"));
        step.miss();
        step
    });
    let names = |options| {
        let mut names: Vec<_> = list(&world, options)
            .iter()
            .map(|entry| entry["name"].as_str().unwrap().to_owned())
            .collect();
        names.sort();
        names
    };
    assert_eq!(names(""), ["make-lib.rs", "make-main.c", "make-main.o"]);
    assert_eq!(names("--project alpha"), ["make-main.c", "make-main.o"]);
    assert_eq!(names("--project from-file"), ["make-lib.rs"]);
    app.autocache("put main main.o --type object").succeeds();
    assert_eq!(names("--type object"), ["main"]);
    assert!(names("--type object --project alpha").is_empty());
    assert_eq!(names("--limit 2").len(), 2);
    assert!(names("--project nobody").is_empty());
    assert_holds(&world.autocache("list").succeeds().out(), "make-main.o");

    let entry = list(&world, "--project from-file")
        .into_iter()
        .find(|entry| entry["name"] == "make-lib.rs")
        .unwrap();
    assert!(entry["size_bytes"].as_u64().unwrap() >= app.stat("lib.rs").len());
    let key = entry["key"].as_str().unwrap();
    for words in [key, "make-lib.rs", "make-lib.rs --json"] {
        let report = world.autocache("inspect").words(words).succeeds().out();
        for part in [key, "source.txt", "from-file"] {
            assert_holds(&report, part);
        }
    }
    world.autocache("remove").arg(key).succeeds();
    steps[0].restores("main.o");
    steps[2].miss();
}

#[test]
fn clear_asks_first() {
    let world = World::new();
    let (_, step) = copying(&world, "app");
    step.miss();
    assert_holds(&world.autocache("clear").exits(2).err(), "--yes");
    for (answer, entries) in [("\n", 1), ("n\n", 1), ("y\n", 0)] {
        let asking = world
            .autocache("clear")
            .stdin(Input::Terminal)
            .streams(Streams::Terminal)
            .spawn();
        asking.await_output("?");
        asking.type_in(answer);
        asking.wait();
        assert_eq!(world.stat("entries"), entries, "{answer:?}");
    }
    step.miss();
    assert!(
        world
            .autocache("clear --yes --json")
            .succeeds()
            .json()
            .is_object()
    );
    assert_eq!((world.stat("entries"), world.stat("size_bytes")), (0, 0));
    assert!(!world.blob("one\n").exists());
    step.miss();
    step.restores("result.txt");
}
