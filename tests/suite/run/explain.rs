//! `explain`: which earlier run a miss is compared with, and which steps are shown.

use super::{copying, scripted};
use crate::harness::{Folder, World, assert_holds};

#[test]
fn a_miss_is_compared_with_the_same_name_else_outputs_else_command() {
    let world = World::new();
    let (app, step) = scripted(&world, "", "echo $0 | tee left >right");
    step.with("--name compile --out left").arg("-O1").miss();
    step.with("--out right")
        .arg("-Os")
        .miss_because("first run");
    step.with("--name compile --out left")
        .arg("-O2")
        .miss_because("-O2");
    step.with("--out right").arg("-O3").miss_because("-O3");

    let silent = app.step("--in source.txt", "true");
    silent.miss_because("first run");
    app.write("source.txt", "two\n");
    silent.miss_because("source.txt");
}

#[test]
fn every_cause_is_named_and_nothing_that_stood_still() {
    let world = World::new();
    let (app, step) = scripted(&world, "--in steady.txt --name all", "true");
    app.write("steady.txt", "1");
    let step = step.env("STEADY", "1");
    step.arg("--old").env("MOVING", "1").miss();
    app.write("source.txt", "two\n");
    step.arg("--new").env("MOVING", "2").miss();
    let (reasons, plain) = (app.reasons(), app.autocache("explain").succeeds().out());
    for cause in ["source.txt", "--new", "MOVING"] {
        assert_holds(&reasons, cause);
    }
    reasons
        .lines()
        .for_each(|message| assert_holds(&plain, message));
    assert!(!reasons.to_lowercase().contains("steady"), "{reasons}");
    let steps = app.explain();
    let reasons = steps[0]["reasons"].as_array().unwrap();
    assert!(
        reasons
            .iter()
            .any(|reason| reason["subject"] == "MOVING" && reason["kind"].is_string())
    );
}

#[test]
fn a_miss_is_compared_with_the_last_run_even_if_that_was_a_hit() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.env("MODE", "1").miss();
    step.env("MODE", "2").miss();
    step.env("MODE", "1").hit();
    app.write("source.txt", "two\n");
    step.env("MODE", "1").miss();
    assert_holds(&app.reasons(), "source.txt");
    assert!(!app.reasons().contains("MODE"), "{}", app.reasons());
}

#[test]
fn the_latest_run_of_each_step_in_or_under_this_folder_is_shown_newest_first() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let lib = app.folder("lib");
    assert!(app.explain().is_empty());
    app.autocache("explain").succeeds();

    let top = app.step("--in source.txt --name top", "true");
    top.miss();
    lib.step("--in ../source.txt --name below", "false")
        .bypass();
    copying(&world, "app-2").1.with("--name elsewhere").miss();
    top.hit();
    let shown = |folder: &Folder, name: &str| {
        let report = folder
            .autocache(&format!("explain --json {name}"))
            .succeeds()
            .json();
        let steps = report["steps"].as_array().unwrap().iter();
        let steps =
            steps.map(|step| format!("{} {}", step["name"], step["outcome"]).replace('"', ""));
        steps.collect::<Vec<_>>()
    };
    assert_eq!(shown(&app, ""), ["top hit", "below bypass"]);
    assert_eq!(shown(&lib, ""), ["below bypass"]);
    assert_eq!(shown(&app, "below"), ["below bypass"]);
}
