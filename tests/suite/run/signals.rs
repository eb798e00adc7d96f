//! Exit statuses and signals: the step's are ours, and only a clean success is stored.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use super::scripted;
use crate::harness::{Counts, Gate, Input, Step, Streams, World, assert_holds};

#[test]
fn a_failure_is_passed_on_and_never_stored() {
    for ending in [
        "exit 1",
        "exit 2",
        "exit 127",
        "exit 255",
        "kill -TERM $$",
        "kill -KILL $$",
        "kill -PIPE $$",
    ] {
        let world = World::new();
        let script = format!("echo half >result.txt; echo out; echo err >&2; {ending}");
        let (app, step) = scripted(&world, "--out result.txt", &script);
        for _ in 0..2 {
            assert!(!step.bypass().status.success(), "{ending}");
        }
        assert_ne!(app.reasons(), "");
        assert_eq!(world.stat("entries"), 0);
    }
}

#[test]
fn a_command_that_cannot_start_exits_as_in_a_shell() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    app.write("not-executable", "#!/bin/sh\n");
    app.folder("a-folder");
    for (command, code) in [
        ("no-such-tool", 127),
        ("./no-such-tool", 127),
        ("./not-executable", 126),
        ("./a-folder", 126),
    ] {
        for options in ["--in source.txt", ""] {
            let call = app.autocache(&format!("run {options} -- {command}"));
            assert_holds(
                &call.env("PATH", world.path("bin")).exits(code).err(),
                command,
            );
        }
    }
    assert_eq!(world.stat("entries"), 0);
}

#[test]
fn a_signal_reaches_the_step_and_an_interrupted_run_is_not_stored() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT] {
        println!("{signal:?}");
        let world = World::new();
        let gate = Gate::closed(&world, "gate");
        // Exiting 0 makes the half-written file look like a result.
        let script = format!(
            "trap 'echo caught; exit 0' INT TERM HUP QUIT
             echo half >result.txt; {gate}; echo rest >>result.txt"
        );
        let (_, step) = scripted(&world, "--out result.txt", &script);
        let running = step.spawn();
        gate.await_arrivals(1);
        running.signal(signal);
        assert_eq!(running.wait().exited(0).out(), "caught\n");
        assert_eq!(world.counts(), Counts::of(0, 0, 1));
        gate.open();
        step.miss();
        step.restores("result.txt");
    }
}

#[test]
fn a_signal_that_ends_the_step_ends_us_too() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let world = World::new();
        let gate = Gate::closed(&world, "gate");
        let script = format!("echo half >result.txt; {gate}; echo rest >>result.txt");
        let (_, step) = scripted(&world, "--out result.txt", &script);
        let running = step.spawn();
        gate.await_arrivals(1);
        running.signal_group(signal);
        assert_eq!(running.wait().status.signal(), Some(signal.as_raw()));
        assert_eq!(world.stat("entries"), 0);
        gate.open();
        step.miss();
        step.restores("result.txt");
    }
}

#[test]
fn control_c_at_a_terminal_interrupts_the_step() {
    for streams in [Streams::TwoPipes, Streams::Terminal] {
        let world = World::new();
        let (app, _) = scripted(&world, "", "");
        let gate = Gate::closed(&world, "gate");
        let running = app
            .call("setsid")
            .words("--wait --ctty autocache run --in source.txt -- sh -c")
            .arg(format!("trap 'echo caught; exit 0' INT; {gate}"))
            .stdin(Input::Terminal)
            .streams(streams)
            .interruptible()
            .spawn();
        gate.await_arrivals(1);
        running.type_in("\x03");
        assert_holds(&running.wait().exited(0).out(), "caught");
        assert_eq!(world.counts(), Counts::of(0, 0, 1));
    }
}

#[test]
fn the_step_starts_with_the_signal_settings_it_would_have_had() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    // `nohup` and a shell's `&` rely on an ignored signal staying ignored.
    for setup in ["true", "trap '' HUP INT"] {
        let report = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
        let bare = app.sh(&format!("{setup}; {report}"));
        let cached = app.sh(&format!(
            "{setup}; autocache run --force --in source.txt -- {report}"
        ));
        assert_eq!(cached, bare, "{setup}");
    }
}

#[test]
fn the_step_inherits_our_descriptors_and_none_of_the_stores() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    // make's job server is such a descriptor.
    let report = "ls /proc/self/fd 7<source.txt";
    assert_eq!(
        app.sh(&format!("autocache run --in source.txt -- {report}")),
        app.sh(report)
    );
}

#[test]
fn a_script_with_no_interpreter_line_runs_as_in_a_shell() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    app.shell(r#"echo "$0; echo ran" >plain; chmod +x plain"#)
        .arg(world.count_run())
        .succeeds();
    let step = Step::new(&app, "--in source.txt", app.call("./plain")).without_oracle();
    assert_eq!(step.miss().out(), "ran\n");
    assert_eq!(step.hit().out(), "ran\n");
}
