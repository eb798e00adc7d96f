//! Steps that have a terminal, and read it or leave it alone.

use super::{report, steps_that_ran};
use crate::harness::{Call, Finished, Folder, Gate, Input, World, assert_holds};

const READ: &str = "the terminal was read";

/// A declared step, a traced one, and one that a build finds.
const FRONTS: [&str; 3] = [
    "autocache run --in ask --out answer --",
    "autocache run --",
    "autocache",
];

/// Makes `./ask` a step that says when it is running, and leaves its process id in `answer` after what `body` prints.
fn write_step(app: &Folder, body: &str) {
    app.write("autocache.toml", "[[step]]\nprogram = 'ask*'\n");
    app.write_script("ask", &format!("echo ready; ({body}; echo $$) >answer"));
}

/// Runs `script` with a terminal of its own as its standard input and its controlling terminal.
fn at_terminal(app: &Folder, script: &str) -> Call {
    let setsid = app.call("setsid").words("--wait --ctty bash -ec");
    setsid.arg(script).stdin(Input::Terminal)
}

/// Types `text` once the script says that it is ready.
fn answering(call: &Call, text: &str) -> Finished {
    let running = call.spawn();
    running.await_output("ready");
    running.type_in(text);
    running.wait().exited(0)
}

/// Two runs leave the same process id in `answer` only if the second did not run.
#[track_caller]
fn assert_hits(app: &Folder, call: &Call) {
    let stored = app.read("answer");
    app.remove("answer");
    call.succeeds();
    assert_eq!(app.read("answer"), stored, "{}", app.reasons());
}

#[test]
fn a_step_that_reads_the_terminal_is_not_stored() {
    for front in FRONTS {
        for (body, redirection) in [
            ("head -n1", ""),
            ("exec 7<&0 </dev/null; head -n1 <&7", ""),
            ("head -n1 </dev/tty", "</dev/null"),
            ("head -n1", "</dev/tty"),
        ] {
            let world = World::new();
            let app = world.checkout("app");
            write_step(&app, body);
            let call = at_terminal(&app, &format!("{front} ./ask {redirection}"));
            // The second answer is followed by a line that stays unread, and the third is an end of file.
            for (typed, answer) in [("yes\n", "yes\n"), ("no\nls\n", "no\n"), ("\x04", "")] {
                answering(&call, typed);
                assert!(app.read("answer").starts_with(answer), "{front} {body}");
                let reasons = app.reasons();
                assert!(
                    reasons.contains(READ) || reasons.contains("/dev/tty"),
                    "{reasons}"
                );
                assert_eq!(world.stat("entries"), 0, "{front} {body} {typed:?}");
            }
        }
    }
}

#[test]
fn an_answer_that_was_typed_ahead_counts() {
    for typed in ["go\nyes\n", "go\nyes\nls\n", "go\n\x04"] {
        let world = World::new();
        let app = world.checkout("app");
        write_step(&app, "head -n1");
        answering(
            &at_terminal(&app, "echo ready; read go; autocache ./ask"),
            typed,
        );
        assert_holds(&app.reasons(), READ);
    }
}

#[test]
fn a_terminal_that_is_not_the_controlling_one_counts() {
    let world = World::new();
    let app = world.checkout("app");
    write_step(&app, "head -n1");
    answering(&app.autocache("./ask").stdin(Input::Terminal), "yes\n");
    assert_holds(&app.reasons(), READ);
}

#[test]
fn a_step_that_leaves_the_terminal_alone_hits_and_what_was_typed_stays() {
    for front in FRONTS {
        let world = World::new();
        let app = world.checkout("app");
        // It waits until there is input, without taking any.
        write_step(&app, "bash -c 'until read -t 0; do sleep 0.01; done'");
        let script = format!("{front} ./ask; head -n1");
        let finished = answering(&at_terminal(&app, &script), "for the shell\n");
        assert_eq!(finished.out(), "ready\nfor the shell\n");
        assert_hits(&app, &at_terminal(&app, &format!("{front} ./ask")));
        assert_hits(
            &app,
            &at_terminal(&app, &format!("{front} ./ask </dev/null")),
        );
    }
}

#[test]
fn a_result_of_empty_input_does_not_stand_for_an_answer() {
    for front in FRONTS {
        let world = World::new();
        let app = world.checkout("app");
        write_step(&app, "head -n1");
        at_terminal(&app, &format!("{front} ./ask </dev/null")).succeeds();
        answering(&at_terminal(&app, &format!("{front} ./ask")), "yes\n");
        assert_holds(&app.read("answer"), "yes");
    }
}

#[test]
fn a_step_in_the_background_is_stored_while_the_shell_reads() {
    let world = World::new();
    let app = world.checkout("app");
    let gate = Gate::closed(&world, "gate");
    write_step(&app, &gate.to_string());
    let step = format!("{} ./ask", FRONTS[0]);
    let script = format!("exec 2<>/dev/tty; set -m; {step} 2>log & read line; echo taken; wait");
    let running = at_terminal(&app, &script).spawn();
    gate.await_arrivals(1);
    running.type_in("ls\n");
    running.await_output("taken");
    gate.open();
    running.wait().exited(0);
    assert_hits(&app, &at_terminal(&app, &step));
}

#[test]
fn parallel_jobs_hit_whichever_of_them_gets_the_terminal() {
    let world = World::new();
    let app = world.checkout("app");
    write_step(&app, ":");
    app.write_script("ask", "sleep 0.1; echo $$ >$1");
    app.write("Makefile", "a b c:\n\t./ask $@\n");
    at_terminal(&app, "autocache make -j3 a b c").succeeds();
    let stored = app.sh("cat a b c; rm a b c");
    at_terminal(&app, "autocache make -j3 c b a").succeeds();
    assert_eq!(steps_that_ran(&app), [""; 0], "{}", report(&app));
    assert_eq!(app.sh("cat a b c"), stored);
}

#[test]
fn a_question_does_not_keep_the_compiles_beside_it_from_being_stored() {
    let world = World::new();
    let app = world.checkout("app");
    super::write_program(&app);
    write_step(&app, "head -n1");
    let script = "autocache sh -c 'exec 3<&0; make -s <&3 3<&- & ./ask 3<&-; wait'";
    answering(&at_terminal(&app, script), "yes\n");
    assert_eq!(report(&app)["bypasses"], 1);
    super::builds_nothing(&app, &format!("{}; autocache make", super::CLEAN));
}
