//! The store's folder, and builds that go on when it cannot be used.

use super::{copying, scripted};
use crate::harness::{
    Folder, Gate, Input, Mount, Step, World, assert_holds, noise, with_private_mounts,
};

/// The step runs as the bare command does, with one warning, which is returned.
#[track_caller]
fn runs_with_one_warning(step: &Step) -> String {
    let (finished, runs) = step.may_warn().judged();
    assert!(
        runs == 1 && finished.status.success() && finished.warnings().len() == 1,
        "{finished}"
    );
    finished.err()
}

/// Every command that would change the store refuses, and the folder stays as it was.
fn is_left_alone(app: &Folder, step: &Step) {
    let store = app.world.store();
    let before = store.tree();
    for _ in 0..2 {
        assert_holds(
            &runs_with_one_warning(step),
            store.path("").to_str().unwrap(),
        );
    }
    for command in [
        "clear --yes",
        "prune --max-size 1",
        "verify --repair",
        "put key source.txt",
    ] {
        let finished = app.autocache(command).run();
        assert!(matches!(finished.status.code(), Some(1 | 2)), "{finished}");
        assert_holds(&finished.err(), "autocache: error: ");
    }
    store.tree().assert_same_as(&before);
}

#[test]
fn a_new_store_is_private_tagged_and_sharded() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let call = app.autocache("run --in source.txt --out copy -- cp source.txt copy");
    call.without_env("AUTO_CACHE_DIR").succeeds();
    let store = world.top().folder("home/.auto/cache");
    assert_eq!(store.mode(""), 0o700);
    assert!(
        store
            .read("CACHEDIR.TAG")
            .starts_with("Signature: 8a477f597d28d172789f06886806bc55")
    );
    let hex = blake3::hash(b"one\n").to_hex();
    let blob = format!("blobs/{}/{hex}", &hex[..2]);
    assert_eq!(
        (store.read(&blob), store.mode(&blob) & 0o222),
        ("one\n".into(), 0)
    );
}

#[test]
fn the_index_is_in_wal_mode_and_a_hit_does_not_write_it() {
    let world = World::new();
    let (_, step) = copying(&world, "app");
    step.miss();
    let fingerprint = "stat -c '%n %s %y' index.db*; cksum index.db*";
    let before = world.store().sh(fingerprint);
    assert_eq!(step.judged().1, 0);
    assert_eq!(world.store().sh(fingerprint), before);
    let index = rusqlite::Connection::open(world.store().path("index.db")).unwrap();
    let mode: String = index
        .query_row("PRAGMA journal_mode", [], |row| row.get(0))
        .unwrap();
    assert_eq!(mode, "wal");
}

#[test]
fn an_empty_folder_is_adopted_and_a_foreign_one_never() {
    let world = World::new();
    world.top().folder("store");
    let (_, step) = copying(&world, "app");
    step.miss_because("first run");

    let tag = "Signature: 8a477f597d28d172789f06886806bc55\n";
    for (name, text) in [
        ("thesis.txt", "mine"),
        ("tmp/draft", "mine"),
        ("blobs/ab/photo", "mine"),
        ("CACHEDIR.TAG", tag),
    ] {
        println!("{name}");
        let world = World::new();
        world.store().write(name, text);
        let (app, step) = copying(&world, "app");
        is_left_alone(&app, &step);
    }
}

#[test]
fn a_store_whose_files_were_all_deleted_or_emptied_is_used_again() {
    for action in ["-delete", "-exec sh -c 'rm -f $0; : >$0' {} ';'"] {
        let world = World::new();
        let (_, step) = copying(&world, "app");
        step.miss();
        world.store().sh(&format!("find . -type f {action}"));
        step.miss();
        step.restores("result.txt");
    }
}

#[test]
fn a_store_of_a_newer_format_is_left_alone() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    world.store().sh("sed -i 's/[0-9][0-9]*/999/' format");
    is_left_alone(&app, &step);
}

#[test]
fn a_store_that_cannot_be_made_fails_no_step() {
    let world = World::of_ordinary_user();
    let (_, step) = copying(&world, "app");
    world
        .top()
        .sh("touch file; mkdir -m 555 sealed; mkdir -m 0 closed; ln -s knot knot");
    for place in ["file", "file/store", "sealed/store", "closed", "knot"] {
        assert_holds(
            &runs_with_one_warning(&step.env("AUTO_CACHE_DIR", world.path(place))),
            place,
        );
    }
}

