//! Outputs come back as they were, and nothing else is touched.

use std::os::unix::fs::MetadataExt;

use super::{copying, scripted};
use crate::harness::{Input, Mount, World, assert_holds, noise, with_private_mounts};

#[test]
fn modes_links_and_empty_folders_come_back() {
    let script = "mkdir -p dist/hollow dist/private dist/sealed void; cd dist
        for mode in 755 644 600 444 666 751; do echo same >$mode; chmod $mode $mode; done
        : >empty; echo 1 >private/file; echo 2 >sealed/file; chmod 700 private; chmod 555 sealed
        ln -s 644 relative; ln -s /no/such/place absolute; ln -s private folder; ln -s ../source.txt up
        ln -s dist/644 ../latest; chmod 750 ../void";
    for link in ["auto", "copy"] {
        let world = World::of_ordinary_user();
        let (app, step) = scripted(&world, "--out dist --out void --out latest", script);
        let step = step.option("--link", link);
        step.miss();
        app.sh("chmod -R u+w dist; rm -r dist void latest");
        step.hit();
    }
}

#[test]
fn an_output_that_was_changed_is_repaired() {
    let world = World::of_ordinary_user();
    let script = "rm -f result.txt; cat source.txt >result.txt";
    let (app, step) = scripted(&world, "--out result.txt", script);
    step.miss();
    for change in [
        "echo edited >result.txt",
        "touch -r result.txt ../time; echo eno >result.txt; touch -r ../time result.txt",
        ": >result.txt",
    ] {
        step.hit();
        app.sh(change);
        step.hit();
    }
    // Only a run can show whether the step keeps a mode that it finds.
    app.sh("chmod +x result.txt");
    step.miss_because("mode");
    app.sh("chmod 400 result.txt");
    step.hit();
}

#[test]
fn restored_files_carry_the_current_time() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    for change in ["rm result.txt", "touch -d 2001-01-01 result.txt"] {
        app.sh(&format!("{change}; touch ../before"));
        step.hit();
        let [before, restored] =
            ["../before", "result.txt"].map(|name| app.stat(name).modified().unwrap());
        assert!(restored >= before, "{change}");
    }
}

#[test]
fn missing_parents_are_made() {
    let world = World::new();
    let (_, step) = scripted(
        &world,
        "--out a/b/result.txt",
        "mkdir -p a/b; cp source.txt a/b/result.txt",
    );
    step.miss();
    step.restores("a");
}

#[test]
fn a_leftover_link_in_the_output_folder_is_not_followed() {
    let script = "rm -rf dist; mkdir -p dist/lib; echo built >dist/lib/index.js";
    for leftover in [
        "rm -r dist/lib; ln -s ../src dist/lib",
        "ln -sf ../../src/index.js dist/lib/index.js",
    ] {
        let world = World::new();
        let (app, step) = scripted(&world, "--out dist", script);
        app.write("src/index.js", "precious");
        step.miss();
        app.sh(leftover);
        step.miss();
        assert_eq!(app.read("src/index.js"), "precious");
        step.restores("dist");
    }
}

#[test]
fn the_users_own_link_is_kept_and_files_land_behind_it() {
    for output in ["build/result.txt", "build"] {
        let world = World::new();
        let (app, step) = scripted(
            &world,
            &format!("--out {output}"),
            "cp source.txt build/result.txt",
        );
        app.sh("mkdir disk; ln -s disk build");
        step.miss();
        step.restores("disk/result.txt");
        assert!(app.stat("build").is_symlink());
    }
}

#[test]
fn a_link_that_the_step_writes_through_is_kept() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    app.sh("echo old >behind; ln -s behind result.txt");
    for _ in 0..2 {
        step.judged();
        assert_eq!(app.read("behind"), "one\n");
        app.write("behind", "old");
    }
    assert_eq!(world.counts().total(), 2);
}

#[test]
fn a_restore_that_cannot_finish_leaves_nothing_and_the_step_runs() {
    let world = World::of_ordinary_user();
    let script = "[ -w b ] || exit 3; echo 1 >a/first; echo 2 >b/second; echo 3 >c/third";
    let (app, step) = scripted(&world, "--out a/first --out b/second --out c/third", script);
    app.sh("mkdir a b c");
    step.miss();
    app.sh("rm a/* b/* c/*; chmod 555 b");
    step.may_warn().bypass().exited(3);
    app.sh("chmod 755 b");
    step.hit();
}

