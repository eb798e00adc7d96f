//! Calls that only read are logged by their process, and recorded later.

use rustix::process::Signal;

use super::Watched;
use crate::harness::{CLOCK, Counts, Folder, World, assert_holds, built_from_c, wait_until};

/// Only a call on a file that is some seconds old is logged.
const LATER: &str = "10";

/// A checkout with the program in it, so that the tracer has met the checkout's device.
fn checkout(world: &World) -> Folder<'_> {
    let app = world.checkout("app");
    app.call("cp")
        .arg(built_from_c("logged"))
        .arg("logged")
        .succeeds();
    app
}

fn logged<'w>(app: &Folder<'w>, arguments: &str) -> Watched<'w> {
    Watched::run(app, "", &format!("./logged {arguments}")).env(CLOCK, LATER)
}

#[test]
fn a_path_that_changes_before_the_tracer_has_looked_at_it_leaves_no_record() {
    for (path, change, before, after) in [
        ("one/in", "echo -n 2 >one/in", "1", "2"),
        ("one/in", "rm one/in", "1", "none"),
        ("one/in", "rm -r one", "1", "none"),
        ("one/in", "mv one old; mv two one", "1", "2"),
        ("link/in", "ln -sfn two link", "1", "2"),
        ("one/new", "echo -n 3 >one/new", "none", "3"),
        ("three/in", "mv two three", "none", "2"),
    ] {
        let world = World::new();
        let app = checkout(&world);
        app.sh("mkdir one two; echo -n 1 >one/in; echo -n 2 >two/in; ln -s one link; sleep .02");
        let run = |change: &str| {
            let step = logged(&app, &format!("late {path}"));
            let step = step.in_front("autocache run --ignore has-read --");
            let running = step.call().spawn();
            running.await_output("started;");
            // The read is over while the tracer is stopped, so it cannot have waited.
            running.signal(Signal::STOP);
            running.signal_group(Signal::WINCH);
            wait_until("the read", || !app.read("has-read").is_empty());
            app.sh(change);
            running.signal(Signal::CONT);
            running.signal_group(Signal::WINCH);
            running.wait().exited(0).out()
        };
        assert_eq!(run(change), format!("started;{before}"));
        assert_eq!(world.counts(), Counts::of(0, 0, 1), "{change}");
        assert_holds(&app.reasons(), "changed while the step ran");
        assert_eq!(run(":"), format!("started;{after}"));
        assert_eq!(world.counts(), Counts::of(0, 1, 1), "{change}");
    }
}

#[test]
fn no_read_is_lost_to_a_full_log_a_killed_process_a_fork_or_a_raw_call() {
    for mode in ["full", "killed", "threads", "vfork", "raw"] {
        let world = World::new();
        let app = checkout(&world);
        app.sh("mkdir many; echo old >many/2500; sleep .02");
        let step = logged(&app, mode);
        step.is_cached("");
        for name in ["many/0", "many/2500", "many/4999"] {
            app.write(name, "new");
            step.miss_because(name);
        }
    }
}

#[test]
fn a_read_is_recorded_before_the_write_that_follows_it() {
    let world = World::new();
    let app = checkout(&world);
    let step = logged(&app, "replace");
    app.write("in", "one");
    step.miss();
    app.write("in", "two");
    assert_eq!(step.miss().out(), "twonew");
    app.write("in", "one");
    assert_eq!(step.hit().out(), "onenew");
}

#[test]
fn realpath_answers_as_the_c_library_does() {
    let world = World::new();
    let app = checkout(&world);
    app.sh("mkdir -p a/b; touch a/f; ln -s a/b l; ln -s $PWD/a abs; ln -s loop loop; ln -s gone broken");
    let paths = ". / /.. a//b/ a/./f l/.. l/../f abs/b/../f a/f/ a/f/. a/f/.. a/f/x a/none a/none/.. loop broken ... /usr/../usr/bin/.";
    let step = logged(&app, &format!("realpath {paths}"));
    step.is_cached("");
    app.sh("ln -sfn a l");
    step.miss_because("`l`");
}

#[test]
fn everyday_tools_leave_the_same_record_whether_their_calls_are_logged_or_wait() {
    let world = World::new();
    let app = checkout(&world);
    app.write(
        "src/a.c",
        "#include <stdio.h>\n#include \"../inc/a.h\"\nint main(void) {}\n",
    );
    app.write("inc/a.h", "");
    app.write("Makefile", "out/a: src/a.c\n\tcp $< $@\n");
    app.sh("ln -s inc link; gcc -c src/a.c; mkdir out");
    for command in [
        "cc gcc -Ilink -c src/a.c -o out/a.o",
        "gcc a.o -lm -o out/app",
        "run -- gcc src/a.c -o out/app",
        "run -- make -s",
        "run -- find . -name *.h -size -2",
        "run -- cp -r src link out",
        "run -- tar -cf out/a.tar --owner=0 --group=0 src",
        "run -- grep -r main src inc",
        "run -- bash -c cd\tsrc;test\t-x\ta.c||sed\t1d\ta.c;type\tls",
        "run -- python3 -IBc __import__('json')",
        "run -- node -p require('fs').readFileSync('link/a.h').length",
    ] {
        let record = |waits: bool| {
            app.sh("autocache clear --yes; rm -rf out/*");
            let call = command
                .split(' ')
                .fold(app.call("autocache"), |call, word| call.arg(word));
            let call = call.env(CLOCK, LATER);
            match waits {
                true => call.env("AUTO_CACHE_TEST_NO_LOG", "1").succeeds(),
                false => call.succeeds(),
            };
            let key = &app.autocache("list --json").succeeds().json()["entries"][0]["key"];
            let inspect = format!("inspect {} --all", key.as_str().unwrap());
            let text = app.autocache(&inspect).succeeds().out();
            let lines = text.lines().filter(|line| line.starts_with("  "));
            Vec::from_iter(lines.map(String::from))
        };
        let (logged, waiting) = (record(false), record(true));
        assert!(
            logged.iter().any(|line| line.contains("libc.so")),
            "{logged:?}"
        );
        assert_eq!(logged, waiting, "{command}");
    }
}
