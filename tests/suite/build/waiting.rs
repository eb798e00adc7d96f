//! A step waits only for a process that is working, and says so when that takes long.

use rustix::process::Signal;

use crate::harness::{Folder, Gate, World, assert_holds};

/// No test could pass by waiting this long.
fn patient_world() -> World {
    World::new().with_env("AUTO_CACHE_LOCK_WAIT", "6000")
}

/// A checkout whose build has one step, which stops at the gate.
fn gated<'w>(world: &'w World, gate: &Gate) -> Folder<'w> {
    let app = world.checkout("app");
    app.write_script("slow", &gate.to_string());
    app.write("autocache.toml", "[[step]]\nprogram = 'slow'\n");
    app.write("Makefile", "all:\n\t@./slow\n");
    app
}

#[test]
fn a_suspended_build_holds_nobody_up() {
    let world = patient_world();
    let gate = Gate::closed(&world, "gate");
    let app = gated(&world, &gate);
    let first = app.autocache("make").spawn();
    gate.await_arrivals(1);
    first.signal_group(Signal::STOP);
    let mut others = vec![app.autocache("make").spawn()];
    gate.await_arrivals(2);
    if rustix::process::geteuid().is_root() {
        // From another container, only the holder's silence shows.
        others.push(
            app.autocache("make")
                .behind(&["unshare", "--pid", "--fork", "--mount-proc"])
                .spawn(),
        );
        gate.await_arrivals(3);
    }
    gate.open();
    first.signal_group(Signal::CONT);
    for build in others.into_iter().chain([first]) {
        build.wait().exited(0);
    }
}

#[test]
fn a_step_does_not_wait_for_one_that_waits_for_it() {
    let world = patient_world();
    let app = world.checkout("app");
    app.write("autocache.toml", "[[step]]\nprogram = 'copy'\n");
    app.write_script("copy", "echo >>../started; cat");
    // The second of the pipeline takes the lock, and then reads from the first.
    let pipeline = "echo text | (until [ -e ../started ]; do sleep 0.01; done; ./copy) | ./copy";
    assert_eq!(
        app.autocache("sh -c").arg(pipeline).succeeds().out(),
        "text\n"
    );
}

#[test]
fn a_long_wait_is_announced_by_the_builds_first_process() {
    let world = patient_world();
    let gate = Gate::closed(&world, "gate");
    let app = gated(&world, &gate);
    let first = app.autocache("sh -c").arg("./slow 2>/dev/null").spawn();
    gate.await_arrivals(1);
    let second = app.autocache("sh -c").arg("./slow 2>/dev/null").spawn();
    second.await_announced_wait();
    gate.open();
    first.wait().exited(0);
    assert_holds(
        &second.wait().exited(0).waits,
        "another process that is running the step `./slow`",
    );
}

#[test]
fn a_stopped_holder_of_the_stores_own_lock_is_not_waited_for() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("autocache run -- echo one");
    let stop = "exec python3 -c \"import fcntl, os; fcntl.flock(f := open('locks/write'), fcntl.LOCK_EX); print('held', flush=True); os.kill(os.getpid(), 19)\"";
    let holder = world.store().shell(stop).spawn();
    holder.await_output("held");
    let finished = app.autocache("run -- echo two").succeeds();
    assert_eq!((&*finished.out(), &*finished.waits), ("two\n", ""));
}
