//! Damage, eviction and the other upkeep of a store.

use std::fs;

use crate::machine::Machine;

#[test]
fn a_damaged_blob_is_a_miss_that_replaces_it() {
    let machine = Machine::new();
    let step = || machine.step("--in in --out out", &["copy|in|out"]);
    machine.write("in", "one");
    machine.miss(step());
    let digest = machine.json("digest in")["digests"][0]["digest"].clone();
    let digest = digest.as_str().unwrap();
    let blob = machine.outside(&format!("store/blobs/{}/{digest}", &digest[..2]));
    let permissions = blob.metadata().unwrap().permissions();
    fs::set_permissions(&blob, machine.path("in").metadata().unwrap().permissions()).unwrap();
    fs::write(&blob, "two").unwrap();
    fs::set_permissions(&blob, permissions).unwrap();

    machine.remove("out");
    machine.miss_because("damaged", step());
    machine.remove("out");
    machine.hit(step());
    assert_eq!(machine.read("out"), "one");
    assert_eq!(machine.json("verify")["is_valid"], true);
}

#[test]
fn eviction_and_clear_free_the_space() {
    let machine = Machine::new();
    for byte in 0..6 {
        machine.write("file", vec![byte; 100_000]);
        machine.autocache(&format!("put key-{byte} file"));
    }
    assert_eq!(machine.json("prune --max-size 350kB")["removed_entries"], 3);
    assert_eq!(machine.json("verify")["blob_files"], 3);
    machine.autocache("get key-5 file");
    machine.autocache("clear --yes");
    assert_eq!(machine.json("verify")["blob_files"], 0);
}

#[test]
fn a_hard_link_into_the_store_can_be_replaced() {
    let machine = Machine::new();
    for text in ["one", "two"] {
        machine.write("file", text);
        machine.autocache(&format!("put {text} file"));
        machine.autocache(&format!("get {text} linked --link hard"));
        assert_eq!(machine.read("linked"), text);
    }
    assert_eq!(fs::read_dir(&machine.checkout).unwrap().count(), 3);
    assert_eq!(machine.json("verify")["is_valid"], true);
}

#[test]
fn a_lost_index_is_rebuilt() {
    let machine = Machine::new();
    machine.write("file", "one");
    machine.autocache("put key file");
    assert_eq!(machine.json("stats")["entries"], 1);
    fs::write(machine.outside("store/index.db"), "not a database").unwrap();
    assert_eq!(machine.json("stats")["entries"], 1);
}
