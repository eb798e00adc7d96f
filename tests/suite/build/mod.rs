//! `autocache PROGRAM`, in front of whole builds.

mod check;
mod circumstances;
mod differential;
mod finding;
mod nested;
mod privileged;
mod projects;
mod report;
mod terminal;
mod unnoticed;
mod untouched;
mod users;
mod waiting;

use serde_json::Value;

use crate::harness::Folder;

/// A program of two objects, one of them in an archive. It has two compiles, the archive and the link.
pub fn write_program(app: &Folder) {
    app.write("answer.h", "#define ANSWER 3\n");
    app.write(
        "answer.c",
        "#include \"answer.h\"\nint answer(void) { return ANSWER; }\n",
    );
    app.write(
        "main.c",
        "int answer(void);\nint main(void) { return answer(); }\n",
    );
    app.write(
        "Makefile",
        "program: main.o libanswer.a\n\t$(CC) $(CFLAGS) -o $@ $^\nlibanswer.a: answer.o\n\tar rcs $@ $^\nanswer.o: answer.h\n",
    );
}

const CLEAN: &str = "rm -f program *.o *.a";

pub fn report(app: &Folder) -> Value {
    app.autocache("report --json").succeeds().json()
}

/// The names of the last build's steps that did not hit, in order.
pub fn steps_that_ran(app: &Folder) -> Vec<String> {
    let steps = report(app)["steps"].as_array().unwrap().clone();
    let ran = steps.iter().filter(|step| step["outcome"] != "hit");
    let mut names = Vec::from_iter(ran.map(|step| step["name"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

/// Runs a script, and returns strace's line for each program that it started.
#[track_caller]
pub fn programs_started(app: &Folder, script: &str) -> String {
    let log = app.world.path("programs");
    let trace = app
        .call("strace")
        .words("-fqq -e trace=execve -e signal=none -o");
    trace.arg(&log).words("sh -ec").arg(script).succeeds();
    std::fs::read_to_string(log).unwrap()
}

/// The name of the program in such a line.
pub fn program_in(line: &str) -> Option<&str> {
    line.split('"').nth(1)?.rsplit('/').next()
}

/// Runs a script, and fails if it starts a compiler's backend, an archiver or a linker.
#[track_caller]
pub fn builds_nothing(app: &Folder, script: &str) {
    let log = programs_started(app, script);
    let started = Vec::from_iter(log.lines().filter_map(program_in));
    assert!(started.contains(&"autocache"), "{log}");
    let tool = started
        .iter()
        .find(|name| ["cc1", "as", "ar", "ld"].contains(name));
    assert_eq!(tool, None, "{}", app.autocache("report").run().out());
}