#[test]
fn a_program_is_restored_over_its_running_copy() {
    for link in ["auto", "hard"] {
        let world = World::new();
        let (app, step) = scripted(&world, "--out program", "rm -f program; cp /bin/sh program");
        let step = step.option("--link", link).without_oracle();
        step.miss();
        for _ in 0..3 {
            let program = app
                .call(app.path("program"))
                .arg("-c")
                .arg("echo up; read line; echo $line");
            let running = program.stdin(Input::IdlePipe).spawn();
            running.await_output("up");
            assert_eq!(step.hit().err(), "");
            assert_eq!(app.sh("./program -c 'echo new'"), "new\n");
            running.type_in("still here\n");
            assert_holds(&running.wait().exited(0).out(), "still here");
        }
    }
}

/// Restores in two checkouts, overwrites part of one copy in place, and restores in a third.
fn an_edit_in_place_stays_local(world: &World, parent: &str, after_restore: impl Fn(&str)) {
    let bytes = noise("shared", 1 << 20);
    let [origin, edited, sibling, later] = ["origin", "edited", "sibling", "later"].map(|name| {
        let (app, step) = copying(world, &format!("{parent}/{name}"));
        app.write("source.txt", &bytes);
        (app, step.with("--relocatable"))
    });
    origin.1.miss();
    edited.1.hit();
    sibling.1.hit();
    after_restore(&format!("{parent}/sibling/result.txt"));
    for (app, _) in [&origin, &edited] {
        app.sh("printf scribble | dd of=result.txt bs=1 seek=5000 conv=notrunc status=none");
    }
    later.1.hit();
    for (app, _) in [&sibling, &later] {
        assert!(app.bytes("result.txt") == bytes);
        assert_eq!(app.stat("result.txt").nlink(), 1);
    }
}

#[test]
fn an_edit_of_a_restored_copy_reaches_no_other() {
    an_edit_in_place_stays_local(&World::new(), "work", |_| ());
}

#[test]
fn reflinks_are_used_and_an_edit_of_one_reaches_no_other() {
    with_private_mounts(|mounts| {
        let world = World::new();
        let store = world.path("disk/store");
        let world = world.with_env("AUTO_CACHE_DIR", store);
        let xfs = Mount::xfs(mounts, &world.top().folder("disk"));
        an_edit_in_place_stays_local(&world, "disk", |restored| {
            if xfs.is_some() {
                assert_holds(
                    &world.top().sh(&format!("filefrag -sv {restored}")),
                    "shared",
                );
            }
        });
    });
}

#[test]
fn outputs_are_restored_across_file_systems() {
    with_private_mounts(|mounts| {
        let world = World::new();
        let _other = Mount::tmpfs(mounts, &world.top().folder("other"), "32m");
        an_edit_in_place_stays_local(&world, "other", |_| ());
    });
}

#[test]
fn a_restore_that_is_cut_off_changes_no_output_and_leaves_no_litter() {
    let world = World::new();
    let script = "mkdir -p dist; echo new >dist/a; cp source.txt dist/b; echo new >dist/c";
    let (app, step) = scripted(&world, "--out dist --link copy", script);
    app.write("source.txt", noise("large", 1 << 20));
    step.miss();
    app.sh("echo old | tee dist/a dist/b dist/c");
    // A write past the limit raises SIGXFSZ.
    step.call().behind(&["prlimit", "--fsize=100000"]).run();
    assert_eq!(app.read("dist/c"), "old\n");
    step.judged();
    assert_eq!(app.folder("dist").tree().files().len(), 3);
}

#[test]
fn many_outputs_need_few_descriptors() {
    let world = World::new();
    let script = "for n in $(seq 300); do mkdir -p dist/$n; echo $n >dist/$n/file; done";
    let (app, step) = scripted(&world, "--out dist", script);
    let call = step.call().behind(&["prlimit", "--nofile=64"]);
    call.succeeds();
    let built = app.tree();
    app.remove("dist");
    call.succeeds();
    app.tree().assert_same_as(&built);
    assert_eq!((world.runs(), world.counts().hits), (1, 1));
}

#[test]
fn what_a_killed_restore_had_staged_is_removed_by_the_next_step() {
    let world = World::new();
    let (app, step) = scripted(
        &world,
        "--out dist",
        "mkdir -p dist; cp source.txt dist/result",
    );
    step.miss();
    // What process 255 leaves when it is killed: a claim that nobody holds, and a staged file.
    world
        .store()
        .write("locks/claims/255-0", app.path("dist").to_str().unwrap());
    app.write("dist/.autocache-staged-ff-0", "half");
    step.without_oracle().hit();
    assert_eq!(app.sh("ls -A dist"), "result\n");
}