fn read_only_store_serves_hits_and_fails_no_step(
    world: &World,
    seal: impl Fn(),
    unseal: impl Fn(),
) {
    let (app, step) = copying(world, "app");
    step.miss();
    seal();
    app.remove("result.txt");
    let (finished, runs) = step.may_warn().judged();
    assert!(runs == 0 && finished.warnings().len() <= 1, "{finished}");
    app.write("source.txt", "two\n");
    runs_with_one_warning(&step);
    unseal();
    step.miss();
    step.restores("result.txt");
}

#[test]
fn a_store_without_write_permission() {
    let world = World::of_ordinary_user();
    let chmod = |mode| drop(world.store().sh(&format!("chmod -R {mode} .")));
    read_only_store_serves_hits_and_fails_no_step(&world, || chmod("a-w"), || chmod("u+w"));
}

#[test]
fn a_store_on_a_read_only_file_system() {
    with_private_mounts(|mounts| {
        let world = World::new();
        let disk = Mount::tmpfs(mounts, &world.top().folder("store"), "8m");
        read_only_store_serves_hits_and_fails_no_step(
            &world,
            || disk.remount("ro"),
            || disk.remount("rw"),
        );
    });
}

#[test]
fn a_full_disk_fails_no_step_and_caching_resumes() {
    with_private_mounts(|mounts| {
        // Whether the store exists, and how much room is left.
        for (exists, room) in [(false, 0), (false, 8192), (true, 0), (true, 200_000)] {
            println!("{exists} {room}");
            let world = World::new();
            let store = world.path("disk/store");
            let world = world.with_env("AUTO_CACHE_DIR", store);
            let disk = world.top().folder("disk");
            let _mount = Mount::tmpfs(mounts, &disk, "8m");
            let (app, to_file) = copying(&world, "app");
            let to_stdout = app.step("--in source.txt", "cat source.txt source.txt");
            let from_stdin = app.step("--in source.txt --stdin", "cat - source.txt source.txt");
            let from_stdin = from_stdin.stdin(Input::File(app.path("source.txt")));
            if exists {
                to_file.miss();
            }
            disk.sh(&format!(
                "cat /dev/zero >filler || truncate -s -{room} filler"
            ));
            app.write("source.txt", noise("large", 500_000));
            let steps = [to_file, to_stdout, from_stdin];
            for step in &steps {
                runs_with_one_warning(step);
            }
            disk.remove("filler");
            for step in &steps {
                step.miss();
                step.hit();
            }
            world.autocache("verify").succeeds();
        }
    });
}

#[test]
fn a_store_that_vanishes_during_a_run_fails_no_step() {
    for removal in [
        "rm -rf store",
        "autocache clear --yes",
        "rm -rf store/tmp store/blobs store/records store/locks",
    ] {
        println!("{removal}");
        let world = World::new();
        let gate = Gate::closed(&world, "gate");
        let script = format!("seq 50000; {gate}; cp source.txt result.txt");
        let (app, step) = scripted(&world, "--out result.txt", &script);
        let running = step.spawn();
        gate.await_arrivals(1);
        world.top().sh(removal);
        gate.open();
        assert_eq!(running.wait().exited(0).out().lines().count(), 50000);
        app.remove("result.txt");
        step.judged();
        step.restores("result.txt");
    }
}

#[test]
fn a_file_size_limit_that_only_the_cache_meets_fails_no_step() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "seq 200000");
    let limited = step.call().behind(&["prlimit", "--fsize=100000"]);
    assert_eq!(limited.succeeds().out().lines().count(), 200_000);
    step.miss();
    step.hit();
}

#[test]
fn a_store_that_is_emptied_during_a_step_that_fails_is_used_again() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    let gate = Gate::closed(&world, "gate");
    let failing = app
        .step("--in source.txt", &format!("{gate}; exit 1"))
        .spawn();
    gate.await_arrivals(1);
    world.store().sh("rm -rf ./*");
    gate.open();
    failing.wait().exited(1);
    step.miss();
    step.hit();
}
