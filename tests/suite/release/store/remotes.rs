//! Remotes that releases wrote. Every later release pulls all of their entries, and hits on those that cannot be stale.
//!
//! A fixture is an archive of `objects`, the public key that signed them, the key that encrypts them if there is one, and
//! `said.json`.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use xtask::servers::Nginx;

use super::steps::{Steps, TEXT};
use crate::harness::{Counts, World, note};
use crate::release::{keep_if_asked, kept};

const FIXTURES: &str = "store/remote-fixtures";

/// Each `run` step's output, and how many times its input holds `TEXT`. The larger result has an object of its own.
const RUNS: [(&str, usize); 2] = [("plain", 1), ("large", 1000)];

#[test]
fn every_kept_remote_is_pulled_whole_and_hits() {
    kept(FIXTURES).for_each(|fixture| check(&fixture));
}

#[test]
fn a_remote_written_now_would_do_as_a_fixture() {
    let world = World::new();
    let fixture = write(&world, &[]);
    check(&fixture);
    keep_if_asked(&fixture, FIXTURES, "");
}

#[test]
fn an_encrypted_remote_written_now_would_do_as_a_fixture() {
    let world = World::new();
    let keys = world.top().folder("fixture");
    keys.autocache("keygen --encryption team.key").succeeds();
    let fixture = write(
        &world,
        &[("AUTO_CACHE_ENCRYPTION_KEY", keys.read("team.key"))],
    );
    check(&fixture);
    keep_if_asked(&fixture, FIXTURES, "-encrypted");
}

fn write(world: &World, variables: &[(&str, String)]) -> PathBuf {
    let (nginx, fixture) = (Nginx::start(None).unwrap(), world.top().folder("fixture"));
    fixture.sh("autocache keygen ../secret.key >public.key");
    let mut machine = World::new()
        .with_env(
            "AUTO_CACHE_REMOTE",
            format!("http://127.0.0.1:{}", nginx.port),
        )
        .with_env("AUTO_CACHE_REMOTE_TOKEN", Nginx::WRITE_TOKEN)
        .with_env("AUTO_CACHE_SIGNING_KEY", world.top().read("secret.key"));
    for (name, value) in variables {
        machine = machine.with_env(name, value);
    }
    let steps = Steps::new(&machine);
    steps.autocache("put note in.txt").succeeds();
    for (out, times) in RUNS {
        steps.0.write("in.txt", TEXT.repeat(times));
        steps.run(out).succeeds();
    }
    // This one reads enough of the system's files to have a shared set. Elsewhere it can only be pulled.
    steps
        .0
        .write("answer.c", "#include <stdio.h>\n#include <stdlib.h>\n");
    steps.autocache("cc gcc -c answer.c").succeeds();
    steps.autocache("push").succeeds();

    let said = json!({ "arch": ARCH, "rules": super::rules(), "keys": keys(&machine) });
    fixture.write("said.json", said.to_string());
    fixture
        .call("cp")
        .arg("-R")
        .arg(nginx.objects())
        .arg("objects")
        .succeeds();
    fixture.sh("tar --owner=0 --group=0 --numeric-owner -czf ../fixture.tar.gz *");
    world.path("fixture.tar.gz")
}

/// The keys of the store's entries, sorted.
fn keys(world: &World) -> Vec<String> {
    let list = world.autocache("list --json").succeeds().json();
    let entries = super::entries(&list).iter();
    let mut keys = Vec::from_iter(entries.map(|entry| super::key(entry).to_owned()));
    keys.sort();
    keys
}

/// A machine with an empty store, whose remote is the fixture's.
fn reader(fixture: &Path) -> World {
    let world = World::new();
    let top = world.top();
    top.call("tar").arg("-xzf").arg(fixture).succeeds();
    let mut settings = format!(
        "remote = 'file://{}'\nremote_read_only = true\ntrusted_keys = ['{}']\n",
        top.path("objects").display(),
        top.read("public.key").trim()
    );
    if top.has("team.key") {
        settings += &format!("encryption_key_file = {:?}\n", top.path("team.key"));
    }
    top.write("home/.config/autocache/autocache.toml", settings);
    world
}

fn check(fixture: &Path) {
    let world = reader(fixture);
    let said: Value = serde_json::from_slice(&world.top().bytes("said.json")).unwrap();
    let steps = Steps::new(&world);
    steps.autocache("get note got.txt").succeeds();
    assert_eq!(steps.0.read("got.txt"), TEXT);
    if said["arch"] != ARCH {
        return note("a fixture's steps are not tried: another family of processor wrote them");
    }
    let (mut counts, mut runs) = (Counts::of(1, 0, 0), 0);
    for (out, times) in RUNS {
        runs += super::count_run(&said, &mut counts);
        steps.0.write("in.txt", TEXT.repeat(times));
        assert_eq!(steps.run(out).succeeds().out(), "generated\n");
        assert_eq!(steps.0.read(format!("{out}/link")), TEXT.repeat(times * 3));
    }
    assert_eq!((world.counts(), world.runs()), (counts, runs));

    let world = reader(fixture);
    Steps::new(&world).autocache("pull").succeeds();
    assert_eq!(json!(keys(&world)), said["keys"], "{}", fixture.display());
    world.autocache("verify").succeeds();
}
