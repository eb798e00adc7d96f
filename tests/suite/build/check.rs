//! `autocache --check PROGRAM`.

use serde_json::{Value, json};

use super::{CLEAN, builds_nothing, program_in, programs_started, report, write_program};
use crate::harness::{Folder, World, assert_holds};

/// The name of each step that differed in the last build, with what differed.
fn differing(app: &Folder) -> Value {
    let steps = report(app)["steps"].as_array().unwrap().clone();
    let differs = |step: &&Value| {
        step["differences"]
            .as_array()
            .is_some_and(|it| !it.is_empty())
    };
    let row = |step: &Value| {
        (
            step["name"].as_str().unwrap().to_owned(),
            step["differences"].clone(),
        )
    };
    Value::from_iter(steps.iter().filter(differs).map(row))
}

#[test]
fn every_step_runs_and_the_same_results_pass_in_silence() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    let build = "sh -c 'make -s CFLAGS=-MD; gcc -c main.c -o other.o'";
    app.sh(&format!("autocache {build}; {CLEAN} *.d"));
    let log = programs_started(&app, &format!("autocache --check {build} 2>../said"));
    let started = Vec::from_iter(log.lines().filter_map(program_in));
    assert!(
        ["cc1", "ar", "ld"].iter().all(|it| started.contains(it)),
        "{log}"
    );
    assert_eq!(world.top().read("said"), "");
    let summary = report(&app);
    let counts = ["hits", "compared", "differing"].map(|name| summary[name].as_u64());
    assert_eq!(counts, [0, 5, 0].map(Some), "{summary}");
    builds_nothing(&app, &format!("{CLEAN} *.d; autocache {build}"));
}

#[test]
fn a_step_that_differs_is_named_with_its_files_at_any_depth() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "autocache.toml",
        "[[step]]\nprogram = '{inner,outer,steady}'\n",
    );
    app.write_script("inner", "echo $$ >id; echo same >same");
    app.write_script("outer", "./inner; rm id; ./steady");
    app.write_script("steady", "mkdir -p sub; echo $$ >sub/config.log");
    app.write(
        "build",
        "./outer; autocache run --name printer --in build -- sh -c 'echo $$'; exit 3",
    );
    app.autocache("sh build").exits(3);
    app.sh("rm -r same sub");

    let finished = app.autocache("--check -- sh build").exits(3);
    assert_eq!(
        differing(&app),
        json!({ "./inner": ["id"], "printer": ["stdout"] })
    );
    assert_eq!(report(&app)["compared"], 4);
    let line = "the step `./inner` differs from its stored result in id";
    assert_eq!(finished.warnings().len(), 2, "{finished}");
    assert_holds(&finished.err(), line);
    assert_holds(&app.sh("autocache report"), line);
    assert_holds(
        &app.sh("autocache report --html page; cat page"),
        "stored result in id",
    );
}

#[test]
fn the_program_may_be_a_step_itself() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("autocache.toml", "[[step]]\nprogram = 'varying'\n");
    app.write_script("varying", "echo $$");
    let stored = app.sh("autocache ./varying");
    let finished = app.autocache("--check ./varying").succeeds();
    assert_ne!(finished.out(), stored);
    assert_holds(&finished.err(), "in stdout");
    assert_eq!(app.sh("autocache ./varying"), finished.out());
    let finished = app.autocache("--check run -- true").succeeds();
    assert_eq!(finished.err(), "");
    assert_holds(
        &app.autocache("--check list").exits(2).err(),
        "before a program",
    );
}

#[test]
fn a_compile_is_named_by_its_own_output() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int a;");
    // The rule is untrue, since the file chooses the variable's name.
    app.write(
        "autocache.toml",
        "[[step]]\nprogram = 'gcc'\nignore = ['name.h']\n",
    );
    let compile = "gcc -include name.h -c a.c";
    for (name, build) in [("b", ""), ("c", "--check"), ("d", "--check env")] {
        app.write("name.h", format!("#define a {name}\n"));
        let said = app
            .autocache(&format!("{build} {compile}"))
            .succeeds()
            .err();
        assert_eq!(said.contains("a.o"), !build.is_empty(), "{said}");
    }
    assert_eq!(differing(&app), json!({ "a.o": ["a.o"] }));
}

#[test]
fn rust_steps_are_compared_too() {
    let world = crate::rust::world();
    let app = crate::rust::with_script(&world, "app", "std::process::id()");
    app.sh("autocache cargo build -q --release; rm -r target");
    let said = app.autocache("--check cargo build -q --release").succeeds();
    assert_eq!(said.warnings().len(), 1, "{said}");
    assert_holds(&said.err(), "out/value");
    assert!(report(&app)["compared"].as_u64() >= Some(2));
}
