//! Why a step misses what the team has.

use super::mock::Mock;
use super::{machine, pull, push};
use crate::harness::{Folder, World, assert_holds};

fn checkout<'w>(world: &'w World, name: &str) -> Folder<'w> {
    let app = world.checkout(name);
    app.write("a.c", "int a;\n");
    app
}

#[test]
fn after_a_pull_a_miss_says_how_it_differs_from_the_teams_step() {
    let remote = Mock::start();
    let shared = "autocache run --strict-env --relocatable --env CFLAGS";
    let ci = machine(&remote.url);
    checkout(&ci, "app").sh(&format!(
        "autocache cc gcc -O2 -c a.c; CFLAGS=-O2 {shared} --in a.c --out copy -- cp a.c copy
        {shared} --in a.c -- wc -l a.c; autocache run --in a.c --out bound -- cp a.c bound"
    ));
    push(&ci);
    for (script, reason) in [
        (
            "autocache cc gcc -O1 -c a.c".into(),
            "`-O1` changed (it was `-O2`) (compared with the team's",
        ),
        (
            "echo >>a.c; autocache cc gcc -O2 -c a.c".into(),
            "`a.c` changed",
        ),
        (
            format!("CFLAGS=-O1 {shared} --in a.c --out copy -- cp a.c copy"),
            "`CFLAGS` changed",
        ),
        (
            format!("{shared} --in a.c -- wc -c a.c"),
            "`-c` changed (it was `-l`)",
        ),
        (
            "autocache run --in a.c --out bound -- cp a.c bound".into(),
            "relocatable = true",
        ),
    ] {
        let laptop = machine(&remote.url).with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1");
        let app = checkout(&laptop, "other-name");
        app.autocache("pull --project app").succeeds();
        app.sh(&script);
        assert_holds(&app.reasons(), reason);
        assert!(!app.reasons().contains("first run"), "{}", app.reasons());
    }

    let laptop = machine(&remote.url);
    pull(&laptop);
    for (name, script) in [
        ("app", "autocache cc gcc -c a.c -o new.o"),
        ("unrelated", "autocache cc gcc -O1 -c a.c"),
    ] {
        let app = checkout(&laptop, name);
        app.sh(script);
        assert_holds(&app.reasons(), "first run");
    }
}
