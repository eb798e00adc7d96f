//! Capturing and replaying stdout and stderr.

use super::scripted;
use crate::harness::{Counts, Gate, Outcome, Streams, World, assert_holds, noise};

const LAYOUTS: [Streams; 4] = [
    Streams::TwoPipes,
    Streams::OnePipe,
    Streams::Terminal,
    Streams::StderrOnTerminal,
];

#[test]
fn each_layout_of_streams_has_its_own_record() {
    let world = World::new();
    let script = "for fd in 1 2; do [ -t $fd ] && echo $fd is a terminal >&$fd; done
        [ /proc/$$/fd/1 -ef /proc/$$/fd/2 ] && echo one file
        for n in $(seq 200); do echo out $n; echo err $n >&2; done; printf 'no newline'";
    let (_, step) = scripted(&world, "", script);
    for outcome in [Outcome::Miss, Outcome::Hit] {
        for streams in LAYOUTS {
            step.streams(streams).expect(outcome).exited(0);
        }
    }
}

#[test]
fn the_steps_terminal_has_our_size() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "stty size <&1");
    assert_holds(&step.streams(Streams::Terminal).miss().out(), "30 100");
}

#[test]
fn under_strict_env_the_step_always_gets_two_pipes() {
    let world = World::new();
    let script = "[ -p /proc/$$/fd/1 ]; [ -p /proc/$$/fd/2 ]
        [ /proc/$$/fd/1 -ef /proc/$$/fd/2 ] || echo two pipes";
    let (_, step) = scripted(&world, "--strict-env", script);
    let step = step.without_oracle();
    assert_holds(&step.streams(Streams::Terminal).miss().out(), "two pipes");
    for streams in LAYOUTS {
        assert_holds(&step.streams(streams).hit().out(), "two pipes");
    }
}

#[test]
fn output_is_live_and_two_streams_are_replayed_in_order() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|name| Gate::closed(&world, name));
    let script = format!("printf a; {first}; printf b >&2; {second}; printf c");
    let (_, step) = scripted(&world, "--strict-env", &script);
    let step = step.streams(Streams::OnePipe);
    let running = step.spawn();
    for (gate, so_far) in [(first, "a"), (second, "ab")] {
        running.await_output(so_far);
        gate.open();
    }
    assert_eq!(running.wait().exited(0).out(), "abc");
    step.hit();
}

#[test]
fn large_binary_output_comes_back_whole() {
    let world = World::new();
    let (app, step) = scripted(
        &world,
        "",
        "cat source.txt >&2 & cat source.txt source.txt; wait",
    );
    app.write("source.txt", noise("output", 3 << 20));
    step.miss();
    step.hit();
    let on_terminal = app
        .step("--in source.txt", "head -c 100000 source.txt")
        .streams(Streams::Terminal);
    on_terminal.miss();
    on_terminal.hit();
}

#[test]
fn output_to_a_file_lands_where_the_step_would_have_put_it() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    for _ in 0..2 {
        app.sh(
            "step() { autocache run --in source.txt -- sh -c 'echo 1; echo 2 >&2; echo 3'; }
             { echo before; step; echo after; } >log 2>&1; step >>log 2>>log",
        );
        assert_eq!(app.read("log"), "before\n1\n2\n3\nafter\n1\n2\n3\n");
    }
    assert_eq!(world.counts(), Counts::of(3, 1, 0));
}

#[test]
fn a_reader_that_leaves_early_stops_the_step_and_no_part_of_it_is_stored() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    let cut_short = |front: &str, command: &str| {
        let script = format!("{{ {front} {command} || echo $? >&2; }} | head -1");
        let finished = app.shell(&script).succeeds();
        (finished.out(), finished.err())
    };
    let cached = "autocache run --in source.txt --";
    for command in ["yes", "seq 200000"] {
        assert_eq!(cut_short(cached, command), cut_short("", command));
    }
    assert_eq!(world.counts(), Counts::of(0, 0, 2));
    assert_eq!(
        app.sh(&format!("{cached} seq 200000 | tail -1")),
        "200000\n"
    );
    assert_eq!(cut_short(cached, "seq 200000"), cut_short("", "seq 200000"));
}

#[test]
fn output_that_cannot_be_written_fails_a_hit_as_it_fails_the_step() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    let step = "autocache run --in source.txt -- cat source.txt";
    let to_full_disk = app.shell(&format!("{step} >/dev/full"));
    assert!(
        !to_full_disk.run().status.success(),
        "lost output on a miss"
    );
    assert_eq!(app.sh(step), "one\n");
    assert!(!to_full_disk.run().status.success(), "lost output on a hit");
}

#[test]
fn a_process_left_behind_does_not_hold_us_up() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    let gate = Gate::closed(&world, "gate");
    app.shell(r#"autocache run --in source.txt -- sh -c "$0" >log 2>&1"#)
        .arg(format!("({gate}) & echo started"))
        .succeeds();
    assert_holds(&app.read("log"), "started\n");
    gate.await_arrivals(1);
    gate.open();
    assert_eq!(world.counts().total(), 1);
}

#[test]
fn verbose_says_what_happened_on_stderr() {
    let world = World::new();
    let (_, step) = scripted(&world, "-v", "cat source.txt");
    assert_holds(&step.may_warn().miss().err(), "first run");
    assert_holds(&step.may_warn().hit().err(), "hit");
}
