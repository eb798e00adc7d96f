//! The ways in which build tools are told to use the cache.

use super::project;
use super::projects::package_folder;
use crate::harness::{Counts, Folder, World};

/// Runs `build` in two checkouts. The second has to find `compiles` in the cache, and print the same.
#[track_caller]
fn second_checkout_hits(world: &World, compiles: u64, build: impl Fn(&Folder) -> String) {
    let [first, second] = ["first", "second"].map(|name| {
        let app = project(world, name);
        app.write("main.cpp", "extern \"C\" int value();\nextern \"C\" int putchar(int);\nint main() { putchar('0' + value()); }\n");
        let printed = build(&app);
        (printed, world.counts())
    });
    assert_eq!((&first.0[..], &second.0[..]), ("1", "1"));
    assert!(
        second.1.hits - first.1.hits >= compiles,
        "{:?}, then {:?}",
        first.1,
        second.1
    );
}

#[test]
fn a_link_named_after_the_compiler() {
    let world = World::new();
    world.top().sh(
        "mkdir more; for n in bin/gcc more/gcc bin/clang++; do ln -s ../bin/autocache $n; done",
    );
    second_checkout_hits(&world, 2, |app| {
        app.sh("PATH=../more:$PATH; gcc -Iinc -c a.c; clang++ -c main.cpp; autocache cc gcc a.o main.o -o program; ./program")
    });
    assert_eq!(world.counts(), Counts::of(2, 2, 2));
}

#[test]
fn cmake_with_ninja_and_a_precompiled_header() {
    let world = World::new();
    second_checkout_hits(&world, 2, |app| {
        app.write("b.c", "int b = VALUE;\n");
        app.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(app C CXX)\ninclude_directories(inc)\n\
             add_executable(program a.c main.cpp)\n\
             add_library(b b.c)\ntarget_precompile_headers(b PRIVATE inc/value.h)\n",
        );
        app.sh("cmake -B build -G Ninja '-DCMAKE_C_COMPILER_LAUNCHER=autocache;cc' '-DCMAKE_CXX_COMPILER_LAUNCHER=autocache;cc'; ninja -C build");
        let before = world.counts();
        app.sh("ninja -C build clean; ninja -C build; ninja -C build | grep 'no work'");
        assert_eq!(
            world.counts(),
            Counts::of(before.hits + 4, before.misses, 0)
        );
        app.sh("build/program")
    });
}

#[test]
fn meson() {
    let world = World::new();
    second_checkout_hits(&world, 2, |app| {
        app.write("meson.build", "project('app', 'c', 'cpp')\nexecutable('program', 'a.c', 'main.cpp', include_directories: 'inc')\n");
        app.sh(
            "CC='autocache cc gcc' CXX='autocache cc g++' meson setup --buildtype=release build",
        );
        let before = world.counts();
        app.sh("ninja -C build");
        assert!(
            before.misses + 2 == world.counts().misses || before.hits + 2 == world.counts().hits
        );
        assert_eq!(
            app.path("").ends_with("second"),
            before.misses == world.counts().misses
        );
        app.sh("build/program")
    });
}

#[test]
fn cargo_with_the_cc_crate() {
    let world = World::new();
    let cargo = std::path::Path::new(env!("CARGO"));
    let cargo_home = std::env::var_os("CARGO_HOME")
        .unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo").into());
    let cc = package_folder("cc");
    second_checkout_hits(&world, 1, |app| {
        let version = cc
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_start_matches("cc-");
        app.write("Cargo.toml", format!("[package]\nname = 'app'\nedition = '2021'\n[build-dependencies]\ncc = '={version}'\n"));
        app.write(
            "build.rs",
            "fn main() { cc::Build::new().file(\"a.c\").include(\"inc\").compile(\"a\"); }",
        );
        app.write("src/main.rs", "extern \"C\" { fn value() -> i32; }\nfn main() { print!(\"{}\", unsafe { value() }); }");
        let run = app
            .call(cargo)
            .words("run --offline --release")
            .env("CARGO_HOME", &cargo_home)
            .env("RUSTC", cargo.with_file_name("rustc"));
        run.env("CC", "autocache cc gcc").succeeds().out()
    });
    assert_eq!((world.counts().hits, world.counts().misses), (1, 1));
}
