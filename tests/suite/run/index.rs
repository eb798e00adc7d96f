//! Faults that SQLite does not notice: the index and the journal have no checksums.

use rusqlite::Connection;

use super::copying;
use crate::harness::{World, noise};

fn index(world: &World) -> Connection {
    Connection::open(world.store().path("index.db")).unwrap()
}

#[test]
fn a_step_survives_the_cutting_of_the_shared_memory_that_it_has_mapped() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "150kB");
    let (app, step) = copying(&world, "app");
    app.write("source.txt", noise("first", 100_000));
    step.miss();
    app.write("source.txt", noise("second", 100_000));
    // The next step has to collect, and keeps looking at the shared memory while it waits for this writer.
    let writer = index(&world);
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    // Closing it would touch the lost page too.
    std::mem::forget(writer);
    app.sh(
        "autocache run --in source.txt --out copy -- cp source.txt copy &
        while [ -e /proc/$!/exe ] && ! grep -q index.db-shm /proc/$!/maps; do :; done
        truncate -s 0 $AUTO_CACHE_DIR/index.db-shm
        wait $!; cmp source.txt copy",
    );
}

#[test]
fn numbers_out_of_range_in_the_journal_spoil_no_other() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    let size = world.stat("size_bytes");
    step.call().succeeds();
    let journal = world.store().read("journal/live");
    let hit = journal.trim_end().lines().next_back().unwrap();
    let mut hit: serde_json::Value = serde_json::from_str(hit).unwrap();
    (hit[0], hit[1]["step"]["saved"]) = (i64::MAX.into(), u64::MAX.into());
    for fold in 1..=2 {
        app.write("lines", format!("{hit}\n").repeat(600));
        app.sh("cat lines >>$AUTO_CACHE_DIR/journal/live");
        assert_eq!(world.counts().hits, 1 + fold * 600);
    }
    assert_eq!(world.stat("size_bytes"), size);
    let list = world.autocache("list --json").succeeds().json();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert!(list["entries"][0]["last_used_at"].as_u64().unwrap() <= now);
}

#[test]
fn verify_mends_sums_that_have_gone_wrong() {
    for harm in [
        "UPDATE total SET size = size + 1",
        "UPDATE blobs SET users = 5",
        "UPDATE projects SET entries = 7",
    ] {
        let world = World::new();
        let (app, _) = copying(&world, "app");
        app.autocache("put key source.txt").succeeds();
        let sums = || ["entries", "size_bytes"].map(|name| world.stat(name));
        let before = sums();
        index(&world).execute_batch(harm).unwrap();
        world.autocache("verify").succeeds();
        assert_eq!(sums(), before, "{harm}");
        world.autocache("remove key").succeeds();
        assert_eq!(sums(), [0, 0], "{harm}");
    }
}

#[test]
fn a_reader_that_cannot_fold_answers_from_the_index_as_it_is() {
    let world = World::new();
    let (_, step) = copying(&world, "app");
    step.miss();
    // So the count is nowhere but in the index.
    world.store().remove("journal/live");
    let writer = index(&world);
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    let stats = world.autocache("stats --json").succeeds();
    assert_eq!(stats.warnings().len(), 1, "{stats}");
    assert_eq!(stats.json()["misses"], 1);
}
