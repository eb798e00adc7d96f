//! Input past each limit of `docs/limits.md` is refused under a cap on memory and processor time.

use std::os::unix::fs::symlink;

use super::copying;
use crate::harness::{Call, Counts, Finished, Folder, World, assert_holds};

fn capped(call: Call) -> Call {
    // Each thread's stack counts as data.
    let caps = ["prlimit", "--data=400000000", "--cpu=40"];
    call.env("RAYON_NUM_THREADS", "2").behind(&caps)
}

/// Expects `call` to succeed and not be stored, because of `cause`.
#[track_caller]
fn is_bypassed(app: &Folder, call: Call, cause: &str) -> Finished {
    let before = app.world.counts().bypasses;
    let finished = capped(call).succeeds();
    assert_holds(&app.reasons(), cause);
    assert_eq!(app.world.counts().bypasses, before + 1);
    finished
}

#[test]
fn a_pattern_that_links_multiply_stops_at_two_million_paths() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkdir links files; cd files; seq 1500 | xargs touch");
    for n in 0..1500 {
        symlink("../files", app.path(format!("links/{n}"))).unwrap();
    }
    for pattern in ["links/*/*.c", "links/**/*.c"] {
        let step = app.step("", "echo ran").option("--in", pattern);
        assert_eq!(is_bypassed(&app, step.call(), "2000000").out(), "ran\n");
    }
}

#[test]
fn a_name_in_a_pattern_has_at_most_ten_groups_in_braces() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("touch aaaaaaaaaa aaaaaaaaaaa");
    let step = |groups| {
        let step = app.step("", "echo ran");
        step.option("--in", "{a,b}".repeat(groups))
    };
    step(10).miss();
    for groups in [11, 10_000] {
        is_bypassed(&app, step(groups).call(), "a,b");
    }
}

#[test]
fn folders_nested_past_the_longest_path_never_give_a_wrong_result() {
    let deep = format!("mkdir -p deep/{}", format!("{:0200}/", 0).repeat(30));
    let world = World::new();
    let app = world.checkout("app");
    app.sh(&deep);
    let count = app.step("--in deep", "find deep | wc -l").without_oracle();
    assert_eq!(count.miss().out(), "31\n");
    app.sh("find deep -type d -empty -execdir touch {}/new ';'");
    assert_eq!(count.miss().out(), "32\n");

    let make = app.step("--out deep", &deep).without_oracle().may_warn();
    for _ in 0..2 {
        app.sh("rm -r deep");
        make.call().succeeds();
        assert_eq!(app.sh("find deep | wc -l"), "31\n");
    }
}

#[test]
fn an_output_lies_behind_at_most_forty_links() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("touch in 0; for n in $(seq 41); do ln -s $((n - 1)) $n; done");
    app.step("--in in --out 40", "echo new >40").miss();
    let step = app.step("--in in --out 41", "rm 41; echo new >41");
    is_bypassed(&app, step.call(), "too many levels of links");
}

#[test]
fn streams_that_take_too_many_turns_are_passed_on_and_not_stored() {
    // It writes to one pipe only when the other has been read. 0x541B is FIONREAD.
    let script = r#"for (0..125_000) { for $pipe (*STDOUT, *STDERR) {
        syswrite $pipe, "x"; do { ioctl $pipe, 0x541B, $left } while unpack "i", $left } }"#;
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let call = app.autocache("run --in source.txt -- perl -e").arg(script);
    let finished = is_bypassed(&app, call, "250000 times");
    assert_eq!([finished.stdout.len(), finished.stderr.len()], [125_001; 2]);
}

#[test]
fn response_files_past_their_limits_are_left_to_the_compiler() {
    let world = World::new();
    world.top().write_script("bin/gcc", "echo ran");
    let app = world.checkout("app");
    app.write("itself", "@itself");
    app.write("long", format!("-D{} @long", "x".repeat(1 << 20)));
    app.write("many", "-g ".repeat(5_000_000));
    app.sh("truncate -s 20G huge");
    for (file, cause) in [
        ("itself", "256 response files"),
        ("long", "16777216 bytes"),
        ("huge", "16777216 bytes"),
        ("many", "100000 arguments"),
    ] {
        let call = app.autocache(&format!("cc gcc -c a.c @{file}"));
        assert_eq!(is_bypassed(&app, call, cause).out(), "ran\n");
    }
}

#[test]
fn a_traced_step_is_handed_at_most_sixty_four_files() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let script =
        r#"for n in $(seq 10 74); do eval "exec $n<source.txt"; done; autocache run -- true"#;
    let call = app.call("bash").arg("-ec").arg(script);
    is_bypassed(&app, call, "more than 64 open files");
}

#[test]
fn a_huge_settings_file_or_plugin_is_a_wrong_call() {
    for (file, command, limit) in [
        ("autocache.toml", "run -- true", "1 MiB"),
        ("huge.wasm", "plugin huge.wasm", "1 GB"),
    ] {
        let world = World::new();
        let app = world.checkout("app");
        app.sh(&format!("truncate -s 20G {file}"));
        assert_holds(&capped(app.autocache(command)).exits(2).err(), limit);
    }
}

#[test]
fn a_huge_file_in_the_store_is_replaced_unread() {
    let world = World::new();
    let (_, step) = copying(&world, "app");
    let step = step.option("--ignore-env", "RAYON_NUM_THREADS");
    step.miss();
    world.store().sh("truncate -s 2G records/*/* steps/*/*");
    assert_holds(&capped(step.call()).succeeds().err(), "1 GiB");
    step.restores("result.txt");
}

#[test]
fn a_step_whose_project_has_a_very_long_name_is_counted() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    // Each takes two bytes in the journal.
    let name = "\"".repeat(600_000);
    app.write("autocache.toml", format!("project = '{name}'"));
    capped(step.call()).succeeds();
    assert_eq!(world.counts(), Counts::of(0, 1, 0));
}

#[test]
fn a_traced_step_that_writes_into_many_folders_needs_few_descriptors() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkdir $(seq 200)");
    let call = app.autocache("run -- sh -ec");
    let call = call.arg("for n in $(seq 200); do echo $n >$n/file; done");
    let call = call.behind(&["prlimit", "--nofile=64"]);
    call.succeeds();
    let built = app.tree();
    app.sh("rm */file");
    call.succeeds();
    app.tree().assert_same_as(&built);
    assert_eq!(world.counts(), Counts::of(1, 1, 0));
}
