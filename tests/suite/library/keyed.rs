//! `AutoCache` and `BlobStore`: entries under the caller's keys.

use std::io::read_to_string;

use autocache::{
    ArtifactMetadata, ArtifactType, AutoCache, BlobStore, CacheError, Digest, GcEntry, GcPolicy,
};

use super::{cache, plain, project};
use crate::harness::{World, assert_holds, noise};

#[test]
fn an_entry_comes_back_with_its_metadata_and_its_uses_are_counted() {
    let world = World::new();
    let cache = cache(&world);
    world.top().write("io.c", "int io;");
    let metadata = ArtifactMetadata::new(ArtifactType::TranspiledC)
        .project("game")
        .module("std:io")
        .source("abc");
    cache.put("key", world.path("io.c"), &metadata).unwrap();
    cache.put_bytes("other", "x", &plain()).unwrap();

    let path = cache.get("key").unwrap();
    assert!(path.metadata().unwrap().permissions().readonly() && cache.contains("key"));
    assert_eq!(cache.get_bytes("key").unwrap(), b"int io;");
    assert_eq!(cache.get("missing"), None);
    let found = cache.get_metadata("key").unwrap().unwrap();
    assert_eq!(
        (
            &*found.hash_key,
            &found.blob_path,
            found.file_size,
            found.access_count
        ),
        ("key", &path, 7, 2)
    );
    assert_eq!(
        (
            &*found.project_name,
            &*found.module_name,
            &found.artifact_type
        ),
        ("game", "std:io", &ArtifactType::TranspiledC)
    );
    assert!(found.last_used_at > found.created_at);
    assert_eq!(
        cache.find_by_source_hash("abc").unwrap(),
        std::slice::from_ref(&found)
    );
    assert_eq!(
        cache
            .list_artifacts(Some(&ArtifactType::TranspiledC), 9)
            .unwrap(),
        std::slice::from_ref(&found)
    );
    assert_eq!(cache.list_artifacts(None, 1).unwrap(), [found]);

    let statistics = cache.get_statistics().unwrap();
    assert_eq!(
        (
            statistics.count,
            statistics.hits,
            statistics.misses,
            statistics.projects["game"].hits
        ),
        (2, 2, 1, 2)
    );
    assert_eq!(
        [
            cache.remove("key").unwrap(),
            cache.remove("key").unwrap(),
            cache.contains("key")
        ],
        [true, false, false]
    );
    cache.clear_all().unwrap();
    assert_eq!(cache.get_statistics().unwrap().size_bytes, 0);
}

#[test]
fn any_string_is_a_safe_key_module_or_project() {
    let world = World::new();
    let long = "é".repeat(5000);
    let names = [
        "",
        "..",
        "../../escape",
        "/etc/passwd",
        "a/b",
        "a:b",
        "a_b",
        "'; DROP TABLE entries; --",
        "\"\n",
        "a\0b",
        "a\0c",
        &long,
    ];
    for name in names {
        let view = project(&world, name);
        view.put_bytes(name, name, &plain().project(name).module(name))
            .unwrap();
        let built = view.get_or_build(
            name,
            &ArtifactType::named(name),
            &super::fingerprint(""),
            || Ok::<_, ()>(name.into()),
        );
        assert!(!built.unwrap().hit, "{name:?}");
    }
    for name in names {
        let view = project(&world, name);
        assert_eq!(view.get_bytes(name).unwrap(), name.as_bytes());
        let found = view.get_metadata(name).unwrap().unwrap();
        assert_eq!(
            [found.hash_key, found.module_name, found.project_name],
            [name; 3]
        );
        let built = view.get_or_build(
            name,
            &ArtifactType::named(name),
            &super::fingerprint(""),
            || Err("it ran"),
        );
        assert_eq!(built.unwrap().value, name.as_bytes());
        assert_eq!(view.get_statistics().unwrap().projects[name].count, 2);
    }
    assert!(cache(&world).verify_integrity().unwrap().is_valid);
    assert_eq!(
        world.autocache("list").succeeds().out().lines().count(),
        1 + 2 * names.len()
    );
    assert_eq!(
        world.top().sh("find . -name '*escape*' -o -name passwd"),
        ""
    );
}

