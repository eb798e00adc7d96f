//! Compiles that write more than an object, or something else.

use super::project;
use crate::harness::World;
use crate::trace::Watched;

#[test]
fn every_file_that_a_compile_writes_comes_back() {
    let world = World::new();
    let app = project(&world, "app");
    app.folder("out");
    for (line, outputs) in [
        (
            "gcc -pipe -Wa,-adhln=out/a.lst -c -o out/a.o",
            "out/a.o out/a.lst",
        ),
        (
            "gcc -fstack-usage -fcallgraph-info=su -c -o out/a.o",
            "out/a.o out/a.su out/a.ci",
        ),
        ("gcc -save-temps -c", "a.o a.i a.s"),
        ("gcc -aux-info out/protos -c", "a.o out/protos"),
        ("gcc -fdump-tree-gimple=out/dump -c", "a.o out/dump"),
        ("gcc -E -o out/a.i", "out/a.i"),
        ("clang -E -o out/a.i", "out/a.i"),
        ("clang -MJ out/a.json -c", "a.o out/a.json"),
        ("clang -O2 -fsave-optimization-record -c", "a.o a.opt.yaml"),
        ("clang --analyze", "a.plist"),
    ] {
        println!("{line}");
        let step = Watched::cc(&app, &format!("{line} -Iinc a.c"));
        for value in [1, 2] {
            app.write("inc/value.h", format!("#define VALUE {value}\n"));
            step.is_cached(outputs);
            app.sh(&format!("rm {outputs}"));
        }
    }
}

#[test]
fn module_flags_do_not_keep_a_plain_source_from_the_cache() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.cc", "int a;\n");
    app.write("a.modmap", "$root .\n");
    Watched::cc(
        &app,
        "g++ -std=c++20 -fmodules-ts -fmodule-mapper=a.modmap -MD -x c++ -c a.cc",
    )
    .is_cached("a.o a.d");
}

#[test]
fn a_named_module_and_its_user_are_cached() {
    for (maker, module, user) in [
        (
            "g++ -std=c++20 -fmodules-ts -fmodule-mapper=map -x c++ -c m.cppm",
            "m.gcm",
            "g++ -std=c++20 -fmodules-ts -fmodule-mapper=map",
        ),
        (
            "clang++ -std=c++20 --precompile m.cppm",
            "m.pcm",
            "clang++ -std=c++20 -fprebuilt-module-path=.",
        ),
    ] {
        let world = World::new();
        let app = world.checkout("app");
        app.write("map", "$root .\nm m.gcm\n");
        app.write("a.cc", "import m;\nint a = value();\n");
        for value in [1, 2] {
            app.write(
                "m.cppm",
                format!("export module m;\nexport inline int value() {{ return {value}; }}\n"),
            );
            // gcc notes in a compiled module when it was made.
            Watched::cc(&app, maker).without_oracle().is_cached(module);
            Watched::cc(&app, &format!("{user} -c a.cc")).is_cached("a.o");
            app.remove(module);
        }
    }
}
