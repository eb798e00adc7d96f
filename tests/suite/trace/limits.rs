//! What the tracer cannot account for runs undisturbed, and is not stored.

use super::Watched;
use crate::harness::{Input, World, assert_holds};

#[test]
fn sockets_io_uring_and_system_files_are_named() {
    let world = World::new();
    let app = world.checkout("app");
    let python = |code: &str| Watched::run(&app, "", "python3 -Ic").arg(code);
    python("import socket; socket.socket().close()")
        .bypass_because("network")
        .exited(0);
    python("import ctypes; ctypes.CDLL(None).syscall(425, 0, 0)")
        .bypass_because("io_uring")
        .exited(0);
    Watched::run(&app, "", "cat /proc/version")
        .bypass_because("/proc/version")
        .exited(0);
    Watched::script(&app, "", "ls /sys/class >/dev/null")
        .bypass_because("/sys/class")
        .exited(0);
    assert_eq!(world.stat("entries"), 0);
    let harmless =
        "head -c1 /dev/zero /dev/urandom >/dev/null; nproc; echo a >/dev/stderr; cat <(echo b)";
    Watched::run(&app, "", "bash -ec")
        .arg(harmless)
        .is_cached("");
}

#[test]
fn a_descriptor_that_the_step_was_handed_counts_only_when_used() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one\n");
    for line in [
        "-- sh -c 'cat <&3' 3<in",
        "-- cat <(cat in)",
        "-- sh -c 'cat in >&3' 3>&1",
    ] {
        let printed = app
            .call("bash")
            .arg("-c")
            .arg(format!("autocache run {line}"))
            .succeeds();
        assert_eq!(printed.out(), "one\n");
        assert_holds(&app.reasons(), "handed open");
    }
    let reopened = app
        .autocache("run -- cat /dev/stdin")
        .stdin(Input::File(app.path("in")));
    assert_eq!(reopened.succeeds().out(), "one\n");
    assert_eq!(world.stat("entries"), 0);
    let unused = "autocache run -- sh -c 'echo $$' 3<in";
    assert_eq!(app.sh(unused), app.sh(unused));
}

#[test]
fn a_program_that_would_gain_privileges_brings_a_warning() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    let finished = app.autocache("run -- su --version").succeeds();
    assert_holds(&finished.warnings().concat(), "--in");
    assert_holds(&app.reasons(), "privileges");
}

#[test]
fn where_tracing_is_refused_the_step_runs_uncached() {
    for how in ["forbidden", "busy"] {
        let world = World::new();
        let app = world.checkout("app");
        app.write("in", "one");
        for options in ["", "--trace --in in"] {
            let step = Watched::run(&app, options, "cat in")
                .confined(how)
                .without_oracle();
            let finished = step.bypass_because("cannot be traced").exited(0);
            assert_eq!(finished.out(), "one");
            assert_holds(&finished.warnings().concat(), "--in");
        }
    }
}
