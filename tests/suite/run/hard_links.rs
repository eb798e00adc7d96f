//! `--link hard`: outputs share the store's files, which must survive that.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use super::{copying, scripted};
use crate::harness::{Folder, Mount, Step, World, note, with_private_mounts};

/// A linked output is read-only, which the oracle would not accept.
fn linking<'w>(world: &'w World, checkout: &str) -> (Folder<'w>, Step<'w>) {
    let (app, step) = copying(world, checkout);
    (app, step.with("--relocatable --link hard").without_oracle())
}

fn is_linked(app: &Folder, name: &str) -> bool {
    let (output, blob) = (app.stat(name), app.stat(app.world.blob(app.bytes(name))));
    (output.dev(), output.ino()) == (blob.dev(), blob.ino())
}

#[test]
fn a_hit_links_the_blob_read_only() {
    let world = World::new();
    let (app, step) = linking(&world, "app");
    step.miss();
    step.restores("result.txt");
    step.hit();
    assert!(is_linked(&app, "result.txt"));
    assert_eq!(app.mode("result.txt") & 0o222, 0);
    assert_eq!(app.tree().files().len(), 2, "a staged file was left");

    copying(&world, "app")
        .1
        .with("--relocatable --link copy")
        .without_oracle()
        .hit();
    assert!(!is_linked(&app, "result.txt"));
}

#[test]
fn outputs_are_detached_before_a_real_run() {
    for new_world in [World::of_ordinary_user, World::new] {
        for next_run in ["--link hard", "", "--link hard --force"] {
            println!("then {next_run:?}");
            let world = new_world();
            let (app, step) = linking(&world, "app");
            let (_, plain) = copying(&world, "app");
            step.miss();
            step.restores("result.txt");
            assert!(is_linked(&app, "result.txt"));
            app.write("source.txt", "two\n");
            plain
                .with("--relocatable")
                .with(next_run)
                .without_oracle()
                .miss();
            assert_eq!(app.read("result.txt"), "two\n");
            assert_eq!(app.read(world.blob("one\n")), "one\n");
            app.write("source.txt", "one\n");
            step.hit();
        }
    }
}

#[test]
fn a_blob_edited_through_a_link_is_not_served() {
    let world = World::new();
    let [edited, sibling, later] = ["edited", "sibling", "later"].map(|name| linking(&world, name));
    edited.1.miss();
    edited.1.restores("result.txt");
    sibling.1.hit();
    edited.0.sh("chmod u+w result.txt; printf X | dd of=result.txt conv=notrunc status=none; chmod u-w result.txt");
    later.1.miss_because("damaged");
    assert_eq!(later.0.read("result.txt"), "one\n");
    sibling.1.hit();
    assert_eq!(sibling.0.read("result.txt"), "one\n");
}

#[test]
fn empty_files_are_not_linked_and_each_file_keeps_its_executable_bit() {
    let world = World::new();
    let script =
        "mkdir dist; cd dist; : >empty; echo same >plain; echo same >program; chmod +x program";
    let (app, step) = scripted(&world, "--out dist --link hard", script);
    let step = step.without_oracle();
    step.miss();
    step.restores("dist");
    assert_eq!(app.stat("dist/empty").nlink(), 1);
    assert_eq!(app.mode("dist/plain") & 0o111, 0);
    assert_ne!(app.mode("dist/program") & 0o100, 0);
    assert_ne!(
        is_linked(&app, "dist/plain"),
        is_linked(&app, "dist/program")
    );
}

#[track_caller]
fn assert_restored_as_copy(app: &Folder, step: &Step) {
    assert_eq!(step.restores("result.txt").err(), "");
    assert_eq!(app.read("result.txt"), "one\n");
    assert_eq!(app.stat("result.txt").nlink(), 1);
}

#[test]
fn another_file_system_gets_a_copy() {
    with_private_mounts(|mounts| {
        let world = World::new();
        let _other = Mount::tmpfs(mounts, &world.top().folder("app"), "1m");
        let (app, step) = linking(&world, "app");
        step.miss();
        assert_restored_as_copy(&app, &step);
    });
}

#[test]
fn a_blob_with_the_most_links_allowed_gets_a_copy() {
    let world = World::new();
    let (app, step) = linking(&world, "app");
    step.miss();
    let (blob, links) = (world.blob("one\n"), world.top().folder("links"));
    // ext4 allows 65,000 and Btrfs 65,535.
    let refusal = (0..66_000).find_map(|n| fs::hard_link(&blob, links.path(n.to_string())).err());
    match refusal {
        Some(error) => {
            assert_eq!(error.kind(), ErrorKind::TooManyLinks);
            assert_restored_as_copy(&app, &step);
        }
        None => {
            note("EMLINK is not tested: TMPDIR's file system allows too many links");
            step.restores("result.txt");
        }
    }
}

#[test]
fn a_blob_that_may_not_be_linked_gets_a_copy() {
    let world = World::of_ordinary_user();
    let (app, step) = linking(&world, "app");
    step.miss();
    // With protected hard links, nobody can link a read-only file of another user's.
    let blob = world.blob("one\n");
    let _ = std::os::unix::fs::chown(&blob, Some(0), Some(0));
    if app
        .call("ln")
        .arg(&blob)
        .arg("probe")
        .run()
        .status
        .success()
    {
        note("EPERM is not tested: it needs root and fs.protected_hardlinks");
        step.restores("result.txt");
    } else {
        assert_restored_as_copy(&app, &step);
    }
}

#[test]
fn outputs_are_detached_before_a_run_that_is_not_cached() {
    let world = World::new();
    let (app, step) = linking(&world, "app");
    step.miss();
    let overwrite = |options| app.step(options, "echo other >result.txt").without_oracle();
    for uncached in [
        overwrite("--out result.txt"),
        overwrite("--in source.txt --out result.txt").env("AUTO_CACHE_ENABLED", "0"),
    ] {
        step.hit();
        assert!(is_linked(&app, "result.txt"));
        uncached.call().succeeds();
        assert_eq!(app.read(world.blob("one\n")), "one\n");
    }
}

#[test]
fn a_link_to_an_evicted_blob_is_detached_even_with_the_cache_off() {
    let world = World::new();
    let (app, step) = linking(&world, "app");
    step.miss();
    step.restores("result.txt");
    world.store().sh("rm -rf blobs/*");
    let (_, plain) = copying(&world, "app");
    plain.call().env("AUTO_CACHE_ENABLED", "0").succeeds();
    assert_eq!(app.mode("result.txt") & 0o200, 0o200);
}
