//! Modules by their fingerprints.

use std::os::unix::fs::MetadataExt;

use autocache::{
    AieBridge, ArtifactType, AutoManCache, BytecodeCache, CSource, CTranspilationCache,
    CompilationTarget, ContentHash,
};
use autocache::{Dependency, Fingerprint, InterfaceHash, RustTranspilationCache, ToolIdentity};

use super::{fingerprint, project, target};
use crate::harness::{Counts, Mount, World, assert_holds, with_private_mounts};

/// Builds a module, and returns "hit" or the reasons.
fn build(cache: &AutoManCache, module: &str, fingerprint: &Fingerprint) -> String {
    let mut ran = false;
    let expected = fingerprint.target_hash().to_string().into_bytes();
    let transpile = || {
        ran = true;
        Ok::<_, ()>(expected.clone())
    };
    let built = cache
        .get_or_build(module, &ArtifactType::TranspiledC, fingerprint, transpile)
        .unwrap();
    assert_eq!((built.hit, built.value), (!ran, expected));
    if built.hit {
        "hit".into()
    } else {
        built.reasons.iter().map(ToString::to_string).collect()
    }
}

#[test]
fn two_projects_share_one_entry_which_the_command_sees() {
    let world = World::new();
    let (game, editor, source) = (
        project(&world, "game"),
        project(&world, "editor"),
        fingerprint("fn f() {}"),
    );
    assert_eq!(
        [
            build(&game, "std:io", &source),
            build(&editor, "std:io", &source)
        ],
        ["first run", "hit"]
    );
    assert_eq!(
        (world.stat("entries"), world.counts()),
        (1, Counts::of(1, 1, 0))
    );

    let key = editor.generate_cache_key("std:io", &ArtifactType::TranspiledC, &source);
    assert!(key.starts_with("std_io_C_") && game.contains(&key), "{key}");
    assert_ne!(
        key,
        game.generate_cache_key("std_io", &ArtifactType::TranspiledC, &source)
    );
    assert_eq!(
        game.find_by_source_hash(&source.content_hash.to_string())
            .unwrap()[0]
            .hash_key,
        key
    );
    assert_eq!(
        world
            .autocache("list --type c --project game --json")
            .succeeds()
            .json()["entries"][0]["name"],
        "std:io"
    );
    assert_holds(&world.autocache("inspect std:io").succeeds().out(), "a2c");
    world.autocache("verify").succeeds();
    drop((game, editor));
    world.autocache("prune --max-size 1").succeeds();
    assert_holds(
        &build(&project(&world, "game"), "std:io", &source),
        "evicted",
    );
    let here = world.top().folder(std::env::current_dir().unwrap());
    assert_holds(
        &here.autocache("explain std:io").succeeds().out(),
        "evicted",
    );
}

#[test]
fn a_body_misses_its_module_and_an_interface_its_dependents_too() {
    let world = World::new();
    let cache = project(&world, "game");
    let round = |body: &str, interface: u8| {
        let imports = [("math", InterfaceHash::from_bytes([interface; 32]))];
        let main =
            AieBridge::fingerprint_from_aie(ContentHash::of_source("main"), &target(), imports);
        let inlining = Fingerprint::compute(
            "fast",
            &target(),
            &[Dependency::fingerprint("math", &fingerprint(body))],
        );
        [
            build(&cache, "math", &fingerprint(body)),
            build(&cache, "main", &main),
            build(&cache, "fast", &inlining),
        ]
    };
    round("f(x) = x", 1);
    assert_eq!(round("f(x) = x", 1), ["hit"; 3]);
    assert_eq!(
        round("f(x) = -x", 1),
        ["the source changed", "hit", "the dependency `math` changed"]
    );
    assert_eq!(
        round("f(x, y) = -x", 2)[..2],
        [
            "the source changed",
            "the dependency `math` changed (its interface)"
        ]
    );
}

#[test]
fn each_part_of_the_target_is_a_miss_with_its_reason() {
    let world = World::new();
    let cache = project(&world, "game");
    type Change = fn(&mut CompilationTarget);
    let changes: [(Change, &str); 4] = [
        (
            |target| target.tool = ToolIdentity::new("a2c", "1.1"),
            "the tool `a2c` changed",
        ),
        (|target| target.flags.reverse(), "order"),
        (|target| target.triple = "wasm32".into(), "wasm32"),
        (|target| target.opt_level = "s".into(), "opt-level"),
    ];
    build(&cache, "math", &fingerprint("f"));
    for (change, reason) in changes {
        let mut changed = target();
        change(&mut changed);
        assert_holds(
            &build(&cache, "math", &Fingerprint::compute("f", &changed, &[])),
            reason,
        );
        assert_eq!(build(&cache, "math", &fingerprint("f")), "hit");
    }
}

