//! Standard input, output and error.

use super::step::NO_ROOM_TO_RUN;
use super::{Plugin, probe, warm_world, with_both_probes};
use crate::harness::{Input, Streams};

#[test]
fn output_is_replayed_in_order_to_any_streams() {
    with_both_probes(|app, file| {
        let plugin = Plugin::new(app, "", file, "say 1; warn 2; say 3; streams");
        let on_terminal = plugin.call().streams(Streams::Terminal).succeeds().out();
        let merged = plugin
            .with(NO_ROOM_TO_RUN)
            .call()
            .streams(Streams::OnePipe)
            .succeeds()
            .out();
        assert!(merged.starts_with("1\n2\n3\n"), "{merged}");
        assert_eq!(on_terminal.replace('\r', ""), merged);
        assert_eq!(plugin.hit(), merged.replacen("2\n", "", 1));
    });
}

#[test]
fn a_run_that_consumed_input_is_not_stored_and_one_that_found_none_stands_for_none() {
    with_both_probes(|app, file| {
        let plugin = Plugin::new(app, "", file, "stdin");
        assert_eq!(plugin.miss(), "\n");
        plugin.stdin(Input::pipe("")).hit();
        let fed = plugin
            .stdin(Input::pipe("data"))
            .bypass_because("standard input");
        assert_eq!(fed.out(), "data\n");
        plugin.hit();
    });
}

#[test]
fn a_run_that_never_read_its_input_stands_for_any() {
    let world = warm_world();
    let plugin = probe(&world.checkout("app"), "", "say hello");
    plugin.miss();
    plugin.stdin(Input::pipe("data")).hit();
    plugin.stdin(Input::IdlePipe).hit();
}

#[test]
fn a_run_whose_output_was_lost_is_not_stored() {
    let world = warm_world();
    let app = world.checkout("app");
    app.shell("autocache plugin \"$0\" -- 'say hello' >/dev/full")
        .arg(&*super::PROBE)
        .succeeds();
    assert_eq!(world.stat("bypasses"), 1);
    assert_eq!(probe(&app, "", "say hello").miss(), "hello\n");
}

#[test]
fn with_the_stdin_option_the_input_is_in_the_key() {
    with_both_probes(|app, file| {
        let fed = |text| Plugin::new(app, "--stdin", file, "stdin").stdin(Input::pipe(text));
        assert_eq!(fed("one").miss(), "one\n");
        assert_eq!(fed("two").miss_because("standard input"), "two\n");
        assert_eq!(fed("one").hit(), "one\n");
    });
}
