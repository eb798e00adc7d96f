//! Processes that nest, outlive the step, or lose their tracer.

use rustix::process::Signal;

use super::Watched;
use crate::harness::{Counts, Gate, Input, World, assert_holds, wait_until};

#[test]
fn autocache_inside_a_traced_step_works_and_hides_nothing() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("echo 1 >declared; echo 1 >hidden; echo '#include \"a.h\"' >a.c; echo 'int a;' >a.h");
    let inner = "autocache run --in declared --out one -- sh -c 'cat declared hidden >one'; \
                 autocache run -- sh -c 'cat one >two'; autocache cc gcc -c a.c";
    app.sh(inner);
    assert_eq!(world.counts(), Counts::of(0, 3, 0));
    app.sh("rm one two a.o");
    let outer = Watched::script(&app, "", inner).without_oracle();
    // The declared step is traced from now on, so its earlier result does not serve.
    outer.counts([2, 2, 0]);
    app.sh("rm one two a.o");
    outer.hit();
    app.sh("rm one two a.o; echo 2 >hidden");
    outer.counts([1, 3, 0]);
    assert_holds(&app.reasons(), "`hidden` changed");
    assert_eq!(app.read("two"), "1\n2\n");
    app.sh("rm one two a.o; echo 'int b;' >a.h");
    outer.counts([2, 2, 0]);
    assert_holds(&app.sh("nm a.o"), " b\n");
}

#[test]
fn a_process_that_outlives_the_step_goes_on_working() {
    let world = World::new();
    let app = world.checkout("app");
    let gate = Gate::closed(&world, "gate");
    app.write("in", "one");
    let script = format!(
        "({}; cp in copy; mv copy late) >/dev/null 2>&1 &",
        gate.to_string().replace("echo >>", ": ")
    );
    Watched::script(&app, "", &script)
        .without_oracle()
        .bypass_because("left a process running")
        .exited(0);
    gate.open();
    wait_until("the process that was left", || app.has("late"));
    assert_eq!(app.read("late"), "one");
}

#[test]
fn a_step_whose_tracer_is_killed_does_not_hang() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    let script = "echo ready; exec >log; read typed; read text <in; echo ended";
    let running = Watched::run(&app, "", "sh -c")
        .arg(format!("trap '' PIPE HUP; ({script}); true"))
        .call()
        .stdin(Input::Terminal)
        .spawn();
    running.await_output("ready");
    wait_until("the log", || app.has("log"));
    running.signal(Signal::KILL);
    running.type_in("\n");
    wait_until("the step to end", || app.read("log") == "ended\n");
    running.wait();
    assert_eq!(world.stat("entries"), 0);
}

#[test]
fn children_that_end_do_not_interrupt_the_shells_own_calls() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    let script = "for i in $(seq 150); do true & true & for j in 1 2 3 4 5 6 7 8; do [ -f in ] || echo lost; done; done; wait";
    assert_eq!(Watched::script(&app, "", script).miss().out(), "");
}

#[test]
fn a_missing_command_and_a_failure_look_as_they_do_untraced() {
    let world = World::new();
    let app = world.checkout("app");
    app.autocache("run -- no-such-command").exits(127);
    app.write_script("broken", "");
    app.write("broken", "#!/no/such/interpreter\n");
    app.autocache("run -- ./broken").exits(127);
    Watched::script(&app, "", "echo a >out; exit 3")
        .bypass_because("failed")
        .exited(3);
    assert_eq!(world.counts(), Counts::of(0, 0, 3));
}
