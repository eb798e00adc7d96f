//! Many processes on one store.

use rustix::process::Signal;

use super::{copying, scripted};
use crate::harness::{Counts, Gate, Process, Step, World, noise};

fn all_succeed(processes: impl IntoIterator<Item = Process>) {
    let processes: Vec<_> = processes.into_iter().collect();
    for process in processes {
        assert_eq!(process.wait().exited(0).err(), "");
    }
}

/// A step that stops at the gate, in one of several checkouts that share its record.
fn gated<'w>(world: &'w World, gate: &Gate, checkout: &str) -> Step<'w> {
    let (app, _) = copying(world, checkout);
    let script = format!("{gate}; cp source.txt result.txt; echo done");
    app.step("--relocatable --in source.txt --out result.txt", &script)
}

fn waiting(step: &Step, world: &World) -> Process {
    let process = step.spawn();
    process.await_open_file_in(&world.store().path("locks"));
    process
}

#[test]
fn processes_that_miss_at_once_run_the_step_once() {
    let world = World::new();
    let gate = Gate::closed(&world, "gate");
    let steps = ["a", "a", "b", "c", "d"].map(|name| gated(&world, &gate, name));
    let holder = steps[0].spawn();
    gate.await_arrivals(1);
    let waiters = steps.each_ref().map(|step| waiting(step, &world));
    gate.open();
    for process in waiters.into_iter().chain([holder]) {
        assert_eq!(process.wait().exited(0).out(), "done\n");
    }
    assert_eq!((world.runs(), world.counts()), (1, Counts::of(5, 1, 0)));
    assert_eq!(world.top().sh("cat ?/result.txt"), "one\n".repeat(4));
}

#[test]
fn a_killed_holder_frees_its_lock_even_while_its_step_lives_on() {
    let world = World::new().with_env("AUTO_CACHE_LOCK_WAIT", "600");
    let gate = Gate::closed(&world, "gate");
    let [first, second] = ["a", "b"].map(|name| gated(&world, &gate, name));
    let holder = first.spawn();
    gate.await_arrivals(1);
    let waiter = waiting(&second, &world);
    holder.signal(Signal::KILL);
    gate.await_arrivals(2);
    gate.open();
    all_succeed([waiter]);
    second.restores("result.txt");
}

#[test]
fn the_wait_is_bounded_and_can_be_interrupted() {
    let world = World::new();
    let gate = Gate::closed(&world, "gate");
    let [first, second] = ["a", "b"].map(|name| gated(&world, &gate, name));
    let holder = first.spawn();
    gate.await_arrivals(1);
    let interrupted = waiting(&second.env("AUTO_CACHE_LOCK_WAIT", "600"), &world);
    interrupted.signal(Signal::INT);
    assert!(!interrupted.wait().status.success());
    assert_eq!(world.runs(), 1);

    let impatient = second.env("AUTO_CACHE_LOCK_WAIT", "1").spawn();
    gate.await_arrivals(2);
    gate.open();
    for process in [holder, impatient] {
        assert_eq!(process.wait().exited(0).out(), "done\n");
    }
    second.restores("result.txt");
}

#[test]
fn an_input_edited_during_the_wait_gives_the_new_result() {
    let world = World::new();
    let gate = Gate::closed(&world, "gate");
    let [first, second] = ["a", "b"].map(|name| gated(&world, &gate, name));
    let holder = first.spawn();
    gate.await_arrivals(1);
    let waiter = waiting(&second, &world);
    world.top().write("b/source.txt", "two\n");
    gate.open();
    all_succeed([holder, waiter]);
    assert_eq!(world.top().read("b/result.txt"), "two\n");
    first.restores("result.txt");
}

#[test]
fn a_hit_and_another_step_wait_for_no_lock() {
    let world = World::new().with_env("AUTO_CACHE_LOCK_WAIT", "600");
    let gate = Gate::closed(&world, "gate");
    gate.open();
    let [first, second] = ["a", "b"].map(|name| gated(&world, &gate, name).without_oracle());
    first.miss();
    let gate = Gate::closed(&world, "gate");
    let holder = first.with("--force").spawn();
    gate.await_arrivals(2);
    second.hit();
    copying(&world, "other").1.miss();
    gate.open();
    all_succeed([holder]);
}

