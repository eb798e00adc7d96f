//! A traced step in a second checkout.

use super::Watched;
use crate::harness::{Gate, World};

#[test]
fn only_a_relocatable_step_is_shared() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|name| world.checkout(name));
    for (app, is_first) in [(&first, true), (&second, false)] {
        app.write("sub/in", "one");
        Watched::script(app, "", "cat sub/in >out").miss();
        let shared = Watched::script(app, "--relocatable", "cd sub; cat \"$PWD/in\" >../shared");
        let telling = Watched::script(
            app,
            "--relocatable",
            "pwd >plain; gzip -n <plain >place; rm plain",
        );
        if is_first {
            shared.miss();
            telling.miss();
        } else {
            shared.hit();
            telling.miss_because("compressed");
            app.write("sub/in", "two");
            shared.miss_because("sub/in");
        }
    }
}

#[test]
fn a_path_that_leaves_the_root_is_looked_up_from_the_asking_checkout() {
    for script in ["cat ../beside", "cd ..; cat beside"] {
        let world = World::new();
        for (scene, text) in [("one", "1"), ("two", "2")] {
            let app = world.checkout(&format!("{scene}/app"));
            app.write("../beside", text);
            assert_eq!(
                Watched::script(&app, "--relocatable", script).miss().out(),
                text
            );
        }
        Watched::script(&world.checkout("two/sibling"), "--relocatable", script).hit();
    }
}

#[test]
fn an_absolute_link_into_the_first_checkout_is_not_taken_for_the_second() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|name| world.checkout(name));
    for app in [&first, &second] {
        app.write("in", "one");
        app.call("ln")
            .arg("-s")
            .arg(first.path("in"))
            .arg("link")
            .succeeds();
    }
    Watched::run(&first, "--relocatable", "cat link").miss();
    let step = Watched::run(&second, "--relocatable", "cat link");
    step.hit();
    first.write("in", "two");
    assert_eq!(step.miss().out(), "two");
}

#[test]
fn one_command_runs_in_two_checkouts_at_once() {
    let world = World::new();
    let gate = Gate::closed(&world, "gate");
    let running = ["one", "two"].map(|name| {
        let app = world.checkout(name);
        app.write("in", name);
        app.autocache("run --relocatable -- sh -c")
            .arg(format!("cat in; {gate}"))
            .spawn()
    });
    gate.await_arrivals(2);
    gate.open();
    assert_eq!(running.map(|step| step.wait().out()), ["one", "two"]);
}
