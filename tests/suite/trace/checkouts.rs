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

#[test]
fn a_result_that_measures_or_hashes_the_path_stays_in_its_checkout() {
    let world = World::new();
    let [first, second] = ["one/app", "build/longer/app"].map(|name| world.checkout(name));
    for app in [&first, &second] {
        app.write("in.c", "app 0123456789abcdef");
    }
    for (script, reason) in [
        (
            "echo prefix=$PWD >a.pc; sha256sum a.pc >sums",
            Some("may be a hash"),
        ),
        ("echo $PWD >b.h; wc -c b.h", Some("measured")),
        (
            "find $PWD -name in.c -not -path '*/build/*'",
            Some("`find`"),
        ),
        (
            "ln -sr /nowhere link; readlink link; rm link",
            Some("a part of"),
        ),
        ("echo $PWD >c.h; wc -l c.h; cat in.c", None),
    ] {
        Watched::script(&first, "--relocatable", script).miss();
        let step = Watched::script(&second, "--relocatable", script);
        match reason {
            Some(reason) => step.miss_because(reason),
            None => step.hit(),
        };
    }
}

#[test]
fn config_status_is_shared_only_while_autoconf_would_not_cut_a_value_with_the_path() {
    let world = World::new();
    let script = |padding: usize| {
        let value = format!("{}-I$PWD/src", "x".repeat(padding));
        format!(
            r#"echo {value} | sed 's/.\{{148\}}/&"\\\n"/; s/^/S["F"]="/; s/$/"/' >config.status"#
        )
    };
    let [first, second, long] =
        ["a/app", "bb/app", &format!("{}/app", "c".repeat(150))].map(|name| {
            let app = world.checkout(name);
            app.write("name", "app");
            app
        });
    let step = |app, padding| {
        let step = format!("cat name; {}", script(padding));
        Watched::script(app, "--relocatable", &step)
    };
    step(&first, 0).miss();
    step(&second, 0).hit();
    step(&long, 0).miss_because("length");
    step(&first, 140).miss();
    step(&second, 140).miss_because("into pieces");
}
