//! Machines that miss the same slow step.

use rustix::process::Signal;
use xtask::servers::Seaweed;

use super::encryption::new_key;
use super::mock::{Answer, Mock};
use super::{copy, machine, pull, push, step};
use crate::harness::{Counts, Gate, Step, World, assert_holds, wait_until};

fn locking(url: &str) -> World {
    machine(url).with_env("AUTO_CACHE_REMOTE_LOCK", "1")
}

fn gated<'w>(world: &'w World, gate: &Gate, input: &str) -> Step<'w> {
    let app = world.checkout("app");
    app.write("in", input);
    step(&app, "--in in --out out", &format!("{gate}; cp in out")).without_oracle()
}

fn await_lease(remote: &Mock) {
    wait_until("the lease", || {
        (remote.state().objects.values()).any(|object| object.starts_with(b"held"))
    });
}

#[test]
fn the_others_wait_and_then_hit() {
    for ignores_conditions in [false, true] {
        let remote = Mock::start();
        remote.state().habits.ignores_conditions = ignores_conditions;
        let [first, second, third] = [(); 3].map(|()| locking(&remote.url));
        let third = third.with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1");
        let gate = Gate::closed(&first, "step");
        let holder = gated(&first, &gate, "text").spawn();
        await_lease(&remote);
        let waiters = [&second, &third].map(|world| gated(world, &gate, "text").spawn());
        // The holder has to outlast a lease that is not renewed.
        let renewals = if ignores_conditions { 2 } else { 7 };
        wait_until("renewals", || remote.count("PUT /v1-lease") >= renewals);
        gate.open();
        holder.wait().exited(0);
        waiters
            .into_iter()
            .for_each(|waiter| drop(waiter.wait().exited(0)));
        assert_eq!([&first, &second, &third].map(World::runs), [1, 0, 0]);
        assert_eq!(second.checkout("app").read("out"), "text");
    }
}

/// Each machine has pulled a slow run of the step, and so takes the lease before it starts.
fn runs_once_from_a_common_start(variables: &[(&str, String)]) {
    let key = new_key();
    let machines = [(); 3].map(|()| {
        let world = locking("").with_env("AUTO_CACHE_ENCRYPTION_KEY", &key);
        (variables.iter()).fold(world, |world, (name, value)| world.with_env(name, value))
    });
    let slow = |world, input| {
        let app = World::checkout(world, "app");
        app.write("in", input);
        step(&app, "--in in --out out", "sleep 3; cp in out").without_oracle()
    };
    slow(&machines[0], "old").miss();
    push(&machines[0]);
    machines.iter().for_each(|world| drop(pull(world)));
    let running = machines.each_ref().map(|world| slow(world, "new").spawn());
    running
        .into_iter()
        .for_each(|step| drop(step.wait().exited(0)));
    assert_eq!(machines.iter().map(World::runs).sum::<u64>(), 2);
}

#[test]
fn a_step_that_is_known_to_be_slow_runs_once_over_s3() {
    let seaweed = Seaweed::start().unwrap();
    let mut variables = Vec::from(Seaweed::variables(seaweed.port));
    variables.push(("AUTO_CACHE_REMOTE", format!("s3://{}", Seaweed::BUCKET)));
    runs_once_from_a_common_start(&variables);
}

#[test]
fn a_step_that_is_known_to_be_slow_runs_once_over_a_folder() {
    let mount = World::new();
    let url = format!("file://{}", mount.path("cache").display());
    runs_once_from_a_common_start(&[("AUTO_CACHE_REMOTE", url)]);
}

#[test]
fn a_holder_that_dies_or_hangs_costs_a_bounded_wait() {
    let remote = Mock::start();
    let (first, gates) = (locking(&remote.url), World::new());
    let gate = Gate::closed(&gates, "step");
    let holder = gated(&first, &gate, "text").spawn();
    await_lease(&remote);

    let impatient = locking(&remote.url)
        .with_env("AUTO_CACHE_LOCK_WAIT", "1")
        .with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1");
    let waiter = gated(&impatient, &gate, "text").spawn();
    gate.await_arrivals(2);
    let (name, held) = remote.only("lease");
    holder.signal(Signal::KILL);
    holder.wait();
    wait_until("the lease to be freed", || {
        remote.only("lease").1.starts_with(b"free")
    });
    gate.open();
    waiter.wait().exited(0);
    assert_holds(&impatient.checkout("app").reasons(), "another machine");

    // A whole machine that dies frees nothing.
    remote.state().objects.insert(name, held);
    gated(&locking(&remote.url), &gate, "text").miss_because("another machine");
}

#[test]
fn a_server_that_refuses_the_lease_only_loses_the_lock() {
    let remote = Mock::start();
    remote.answer("PUT /v1-lease", Answer::Status(501));
    let world = locking(&remote.url);
    let gate = Gate::closed(&world, "step");
    let running = gated(&world, &gate, "text").spawn();
    wait_until("the attempt", || remote.count("PUT /v1-lease") > 0);
    gate.open();
    assert_eq!(running.wait().exited(0).err(), "");
    assert_eq!(world.counts(), Counts::of(0, 1, 0));
}

#[test]
fn a_quick_step_takes_no_lease_and_one_that_leaves_a_process_is_still_noticed() {
    let remote = Mock::start();
    let world = locking(&remote.url);
    // On a busy machine any one step may take a second.
    for input in ["a", "b", "c"] {
        copy(&world, input).miss();
    }
    push(&world);
    assert!(
        remote
            .state()
            .objects
            .keys()
            .filter(|name| name.contains("lease"))
            .count()
            < 3
    );
    step(
        &world.checkout("app"),
        "--in in",
        "sleep 5 >/dev/null 2>&1 &",
    )
    .bypass_because("left a process");
}
