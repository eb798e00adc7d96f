//! What a traced step reads, lists and fails to find.

use super::Watched;
use crate::harness::{CLOCK, Input, World, assert_holds};

#[test]
fn a_file_that_is_read_is_an_input_and_its_neighbours_are_not() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    let step = Watched::script(&app, "--name copy", "cat in >out");
    step.is_cached("out");
    app.write("other", "two");
    step.hit();
    app.write("in", "two");
    step.miss_because("`in` changed");

    let listed = app.autocache("inspect copy --all").succeeds().out();
    for path in ["in", "out", "/usr/bin/cat", "libc.so"] {
        assert_holds(&listed, path);
    }
    assert!(!listed.contains("ld.so.cache"), "{listed}");
}

#[test]
fn a_failed_look_up_is_an_input_even_behind_a_folder_fence() {
    let world = World::new();
    let app = world.checkout("app");
    app.folder("etc");
    let step = Watched::script(
        &app,
        "",
        "for n in etc/a etc/b etc/c etc/new/d; do ! [ -e $n ] || echo $n; done",
    );
    step.miss();
    for new in ["etc/c", "etc/new/d"] {
        step.env(CLOCK, "1").hit();
        step.hit();
        app.write(new, "");
        assert_holds(&step.miss_because("is new").out(), new);
    }
}

#[test]
fn a_listing_observes_names_and_kinds_but_not_bytes() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("data/a", "one");
    let step = Watched::script(&app, "", "find data -type f | sort");
    step.miss();
    step.env(CLOCK, "1").hit();
    app.write("data/a", "two");
    step.hit();
    app.write("data/b", "");
    step.miss_because("names in `data`");
    app.sh("rm data/b; mkdir data/b");
    step.miss_because("data");
}

#[test]
fn a_listing_that_holds_the_steps_own_output_is_right_either_way() {
    let world = World::new();
    let app = world.checkout("app");
    let before = Watched::script(&app, "", "ls >names");
    before.miss();
    before.hit();
    let after = Watched::script(&app, "", "ls; echo >late");
    after.miss();
    assert_holds(&after.miss_because("names").out(), "late");
}

#[test]
fn a_stat_observes_the_bytes() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    let step = Watched::run(&app, "", "stat -c %s,%a in");
    step.miss();
    app.write("in", "three");
    step.miss_because("`in` changed");
    app.sh("chmod 600 in");
    step.miss_because("mode of `in`");
}

#[test]
fn every_link_on_the_way_is_an_input() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkdir -p a/sub b/sub; echo 1 >a/f; echo 2 >b/f; ln -s a/sub last; ln -s last first");
    let step = Watched::run(&app, "", "cat first/../f");
    step.miss();
    app.sh("ln -sfn b/sub last");
    assert_eq!(step.miss_because("`last` changed").out(), "2\n");

    let copy = Watched::script(&app, "", "cp -P a/f a/g");
    copy.is_cached("a/g");
    app.sh("rm a/g; mv a/f a/real; ln -s real a/f");
    copy.is_cached("a/g");
}

#[test]
fn paths_relative_to_another_folder_or_a_descriptor_are_followed() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("sub/deep/in", "one");
    let by_descriptor =
        "import os; print(os.read(os.open('in', 0, dir_fd=os.open('sub/deep', 0)), 9))";
    let steps = [
        Watched::script(&app, "", "cd sub; cd deep; cat in"),
        Watched::script(&app, "", "cat /proc/self/cwd/sub/deep/in"),
        Watched::run(&app, "", "python3 -Ic").arg(by_descriptor),
    ];
    steps.iter().for_each(|step| step.is_cached(""));
    app.write("sub/deep/in", "two");
    steps
        .iter()
        .for_each(|step| drop(step.miss_because("sub/deep/in")));
}

#[test]
fn a_program_earlier_on_the_path_and_a_scripts_interpreter_are_inputs() {
    let world = World::new();
    let app = world.checkout("app");
    let step = Watched::script(&app, "", "basename a/b");
    step.miss();
    world.top().write_script("bin/basename", "echo shadowed");
    step.miss_because("bin/basename");

    app.sh("cp /bin/echo interpreter; echo '#!./interpreter' >script; chmod +x script");
    let script = Watched::run(&app, "", "./script");
    script.is_cached("");
    app.sh("cp /bin/cat interpreter");
    script.miss_because("`interpreter` changed");
}

#[test]
fn declared_inputs_add_to_traced_ones() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("echo 1 >declared; echo 1 >found");
    let step = Watched::script(&app, "--trace --in declared", "cat found >out");
    step.is_cached("out");
    for name in ["declared", "found"] {
        app.write(name, "2");
        step.miss_because(name);
    }
}

#[test]
fn an_input_that_is_edited_and_put_back_meanwhile_is_not_stored() {
    for meddle in [
        "cp in copy; echo two >in; cat copy >in",
        "touch wanted",
        "touch listed/new",
    ] {
        let world = World::new();
        let app = world.checkout("app");
        app.sh("echo one >in; mkdir listed");
        let script = "cat in; ls listed; ! [ -e wanted ]; echo ready; read typed";
        let running = Watched::script(&app, "", script)
            .call()
            .stdin(Input::Terminal)
            .spawn();
        running.await_output("ready");
        app.sh(meddle);
        running.type_in("\n");
        running.wait().exited(0);
        assert_holds(&app.reasons(), "changed while the step ran");
        assert_eq!(world.stat("entries"), 0);
    }
}

#[test]
fn an_ordinary_user_with_a_closed_folder_on_the_path_gets_hits() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    world
        .top()
        .sh("mkdir closed; echo found >closed/file; chmod 0 closed");
    let step = app
        .autocache("run -- sh -c")
        .arg("cat ../closed/file 2>/dev/null || echo $$");
    assert_eq!(step.succeeds().out(), step.succeeds().out());
    world.top().sh("chmod 700 closed");
    assert_eq!(step.succeeds().out(), "found\n");
}
