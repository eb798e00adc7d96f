//! Roots, and which records are shared between checkouts.

use super::copying;
use crate::harness::{Folder, Outcome, World};

fn two_checkouts(world: &World) -> [Folder<'_>; 2] {
    ["first", "deeper/the second"].map(|name| copying(world, name).0)
}

#[test]
fn only_a_relocatable_step_is_shared() {
    for (options, outcome) in [("", Outcome::Miss), ("--relocatable", Outcome::Hit)] {
        let world = World::new();
        let [first, second] = ["first", "second"].map(|name| copying(&world, name).1.with(options));
        first.miss();
        second.expect(outcome);
        first.restores("result.txt");
        second.restores("result.txt");
    }
}

#[test]
fn a_shared_record_is_checked_against_the_asking_checkout() {
    let world = World::new();
    let [first, second] = two_checkouts(&world);
    let step = first.step(
        "--relocatable --in source.txt --out dist",
        "cat source.txt dist/kept >dist/all",
    );
    first.write("dist/kept", "1");
    second.write("dist/kept", "2");
    step.miss();
    step.at(&second).miss();
    second.write("dist/kept", "1");
    step.at(&second).hit();
    second.write("source.txt", "two\n");
    step.at(&second).miss();
}

#[test]
fn the_root_in_an_argument_is_a_marker() {
    let world = World::new();
    let [first, second] = two_checkouts(&world);
    let absolute = |app: &Folder, expected| {
        let (input, output) = (app.path("source.txt"), app.path("result.txt"));
        let step = app
            .step("--relocatable", r#"cp "${0#-I}" "${1#--to=}""#)
            .without_oracle();
        let step = step.option("--in", &input).option("--out", &output);
        let step = step.arg(format!("-I{}", input.display()));
        step.arg(format!("--to={}", output.display()))
            .expect(expected);
        assert_eq!(app.read("result.txt"), "one\n");
        app.remove("result.txt");
    };
    absolute(&first, Outcome::Miss);
    absolute(&second, Outcome::Hit);
    assert!(!first.has("result.txt"));
}

#[test]
fn a_path_that_only_starts_like_the_root_is_no_marker() {
    let world = World::new();
    for (name, text) in [("one", "1"), ("two", "2")] {
        let (app, _) = copying(&world, name);
        world.top().write(format!("{name}-data"), text);
        let step = app.step("--relocatable --in source.txt", "cat $0");
        step.arg(world.path(format!("{name}-data"))).miss();
    }
}

#[test]
fn a_result_that_shows_the_root_stays_in_its_checkout() {
    for (script, show) in [
        ("pwd", "true"),
        ("pwd >&2", "true"),
        ("pwd >dist/path", "cat dist/path"),
        (r#"ln -s "$PWD/source.txt" dist/link"#, "readlink dist/link"),
        // Across the boundary of any buffer up to 1 MiB, and of two writes.
        (
            "{ head -c 1048570 /dev/zero; pwd; } >dist/path",
            "cat dist/path",
        ),
        (
            "head -c 1048570 /dev/zero; pwd | dd bs=1 status=none",
            "true",
        ),
    ] {
        println!("{script}");
        let world = World::new();
        let checkouts = two_checkouts(&world);
        for outcome in [Outcome::Miss, Outcome::Hit] {
            for app in &checkouts {
                let step = app.step(
                    "--relocatable --in source.txt --out dist",
                    &format!("mkdir dist; {script}"),
                );
                let finished = step.without_oracle().expect(outcome);
                let shown = finished.out() + &finished.err() + &app.sh(show);
                assert!(shown.contains(app.path("").to_str().unwrap()));
                app.remove("dist");
            }
        }
    }
}

#[test]
fn a_root_reached_through_a_link_is_recognised_under_both_names() {
    let world = World::new();
    let [first, second] = two_checkouts(&world);
    world.top().sh("ln -s first alias");
    let step = first
        .step("--relocatable --in source.txt", "pwd")
        .without_oracle();
    let alias = world.path("alias");
    let shown = step.env("PWD", &alias).miss().out();
    assert_eq!(shown.trim_end(), alias.to_str().unwrap());
    step.at(&second).env("PWD", second.path("")).miss();
}

#[test]
fn the_root_is_the_nearest_marked_folder_unless_it_is_named() {
    for (marker, options, root_variable, outcome) in [
        ("mkdir .git", "", false, Outcome::Miss),
        ("echo 'gitdir: elsewhere' >.git", "", false, Outcome::Miss),
        ("touch autocache.toml", "", false, Outcome::Miss),
        (
            "mkdir .git; touch left/autocache.toml right/autocache.toml",
            "",
            false,
            Outcome::Hit,
        ),
        ("true", "", false, Outcome::Hit),
        ("true", "--root ..", false, Outcome::Miss),
        ("true", "", true, Outcome::Miss),
        ("mkdir .git", "--root .", true, Outcome::Hit),
    ] {
        println!("{marker} {options} {root_variable}");
        let mut world = World::new();
        if root_variable {
            let root = world.path("app");
            world = world.with_env("AUTO_CACHE_ROOT", root);
        }
        let app = world.top().folder("app");
        app.sh(&format!(
            "mkdir left right; echo 1 | tee left/input >right/input; {marker}"
        ));
        // The two folders share a record only if each is a root.
        let step = app
            .step("--relocatable --in input", "cat input")
            .with(options)
            .without_oracle();
        step.at(&app.folder("left")).miss();
        step.at(&app.folder("right")).expect(outcome);
    }
}

#[test]
fn a_build_folder_outside_the_root_is_a_second_marker() {
    let world = World::new();
    let [first, second] = two_checkouts(&world);
    let build = |app: &Folder, folder: &str, script: &str, outcome| {
        let (build, input) = (world.top().folder(folder), app.path("source.txt"));
        let step = build
            .step("--relocatable --out result.txt", script)
            .without_oracle();
        step.option("--root", app.path(""))
            .option("--in", &input)
            .arg(input)
            .expect(outcome);
        build.read("result.txt")
    };
    let copy = r#"cp "$0" result.txt"#;
    build(&first, "build-1", copy, Outcome::Miss);
    assert_eq!(build(&second, "build-2", copy, Outcome::Hit), "one\n");
    for folder in ["build-1", "build-2"] {
        assert!(build(&first, folder, "pwd >result.txt", Outcome::Miss).contains(folder));
    }
    build(&first, "build-1", "pwd >result.txt", Outcome::Hit);
}
