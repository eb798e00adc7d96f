//! What whoever runs an encrypted remote can see and do.

use autocache_core::remote::ENCRYPTION_NOTICES;

use super::mock::Mock;
use super::{copy, machine, pull, push};
use crate::harness::{World, assert_holds, noise};

const KEY: &str = "AUTO_CACHE_ENCRYPTION_KEY";

pub fn new_key() -> String {
    let world = World::new();
    world.autocache("keygen --encryption key").succeeds();
    assert_eq!(world.top().mode("key"), 0o600);
    world.top().read("key")
}

fn is_notice(name: &str) -> bool {
    ENCRYPTION_NOTICES.contains(&&name[1..])
}

fn with_key(remote: &Mock, key: &str) -> World {
    machine(&remote.url).with_env(KEY, key)
}

#[test]
fn the_remote_sees_no_name_digest_or_byte() {
    let (plain, remote, key) = (Mock::start(), Mock::start(), new_key());
    let bytes = noise("secret", 200_000);
    for world in [machine(&plain.url), with_key(&remote, &key)] {
        copy(&world, &bytes).miss();
        push(&world);
    }
    let requests = remote.state().requests.concat();
    for name in plain.state().objects.keys() {
        assert!(
            !requests.contains(name.rsplit('-').next().unwrap()),
            "{name}"
        );
    }
    let objects = remote.state().objects.clone();
    assert_eq!(objects.len(), 5);
    for (name, object) in objects.iter().filter(|(name, _)| !is_notice(name)) {
        assert!(name.starts_with("/v1-encrypted-"), "{name}");
        assert!(zstd::decode_all(&object[..]).is_err());
        assert!(!object.windows(16).any(|piece| *piece == bytes[..16]));
    }
    copy(&with_key(&remote, &key), &bytes).hit();

    let laptop = machine(&remote.url);
    laptop.top().write("home/.config/autocache/team.key", &key);
    (laptop.top()).write(
        "home/.config/autocache/autocache.toml",
        "encryption_key_file = 'team.key'",
    );
    assert_eq!(pull(&laptop)["entries"], 1);
}

#[test]
fn one_object_cannot_stand_for_another() {
    let (remote, key) = (Mock::start(), new_key());
    let first = with_key(&remote, &key);
    for seed in ["one", "two"] {
        copy(&first, noise(seed, 100_000)).miss();
    }
    push(&first);
    let honest = remote.state().objects.clone();
    for is_blob in [true, false] {
        let mut chosen = honest.clone();
        chosen.retain(|name, object| !is_notice(name) && (object.len() > 100_000) == is_blob);
        let others = chosen.values().cycle().skip(1).cloned();
        let mut objects = honest.clone();
        objects.extend(chosen.keys().cloned().zip(others));
        remote.state().objects = objects;
        let reader = with_key(&remote, &key).with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1");
        assert_holds(
            &copy(&reader, noise("one", 100_000)).may_warn().miss().err(),
            "damaged",
        );
    }
}

#[test]
fn a_wrong_key_or_none_misses_with_a_reason_and_sends_nothing() {
    let remote = Mock::start();
    let first = with_key(&remote, &new_key());
    copy(&first, "text").miss();
    push(&first);
    let before = remote.state().objects.clone();
    for (world, cause) in [
        (machine(&remote.url), "no key is set"),
        (with_key(&remote, &new_key()), "another key"),
    ] {
        copy(&world, "text").miss_because(cause);
        assert_holds(&pull(&world)["skipped"].to_string(), cause);
        assert_holds(&world.autocache("push").exits(1).err(), cause);
    }
    for (text, cause) in [
        ("", "empty"),
        ("ed25519-secret:hunter2", "this is a signing key"),
        ("'encryption-secret:hunter2'", "in quotes"),
    ] {
        let said = copy(&with_key(&remote, text), "text")
            .may_warn()
            .miss()
            .err();
        assert_holds(&said, cause);
        assert!(!said.contains("hunter2"));
    }
    assert!(remote.state().objects == before);
}

#[test]
fn an_older_key_is_read_until_a_push_has_moved_its_results() {
    let (remote, old, new) = (Mock::start(), new_key(), new_key());
    let (first, bytes) = (with_key(&remote, &old), noise("rotated", 100_000));
    copy(&first, &bytes).miss();
    push(&first);
    let both = with_key(&remote, &format!("{new}{old}"));
    assert_eq!(pull(&both)["entries"], 1);
    copy(&both, &bytes).hit();
    assert_eq!(push(&both)["entries"], 1);
    copy(&with_key(&remote, &new), &bytes).hit();
    copy(&with_key(&remote, &old), "other").miss_because("another key");
}

#[test]
fn a_key_is_read_from_a_named_file_and_is_never_shown() {
    let (remote, key) = (Mock::start(), new_key());
    let world = machine(&remote.url).with_env("AUTO_CACHE_ENCRYPTION_KEY_FILE", "../key");
    world
        .top()
        .write("key", format!("\u{feff}{}\r\n", key.trim()));
    copy(&world, "text").miss();
    push(&world);
    copy(&with_key(&remote, &key), "text").hit();

    for setting in ["signing_key_file", "trusted_keys"] {
        let settings = format!("{setting} = '{}'", key.trim());
        world
            .top()
            .write("home/.config/autocache/autocache.toml", settings);
        let said = world.autocache("config").exits(2).err();
        assert!(
            said.contains("autocache.toml") && !said.contains(key.trim()),
            "{said}"
        );
    }
}

#[test]
fn expiry_leaves_a_remote_closed_to_no_key_and_to_another() {
    let (remote, key) = (Mock::start(), new_key());
    let ci = with_key(&remote, &key);
    copy(&ci, "text").miss();
    push(&ci);
    // The remote has stood idle until the manual's rule has removed all that it matches.
    remote
        .state()
        .objects
        .retain(|name, _| !name.starts_with("/v1-"));
    let before = remote.state().objects.clone();
    for world in [machine(&remote.url), with_key(&remote, &new_key())] {
        copy(&world, "text").miss_because("encrypted");
        world.autocache("push").exits(1);
    }
    assert!(remote.state().objects == before);

    // A rule that matches every name spares the notices too, because each push renews them.
    let written = remote.count("PUT /encryption-key-id");
    push(&ci);
    assert_eq!(remote.count("PUT /encryption-key-id"), written + 1);
    assert!(remote.state().objects.contains_key("/v1-encryption"));
}
