//! A record holds what its run wrote and deleted under `--out`, and nothing else.

use super::scripted;
use crate::harness::{Counts, Gate, World, assert_holds};

const INTO_DIST: &str = "mkdir -p dist; cat source.txt >dist/result.txt";

#[test]
fn an_output_that_was_not_made_stores_nothing() {
    let world = World::new();
    let (_, step) = scripted(&world, "--out made --out forgotten", "echo 1 >made");
    for _ in 0..2 {
        step.may_warn().bypass_because("forgotten").exited(0);
    }
    assert_eq!(world.stat("entries"), 0);
}

#[test]
fn a_file_that_the_run_left_alone_is_an_observation() {
    let world = World::new();
    let (app, step) = scripted(&world, "--out dist", INTO_DIST);
    app.write("dist/keepsake", "1");
    step.miss();
    step.restores("dist/result.txt");
    for change in [
        "echo 2 >dist/keepsake",
        "chmod +x dist/keepsake",
        "rm dist/keepsake",
    ] {
        app.sh(change);
        step.miss_because("keepsake");
    }
}

#[test]
fn a_stale_output_that_the_run_did_not_touch_is_never_restored() {
    let world = World::new();
    let (app, step) = scripted(
        &world,
        "--out result.txt",
        "[ -e result.txt ] || echo fresh >result.txt",
    );
    app.write("result.txt", "stale");
    step.may_warn().judged();
    app.remove("result.txt");
    step.miss();
    step.restores("result.txt");
}

#[test]
fn a_file_that_the_record_does_not_know_is_a_miss() {
    for (script, survives) in [
        (INTO_DIST.into(), true),
        (format!("rm -rf dist; {INTO_DIST}"), false),
    ] {
        for stranger in [
            "echo 1 >dist/stranger",
            "mkdir dist/stranger",
            "ln -s nowhere dist/stranger",
        ] {
            let world = World::new();
            let (app, step) = scripted(&world, "--out dist", &script);
            step.miss();
            app.sh(stranger);
            step.miss_because("stranger");
            assert_eq!(app.has("dist/stranger"), survives);
        }
    }
}

#[test]
fn deletions_are_replayed() {
    let world = World::new();
    let (app, step) = scripted(
        &world,
        "--out dist",
        &format!("rm -rf dist/old dist/older; {INTO_DIST}"),
    );
    let litter = "mkdir -p dist/older/deep; echo 1 >dist/old; echo 2 >dist/older/deep/file";
    app.sh(litter);
    step.miss();
    app.sh(litter);
    step.hit();
    assert!(!app.has("dist/old") && !app.has("dist/older"));
}

#[test]
fn a_hit_deletes_nothing_that_the_step_would_have_kept() {
    let world = World::new();
    let script = format!("rm -f dist/old; rmdir dist/hollow || true; {INTO_DIST}");
    let (app, step) = scripted(&world, "--out dist", &script);
    app.sh("mkdir -p dist/hollow; echo generated >dist/old");
    step.miss();
    app.write("dist/hollow/work", "precious");
    step.miss();
    assert!(app.has("dist/hollow/work"));
    app.write("dist/old/work", "precious");
    step.bypass().exited(1);
}

#[test]
fn an_output_whose_size_and_mtime_stood_still_has_to_be_there_for_a_hit() {
    // From outside, the first looks just like the second.
    for (script, code) in [
        ("cp -p source.txt dist/result.txt", 0),
        ("chmod u+w dist/result.txt", 1),
    ] {
        let world = World::new();
        let (app, step) = scripted(&world, "--out dist", script);
        app.sh("mkdir dist; touch -d 2001-01-01 source.txt; cp -p source.txt dist/result.txt");
        step.miss_because("first run");
        app.remove("dist/result.txt");
        assert_eq!(step.judged().0.status.code(), Some(code));
        assert_eq!(world.counts().hits, 1);
        if code == 0 {
            step.restores("dist/result.txt");
        }
    }
}

#[test]
fn an_output_whose_kind_changed_is_left_to_the_step() {
    for change in ["mkdir result", "echo 0 >elsewhere; ln -s elsewhere result"] {
        let world = World::new();
        let (app, step) = scripted(
            &world,
            "--out dist",
            "mkdir -p dist; cp source.txt dist/result",
        );
        step.miss();
        app.folder("dist").sh(&format!("rm result; {change}"));
        assert_eq!(step.judged().1, 1, "{change}");
    }
}

#[test]
fn a_device_or_fifo_as_output_is_not_cached() {
    for (output, script, cause) in [
        ("/dev/null", "cat source.txt >/dev/null", "null"),
        ("channel", "rm -f channel; mkfifo channel", "channel"),
        (
            "dist",
            "rm -rf dist; mkdir dist; mkfifo dist/channel",
            "channel",
        ),
    ] {
        let world = World::new();
        let (_, step) = scripted(&world, &format!("--out {output}"), script);
        for _ in 0..2 {
            step.may_warn().bypass_because(cause).exited(0);
        }
    }
}

