//! The context of a key: the tool, its arguments, the folder, and the options that steer a look-up.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{copying, scripted};
use crate::harness::{Counts, Outcome, Step, World, assert_holds};

#[test]
fn a_step_misses_then_hits_and_an_earlier_version_hits_again() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss_because("first run");
    step.restores("result.txt");
    app.write("source.txt", "two\n");
    step.miss_because("source.txt");
    app.write("source.txt", "one\n");
    step.hit();
    assert_eq!(world.stat("entries"), 2);
}

#[test]
fn arguments_count_in_order_with_their_boundaries() {
    let world = World::new();
    let (_, step) = scripted(&world, "", r#"printf '[%s]' "$@""#);
    let lists: [&[&[u8]]; 9] = [
        &[],
        &[b""],
        &[b"-DX", b"-UX"],
        &[b"-UX", b"-DX"],
        &[b"-UX -DX"],
        &[b"-UX-", b"DX"],
        &[b"\xff"],
        &[b"\xfe"],
        &[b"--", b"--force", b"--help"],
    ];
    for outcome in [Outcome::Miss, Outcome::Hit] {
        for list in lists {
            let arguments = list.iter().map(|bytes| OsStr::from_bytes(bytes));
            let step = arguments.fold(step.arg("sh"), |step, argument| step.arg(argument));
            step.expect(outcome);
        }
    }
}

#[test]
fn a_tool_is_its_bytes_and_the_name_it_was_called_by() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let install = |path, version| {
        let body = format!("{}; echo {version} ${{0##*/}}", world.count_run());
        world.top().write_script(path, &body);
    };
    let step = |name| Step::new(&app, "--in source.txt --name tool", app.call(name));
    install("bin/generate", 1);
    step("generate").miss_because("first run");
    install("bin/generate", 2);
    step("generate").miss_because("generate");
    install("bin/generate", 1);
    step("generate").hit();

    world.top().sh("ln -s generate bin/alias");
    step("alias").miss_because("alias");
    install("bin/generate", 3);
    step("alias").miss_because("alias");

    install("app/local", 1);
    step("./local").miss();
    install("app/local", 2);
    step("./local").miss_because("local");
}

#[test]
fn a_tool_that_appears_earlier_on_the_path_misses() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let call = app.autocache("run --in source.txt -- cat source.txt");
    assert_eq!(call.succeeds().out(), "one\n");
    call.succeeds();
    world.top().write_script("bin/cat", "echo shadowed");
    assert_eq!(call.succeeds().out(), "shadowed\n");
    assert_eq!(world.counts(), Counts::of(1, 2, 0));
}

#[test]
fn the_step_sees_the_name_it_was_called_by() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "echo $0");
    assert_eq!(step.miss().out(), "sh\n");
}

#[test]
fn the_current_folder_is_in_the_key() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let step = app.step("--relocatable --in ../source.txt", "echo ${PWD##*/}");
    for outcome in [Outcome::Miss, Outcome::Hit] {
        for name in ["left", "right"] {
            step.at(&app.folder(name)).expect(outcome);
        }
    }
}

#[test]
fn the_umask_is_in_the_key() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    for (mask, mode) in [("022", 0o644), ("077", 0o600), ("002", 0o664)].repeat(2) {
        app.sh(&format!(
            "umask {mask}; autocache run --in source.txt --out dist -- sh -c 'mkdir dist; echo >dist/f'"
        ));
        assert_eq!(app.mode("dist/f"), mode);
        app.remove("dist");
    }
    assert_eq!(world.counts(), Counts::of(3, 3, 0));
}

#[test]
fn the_declared_outputs_are_in_the_key() {
    let world = World::new();
    let (app, step) = scripted(&world, "--out left", "echo 1 >left; echo 2 >right");
    step.miss();
    app.sh("rm left right");
    step.with("--out right").miss();
    step.with("--out right").restores("right");
}

#[test]
fn extra_key_material_separates_steps_and_labels_do_not() {
    let world = World::new();
    let (_, step) = copying(&world, "app");
    step.miss();
    for outcome in [Outcome::Miss, Outcome::Hit] {
        for key in ["v1", "v2", "../../escape"] {
            step.option("--key", key).expect(outcome);
        }
    }
    step.with("--key v3").miss_because("key");
    step.with("--project other --name renamed").hit();
}

#[test]
fn force_runs_and_replaces_what_was_stored() {
    let world = World::new();
    let (app, step) = scripted(&world, "--out result.txt", "cp undeclared result.txt");
    app.write("undeclared", "old");
    step.miss();
    app.write("undeclared", "new");
    step.with("--force").miss();
    assert_holds(&app.reasons(), "force");
    step.restores("result.txt");
    assert_eq!(world.stat("entries"), 1);
}

#[test]
fn check_runs_on_a_hit_and_names_the_outputs_that_differ() {
    let script = "mkdir -p dist; cp source.txt dist/steady; . ./undeclared";
    for (behaviour, named) in [
        ("echo 2 >dist/varying", "varying"),
        ("echo 1 >dist/varying; chmod +x dist/varying", "varying"),
        ("", "varying"),
        ("echo 1 >dist/varying; touch dist/extra", "extra"),
        ("echo 1 >dist/varying; echo chatter", "stdout"),
    ] {
        let world = World::new();
        let (app, step) = scripted(&world, "--out dist", script);
        app.write("undeclared", "echo 1 >dist/varying");
        step.miss();
        step.with("--check").miss();
        app.write("undeclared", behaviour);
        app.remove("dist");
        let report = step.with("--check").may_warn().miss().err();
        assert_holds(&report, named);
        assert!(!report.contains("steady"), "{report}");
    }
}

#[test]
fn a_key_keeps_a_bounded_number_of_candidates() {
    let world = World::new();
    let (app, step) = scripted(&world, "--out dist", "cp source.txt dist/result.txt");
    // A file left alone under `--out` is an observation, so each version is a candidate of one key.
    let run_version = |version: u64| {
        app.write("dist/neighbour", version.to_string());
        step.without_oracle().judged().1
    };
    assert_eq!([0, 1, 0, 1].map(run_version), [1, 1, 0, 0]);
    assert_eq!((2..70).map(run_version).sum::<u64>(), 68);
    assert_eq!([69, 68, 0].map(run_version), [0, 0, 1]);
}
