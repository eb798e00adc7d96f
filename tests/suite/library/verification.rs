//! The eight rules of `VerificationCache`, in their order in `docs/embedding.md`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use autocache::{FenceKind, States, VerificationCache};

use crate::harness::{Folder, Mount, World, with_private_mounts};

type Cache = VerificationCache<String>;

fn cache() -> Cache {
    Cache::new(".checked")
}

/// Lets the files grow old enough for a fence.
fn settle() {
    std::thread::sleep(Duration::from_millis(80));
}

fn tree(world: &World) -> Folder<'_> {
    let data = world.top().folder("data");
    data.write("a", "one");
    data.write("b", "two");
    settle();
    data
}

/// Each file's text, or else the error, and the names that were checked deeply.
fn verify(cache: &Cache, root: &Path, identity: &str, names: &str) -> (String, String) {
    let mut deep = Vec::new();
    let results = cache.verify(root, identity, names.split(' '), |name, sources| {
        deep.push(name.to_owned());
        Ok::<_, ()>(
            std::fs::read_to_string(sources.path(name))
                .unwrap_or_else(|error| error.kind().to_string()),
        )
    });
    (results.unwrap().join(" "), deep.join(" "))
}

/// What has to be checked deeply of `a` and `b`, whose results must be right.
fn deep(cache: &Cache, data: &Folder, identity: &str) -> String {
    let (results, deep) = verify(cache, &data.path(""), identity, "a b");
    assert_eq!(results, format!("{} {}", data.read("a"), data.read("b")));
    deep
}

#[test]
fn rule_1_losing_either_tier_changes_time_and_never_an_answer() {
    let world = World::new();
    let (data, first) = (tree(&world), cache());
    assert_eq!(
        [
            deep(&first, &data, "v1"),
            deep(&first, &data, "v1"),
            deep(&cache(), &data, "v1")
        ],
        ["a b", "", ""]
    );
    data.remove(".checked");
    assert_eq!(
        [deep(&first, &data, "v1"), deep(&cache(), &data, "v1")],
        ["", "a b"]
    );
    data.write("a", "ONE");
    assert_eq!(
        [deep(&first, &data, "v1"), deep(&cache(), &data, "v1")],
        ["a", "a"]
    );

    // JSON would give this result back as `None`.
    let lossy = || {
        VerificationCache::new(".lossy").verify(data.path(""), "v1", ["b"], |name, sources| {
            sources.read(name).map(|_| Some(f64::INFINITY))
        })
    };
    assert_eq!(
        [lossy().unwrap(), lossy().unwrap()],
        [[Some(f64::INFINITY)]; 2]
    );
}

#[test]
fn rule_2_entries_belong_to_one_root_and_one_identity() {
    let world = World::new();
    let (data, cache) = (tree(&world), cache().with_fences(FenceKind::SizeAndMtime));
    assert_eq!(
        ["v1", "v2", "v2", "v1"].map(|identity| deep(&cache, &data, identity)),
        ["a b", "a b", "", "a b"]
    );
    assert!(
        cache.cached_states(data.path(""), "v2").is_empty()
            && cache.load_persisted_states(data.path(""), "v2").is_empty()
    );
    world.top().sh("ln -s data link; cp -a data copy");
    for spelling in ["link", "data/../data/."] {
        assert_eq!(
            (
                deep(&cache, &world.top().folder(spelling), "v1"),
                cache.tracked_output_count()
            ),
            (String::new(), 1)
        );
    }
    assert_eq!(deep(&cache, &world.top().folder("copy"), "v1"), "a b");
}

#[test]
fn rule_3_only_regular_files_that_are_there_vouch() {
    let world = World::new();
    let (data, cache) = (tree(&world), cache());
    data.sh("mkdir folder; echo >../outside");
    settle();
    verify(
        &cache,
        &data.path(""),
        "v1",
        "a b folder missing ../outside",
    );
    data.sh("rm a b; mkdir b");
    assert_eq!(
        verify(
            &cache,
            &data.path(""),
            "v1",
            "a b folder missing ../outside"
        )
        .1,
        "a b folder missing ../outside"
    );
    let unfenced = cache
        .deep_check(data.path(""), |_| Ok::<_, ()>("from nothing".into()))
        .unwrap();
    assert!(!cache.entry_is_still_current(data.path(""), &unfenced));
}

#[test]
fn rule_4_a_source_fence_sees_new_bytes_under_old_times_and_the_other_kind_survives_chmod() {
    let world = World::new();
    let data = tree(&world);
    let (source, loose) = (
        cache(),
        Cache::new(".checked").with_fences(FenceKind::SizeAndMtime),
    );
    assert_eq!(
        [deep(&loose, &data, "v1"), deep(&source, &data, "v1")],
        ["a b"; 2],
        "one kind does not read the other's document"
    );
    data.sh("chmod 600 b; ln b ../link");
    assert_eq!(deep(&loose, &data, "v1"), "");
    data.sh("cp -p a ../time; printf ONE >a; touch -r ../time a");
    assert_eq!(deep(&source, &data, "v1"), "a b");
}

#[test]
fn rule_5_a_file_that_is_too_young_or_changes_during_its_check_is_read_again() {
    let world = World::new();
    let (data, cache) = (tree(&world), cache());
    data.sh("touch -d '+1 hour' a");
    assert_eq!(
        [deep(&cache, &data, "v1"), deep(&cache, &data, "v1")],
        ["a b", "a"]
    );
    let state = cache.deep_check(data.path(""), |sources| {
        let text = std::fs::read_to_string(sources.path("b"));
        data.write("b", "TWO");
        text
    });
    assert!(!cache.entry_is_still_current(data.path(""), &state.unwrap()));
}

