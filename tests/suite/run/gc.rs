//! Garbage collection: by itself after a store, and on request.

use super::copying;
use crate::harness::{Counts, Step, World, assert_holds, noise, note};

/// A step whose one output is `size` bytes that no other step makes.
fn producing<'w>(world: &'w World, name: &str, size: usize) -> Step<'w> {
    let (app, step) = copying(world, name);
    app.write("source.txt", noise(name, size));
    step.option("--name", name)
}

fn bytes_of_blobs(world: &World) -> u64 {
    let blobs = world.store().folder("blobs");
    blobs
        .tree()
        .files()
        .iter()
        .map(|file| blobs.stat(file).len())
        .sum()
}

#[test]
fn the_store_keeps_to_its_limit_by_itself_and_the_least_recently_used_go() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "20MB");
    let steps: Vec<_> = (0..12)
        .map(|n| producing(&world, &format!("step-{n}"), 2_900_000))
        .collect();
    for step in &steps {
        // No other command may run, or it could be the one that collects.
        step.call().succeeds();
        assert_eq!(
            steps[0].without_oracle().judged().1,
            0,
            "a step in use was evicted"
        );
        assert!(bytes_of_blobs(&world) <= 20_000_000);
    }
    assert_eq!(world.stat("entries"), 6);
    steps[7..]
        .iter()
        .for_each(|step| drop(step.restores("result.txt")));
    steps[1].miss_because("evicted");
    world.autocache("verify").succeeds();
}

#[test]
fn old_entries_go_down_to_80_percent_and_recent_ones_to_95_unless_protected() {
    const DAY_IN_NANOSECONDS: i64 = 86_400_000_000_000;
    // Each entry is 4.8% of the limit, so the 21st goes over it.
    for (days_unused, protect_recent, left) in
        [(8, false, 16), (8, true, 16), (6, false, 19), (6, true, 21)]
    {
        let world = World::new();
        let top = world.top();
        let settings = format!("max_size = '40MB'\nprotect_recent = {protect_recent}");
        top.write("home/.config/autocache/autocache.toml", settings);
        let put = |n: u32| {
            top.write("file", noise(&n.to_string(), 1_920_000));
            top.autocache(&format!("put key-{n} file")).succeeds();
        };
        (0..20).for_each(put);
        assert_eq!(world.stat("entries"), 20);
        let index = rusqlite::Connection::open(world.store().path("index.db")).unwrap();
        let age = "UPDATE entries SET last_used = last_used - ?";
        index
            .execute(age, [days_unused * DAY_IN_NANOSECONDS])
            .unwrap();
        put(20);
        assert_eq!(
            world.stat("entries"),
            left,
            "{days_unused} {protect_recent}"
        );
        top.autocache("get key-20 file").succeeds();
    }
}

#[test]
fn an_entry_larger_than_the_limit_is_not_stored_and_evicts_nothing() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "1MB");
    let small = producing(&world, "small", 1000);
    small.miss();
    let large = producing(&world, "large", 1_100_000);
    let app = world.checkout("large");
    let loud = app.step("--in source.txt", "cat source.txt");
    let halves = app.step(
        "--in source.txt --out xaa --out xab",
        "split -n 2 source.txt",
    );
    for step in [large, loud, halves] {
        step.may_warn().bypass_because("limit").exited(0);
    }
    let refused = app.autocache("put large source.txt").run();
    assert!(!refused.status.success());
    assert_holds(&refused.err(), "limit");
    assert!(bytes_of_blobs(&world) <= 1_000_000);
    small.restores("result.txt");
}

#[test]
fn a_shared_blob_counts_once_and_stays_while_an_entry_needs_it() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "1MB");
    let step = producing(&world, "app", 600_000);
    for key in ["a", "b", "c"] {
        step.option("--key", key).miss();
    }
    world.autocache("put manual app/source.txt").succeeds();
    assert_eq!(world.stat("entries"), 4);
    assert!((600_000..700_000).contains(&world.stat("size_bytes")));
    world.autocache("remove manual").succeeds();
    world.autocache("prune").succeeds();
    step.with("--key a").restores("result.txt");
}

#[test]
fn prune_frees_space_and_a_dry_run_only_says_so() {
    let world = World::new();
    let steps = ["a", "b", "c", "d"].map(|name| producing(&world, name, 100_000));
    steps.iter().for_each(|step| drop(step.miss()));
    steps[0].hit();
    world.autocache("prune").succeeds();
    let planned = world
        .autocache("prune --max-size 250kB --dry-run --json")
        .succeeds()
        .json();
    assert_eq!(
        (world.stat("entries"), bytes_of_blobs(&world)),
        (4, 400_000)
    );
    let done = world
        .autocache("prune --max-size 250kB --json")
        .succeeds()
        .json();
    assert_eq!(
        (world.stat("entries"), bytes_of_blobs(&world)),
        (2, 200_000)
    );
    for report in [planned, done] {
        assert_eq!(report["removed_entries"], 2, "{report}");
        assert!((200_000..220_000).contains(&report["freed_bytes"].as_u64().unwrap()));
    }
    steps[0].restores("result.txt");
    steps[3].restores("result.txt");
    steps[1].miss_because("evicted");
    world.autocache("prune --max-size 1").succeeds();
    assert_eq!((world.stat("entries"), bytes_of_blobs(&world)), (0, 0));
}

