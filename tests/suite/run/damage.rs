//! Damage in the store is a miss that repairs itself, and `verify` finds it.

use std::path::{Path, PathBuf};

use super::{copying, scripted};
use crate::harness::{Counts, World, assert_holds, noise};
use crate::trace::Watched;

/// Scripts that spoil the file `$0`.
const HARMS: [&str; 5] = [
    "truncate -s -7 $0",
    ": >$0",
    "head -c $(stat -c %s $0) /dev/zero | dd of=$0 conv=notrunc status=none",
    r#"perl -e 'open F, "+<", $ARGV[0]; $at = (-s F) / 2; seek F, $at, 0; read F, $b, 1; seek F, $at, 0; print F chr(ord($b) ^ 1)' $0"#,
    "rm $0",
];

fn harm(world: &World, script: &str, file: &Path) {
    println!("{script} on {}", file.display());
    let script =
        format!("mode=$(stat -c %a $0); chmod u+w $0; {script}; [ ! -e $0 ] || chmod $mode $0");
    world.top().shell(&script).arg(file).succeeds();
}

fn files_in(world: &World, folder: &str) -> Vec<PathBuf> {
    let folder = world.store().folder(folder);
    let files = folder.tree().files();
    files.into_iter().map(|file| folder.path(file)).collect()
}

#[test]
fn a_damaged_blob_is_a_miss_and_is_repaired() {
    for (link, size) in [("auto", 100), ("copy", 3 << 20), ("hard", 100_000)] {
        let world = World::new();
        let (app, step) = copying(&world, "app");
        let bytes = noise("blob", size);
        app.write("source.txt", &bytes);
        let step = step.option("--link", link).without_oracle();
        step.miss();
        for script in HARMS {
            step.restores("result.txt");
            app.remove("result.txt");
            harm(&world, script, &world.blob(&bytes));
            step.miss();
            assert!(app.bytes("result.txt") == bytes);
            let reasons = app.reasons();
            assert!(
                reasons.contains("damaged") || script == "rm $0" && reasons.contains("evicted"),
                "{reasons}"
            );
        }
        step.restores("result.txt");
        assert!(app.bytes("result.txt") == bytes);
    }
}

#[test]
fn damaged_captured_output_is_never_printed() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "seq 100000; echo warned >&2");
    step.miss();
    for script in HARMS {
        for blob in files_in(&world, "blobs") {
            harm(&world, script, &blob);
        }
        step.may_warn().miss();
        step.hit();
    }
}

#[test]
fn an_entry_that_lost_one_blob_restores_none() {
    for lost in ["1\n", "2\n", "3\n"] {
        let world = World::new();
        let script = "ls -A dist; for n in 1 2 3; do echo $n >dist/$n; done";
        let (app, step) = scripted(&world, "--out dist", script);
        app.folder("dist");
        step.miss();
        app.sh("rm dist/*");
        app.remove(world.blob(lost));
        assert_eq!(
            step.may_warn().miss().out(),
            "",
            "the step found restored files"
        );
        app.sh("rm dist/*");
        step.hit();
    }
}

#[test]
fn a_damaged_record_is_a_miss_and_is_repaired() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    for script in HARMS {
        harm(&world, script, &files_in(&world, "records")[0]);
        step.may_warn().miss();
        assert!(
            script == "rm $0" || app.reasons().contains("damaged"),
            "{}",
            app.reasons()
        );
        step.restores("result.txt");
    }
}

#[test]
fn a_record_under_another_key_is_not_served() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    app.write("source.txt", "two\n");
    step.miss();
    world
        .store()
        .sh("set records/*/*; mv $1 swap; mv $2 $1; mv swap $2");
    step.may_warn().miss();
    step.restores("result.txt");
}

#[test]
fn damaged_fences_and_journals_change_no_answer() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    for (version, script) in HARMS.into_iter().enumerate() {
        step.call().succeeds();
        let files = [files_in(&world, "steps"), files_in(&world, "journal")].concat();
        for file in files.iter().filter(|file| app.stat(file).len() > 0) {
            harm(&world, script, file);
        }
        app.autocache("explain").succeeds();
        step.restores("result.txt");
        app.write("source.txt", version.to_string());
        step.miss();
    }
}

#[test]
fn a_damaged_or_deleted_index_is_rebuilt_and_no_entry_is_lost() {
    for script in [
        "rm index.db*",
        ": >index.db",
        "yes junk | head -c 50000 >index.db",
        "truncate -s 5000 index.db",
        "yes junk | head -c $(($(stat -c %s index.db) - 4096)) | dd of=index.db bs=4096 seek=1 conv=notrunc",
    ] {
        println!("{script}");
        let world = World::new();
        let (app, step) = copying(&world, "app");
        step.with("--name copy --project demo").miss();
        app.autocache("put manual source.txt").succeeds();
        let listing = || {
            let list = world.autocache("list --json").succeeds().json();
            let entries = list["entries"].as_array().unwrap().iter();
            let mut rows: Vec<_> = entries
                .map(|entry| {
                    ["key", "name", "type", "project", "size_bytes"]
                        .map(|field| entry[field].to_string())
                })
                .collect();
            rows.sort();
            rows
        };
        let before = listing();
        let spoil = || world.store().sh(&format!("rm -f index.db-*; {script}"));

        spoil();
        assert_eq!(listing(), before);
        spoil();
        app.remove("result.txt");
        assert_eq!(step.may_warn().judged().1, 0);
        app.write("source.txt", "two\n");
        assert_eq!(step.may_warn().judged().1, 1);
        step.restores("result.txt");
        assert_eq!(world.stat("entries"), 3);
        world.autocache("verify").succeeds();
    }
}

