//! A tool's own caches and logs are neither inputs nor outputs, and never hide an input.

use super::Watched;
use super::runtimes::install_packages;
use crate::harness::{Folder, Outcome, World, assert_holds};

/// With the tool's cache warm, `source` gets 42 for 41 and keeps its size and time. The tool may then be misled,
/// and that result must not outlast its cache.
#[track_caller]
fn notices_a_quiet_edit(app: &Folder, command: &str, source: &str, caches: &str) {
    let step = Watched::run(app, "", command).without_oracle();
    app.sh(&format!(
        "touch -d 2020-01-01 {source}; {command}; {command}"
    ));
    assert_holds(&step.miss().out(), "41");
    step.hit();

    let edit = format!(
        "sed s/41/42/ {source} >../edited; cat ../edited >{source}; touch -d 2020-01-01 {source}"
    );
    app.sh(&edit);
    step.miss();
    assert_holds(&app.reasons(), &format!("`{source}` changed"));
    app.sh(&format!("rm -r {caches}"));
    assert_holds(&step.call().succeeds().out(), "42");
}

#[test]
fn pythons_caches_hide_no_edit() {
    let world = World::new();
    for (name, command, caches) in [
        ("python", "python3 main.py", "__pycache__"),
        ("pytest", "pytest -s main.py", "__pycache__"),
        ("mypy", "mypy typed.py", ".mypy_cache"),
    ] {
        let app = world.checkout(name);
        app.write(
            "number.py",
            "from typing import Final\nNUMBER: Final = 41\n",
        );
        app.write(
            "main.py",
            "import number\nprint(number.NUMBER)\ndef test(): pass\n",
        );
        app.write("typed.py", "import number\nreveal_type(number.NUMBER)\n");
        notices_a_quiet_edit(&app, command, "number.py", caches);
    }
}

#[test]
fn nodes_caches_hide_no_edit() {
    let world = World::new();
    for (name, command, source, caches) in [
        (
            "eslint",
            "eslint --cache number.js",
            "var unused41",
            ".eslintcache",
        ),
        (
            "jest",
            "jest",
            "process.stdout.write('41')",
            "../tmp/jest_*",
        ),
    ] {
        let app = world.checkout(name);
        install_packages(&app);
        app.write("package.json", "{}");
        app.write("number.js", source);
        app.write(
            "eslint.config.js",
            "module.exports = [{ rules: { 'no-unused-vars': 'warn' } }]",
        );
        app.write("a.test.js", "require('./number'); test('a', () => {})");
        notices_a_quiet_edit(
            &app,
            &format!("node_modules/.bin/{command}"),
            "number.js",
            caches,
        );
    }
}

#[test]
fn a_cache_is_restored_only_if_it_is_the_steps_result() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("lib/number.py", "");
    app.write("lib/main.py", "import number");
    let import = Watched::run(&app, "", "python3 lib/main.py").without_oracle();
    import.miss();
    app.remove("lib/__pycache__");
    import.hit();
    assert!(!app.has("lib/__pycache__"));
    for (options, command) in [
        ("--out lib/__pycache__", "python3 lib/main.py"),
        ("", "python3 -m compileall -q lib"),
        ("", "mkdir lib/__pycache__"),
    ] {
        Watched::run(&app, options, command)
            .without_oracle()
            .is_cached("lib/__pycache__");
        app.remove("lib/__pycache__");
    }
}

#[test]
fn a_file_that_is_only_read_from_a_shared_cache_folder_is_an_input() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "tool.c",
        r#"#include <stdio.h>
        int main() { putchar(fgetc(fopen("../home/.cache/tool/model", "r"))); fputs("a", fopen("../home/.cache/tool/log", "a")); }"#,
    );
    app.sh("gcc tool.c -o tool");
    let step = Watched::run(&app, "", "./tool");
    world.top().write("home/.cache/tool/model", "1");
    step.is_cached("");
    world.top().write("home/.cache/tool/model", "2");
    assert_eq!(step.miss_because("model").out(), "2");
}

#[test]
fn a_run_that_reused_incremental_state_is_not_stored() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("lib.rs", "pub fn one() {}");
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let command = format!(
        "{} --crate-type=lib -Cincremental=state lib.rs",
        rustc.display()
    );
    app.sh(&command);
    let step = Watched::run(&app, "", &command).without_oracle();
    assert_eq!(step.outcome(), Outcome::Bypass);
    assert_holds(&app.reasons(), "turn incremental compilation off");
}

#[test]
fn an_answer_from_a_warm_cache_does_not_outlive_that_cache() {
    let world = World::new();
    let app = world.checkout("app");
    // It checks `source` only if it has not checked it before.
    app.write("lint.py", "import os; p = '.mypy_cache/seen'; os.makedirs('.mypy_cache', exist_ok=True)\ntext = open('source').read(); answer = open(p).read() if os.path.exists(p) else text\nopen(p, 'w').write(answer); print(answer, end='')");
    let lint = Watched::run(&app, "", "python3 -I lint.py").without_oracle();
    app.write("source", "good");
    lint.miss();
    app.write("source", "bad");
    assert_eq!(lint.miss().out(), "good");
    assert_eq!(lint.hit().out(), "good");
    app.remove(".mypy_cache");
    assert_eq!(lint.miss_because(".mypy_cache/seen").out(), "bad");
}