#[test]
fn old_temporaries_and_orphans_are_swept_and_young_ones_are_not() {
    let world = World::new();
    let step = producing(&world, "app", 1000);
    step.miss();
    let store = world.store();
    let litter = |age: &str| {
        let files = [store.path(format!("tmp/{age}")), world.blob(age)];
        files.iter().for_each(|file| store.write(file, age));
        files
    };
    let old = litter("old");
    store.sh("find tmp blobs -type f -exec touch -d 2001-01-01 {} +");
    let young = litter("young");
    world.autocache("prune").succeeds();
    assert_eq!(old.map(|file| file.exists()), [false; 2]);
    assert_eq!(young.map(|file| file.exists()), [true; 2]);
    step.restores("result.txt");
}

#[test]
fn every_run_is_right_while_collection_loops_at_a_tiny_limit() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "200kB");
    for n in 0..4 {
        world
            .top()
            .write(format!("version-{n}"), noise(&n.to_string(), 30_000));
    }
    let collect = "while [ ! -e stop ]; do autocache prune --max-size 70kB; done";
    let collector = world.top().shell(collect).spawn();
    let build = "for round in $(seq 24); do
            cp ../version-$(((round / 2 + $0) % 4)) source
            autocache run --relocatable --in source --out dist -- \
                sh -c 'mkdir dist; cp source dist/a; tac source >dist/b; cksum source' >said
            cmp source dist/a; tac source | cmp - dist/b; cksum source | cmp - said; rm -r dist
        done";
    let builders = ["0", "1", "2", "4"].map(|n| world.checkout(n).shell(build).arg(n).spawn());
    for builder in builders {
        builder.wait().exited(0);
    }
    world.top().write("stop", "");
    collector.wait().exited(0);
    assert_eq!(world.counts().total(), 4 * 24);
    let step = producing(&world, "after", 1000);
    step.miss();
    step.restores("result.txt");
}

#[test]
fn a_replaced_result_leaves_no_blob_behind() {
    for store in [
        "autocache put key varying",
        "autocache run --force --in source.txt --out copy -- cp varying copy",
    ] {
        let world = World::new();
        let (app, _) = copying(&world, "app");
        app.sh(&format!(
            "for n in 1 2 3 4; do echo $n >varying; {store}; done"
        ));
        world.autocache("verify").succeeds();
        assert_eq!((world.stat("entries"), bytes_of_blobs(&world)), (1, 2));
    }
}

fn bytes_on_disk(world: &World) -> u64 {
    let printed = world.store().sh("du -sk . | cut -f1");
    printed.trim().parse::<u64>().unwrap() * 1024
}

#[test]
fn the_limit_bounds_all_that_du_sees_after_many_checkouts() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "1MB");
    let script = "for i in $(seq 120); do mkdir $i; (cd $i; echo 'int a;' >a.c; autocache cc gcc -c a.c; autocache run -- echo $i); rm -r $i; done";
    world.top().folder("work").sh(script);
    assert!(world.stat("hits") > 100);
    assert!(
        bytes_on_disk(&world) <= 1_100_000,
        "{}",
        world.store().sh("du -sk *")
    );
}

#[test]
fn steps_under_sudo_do_not_stop_eviction() {
    if !rustix::process::geteuid().is_root() {
        return note("a store that root wrote into is not tested: that needs root");
    }
    let world = World::of_ordinary_user().with_env("AUTO_CACHE_MAX_SIZE", "1MB");
    let app = world.checkout("app");
    app.sh("autocache run -- seq 20000");
    for first in 1..4 {
        let mut as_root = std::process::Command::new(world.path("bin/autocache"));
        as_root.args(["run", "--", "seq", &first.to_string(), "20001"]);
        as_root
            .env("AUTO_CACHE_DIR", world.store().path(""))
            .current_dir(app.path(""));
        assert!(as_root.output().unwrap().status.success());
    }
    app.sh(
        "for i in $(seq 40); do autocache run -- seq $i 20002 >/dev/null; done; autocache prune",
    );
    assert!(
        bytes_on_disk(&world) <= 1_100_000,
        "{}",
        world.store().sh("du -sk *")
    );
    assert_eq!(world.stat("bypasses"), 0);
}

#[test]
fn the_limit_holds_when_nothing_is_stored() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "1MB");
    let app = world.checkout("app");
    let hits = "for i in $(seq 400); do autocache run --name $(printf %01900d 0) --in .git -- true; [ $((i % 20)) != 0 ] || du -sB1 $AUTO_CACHE_DIR || true; done";
    for front in ["", "autocache"] {
        let sizes = app.sh(&format!("{front} sh -c '{hits}'"));
        let most = sizes
            .lines()
            .map(|line| line.split('\t').next().unwrap().parse::<u64>().unwrap())
            .max();
        // The log of a build is measured a moment after it has grown.
        assert!(most.unwrap() <= 1_030_000, "{sizes}");
    }
    assert_eq!(world.counts(), Counts::of(799, 1, 0));
    assert_holds(&app.sh("autocache report"), "later steps are not counted");
}
