//! Stores that releases wrote. Every later release opens them whole, and hits on what cannot be stale.
//!
//! A fixture is an archive of `store`, and of `said.json`: what its release printed about that store.

mod remotes;
mod steps;

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use autocache_core::front::plugin::SANDBOX_VERSION;
use autocache_core::record::StepKind;
use serde_json::{Value, json};

use self::steps::{BYTECODE, Steps, TEXT, c_source};
use super::{keep_if_asked, kept};
use crate::harness::{Counts, World, assert_holds, note};

const FIXTURES: &str = "store/fixtures";

#[test]
fn every_kept_store_opens_whole_and_hits() {
    kept(FIXTURES).for_each(|fixture| check(&fixture));
}

/// Releases before 0.3 noted neither where a result came from nor whether it holds a credential.
#[test]
fn a_result_of_unknown_provenance_is_not_trusted_or_sent() {
    let fixture = kept(FIXTURES).find(|path| path.ends_with("0.2.0.tar.gz"));
    let world = World::new();
    world
        .top()
        .call("tar")
        .arg("-xpzf")
        .arg(fixture.unwrap())
        .succeeds();
    let key = world.top().sh("autocache keygen key");
    let steps = Steps::new(&world);
    let get = steps.autocache("get note got.txt");
    let refused = get.clone().env("AUTO_CACHE_TRUSTED_KEYS", key).exits(1);
    assert_holds(&refused.err(), "an earlier release");
    get.succeeds();
    let remote = format!("file://{}", world.path("remote").display());
    let push = steps
        .autocache("push --json")
        .env("AUTO_CACHE_REMOTE", remote);
    let pushed = push.succeeds().json();
    assert_eq!(pushed["entries"], 0);
    assert_holds(&pushed["skipped"].to_string(), "an earlier release");
}

/// `cargo xtask fixture` runs this to keep the store.
#[test]
fn a_store_written_now_would_do_as_a_fixture() {
    let world = World::new();
    let fixture = write(&world);
    check(&fixture);
    keep_if_asked(&fixture, FIXTURES, "");
}

/// The version of the rules under which commands are keyed.
fn rules() -> Value {
    String::from_utf8(StepKind::Run.rules_part().unwrap().value)
        .unwrap()
        .into()
}

/// Counts a `run` step of a fixture, and returns how many times it has to run.
fn count_run(said: &Value, counts: &mut Counts) -> u64 {
    let is_current = said["rules"] == rules();
    *(if is_current {
        &mut counts.hits
    } else {
        &mut counts.misses
    }) += 1;
    u64::from(!is_current)
}

fn write(world: &World) -> PathBuf {
    let steps = Steps::new(world);
    steps.plugin("").succeeds();
    // Machine code is large, and of no use on another processor.
    for entry in entries(
        &world
            .autocache("list --json --type compiled-plugin")
            .succeeds()
            .json(),
    ) {
        world.autocache("remove").arg(key(entry)).succeeds();
    }
    // That folded the journal into the index. The rest stays in the journal.
    steps.autocache("put note in.txt").succeeds();
    steps.autocache("get note got.txt").succeeds();
    steps.run("plain").succeeds();
    steps.0.write("in.txt", TEXT.repeat(1000));
    steps
        .run("large")
        .env("AUTO_CACHE_COMPRESS", "1")
        .succeeds();
    steps.modules(true);
    // These depend on this machine's programs, so elsewhere they can only be looked at.
    steps.autocache("cc gcc -c answer.c -MD").succeeds();
    steps.autocache("run -- cp in.txt traced.txt").succeeds();
    steps.autocache("ar rcs answer.a answer.o").succeeds();
    steps.0.write("answer.y", "%%\nsum: ;\n");
    steps.autocache("bison answer.y").succeeds();
    steps.0.write("answer.rs", "pub const ANSWER: u8 = 42;\n");
    let rustc = Path::new(env!("CARGO")).with_file_name("rustc");
    let compile = steps
        .autocache("--")
        .arg(&rustc)
        .env("AUTO_CACHE_REMAP_PATHS", "1");
    compile
        .words("--crate-type=lib --emit=dep-info,metadata answer.rs")
        .succeeds();
    // The library is written again whenever it is missing.
    world
        .top()
        .sh("mkdir fixture; cp -a store fixture; rm -r fixture/store/preload");

    assert_eq!(world.counts(), Counts::of(1, 10, 0));
    let said = json!({ "arch": ARCH, "sandbox": SANDBOX_VERSION, "rules": rules(), "reports": reports(world) });
    let fixture = world.top().folder("fixture");
    fixture.write("said.json", said.to_string());
    // The library notes this process's folder, and rustc's step the toolchain's. Neither has a place in the repository.
    let own = std::env::current_dir().unwrap().display().to_string();
    let toolchain = rustc.ancestors().nth(2).unwrap().display().to_string();
    let journal = fixture.read("store/journal/live");
    fixture.write(
        "store/journal/live",
        journal.replace(&own, "/app").replace(&toolchain, "/rust"),
    );
    let forget = r#"grep -rlF "$0" store/steps | xargs rm"#;
    fixture.shell(forget).arg(toolchain).succeeds();
    fixture.sh("tar --owner=0 --group=0 --numeric-owner -czf ../fixture.tar.gz *");
    world.path("fixture.tar.gz")
}

