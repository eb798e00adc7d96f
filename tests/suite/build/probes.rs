//! Build tools' tests of the compiler: those whose names are new each time, and those that are meant to fail.

use super::{builds_nothing, program_in, programs_started, report, write_configure};
use crate::harness::{World, assert_holds};

fn count_compiles(log: &str) -> usize {
    log.lines()
        .filter(|line| program_in(line) == Some("cc1"))
        .count()
}

#[test]
fn cmakes_tests_hit_when_it_runs_again_and_see_a_new_header() {
    let world = World::new();
    let app = world.checkout("app");
    let script = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\ninclude(CheckIncludeFile)\ninclude(CheckFunctionExists)\n\
        set(CMAKE_REQUIRED_INCLUDES ${CMAKE_SOURCE_DIR}/inc)\ncheck_include_file(fish.h HAS_FISH)\n\
        check_function_exists(puts HAS_PUTS)\ncheck_function_exists(swim HAS_SWIM)\n";
    let configure =
        "rm -rf out; echo '# edit' >>CMakeLists.txt; autocache cmake -G Ninja -B out >log";
    let answers = || app.sh("grep ^HAS_ out/CMakeCache.txt | xargs");
    app.write("CMakeLists.txt", script);
    app.sh(&format!("mkdir inc; {configure}"));
    // CMake's own test of the ABI asks the compiler for its search paths, with -v.
    assert_eq!(
        count_compiles(&programs_started(&app, configure)),
        1,
        "{}",
        report(&app)
    );
    assert_eq!(
        answers(),
        "HAS_FISH:INTERNAL= HAS_PUTS:INTERNAL=1 HAS_SWIM:INTERNAL=\n"
    );
    app.sh(&format!("touch inc/fish.h; {configure}"));
    assert_holds(&answers(), "HAS_FISH:INTERNAL=1");
}

#[test]
fn mesons_tests_hit_in_another_checkout() {
    let world = World::new().with_env("CC", "gcc");
    let script = "project('p', 'c')\ncc = meson.get_compiler('c')\n\
        message(cc.has_header('fish.h'), cc.has_function('puts'), cc.has_argument('-Wfish'), cc.sizeof('char'))\n";
    let [one, other] = ["one", "another"].map(|name| world.checkout(name));
    for app in [&one, &other] {
        app.write("meson.build", script);
        assert_holds(
            &app.sh("autocache meson setup out"),
            "Message: false true false 1",
        );
    }
    let last = report(&other);
    assert!(
        last["misses"] == 0 && last["hits"].as_u64() >= Some(6),
        "{last}"
    );
}

#[test]
fn a_failure_is_replayed_only_inside_configure() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int a = ;\n");
    app.write(
        "b.c",
        "int swim(void);\nint main(void) { return swim(); }\n",
    );
    let tests = "gcc -c a.c 2>&1 || echo failed $?; gcc -o b b.c 2>/dev/null || echo failed $?";
    write_configure(&app, tests);
    let bare = app.sh("./configure");
    assert_eq!(app.sh("autocache ./configure"), bare);
    builds_nothing(
        &app,
        "echo '# edit' >>configure; autocache ./configure >log",
    );
    assert_eq!(app.read("log"), bare);

    let log = programs_started(&app, "autocache sh -c 'gcc -c a.c 2>&1' >log || :");
    assert_eq!(count_compiles(&log), 1);
    app.write("a.c", "int a;\n");
    assert_eq!(app.sh("autocache ./configure"), "failed 1\n");
}

#[test]
fn a_compiler_that_runs_out_of_memory_is_not_stored() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int a = ;\n#include \"big.h\"\n");
    app.sh("truncate -s 1G big.h");
    write_configure(&app, "(ulimit -v 600000; gcc -c a.c) 2>&1 | tail -1");
    assert_holds(&app.sh("autocache ./configure"), "memory");
    let steps = report(&app)["steps"].clone();
    assert_eq!(steps[1]["outcome"], "bypass", "{steps}");
}

#[test]
fn configure_depends_on_the_answer_of_a_test_and_not_on_the_file() {
    let world = World::new();
    let app = world.checkout("app");
    write_configure(
        &app,
        "for test in -f -s -x; do test $test a.c && echo yes || echo no; done | xargs; ls a.c",
    );
    let answers = |script: &str| {
        app.sh(&format!(
            "{script}; autocache ./configure >../printed; head -1 ../printed"
        ))
    };
    assert_eq!(answers("echo 1 >a.c"), "yes yes no\n");
    answers("echo 22 >a.c");
    assert_eq!(report(&app)["hits"], 1);
    assert_eq!(answers(": >a.c"), "yes no no\n");
    assert_eq!(answers("chmod +x a.c"), "yes no yes\n");
    assert_eq!(answers("rm a.c; mkdir a.c"), "no yes yes\n");

    write_configure(&app, "find b.c -size +1c");
    assert_eq!(
        [answers("echo >b.c"), answers("echo 1 >b.c")],
        ["", "b.c\n"]
    );
}