#[test]
fn nobody_waits_for_an_ancestors_lock() {
    for options in ["", "--strict-env"] {
        let world = World::new();
        let (app, _) = copying(&world, "app");
        // Under `--strict-env` the inner call sees only HOME, so the settings are there.
        let settings = format!("lock_wait = 600\ndir = {:?}", world.store().path(""));
        world
            .top()
            .write("home/.config/autocache/autocache.toml", settings);
        let call = format!("autocache run --in source.txt {options} -- ./recurse");
        app.write_script(
            "recurse",
            &format!("if mkdir ../once 2>/dev/null; then {call}; else echo inner; fi"),
        );
        for _ in 0..2 {
            assert_eq!(app.sh(&call), "inner\n");
        }
        let counts = world.counts();
        assert_eq!((counts.hits, counts.total()), (1, 3));
    }
}

#[test]
fn a_step_may_hold_other_cached_steps() {
    let world = World::new();
    let script =
        "mkdir -p dist; autocache run --in source.txt --out dist/inner -- cp source.txt dist/inner";
    let (app, outer) = scripted(&world, "--out dist", script);
    app.sh(script);
    app.remove("dist");
    outer.call().succeeds();
    assert_eq!(
        world.counts().hits,
        1,
        "the inner step's key must not depend on being nested"
    );
    app.remove("dist");
    outer.judged().0.exited(0);
}

#[test]
fn thirty_two_processes_start_on_a_store_that_does_not_exist_and_counts_are_exact() {
    let world = World::new();
    let (app, _) = copying(&world, "app");
    let script = "for round in 1 2 3 4 5; do
            autocache run --in source.txt --out out-$0 -- sh -c 'echo $0 >out-$0' $0
            read got <out-$0; [ $got = $0 ]; rm out-$0
            [ $round != 3 ] || autocache run --in source.txt -- false $0 || true
            [ $round != $(($0 % 8)) ] || autocache stats >/dev/null
        done";
    all_succeed((0..32).map(|n| app.shell(script).arg(n.to_string()).spawn()));
    assert_eq!(world.counts(), Counts::of(4 * 32, 32, 32));
    assert_eq!(world.stat("entries"), 32);
    world.autocache("verify").succeeds();
}

#[test]
fn readers_of_an_entry_that_many_store_get_all_of_it_or_a_miss() {
    let world = World::new();
    let top = world.top();
    top.write("large-0", noise("0", 4 << 20));
    top.write("large-1", noise("1", 4 << 20));
    let writer = "autocache put shared large-$(($0 % 2)) >/dev/null";
    let reader = "whole=0; while [ $whole -lt 4 ]; do
            if autocache get shared got-$0 >/dev/null 2>&1; then
                cmp -s got-$0 large-0 || cmp got-$0 large-1; rm got-$0; whole=$((whole + 1))
            else [ $? = 1 ]; [ ! -e got-$0 ]; fi
        done";
    let scripts = [reader; 3].into_iter().chain([writer; 16]).enumerate();
    all_succeed(scripts.map(|(n, script)| top.shell(script).arg(n.to_string()).spawn()));
    assert_eq!(world.stat("entries"), 1);
    world.autocache("verify").succeeds();
}

#[test]
fn sixteen_processes_store_one_large_step_while_others_restore_it() {
    let world = World::new();
    world.top().write("large", noise("large", 4 << 20));
    let script = "for round in $0; do
            autocache run --relocatable --in ../large --out copy $1 -- cp ../large copy
            cmp ../large copy; rm copy
        done";
    let roles = [("1", "--force"); 16]
        .into_iter()
        .chain([("1 2 3 4", ""); 4]);
    all_succeed(roles.enumerate().map(|(n, (rounds, option))| {
        let checkout = world.checkout(&n.to_string());
        checkout.shell(script).arg(rounds).arg(option).spawn()
    }));
    let counts = world.counts();
    assert!(counts.total() == 32 && counts.hits >= 12, "{counts:?}");
    assert_eq!(world.stat("entries"), 1);
}