#[test]
fn a_damaged_blob_is_a_miss_that_a_put_repairs() {
    let world = World::new();
    let cache = cache(&world);
    cache.put_bytes("key", "right", &plain()).unwrap();
    std::fs::remove_file(world.blob("right")).unwrap();
    std::fs::write(world.blob("right"), "wrong").unwrap();
    assert!(
        cache.get("key").is_none()
            && cache.open("key").is_none()
            && cache.get_bytes("key").is_none()
            && !cache.contains("key")
    );
    let report = cache.verify_integrity().unwrap();
    assert_eq!(
        (
            report.metadata_entries,
            report.blob_files,
            report.corrupted_entries,
            report.is_valid
        ),
        (1, 1, 1, false)
    );
    cache.put_bytes("key", "right", &plain()).unwrap();
    assert_eq!(cache.get_bytes("key").unwrap(), b"right");
}

#[test]
fn errors_name_their_cause_and_lose_nothing() {
    let world = World::new();
    let cache = cache(&world).with_max_size(10_000);
    cache.put_bytes("key", "kept", &plain()).unwrap();
    assert_holds(
        &cache
            .put("key", world.path("absent.c"), &plain())
            .unwrap_err()
            .to_string(),
        "absent.c",
    );
    assert!(matches!(
        cache.put_bytes("key", [0; 10_001], &plain()),
        Err(CacheError::TooLarge { .. })
    ));
    assert_eq!(cache.get_bytes("key").unwrap(), b"kept");
    let missing =
        autocache::Fingerprint::compute_file(world.path("absent.at"), &super::target(), &[]);
    assert_holds(&missing.unwrap_err().to_string(), "absent.at");
    world.top().write("mine/notes", "");
    assert!(matches!(
        AutoCache::new(world.path("mine")),
        Err(CacheError::NotAStore(_))
    ));
}

#[test]
fn gc_follows_the_callers_policy_counts_what_it_really_freed_and_spares_open_handles() {
    struct ObjectsFirst;
    impl GcPolicy for ObjectsFirst {
        fn worth(&self, entry: &GcEntry) -> i64 {
            i64::from(&*entry.kind != "object")
        }
    }
    let world = World::new();
    let roomy = cache(&world);
    let object = ArtifactMetadata::new(ArtifactType::CompiledObject);
    let own = "o".repeat(100_000);
    roomy
        .put_bytes("oldest", noise("shared", 100_000), &plain())
        .unwrap();
    roomy
        .put_bytes("twin", noise("shared", 100_000), &object)
        .unwrap();
    roomy.put_bytes("own", &own, &object).unwrap();
    let handle = roomy.open("own").unwrap();
    let before = roomy.get_statistics().unwrap().size_bytes;
    assert!(!roomy.should_gc().unwrap());
    drop(roomy);

    let tight = cache(&world)
        .with_max_size(150_000)
        .with_gc_policy(ObjectsFirst);
    assert!(tight.should_gc().unwrap());
    let freed = tight.run_gc().unwrap();
    assert_eq!(
        ["oldest", "twin", "own"].map(|key| tight.contains(key)),
        [true, false, false]
    );
    assert!(
        freed < 101_000 && freed == before - tight.get_statistics().unwrap().size_bytes,
        "{freed}"
    );
    assert_eq!(read_to_string(handle).unwrap(), own);
}

#[test]
fn a_blob_store_keeps_equal_bytes_once_and_checks_them() {
    let world = World::new();
    let blobs = BlobStore::new(world.path("blobs")).unwrap();
    world.top().write("file", "one");
    let digest = blobs.put(world.path("file")).unwrap();
    assert_eq!(
        [digest, blobs.put_bytes("one").unwrap()],
        [Digest::of("one"); 2]
    );
    let other = blobs.put_bytes("three").unwrap();
    assert_eq!(
        (blobs.count().unwrap(), blobs.total_size().unwrap()),
        (2, 8)
    );
    std::fs::rename(blobs.get(other).unwrap(), blobs.get(digest).unwrap()).unwrap();
    assert_eq!(
        (
            blobs.get(digest),
            blobs.remove(digest).unwrap(),
            blobs.remove(digest).unwrap()
        ),
        (None, true, false)
    );
    assert_holds(
        &BlobStore::new(cache(&world).dir()).unwrap_err().to_string(),
        "its own",
    );
}

#[test]
fn a_cache_does_not_take_over_a_new_blob_stores_folder() {
    let world = World::new();
    autocache::BlobStore::new(world.path("blobs")).unwrap();
    let opened = autocache::AutoCache::new(world.path("blobs"));
    assert!(matches!(opened, Err(autocache::CacheError::NotAStore(_))));
}
