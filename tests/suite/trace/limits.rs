//! What the tracer cannot account for runs undisturbed, and is not stored.

use super::Watched;
use crate::harness::{Input, World, assert_holds, built_from_c};

#[test]
fn raw_sockets_io_uring_and_system_files_are_named() {
    let world = World::new();
    let app = world.checkout("app");
    let python = |code: &str| Watched::run(&app, "", "python3 -Ic").arg(code);
    python("import socket\ntry: socket.socket(socket.AF_PACKET)\nexcept OSError: pass")
        .bypass_because("network")
        .exited(0);
    python("import ctypes; ctypes.CDLL(None).syscall(425, 0, 0)")
        .bypass_because("io_uring")
        .exited(0);
    Watched::script(&app, "", "ls /sys/class >/dev/null")
        .bypass_because("/sys/class")
        .exited(0);
    assert_eq!(world.stat("entries"), 0);
    let harmless = "head -c1 /dev/zero >/dev/null; nproc; echo a >/dev/stderr; cat <(echo b)";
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
        assert_holds(&app.reasons(), "that it inherited");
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
fn where_tracing_is_refused_the_step_runs_uncached() {
    for how in ["forbidden", "blind"] {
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

#[test]
fn an_inherited_descriptor_counts_whatever_call_reads_it() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    for code in [
        "os.sendfile(1, 3, 0, 9)",
        "os.splice(3, 1, 9)",
        "os.write(1, mmap.mmap(3, 0, prot=1)[:])",
        "os.write(1, os.pread(3, 9, 0))",
        "os.write(1, os.read(os.dup(3), 9))",
    ] {
        let printed = app.sh(&format!(
            "autocache run -- python3 -Ic 'import mmap, os; {code}' 3<in"
        ));
        assert_eq!(printed, "one");
        assert_holds(&app.reasons(), "that it inherited");
    }
}

#[test]
fn a_call_that_the_tracer_does_not_know_is_not_stored() {
    let world = World::new();
    let app = world.checkout("app");
    let python = |code: &str| {
        Watched::run(&app, "", "python3 -Ic")
            .arg(format!("import ctypes, os; c = ctypes.CDLL(None)\n{code}"))
    };
    for (code, cause) in [
        ("c.syscall(999)", "number 999"),
        // `clone3`, for a child in a new user namespace.
        (
            "c.syscall(435, (ctypes.c_uint64 * 8)(0x10000000, 0, 0, 0, 17), 64) or os._exit(0)\ntry: os.wait()\nexcept OSError: pass",
            "namespaces",
        ),
        ("os.setxattr('.', 'user.a', b'1')", "extended attribute"),
    ] {
        python(code).bypass_because(cause);
    }
    let handle = python(
        "print(c.name_to_handle_at(-100, b'in', (ctypes.c_int * 40)(128), (ctypes.c_int * 2)(), 0))",
    );
    handle.is_cached("");
    app.write("in", "");
    handle.miss_because("`in` is new");
}

#[test]
fn a_folder_is_followed_past_the_longest_path_of_a_call_up_to_a_limit() {
    let world = World::new();
    let app = world.checkout("app");
    let descend = |depth: usize| {
        format!(
            "import os\nfor _ in range({depth}): os.makedirs('d' * 200, exist_ok=True); os.chdir('d' * 200)\n"
        )
    };
    let python = |code: String| {
        let step = Watched::run(&app, "", "python3 -Ic").arg(code);
        step.without_oracle()
    };
    // gnulib's test of `getcwd` goes down and up like this.
    let climb = "for _ in range(25): os.chdir('..'); os.rmdir('d' * 200)";
    python(descend(25) + climb).is_cached("");

    for text in ["one", "two"] {
        let write = format!("{}open('in', 'w').write('{text}')", descend(25));
        app.call("python3").arg("-Ic").arg(write).succeeds();
        let read = python(descend(25) + "print(open('in').read(), end='')");
        assert_eq!([read.miss().out(), read.hit().out()], [text; 2]);
    }
    python(descend(90)).bypass_because("16384 bytes");
}

#[test]
fn a_step_that_keeps_meeting_one_obstacle_is_traced_only_every_tenth_time() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int a;");
    app.write_script("gen", "grep -c '^Seccomp:.2' /proc/self/status; gcc -c a.c");
    app.write("autocache.toml", "[[step]]\nprogram = 'gen'\n");
    let is_confined_anyway = app
        .shell("grep -q '^Seccomp:.2' /proc/self/status")
        .run()
        .status
        .success();
    for run in 1..=11 {
        app.sh("rm -f a.o");
        let before = world.counts();
        let printed = app.autocache("./gen").succeeds().out();
        let is_traced = run <= 3 || run == 10;
        assert_eq!(printed == "1\n", is_traced || is_confined_anyway, "{run}");
        assert_eq!(
            app.reasons().contains("every tenth run"),
            !is_traced,
            "{run}"
        );
        assert_holds(&app.reasons(), "/proc/self/status");
        // The compile inside it is still found.
        assert_eq!(world.counts().hits - before.hits, u64::from(run > 1));
    }
}

#[test]
fn a_step_that_wants_its_own_listener_is_told_why_it_cannot_have_one() {
    let world = World::new();
    let app = world.checkout("app");
    let step = app
        .autocache("run --")
        .arg(built_from_c("confine"))
        .words("busy true");
    let warnings = step.exits(125).warnings().concat();
    assert_holds(&warnings, "seccomp listener");
    assert_holds(&warnings, "--in");
}
