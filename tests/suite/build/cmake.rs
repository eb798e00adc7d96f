//! CMake's configure and generate, as one step.

use super::{builds_nothing, program_in, programs_started, report, steps_that_ran};
use crate::harness::{Folder, World, assert_holds};

fn write_project(app: &Folder, rest: &str) {
    app.write("autocache.toml", "relocatable = true\n");
    let start = "cmake_minimum_required(VERSION 3.16)";
    app.write("CMakeLists.txt", format!("{start}\n{rest}\n"));
}

/// Runs a script, and returns whether it started the real CMake.
fn starts_cmake(app: &Folder, script: &str) -> bool {
    let log = programs_started(app, script);
    log.lines().any(|line| program_in(line) == Some("cmake"))
}

#[test]
fn another_checkout_gets_what_cmake_would_write_and_has_nothing_to_regenerate() {
    let world = World::new();
    let [one, other] = ["one", "another-checkout"].map(|name| world.checkout(name));
    for (app, status) in [(&one, 1), (&other, 2)] {
        write_project(
            app,
            "project(p C)\nadd_executable(p p.c)\nfile(COPY data.txt DESTINATION .)",
        );
        app.write("p.c", format!("int main(void) {{ return {status}; }}\n"));
        app.sh(&format!(
            "echo data >data.txt; touch -d @{status}000 data.txt"
        ));
    }
    for (generator, build) in [
        ("Ninja", "ninja -C out"),
        ("'Unix Makefiles'", "make -C out"),
    ] {
        let configure = format!("cmake -G {generator} -B out");
        one.sh(&format!("rm -rf out; autocache {configure}"));
        other.sh(&format!("rm -rf out bare; {configure}; mv out bare"));
        builds_nothing(&other, &format!("TMUX=1 autocache {configure}"));
        other.sh("diff -r -x '*.log' -x CMakeConfigureLog.yaml -x .ninja_log out bare");
        assert_eq!(other.sh("stat -c %Y out/data.txt"), "2000\n");
        assert!(!other.sh(build).contains("Generating done"));
        other.call("out/p").exits(2);
    }
}

#[test]
fn an_edit_a_new_package_and_a_script_that_asks_are_noticed() {
    let world = World::new();
    let app = world.checkout("app");
    let configure = |variables: &str| {
        app.sh(&format!(
            "rm -rf out; {variables} autocache cmake -G Ninja -B out"
        ))
    };
    let script = "project(p NONE)\nfind_package(Fish QUIET)\nmessage(STATUS \"fish: ${Fish_FOUND} $ENV{BAIT}\")";
    write_project(&app, script);
    assert_holds(&configure(""), "fish: 0");
    configure("");
    assert_eq!(steps_that_ran(&app), [""; 0]);
    assert_holds(&configure("BAIT=worm"), "fish: 0 worm");

    world.top().sh("mkdir -p kit/bin kit/lib/cmake/Fish");
    let path = format!("PATH=$PATH:{}", world.path("kit/bin").display());
    assert_holds(&configure(&path), "fish: 0");
    world.top().write("kit/lib/cmake/Fish/FishConfig.cmake", "");
    assert_holds(&configure(&path), "fish: 1");
    assert_holds(&configure(""), "fish: 0");

    write_project(
        &app,
        "project(p NONE)\nfile(SIZE ${CMAKE_SOURCE_DIR}/a size)\nmessage(STATUS \"size ${size}\")",
    );
    for text in ["1", "12"] {
        app.write("a", text);
        assert_holds(&configure(""), &format!("size {}", text.len()));
    }
    write_project(
        &app,
        "project(p NONE)\nstring(RANDOM LENGTH 20 id)\nmessage(STATUS ${id})",
    );
    assert_ne!(configure(""), configure(""));
}

#[test]
fn a_build_folder_outside_the_checkout_is_stored() {
    let world = World::new();
    let app = world.checkout("app");
    write_project(&app, "project(p NONE)");
    for script in [
        "mkdir out; cd out; autocache cmake ../app",
        "cd app; autocache cmake -B ../out",
    ] {
        world
            .top()
            .sh(&format!("(rm -rf out; {script}); rm -rf out; {script}"));
        assert_eq!(report(&app)["hits"], 1, "{}", report(&app));
        assert!(world.top().has("out/CMakeCache.txt"));
    }
}