/// What the commands say of the whole store, and of each entry.
fn reports(world: &World) -> Value {
    let json = |words: &str| world.autocache(words).arg("--json").succeeds().json();
    let list = json("list");
    let inspect = |entry| (key(entry), json(&format!("inspect {}", key(entry))));
    let inspected: Value = entries(&list).iter().map(inspect).collect();
    json!({ "list": list, "inspect": inspected, "stats": json("stats"), "verify": json("verify") })
}

fn check(fixture: &Path) {
    let unpacked = || {
        let world = World::new();
        world.top().call("tar").arg("-xpzf").arg(fixture).succeeds();
        world
    };
    let world = unpacked();
    let said: Value = serde_json::from_slice(&world.top().bytes("said.json")).unwrap();
    let at = fixture.display().to_string();
    assert_still_said(&said["reports"], &reports(&world), &at);
    hit(&world, &said);

    // The records alone are enough.
    let world = unpacked();
    world.store().sh("rm -r index.db* journal steps");
    assert_still_said(&said["reports"]["verify"], &reports(&world)["verify"], &at);
    hit(&world, &said);
}

fn hit(world: &World, said: &Value) {
    let (steps, mut counts) = (Steps::new(world), world.counts());
    let app = &steps.0;
    steps.autocache("get note got.txt").succeeds();
    if said["sandbox"] == SANDBOX_VERSION {
        // No guest can start with so little memory.
        steps.plugin("--max-memory 1").succeeds();
        counts.hits += 1;
    } else {
        // The first sandbox gave every file the same time, so its results could be stale.
        steps.plugin("").succeeds();
        assert!(!app.reasons().is_empty());
        counts.misses += 1;
    }
    assert_eq!([app.read("got.txt"), app.read("plugin.txt")], [TEXT; 2]);
    assert_eq!(steps.modules(false), (c_source(), BYTECODE.into()));
    counts.hits += 3;

    let mut runs = 0;
    if said["arch"] == ARCH {
        for (out, text) in [("plain", TEXT.into()), ("large", TEXT.repeat(1000))] {
            app.write("in.txt", &text);
            let finished = steps.run(out).succeeds();
            assert_eq!(
                [finished.out(), finished.err()],
                ["generated\n", "warned\n"]
            );
            assert_eq!(app.read(format!("{out}/link")), text.repeat(3));
            assert_eq!(app.mode(format!("{out}/text")), 0o755);
            assert!(app.stat(format!("{out}/empty")).is_dir());
            runs += count_run(said, &mut counts);
        }
    } else {
        note("a fixture's `run` steps are not tried: another family of processor wrote them");
    }
    assert_eq!((world.counts(), world.runs()), (counts, runs));
}

/// A later release may add fields, and reword messages.
fn assert_still_said(then: &Value, now: &Value, at: &str) {
    match (then, now) {
        (Value::Object(fields), _) => {
            for (name, field) in fields.iter().filter(|(name, _)| *name != "message") {
                assert_still_said(field, &now[name], &format!("{at} {name}"));
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (index, (then, now)) in then.iter().zip(now).enumerate() {
                assert_still_said(then, now, &format!("{at} {index}"));
            }
        }
        _ => assert_eq!(then, now, "{at}"),
    }
}

fn entries(list: &Value) -> &[Value] {
    list["entries"].as_array().unwrap()
}

fn key(entry: &Value) -> &str {
    entry["key"].as_str().unwrap()
}