#[test]
fn rule_6_anything_wrong_discards_the_whole_document() {
    let world = World::new();
    let data = tree(&world);
    for damage in [
        "truncate -s -1 $d",
        "truncate -s 20G $d",
        ": >$d",
        "echo '{}' >$d",
        "echo >>$d",
        "sed -i s/one/owl/ $d",
        "rm $d; mkfifo $d",
        "rm $d; mkdir $d",
    ] {
        deep(&cache(), &data, "v1");
        data.sh(&format!("d=.checked; {damage}"));
        assert_eq!(deep(&cache(), &data, "v1"), "a b", "{damage}");
    }
    let values = VerificationCache::<serde_json::Value>::new(".typed");
    values
        .verify(data.path(""), "v1", ["a", "b"], |name, sources| {
            sources
                .read(name)
                .map(|_| if name == "a" { 1.into() } else { true.into() })
        })
        .unwrap();
    assert_eq!(values.load_persisted_states(data.path(""), "v1").len(), 2);
    assert!(
        VerificationCache::<u8>::new(".typed")
            .load_persisted_states(data.path(""), "v1")
            .is_empty()
    );
    assert!(
        VerificationCache::<bool>::new(".typed")
            .load_persisted_states(data.path(""), "v1")
            .is_empty()
    );
}

#[test]
fn rule_7_reading_creates_nothing_and_writing_is_whole_and_makes_no_folder() {
    let world = World::new();
    let (data, cache) = (tree(&world), cache());
    let root = data.path("");
    assert!(
        cache.warm_states(&root, "v1").is_empty()
            && cache.warm_states(world.path("nowhere"), "v1").is_empty()
    );
    assert_eq!(deep(&Cache::new("missing/checked"), &data, "v1"), "a b");
    assert_eq!(
        (data.sh("ls -A"), world.top().has("nowhere")),
        ("a\nb\n".into(), false)
    );

    let states = |text: &str| -> States<String> {
        let state = |name: &str| {
            cache
                .deep_check(&root, |sources| sources.read(name).map(|_| text.into()))
                .unwrap()
        };
        let unfenced = cache
            .deep_check(&root, |_| Ok::<_, ()>(text.into()))
            .unwrap();
        [
            ("a".into(), state("a")),
            ("b".into(), state("b")),
            ("unfenced".into(), unfenced),
        ]
        .into()
    };
    assert!(cache.persist_states(&root, "v1", &states("first")));
    std::thread::scope(|scope| {
        for states in ["x", "y"].map(states) {
            let (cache, root) = (&cache, &root);
            scope.spawn(move || {
                assert!((0..100).all(|_| cache.persist_states(root, "v1", &states)))
            });
        }
        for seen in (0..300).map(|_| cache.load_persisted_states(&root, "v1")) {
            assert_eq!((seen.len(), seen["a"].result()), (2, seen["b"].result()));
        }
    });
    assert_eq!(data.sh("ls -A"), ".checked\na\nb\n");
}

#[test]
fn rule_7_a_read_only_tree_is_checked_all_the_same() {
    with_private_mounts(|mounts| {
        let world = World::new();
        world.top().sh("mkdir data");
        let mount = Mount::tmpfs(mounts, &world.top().folder("data"), "1m");
        let (data, cache) = (tree(&world), cache());
        mount.remount("ro");
        assert_eq!(
            [
                deep(&cache, &data, "v1"),
                deep(&cache, &data, "v1"),
                deep(&self::cache(), &data, "v1")
            ],
            ["a b", "", "a b"]
        );
    });
}

#[test]
fn rule_8_clearing_touches_no_file_and_fences_can_be_turned_off() {
    let world = World::new();
    let (data, cache) = (tree(&world), cache());
    deep(&cache, &data, "v1");
    cache.remember_states(
        world.path("other"),
        "v1",
        cache.cached_states(data.path(""), "v1"),
    );
    let stamp = || {
        (
            data.stat(".checked").ino(),
            data.stat(".checked").ctime_nsec(),
        )
    };
    let before = stamp();
    cache.clear(Some(&data.path("")));
    assert!(
        cache.cached_states(data.path(""), "v1").is_empty() && cache.tracked_output_count() == 1
    );
    cache.clear(None);
    assert_eq!(
        (
            cache.tracked_output_count(),
            deep(&cache, &data, "v1"),
            stamp()
        ),
        (0, String::new(), before)
    );
    let unfenced = self::cache().without_fences();
    assert_eq!(
        [deep(&unfenced, &data, "v1"), deep(&unfenced, &data, "v1")],
        ["a b"; 2]
    );
}

#[test]
fn a_result_is_not_kept_if_a_link_moved_during_its_check() {
    let world = World::new();
    let data = tree(&world);
    data.sh("ln -s a link");
    let cache = cache();
    let read = cache.verify(data.path(""), "v1", ["link"], |name, sources| {
        let path = sources.path(name);
        data.sh("ln -sf b link");
        std::fs::read_to_string(path)
    });
    assert_eq!(read.unwrap(), ["two"]);
    data.sh("ln -sf a link");
    assert_eq!(verify(&cache, &data.path(""), "v1", "link").0, "one");
}

#[test]
fn a_state_with_weaker_fences_than_the_caches_is_not_current() {
    let world = World::new();
    let data = tree(&world);
    let weak = cache().with_fences(FenceKind::SizeAndMtime);
    assert_eq!(deep(&weak, &data, "v1"), "a b");
    assert_eq!(deep(&weak, &data, "v1"), "");
    assert_eq!(
        deep(&weak.with_fences(FenceKind::Source), &data, "v1"),
        "a b"
    );
}
