//! A step inside another keeps its hits, and the outer one inherits all that it depends on.

use super::{CLEAN, steps_that_ran, write_program};
use crate::harness::{Folder, Gate, World, assert_holds};
use crate::trace::Watched;

const SCRIPT: &str = "cat note; gcc -c answer.c; gcc -c main.c; gcc main.o answer.o -o program";

fn project<'w>(world: &'w World, script: &str) -> Folder<'w> {
    let app = world.checkout("app");
    write_program(&app);
    app.write("note", "one");
    app.write_script("build", script);
    app.write("autocache.toml", "[[step]]\nprogram = 'build'\n");
    app
}

#[test]
fn an_outer_step_depends_on_what_the_hits_inside_it_do() {
    for is_run in [false, true] {
        let world = World::new();
        let script = if is_run {
            SCRIPT.replace("gcc", "autocache gcc")
        } else {
            SCRIPT.into()
        };
        let app = project(&world, &script);
        let build = match is_run {
            true => Watched::prefixed(&app, "./build").in_front("autocache run --"),
            false => Watched::prefixed(&app, "./build"),
        };
        // The oracle would use the cache too.
        let build = if is_run {
            build.without_oracle()
        } else {
            build
        };
        let after = |change: &str, counts| {
            app.sh(&format!("{CLEAN}; {change}"));
            build.counts(counts);
        };
        after("", [0, 4, 0]);
        after("echo two >note", [3, 1, 0]);
        app.sh(CLEAN);
        build.hit();
        app.call(app.path("program")).exits(3);

        // Only the inner hits of the run with the second note can have told it of these.
        after("sed -i s/3/4/ answer.h", [1, 3, 0]);
        app.call(app.path("program")).exits(4);
        app.write(
            "answer.c",
            "#include <iso646.h>\nint answer(void) { return 5; }",
        );
        app.sh("sed -i 's/gcc -c answer/gcc -I. -c answer/' build");
        after("", [1, 3, 0]);
        after("sleep 0.1; echo three >note", [3, 1, 0]);
        after(
            "echo '#define answer(a) answer(a) { return 6; } int other(a)' >iso646.h",
            [1, 3, 0],
        );
        app.call(app.path("program")).exits(6);
    }
}

#[test]
fn steps_nest_three_deep_and_inside_a_whole_build_that_is_a_step() {
    let world = World::new();
    let app = project(&world, SCRIPT);
    app.write("outer", "one");
    let all = Watched::script(&app, "", "cat outer; autocache sh -c ./build").without_oracle();
    all.counts([0, 5, 0]);
    for (change, counts) in [
        ("", [1, 0, 0]),
        ("echo two >outer", [1, 1, 0]),
        ("echo two >note", [3, 2, 0]),
        ("sed -i s/3/4/ answer.h", [1, 4, 0]),
    ] {
        app.sh(&format!("{CLEAN}; {change}"));
        all.counts(counts);
    }
    app.call(app.path("program")).exits(4);
}

#[test]
fn an_outer_step_inherits_times_ties_and_obstacles() {
    let world = World::new();
    let [app, other] = ["app", "other"].map(|name| world.checkout(name));
    app.write("in", "");
    let dated = Watched::script(&app, "", "autocache run -- date -r in +%Y").without_oracle();
    app.sh("touch -d 2020-01-01 in; autocache run -- true");
    dated.counts([0, 2, 0]);
    dated.arg("another key").counts([1, 1, 0]);
    app.sh("touch -d 2021-01-01 in");
    assert_eq!(dated.arg("another key").counts([0, 2, 0]).out(), "2021\n");

    for checkout in [&app, &other] {
        let bound = Watched::script(checkout, "--relocatable", "autocache run -- pwd | cksum");
        bound.without_oracle().counts([0, 2, 0]);
    }

    app.write("stamp.c", "const char *day = __DATE__;");
    Watched::script(&app, "", "autocache gcc -c stamp.c")
        .without_oracle()
        .counts([0, 0, 2]);
    assert_holds(&app.reasons(), "__DATE__");
}

#[test]
fn steps_that_make_one_folder_side_by_side_are_both_stored() {
    // The first waits between its look for the folder and its `mkdir`.
    for look in ["true", "test -d out"] {
        let world = World::new();
        let gate = Gate::closed(&world, "gate");
        let app = project(
            &world,
            &format!(
                "if [ $1 = slow ]; then {look} || true; {}; fi; mkdir -p out; echo $1 >out/$1",
                gate
            ),
        );
        app.write(
            "autocache.toml",
            format!(
                "[[step]]\nprogram = 'build'\nignore = ['{}*']\n",
                world.path("gate").display()
            ),
        );
        let slow = app.autocache("./build slow").spawn();
        gate.await_arrivals(1);
        app.autocache("./build quick").succeeds();
        gate.open();
        slow.wait().exited(0);
        assert_eq!(
            world.counts().misses,
            2,
            "{}",
            app.autocache("explain").run().out()
        );

        app.remove("out");
        Watched::prefixed(&app, "sh -c")
            .arg("./build slow; ./build quick")
            .counts([2, 0, 0]);
        assert_eq!(steps_that_ran(&app), [""; 0]);
    }
}

#[test]
fn a_descriptor_that_the_outer_step_opened_keeps_an_inner_one_from_being_stored() {
    let world = World::new();
    let app = world.checkout("app");
    for text in ["one", "two"] {
        app.write("in", text);
        let outer = Watched::script(&app, "", "autocache run -- sh -c 'cat <&9' 9<in");
        assert_eq!(outer.without_oracle().counts([0, 1, 1]).out(), text);
    }
}

#[test]
fn an_inner_hit_may_replace_a_file_that_the_outer_step_then_runs() {
    let world = World::new();
    let app = project(
        &world,
        "gcc main.c answer.c -o program; ./program || echo $?",
    );
    app.sh("gcc main.c answer.c -o program; autocache gcc main.c answer.c -o program");
    let build = Watched::prefixed(&app, "./build");
    assert_eq!(build.counts([1, 1, 0]).out(), "3\n");
    build.hit();
}

#[test]
fn an_outer_step_depends_on_the_file_that_an_inner_hit_updates() {
    let world = World::new();
    let app = project(&world, "ar rcs lib.a main.o");
    let start_with =
        |member: &str| app.sh(&format!("rm -f lib.a; ar rcs lib.a {member}; sleep 0.1"));
    app.sh("gcc -c main.c answer.c; cp answer.o other.o");
    start_with("answer.o");
    app.sh("autocache ar rcs lib.a main.o");
    for (member, counts) in [
        ("answer.o", [1, 1, 0]),
        ("answer.o", [1, 0, 0]),
        ("other.o", [0, 2, 0]),
    ] {
        start_with(member);
        Watched::prefixed(&app, "./build").counts(counts);
    }
}

#[test]
fn an_outer_step_depends_on_how_an_inner_hit_read_its_command_line() {
    let world = World::new();
    let app = project(&world, "ccache gcc @options -c main.c");
    app.sh("echo -O1 >options; autocache gcc @options -c main.c");
    let build = Watched::prefixed(&app, "./build").without_oracle();
    let after = |change: &str, counts| {
        app.sh(&format!("rm main.o; {change}"));
        build.counts(counts)
    };
    after("", [1, 1, 0]);
    after("", [1, 0, 0]);
    after("echo -O2 >options", [0, 2, 0]);
    world
        .top()
        .write_script("bin/gcc", "echo another; exec /usr/bin/gcc \"$@\"");
    assert_eq!(after("echo -O1 >options", [0, 2, 0]).out(), "another\n");
}