#[test]
fn outputs_may_overlap_or_lie_outside_the_root() {
    let world = World::new();
    let script = format!("{INTO_DIST}; echo 2 >../outside");
    let (app, step) = scripted(
        &world,
        "--out dist/result.txt --out dist/ --out ./dist --out ../outside",
        &script,
    );
    step.miss();
    step.restores("dist");
    step.without_oracle().restores("../outside");
    assert_eq!(app.read("../outside"), "2\n");
}

#[test]
fn steps_that_write_into_one_folder_at_once_are_not_stored() {
    for (slow_out, quick_out) in [("dist", "dist"), ("dist", "dist/quick"), ("dist", "alias")] {
        let world = World::new();
        let gate = Gate::closed(&world, "gate");
        let (app, slow) = scripted(&world, "--name slow", &format!("{gate}; echo 1 >dist/slow"));
        app.sh("mkdir dist; ln -s dist alias");
        let slow = slow.option("--out", slow_out);
        let quick = app
            .step("--in source.txt", "echo 2 >dist/quick")
            .option("--out", quick_out);
        let running = slow.spawn();
        gate.await_arrivals(1);
        quick.call().succeeds();
        gate.open();
        running.wait().exited(0);
        assert_eq!(
            app.explain()[0]["outcome"],
            "bypass",
            "{slow_out} and {quick_out}"
        );
        assert_holds(&app.reasons(), "dist");

        app.sh("rm dist/*");
        slow.miss();
        slow.restores("dist/slow");
    }
}

#[test]
fn a_step_is_not_stored_when_another_restores_into_its_folder() {
    let world = World::new();
    let gate = Gate::closed(&world, "gate");
    let (app, slow) = scripted(&world, "--out dist", &format!("{gate}; echo 1 >dist/slow"));
    let quick = app.step("--in source.txt --out dist", "echo 2 >dist/quick");
    app.folder("dist");
    quick.miss();
    app.remove("dist/quick");
    let running = slow.spawn();
    gate.await_arrivals(1);
    quick.hit();
    gate.open();
    running.wait().exited(0);
    assert_eq!(world.counts(), Counts::of(1, 1, 1));
    assert_holds(&app.reasons(), "dist");
}

#[test]
fn steps_with_their_own_files_in_one_folder_are_stored() {
    let world = World::new();
    let gate = Gate::closed(&world, "gate");
    let (app, step) = scripted(&world, "", &format!("{gate}; echo $0 >dist/$0"));
    app.folder("dist");
    let steps = ["a", "ab"].map(|name| step.with(&format!("--out dist/{name}")).arg(name));
    let running = steps.each_ref().map(|step| step.spawn());
    gate.await_arrivals(2);
    gate.open();
    for process in running {
        process.wait().exited(0);
    }
    steps[0].restores("dist/a");
    steps[1].restores("dist/ab");
}

#[test]
fn a_hit_deletes_only_the_bytes_that_the_run_deleted() {
    let world = World::new();
    let script = "mkdir -p dist; find dist -size 0 -delete; cp source.txt dist/result";
    let (app, step) = scripted(&world, "--out dist", script);
    app.write("dist/notes", "");
    step.miss();
    app.write("dist/notes", "");
    step.hit();
    app.write("dist/notes", "keep me");
    step.miss_because("dist/notes");
    assert_eq!(app.read("dist/notes"), "keep me");
}

#[test]
fn a_mode_that_the_user_gave_an_output_ends_up_as_the_bare_command_leaves_it() {
    for (script, target) in [
        ("cp source.txt dist/a", "dist/a"),
        ("rm -f dist/a; cp source.txt dist/a", "dist/a"),
        ("cp source.txt dist/a", "dist"),
    ] {
        let world = World::new();
        let (app, step) = scripted(&world, "--out dist", &format!("mkdir -p dist; {script}"));
        step.miss();
        app.sh(&format!("chmod 700 {target}"));
        step.miss_because("mode");
        app.sh(&format!("chmod 700 {target}"));
        step.hit();
    }
}

#[test]
fn a_hard_link_that_the_user_made_to_an_output_is_left_to_the_step() {
    let world = World::new();
    let (app, step) = scripted(&world, "--out result", "cat source.txt >result");
    step.miss();
    app.sh("echo old >result; ln result other-name");
    step.miss();
    assert_holds(&app.reasons(), "hard link");
    assert_eq!(app.read("other-name"), "one\n");
    app.remove("other-name");
    step.hit();
}

#[test]
fn a_read_only_output_that_is_no_link_of_ours_is_left_to_the_step() {
    let world = World::new();
    let (app, step) = scripted(&world, "--out result", "cat source.txt >result || :");
    step.miss();
    app.sh("echo old >result; chmod 444 result");
    step.miss();
    assert_holds(&app.reasons(), "read-only");
    assert_eq!(app.mode("result"), 0o444);
}
