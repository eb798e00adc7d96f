//! Standard input passes through, and a record never stands for input that it did not see.

use super::scripted;
use crate::harness::{Counts, Input, Outcome, World, noise};

/// The same text as a file and as a pipe.
fn file_and_pipe(world: &World, text: &str) -> [Input; 2] {
    world.top().write("typed", text);
    [Input::File(world.path("typed")), Input::pipe(text)]
}

#[test]
fn a_run_that_consumed_input_is_not_stored() {
    for script in [
        "cat",
        "head -c 1",
        "read line; echo $line",
        "cat /dev/stdin",
        "cat /proc/self/fd/0",
    ] {
        println!("{script}");
        let world = World::new();
        let (_, step) = scripted(&world, "", script);
        for text in ["one\nmore\n", "two\nmore\n"] {
            for input in file_and_pipe(&world, text) {
                step.stdin(input).bypass_because("input").exited(0);
            }
        }
    }
}

#[test]
fn a_file_that_was_read_and_rewound_counts_as_consumed() {
    let world = World::new();
    let (_, step) = scripted(
        &world,
        "",
        "perl -e 'sysread STDIN, $_, 3; sysseek STDIN, 0, 0; print'",
    );
    for text in ["one", "two"] {
        let [file, _] = file_and_pipe(&world, text);
        step.stdin(file).bypass().exited(0);
    }
}

#[test]
fn empty_input_stands_only_for_empty_input() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "cat; echo end");
    step.miss();
    for input in file_and_pipe(&world, "") {
        step.stdin(input).hit();
    }
    for input in file_and_pipe(&world, "text\n") {
        step.stdin(input).bypass();
    }
}

#[test]
fn input_that_arrives_late_is_not_taken_for_empty() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "echo ready; head -1");
    step.miss();
    let running = step.stdin(Input::IdlePipe).spawn();
    running.await_output("ready");
    running.type_in("late\n");
    assert_eq!(running.wait().exited(0).out(), "ready\nlate\n");
    assert_eq!(world.counts(), Counts::of(0, 1, 1));
}

#[test]
fn a_step_that_ignores_its_input_is_cached_and_never_waits_for_it() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "cat source.txt");
    let [file, pipe] = file_and_pipe(&world, "unread\n");
    for (key, input) in [
        ("idle", Input::IdlePipe),
        ("terminal", Input::Terminal),
        ("file", file),
        ("pipe", pipe),
    ] {
        let step = step.option("--key", key).stdin(input);
        step.miss();
        step.hit();
    }
}

#[test]
fn a_run_that_only_asked_a_files_size_stands_for_that_file_alone() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "perl -e 'print -s STDIN'");
    for text in ["one", "three"] {
        let [file, _] = file_and_pipe(&world, text);
        step.stdin(file.clone()).miss();
        step.stdin(file).hit();
    }
}

#[test]
fn unread_input_is_left_for_the_next_reader() {
    for (command, expected, counts) in [
        ("echo step", "1\nstep\n2\n3\n", Counts::of(2, 2, 0)),
        (
            "read line; echo step $line",
            "1\nstep 2\n3\n",
            Counts::of(0, 0, 4),
        ),
    ] {
        let world = World::new();
        let (app, _) = scripted(&world, "", "");
        let script = r#"read first; echo $first; autocache run --in source.txt -- sh -c "$0"; cat"#;
        for input in file_and_pipe(&world, "1\n2\n3\n") {
            for _ in 0..2 {
                let finished = app
                    .shell(script)
                    .arg(command)
                    .stdin(input.clone())
                    .succeeds();
                assert_eq!(finished.out(), expected, "{input:?}");
            }
        }
        assert_eq!(world.counts(), counts);
    }
}

#[test]
fn a_terminal_passes_through() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "[ -t 0 ]; read line; echo got $line");
    let running = step.stdin(Input::Terminal).spawn();
    running.type_in("hello\n");
    assert_eq!(running.wait().exited(0).out(), "got hello\n");
}

#[test]
fn the_stdin_option_keys_on_the_bytes_wherever_they_come_from() {
    let world = World::new();
    let (_, step) = scripted(&world, "--stdin", "tr a-z A-Z");
    for outcome in [Outcome::Miss, Outcome::Hit] {
        for text in ["one", "two", ""] {
            let [file, pipe] = file_and_pipe(&world, text);
            step.stdin(pipe).expect(outcome);
            step.stdin(file).hit();
        }
    }
    step.stdin(Input::pipe("three")).miss_because("input");
}

#[test]
fn large_input_passes_through_whole() {
    for (options, counts) in [("", Counts::of(0, 0, 2)), ("--stdin", Counts::of(1, 1, 0))] {
        let world = World::new();
        let (app, _) = scripted(&world, "", "");
        app.write("large", noise("input", 5 << 20));
        for _ in 0..2 {
            app.sh(&format!(
                "cat large | autocache run --in source.txt {options} -- cat | cmp - large"
            ));
        }
        assert_eq!(world.counts(), counts);
    }
}
