//! The machine code that is kept for a plugin.

use std::fs;
use std::path::PathBuf;

use super::{PROBE, Plugin, entries, probe, with_both_probes};
use crate::harness::{Folder, World};

const CORE: &str = "the core component";

/// The key of the code that is listed under `name`.
fn key(world: &World, name: &str) -> Option<String> {
    let entry = entries(world, "compiled-plugin")
        .into_iter()
        .find(|entry| entry["name"] == name)?;
    Some(entry["key"].as_str().unwrap().into())
}

/// The file that holds that code.
fn blob(world: &World, name: &str) -> PathBuf {
    let record = world
        .autocache("inspect --json")
        .arg(key(world, name).unwrap())
        .succeeds()
        .out();
    let blobs = world.store().folder("blobs");
    let mut files = blobs.tree().files().into_iter();
    blobs.path(
        files
            .find(|file| record.contains(file.file_name().unwrap().to_str().unwrap()))
            .unwrap(),
    )
}

fn overwrite(app: &Folder, path: &PathBuf, bytes: &[u8]) {
    app.call("chmod").arg("u+w").arg(path).succeeds();
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_plugin_is_compiled_once_and_a_hit_does_not_need_its_code() {
    let world = World::new();
    let app = world.checkout("app");
    let stored = || {
        blob(&world, "probe.wasm")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    probe(&app, "", "say one").miss();
    let first = (stored(), entries(&world, "compiled-plugin").len());
    probe(&app, "", "say two").miss();
    assert_eq!((stored(), entries(&world, "compiled-plugin").len()), first);
    let entry = entries(&world, "compiled-plugin")
        .into_iter()
        .find(|entry| entry["name"] == "probe.wasm");
    assert_eq!(entry.unwrap()["hits"], 1);

    world
        .autocache("remove")
        .arg(key(&world, "probe.wasm").unwrap())
        .succeeds();
    probe(&app, "", "say one").hit();
    assert_eq!(key(&world, "probe.wasm"), None);
}

#[test]
fn damaged_code_is_never_run_and_is_compiled_again() {
    with_both_probes(|app, file| {
        let plugin = Plugin::new(app, "--force", file, "read missing").without_oracle();
        let printed = plugin.miss();
        for name in [file.file_name().unwrap().to_str().unwrap(), CORE] {
            let path = blob(app.world, name);
            let good = fs::read(&path).unwrap();
            // Wasmtime would load this one, and the guest would print something else.
            let mut altered = good.clone();
            let text = if name == CORE {
                &b"first run"[..]
            } else {
                b"NOENT"
            };
            altered[good
                .windows(text.len())
                .position(|window| window == text)
                .unwrap()] ^= 1;
            for bad in [&good[..good.len() / 2], &altered] {
                overwrite(app, &path, bad);
                assert_eq!(plugin.miss(), printed);
                assert!(
                    fs::read(&path).unwrap() == good,
                    "{name} was not compiled again"
                );
            }
        }
    });
}

#[test]
fn the_code_of_another_plugin_is_never_run() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "other.wasm",
        wat::parse_str(r#"(module (func (export "_start")))"#).unwrap(),
    );
    Plugin::new(&app, "", "other.wasm".as_ref(), "").miss();
    let plugin = probe(&app, "--force", "say mine");
    plugin.miss();
    let record = |name| {
        let key = key(&world, name).unwrap();
        world.store().path(format!("records/{}/{key}", &key[..2]))
    };
    fs::copy(record("other.wasm"), record("probe.wasm")).unwrap();
    assert_eq!(plugin.miss(), "mine\n");
    overwrite(
        &app,
        &blob(&world, "probe.wasm"),
        &fs::read(blob(&world, "other.wasm")).unwrap(),
    );
    assert_eq!(plugin.miss(), "mine\n");

    // Nor is machine code taken in place of a plugin.
    app.write("code.wasm", fs::read(blob(&world, "probe.wasm")).unwrap());
    Plugin::new(&app, "", "code.wasm".as_ref(), "")
        .call()
        .exits(2);
}

#[test]
fn a_cache_too_small_for_the_code_still_keeps_results() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "20KB");
    let app = world.checkout("app");
    let plugin = |number: u32| {
        Plugin::new(
            &app,
            "--out out",
            &PROBE,
            &format!("write out/file {number}; resize out/file 8000"),
        )
        .without_oracle()
    };
    for number in 0..3 {
        plugin(number).miss();
    }
    plugin(2).hit();
    assert!(world.stat("size_bytes") <= 20_000);
    assert!(entries(&world, "compiled-plugin").is_empty());
}