#[test]
fn a_c_file_and_its_header_come_back_together_or_not_at_all() {
    let world = World::new();
    let (cache, app, source) = (
        CTranspilationCache::from(project(&world, "game")),
        world.checkout("app"),
        fingerprint("f"),
    );
    let pair = CSource::new("int f;").with_header("extern int f;");
    cache
        .get_or_transpile("math", &source, || Ok::<_, ()>(pair.clone()))
        .unwrap();
    assert_eq!(
        cache
            .get_or_transpile("math", &source, || Err("it ran"))
            .unwrap()
            .value,
        pair
    );
    let link = |module| {
        cache
            .get_or_link(module, &source, app.path("out/m.c"), app.path("out/m.h"))
            .unwrap()
    };
    assert_eq!(link("math").unwrap().header, Some(app.path("out/m.h")));
    assert_eq!(
        app.sh("cat out/m.c out/m.h; rm -r out"),
        "int f;extern int f;"
    );

    std::fs::remove_file(world.blob("extern int f;")).unwrap();
    assert_eq!(
        (link("math"), cache.query("math", &source), app.has("out")),
        (None, None, false)
    );

    app.write("main.c", "int main;");
    cache
        .store("main", &source, app.path("main.c"), None)
        .unwrap();
    assert_eq!(
        (
            link("main").unwrap().header,
            cache.query("main", &source).unwrap().header
        ),
        (None, None)
    );
    assert_eq!(app.sh("ls out"), "m.c\n");
}

#[test]
fn writing_to_a_linked_output_after_a_miss_leaves_the_blob_intact() {
    let world = World::new();
    let (cache, app) = (
        RustTranspilationCache::from(project(&world, "game")),
        world.checkout("app"),
    );
    app.write("m.rs", "version one");
    cache
        .store("m", &fingerprint("1"), app.path("m.rs"))
        .unwrap();
    assert!(
        cache
            .get_or_link("m", &fingerprint("1"), app.path("m.rs"))
            .unwrap()
    );
    assert_eq!(
        app.stat("m.rs").ino(),
        world.blob("version one").metadata().unwrap().ino()
    );

    assert!(
        !cache
            .get_or_link("m", &fingerprint("2"), app.path("m.rs"))
            .unwrap()
    );
    assert_eq!(
        (app.stat("m.rs").nlink(), app.mode("m.rs") & 0o200),
        (1, 0o200)
    );
    std::fs::write(app.path("m.rs"), "version two").unwrap();
    assert_eq!(
        std::fs::read(cache.query("m", &fingerprint("1")).unwrap()).unwrap(),
        b"version one"
    );
}

#[test]
fn across_file_systems_the_output_is_a_copy() {
    with_private_mounts(|mounts| {
        let world = World::new();
        let (cache, app) = (project(&world, "game"), world.checkout("app"));
        let _mount = Mount::tmpfs(mounts, &app, "1m");
        build(&cache, "m", &fingerprint("1"));
        assert!(
            cache
                .get_or_link(
                    "m",
                    &ArtifactType::TranspiledC,
                    &fingerprint("1"),
                    app.path("m.c")
                )
                .unwrap()
        );
        assert_eq!(
            (app.stat("m.c").nlink(), app.read("m.c")),
            (1, fingerprint("1").target_hash().to_string())
        );
    });
}

#[test]
fn a_failed_build_stores_nothing_and_cache_trouble_fails_no_build() {
    let world = World::new();
    let cache = BytecodeCache::from(project(&world, "game"));
    assert_eq!(
        cache.get_or_compile("m", &fingerprint("1"), || Err("syntax")),
        Err("syntax")
    );
    assert_eq!(
        (cache.get_compiled("m", &fingerprint("1")), world.counts()),
        (None, Counts::of(0, 1, 1))
    );
    world.store().sh("rm -rf tmp; touch tmp");
    let built = cache
        .get_or_compile("m", &fingerprint("1"), || Ok::<_, ()>(vec![1]))
        .unwrap();
    assert_eq!(
        (built.value, &*built.reasons[0].kind),
        (vec![1], "cache-trouble")
    );
}

#[test]
fn custom_keys_differ_by_every_part_and_by_where_parts_end() {
    let world = World::new();
    let cache = project(&world, "game");
    let keys = [
        ("a", &["bc"][..]),
        ("a", &["b", "c"]),
        ("a", &["c", "b"]),
        ("ab", &["c"]),
    ]
    .map(|(name, parts)| cache.generate_custom_key(name, parts));
    assert_eq!(
        keys.iter().collect::<std::collections::HashSet<_>>().len(),
        4
    );
    assert_eq!(
        keys[0],
        project(&world, "editor").generate_custom_key("a", ["bc"])
    );
}