#[test]
fn a_project_that_takes_its_path_apart_stays_in_its_checkout() {
    let world = World::new();
    for script in [
        "string(LENGTH ${CMAKE_SOURCE_DIR} value)",
        "# Copy blink to start.\nget_filename_component(value ${CMAKE_SOURCE_DIR} NAME)",
    ] {
        let values = ["blink", "sensor"].map(|name| {
            let app = world.checkout(name);
            write_project(
                &app,
                &format!("project(p NONE)\n{script}\nfile(WRITE out/value ${{value}})"),
            );
            app.sh("rm -rf out; autocache cmake -B out >/dev/null; cat out/value")
        });
        assert_ne!(values[0], values[1], "{script}");
    }
}

#[test]
fn a_hit_in_another_checkout_has_cmakes_own_hashes_padding_and_wrapping() {
    let library = "project(p C)\nadd_library(l SHARED p.c)\nadd_executable(p p.c)\ntarget_link_libraries(p l)\ninstall(TARGETS p)";
    let rule = "project(p NONE)\ncmake_policy(SET CMP0116 NEW)\nadd_custom_command(OUTPUT g.h COMMAND cp ${CMAKE_SOURCE_DIR}/p.c g.h DEPFILE g.d)\nadd_custom_target(g DEPENDS g.h)";
    let run_path = |path: &str| format!("set(CMAKE_INSTALL_RPATH {path})\n{library}");
    let warning = "project(p NONE)\nmessage(WARNING \"Nothing is in ${CMAKE_SOURCE_DIR} so all the defaults apply to it\")";
    let long = "project(p NONE)\nforeach(n RANGE 1100)\nlist(APPEND all ${CMAKE_SOURCE_DIR}/${n})\nendforeach()\nadd_custom_target(t COMMAND true ${all})";
    for (generator, script, hits) in [
        ("Ninja", long, [true, false]),
        ("'Unix Makefiles'", rule, [true, true]),
        ("Ninja", rule, [false, false]),
        ("Ninja", &run_path("$ORIGIN"), [true, true]),
        ("Ninja", &run_path(&"/opt".repeat(60)), [true, false]),
        ("Ninja", warning, [true, false]),
    ] {
        let world = World::new();
        let configure = format!("cmake -G {generator} -B out >/dev/null 2>printed; mv printed out");
        let [first, others @ ..] = ["aaa", "bbb", "a-much-longer-one"].map(|name| {
            let app = world.checkout(name);
            write_project(&app, script);
            app.write("p.c", "int main(void) { return 0; }\n");
            app
        });
        let cached = format!("autocache {configure}");
        first.sh(&cached);
        for (app, is_hit) in others.iter().zip(hits) {
            app.sh(&format!("{configure}; mv out bare"));
            let has_run = starts_cmake(app, &cached);
            assert_eq!(has_run, !is_hit, "{script}: {}", app.reasons());
            app.sh("diff -r -x '*.log' -x CMakeConfigureLog.yaml -x .ninja_log out bare");
        }
    }
}

#[test]
fn a_checkout_that_sorts_on_the_other_side_of_an_outside_source_is_configured_anew() {
    let world = World::new();
    world.top().write("kit/sdk/k.c", "");
    let sdk = world.path("kit/sdk");
    let script = format!(
        "project(p C)\nfile(GLOB all *.c {}/*.c)\nadd_library(p ${{all}})",
        sdk.display()
    );
    let [first, before, after] = ["a/app", "b/app", "z/app"].map(|name| {
        let app = world.checkout(name);
        write_project(&app, &script);
        app.write("app.c", "/* app */");
        app
    });
    first.sh("autocache cmake -G Ninja -B out");
    for (app, is_hit) in [(before, true), (after, false)] {
        app.sh("cmake -G Ninja -B out; mv out ../bare");
        let has_run = starts_cmake(&app, "autocache cmake -G Ninja -B out");
        assert_eq!(has_run, !is_hit, "{}", app.reasons());
        app.sh("diff out/build.ninja ../bare");
    }
}

#[test]
fn a_configure_that_runs_make_or_counts_processors_hits_in_a_worktree() {
    let world = World::new();
    for (name, git) in [
        ("clone", "mkdir .git"),
        ("worktree", "echo 'gitdir: elsewhere' >.git"),
    ] {
        let app = world.checkout(name);
        write_project(
            &app,
            "project(p NONE)\ninclude(ProcessorCount)\nProcessorCount(count)\nfile(GLOB all *.h)\nmessage(WARNING careful)",
        );
        super::write_configure(
            &app,
            "echo 'all:; @true' >conftest.make; make -f conftest.make; rm conftest.make",
        );
        app.sh(&format!("rm -rf .git; {git}"));
        for command in ["autocache ./configure", "autocache cmake -G Ninja -B out"] {
            match name {
                "clone" => _ = app.sh(command),
                _ => builds_nothing(&app, &format!("TERM=xterm {command}")),
            }
        }
    }
}
