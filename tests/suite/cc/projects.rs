//! Lua and zstd, built in one checkout and rebuilt from the cache in another.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use xtask::lua;

use crate::harness::{Counts, World};

#[test]
fn lua_under_make() {
    let world = World::new();
    let [first, second] = ["lua", "elsewhere/another lua"].map(|name| world.top().folder(name));
    let compiles = lua::checkout(&first.path("")).unwrap() - 1;
    lua::checkout(&second.path("")).unwrap();
    second.sh("make -j2 CC=gcc CFLAGS=-MD");
    let bare = second.tree();
    second.remove(lua::BUILD_FOLDER);

    for (checkout, counts) in [
        (&first, Counts::of(0, compiles, 1)),
        (&second, Counts::of(compiles, compiles, 2)),
    ] {
        assert_eq!(
            checkout
                .shell("make -j2 CC='autocache cc gcc' CFLAGS=-MD")
                .succeeds()
                .err(),
            ""
        );
        assert_eq!(world.counts(), counts);
        checkout.tree().assert_same_as(&bare);
    }
    assert_eq!(
        second.sh(&format!("{} {}", lua::PROGRAM, lua::SCRIPT)),
        lua::SCRIPT_OUTPUT
    );
}

#[test]
fn zstd_under_cmake_out_of_tree() {
    let world = World::new();
    let sources = package_folder("zstd-sys").join("zstd");
    let build = |checkout: &str, folder: &str, launcher: &str| {
        let (checkout, folder) = (world.checkout(checkout), world.top().folder(folder));
        checkout
            .call("cp")
            .arg("-R")
            .arg(sources.join("."))
            .arg(".")
            .succeeds();
        let configure = folder
            .call("cmake")
            .arg(checkout.path("build/cmake"))
            .words(
                "-DCMAKE_BUILD_TYPE=Plain -DZSTD_BUILD_PROGRAMS=OFF -DZSTD_BUILD_TESTS=OFF \
             -DZSTD_BUILD_SHARED=OFF -DZSTD_LEGACY_SUPPORT=OFF",
            );
        // Unoptimised, zstd's forced inlining takes minutes to compile.
        let configure = configure.arg("-DCMAKE_C_FLAGS=-DNDEBUG -DZSTD_NO_INLINE");
        configure
            .arg(format!("-DCMAKE_C_COMPILER_LAUNCHER={launcher}"))
            .succeeds();
        folder.sh("make -j2 >/dev/null; find . -name '*.o' -o -name '*.o.d' -o -name '*.a' | sort | xargs cksum")
    };
    let bare = build("two/zstd-again", "two/builds/zstd", "");
    world.top().remove("two");

    build("one/zstd", "one/build", "autocache;cc");
    let compiles = world.counts().misses;
    assert!(compiles > 20);
    assert_eq!(
        build("two/zstd-again", "two/builds/zstd", "autocache;cc"),
        bare
    );
    assert_eq!(world.counts(), Counts::of(compiles, compiles, 0));
}

/// Where cargo keeps the sources of a package that this workspace depends on.
pub(super) fn package_folder(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "metadata",
        "--format-version=1",
        "--all-features",
        "--filter-platform=host-tuple",
    ]);
    let output = cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let manifest = &packages
        .find(|package| package["name"] == name)
        .expect(name)["manifest_path"];
    Path::new(manifest.as_str().unwrap())
        .parent()
        .unwrap()
        .to_owned()
}
