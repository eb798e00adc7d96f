//! Keys, and whose records count.

use autocache_core::remote::{RemoteRecord, RemoteRecords};

use super::mock::Mock;
use super::{built, copy, machine, pull, push};
use crate::harness::{World, assert_holds};
use crate::trace::Watched;

/// A machine that signs, and its public key.
pub fn signer(remote: &Mock) -> (World, String) {
    let world = machine(&remote.url);
    let folder = world.top().folder("home/.config/autocache");
    let public = folder.sh("autocache keygen ci.key").trim().to_owned();
    folder.write("autocache.toml", "signing_key_file = 'ci.key'");
    (world, public)
}

fn reader(remote: &Mock, trusted: &str) -> World {
    let world = machine(&remote.url).with_env("AUTO_CACHE_TRUSTED_KEYS", trusted);
    world.with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1")
}

#[test]
fn keygen_keeps_the_secret_private_and_overwrites_nothing() {
    let world = World::new();
    let made = world.autocache("keygen --json key").succeeds().json();
    assert!(made["public_key"].as_str().unwrap().starts_with("ed25519:"));
    let secret = world.top().read("key");
    assert_eq!(world.top().mode("key"), 0o600);
    assert_holds(&world.autocache("keygen key").exits(2).err(), "exists");
    assert_eq!(world.top().read("key"), secret);
}

#[test]
fn only_a_trusted_keys_records_hit_and_no_other_displaces_them() {
    let remote = Mock::start();
    let ((ci, trusted), (stranger, _), laptop) =
        (signer(&remote), signer(&remote), machine(&remote.url));
    let publish = |world| {
        copy(world, "text").with("--force").miss();
        push(world);
    };
    for (world, cause) in [(&laptop, "no signature"), (&stranger, "another key")] {
        publish(world);
        assert_eq!(pull(&reader(&remote, &trusted))["entries"], 0);
        copy(&reader(&remote, &trusted), "text").miss_because(cause);
    }
    for world in [&ci, &laptop, &stranger] {
        publish(world);
        copy(&reader(&remote, &trusted), "text").hit();
    }
}

#[test]
fn a_changed_record_loses_its_signature() {
    let remote = Mock::start();
    let (ci, trusted) = signer(&remote);
    copy(&ci, "text").miss();
    push(&ci);
    let (name, object) = remote.only("key");
    let key = name["/v1-key-".len()..].parse().unwrap();
    let signed = RemoteRecords::from_bytes(&zstd::decode_all(&object[..]).unwrap())
        .unwrap()
        .0
        .remove(0);
    let mut record = signed.record(key).unwrap();
    record.transcript = Default::default();
    let mut forged = RemoteRecord::new(&record, vec!["text".into()]);
    forged.signature = signed.signature;
    let object = RemoteRecords::default()
        .with(key, forged)
        .unwrap()
        .to_bytes();
    remote
        .state()
        .objects
        .insert(name, zstd::encode_all(&object[..], 1).unwrap());
    copy(&reader(&remote, &trusted), "text").miss_because("signature is wrong");
}

#[test]
fn a_signer_never_vouches_for_what_it_only_fetched() {
    let remote = Mock::start();
    let ((ci, trusted), laptop) = (signer(&remote), machine(&remote.url));
    copy(&laptop, "text").miss();
    push(&laptop);
    copy(&ci, "text").hit();
    assert_eq!(push(&ci)["skipped"][0]["kind"], "not-sent");
    copy(&reader(&remote, &trusted), "text").miss();
}

#[test]
fn a_signature_lets_a_traced_step_write_what_it_did_not_declare_but_never_git() {
    let remote = Mock::start();
    let path = format!("{}:/usr/bin", built("").display());
    let (ci, trusted) = signer(&remote);
    let hits = |world: World, target: &str| {
        let world = world.with_env("PATH", &path);
        let app = world.checkout("app");
        app.write("sub/in", "text");
        app.sh(&format!(
            "autocache run --strict-env --relocatable -- cp sub/in {target}"
        ));
        assert_eq!(app.read(target), "text");
        push(&world);
        (world.stat("hits"), world)
    };
    let (_, ci) = hits(ci, "sub/out");
    hits(ci, ".git/out");
    assert_eq!(hits(reader(&remote, &trusted), "sub/out").0, 1);
    assert_eq!(hits(reader(&remote, &trusted), ".git/out").0, 0);
    assert_eq!(hits(machine(&remote.url), "sub/out").0, 0);
}

#[test]
fn compiles_share_one_set_of_system_files_which_their_signatures_cover() {
    let remote = Mock::start();
    let (ci, trusted) = signer(&remote);
    fn compile<'w>(world: &'w World, name: &str) -> Watched<'w> {
        let app = world.checkout("app");
        app.write(
            format!("{name}.c"),
            format!("#include <stdio.h>\nint {name};"),
        );
        Watched::cc(&app, &format!("/usr/bin/gcc -c {name}.c")).with_processes()
    }
    for name in ["a", "b", "c"] {
        compile(&ci, name).miss();
    }
    push(&ci);
    let (name, set) = remote.only("blob");
    let objects = remote.state().objects.clone();
    let keys = objects.iter().filter(|(name, _)| name.contains("-key-"));
    assert!(keys.map(|(_, bytes)| bytes.len()).max().unwrap() < set.len() / 2);
    let laptop = reader(&remote, &trusted);
    for name in ["a", "b", "c"] {
        compile(&laptop, name).hit();
    }
    assert_eq!(remote.count("GET /v1-blob"), 1);

    remote.state().objects.remove(&name);
    compile(&reader(&remote, &trusted), "a").miss_because("remote has deleted");
    compile(&ci, "a").hit();
    push(&ci);
    compile(&reader(&remote, &trusted), "a").hit();

    let other = zstd::encode_all(&b"other"[..], 1).unwrap();
    remote.state().objects.insert(name, other);
    let repairer = machine(&remote.url);
    compile(&repairer, "a").miss();
    push(&repairer);
    compile(&machine(&remote.url), "a").hit();
}