#[test]
fn thirty_two_processes_start_on_an_index_of_junk() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    world
        .store()
        .sh("rm index.db*; yes junk | head -c 50000 >index.db");
    let steps: Vec<_> = (0..32)
        .map(|n| app.step("--in source.txt", &format!("echo {n}")))
        .collect();
    let running: Vec<_> = steps.iter().map(|step| step.spawn()).collect();
    for (n, process) in running.into_iter().enumerate() {
        assert_eq!(process.wait().exited(0).out(), format!("{n}\n"));
    }
    assert_eq!(world.stat("entries"), 33);
    step.restores("result.txt");
}

#[test]
fn a_locked_index_fails_no_step_and_loses_no_count() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    let index = rusqlite::Connection::open(world.store().path("index.db")).unwrap();
    index.execute_batch("BEGIN EXCLUSIVE").unwrap();
    app.remove("result.txt");
    assert_eq!(step.judged().1, 0);
    app.write("source.txt", "two\n");
    let (finished, runs) = step.may_warn().judged();
    assert!(runs == 1 && finished.warnings().len() <= 1, "{finished}");
    drop(index);
    assert_eq!(world.counts(), Counts::of(1, 2, 0));
    assert_eq!(world.stat("entries"), 2);
    step.restores("result.txt");
}

#[test]
fn verify_finds_damage_and_repair_removes_only_that() {
    for (folder, script, quick_sees_it) in [
        ("blobs", HARMS[0], true),
        ("blobs", HARMS[3], false),
        ("blobs", HARMS[4], true),
        ("records", HARMS[3], true),
    ] {
        let world = World::new();
        let (app, spoiled) = copying(&world, "app");
        app.write("source.txt", noise("blob", 1000));
        spoiled.miss();
        let file = match folder {
            "blobs" => world.blob(noise("blob", 1000)),
            _ => files_in(&world, folder).remove(0),
        };
        let (_, sound) = copying(&world, "other");
        sound.miss();
        let is_valid =
            |code| world.autocache("verify --json").exits(code).json()["is_valid"].clone();
        assert_eq!(is_valid(0), true);
        world.autocache("verify --quick").succeeds();

        harm(&world, script, &file);
        if quick_sees_it {
            world.autocache("verify --quick").exits(1);
        }
        let report = world.autocache("verify").exits(1);
        assert_holds(&(report.out() + &report.err()), "--repair");
        assert_eq!(is_valid(1), false);
        world.autocache("verify --repair").succeeds();
        assert_eq!(is_valid(0), true);
        assert_eq!(world.stat("entries"), 1);
        sound.restores("result.txt");
        spoiled.miss();
    }
}

#[test]
fn one_damaged_blob_among_many_large_ones_restores_none() {
    let world = World::new();
    let app = world.checkout("app");
    let content = |number: usize| noise(&number.to_string(), 500_000);
    (0..20).for_each(|number| app.write(format!("in/{number}"), content(number)));
    // `mkdir` would fail if a part of the folder had been restored.
    let step = app.step("--in in --out out", "mkdir out; cp in/* out");
    step.miss();
    step.restores("out");
    app.remove("out");
    harm(&world, HARMS[3], &world.blob(content(13)));
    step.without_oracle().miss_because("damaged");
    assert_eq!(app.sh("find . -name '.autocache*'"), "");
}

#[test]
fn a_large_object_is_kept_compressed_and_checked_like_any_other() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("large.c", "int large[100000] = {1};");
    app.write("small.c", "int small[10000] = {1};");
    let compile = |name| Watched::cc(&app, &format!("gcc -c {name}.c"));
    let stored = |name| world.blob(app.bytes(name)).metadata().unwrap().len();
    compile("small").is_cached("small.o");
    assert_eq!(stored("small.o"), app.stat("small.o").len());
    compile("large").is_cached("large.o");
    assert!(
        stored("large.o") < 10_000
            || app
                .sh("cp --reflink large.o x 2>/dev/null && echo yes; rm -f x")
                .contains("yes")
    );
    for script in HARMS {
        harm(&world, script, &world.blob(app.bytes("large.o")));
        app.remove("large.o");
        compile("large").miss_because("damaged");
    }
    for setting in ["compress = false", "link = 'hard'"] {
        world
            .top()
            .write("home/.config/autocache/autocache.toml", setting);
        world.autocache("clear --yes").succeeds();
        compile("large").miss();
        assert_eq!(stored("large.o"), app.stat("large.o").len());
    }
}

#[test]
fn a_compile_loads_no_code_from_the_store() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "#include <stdio.h>\n");
    Watched::cc(&app, "gcc -c a.c").is_cached("a.o");
    // The library was tried, so it was in use.
    let found = world.store().sh("find . -name '*.so' -o -name '*.loads'");
    assert!(
        found.contains(".loads") && !found.contains(".so"),
        "{found}"
    );
}
