//! A wrong call gets one error that names the cause, exits 2, and loses nothing.

use super::copying;
use crate::harness::{Call, World, assert_holds};

#[track_caller]
fn refused(call: &Call, cause: &str) -> String {
    let finished = call.exits(2);
    let error = finished.err();
    assert_holds(&error, cause);
    assert!(
        finished.stdout.is_empty() && error.matches("error: ").count() == 1,
        "{finished}"
    );
    error
}

#[test]
fn a_wrong_run_does_not_start_the_step() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    app.write("result.txt", "edited");
    let (files, runs) = (app.tree(), world.runs());
    for (options, cause) in [
        ("--in missing.c", "missing.c"),
        ("--in source.txt/beneath", "source.txt/beneath"),
        ("--in *.nothing", "*.nothing"),
        ("--in nowhere/**/*.c", "nowhere/**/*.c"),
        ("--in unclosed[", "unclosed["),
        ("--in=", "--in"),
        ("--out=", "--out"),
        ("--link soft", "soft"),
        ("--root nowhere", "nowhere"),
        ("--env NAME=value", "NAME=value"),
        ("--no-such-option", "--no-such-option"),
    ] {
        refused(&step.with(options).call(), cause);
    }
    for (name, value) in [
        ("AUTO_CACHE_MAX_SIZE", "plenty"),
        ("AUTO_CACHE_MAX_SIZE", "0"),
        ("AUTO_CACHE_MAX_SIZE", "-1GB"),
        ("AUTO_CACHE_MAX_SIZE", "99999999999999999999TB"),
        ("AUTO_CACHE_ENABLED", "perhaps"),
        ("AUTO_CACHE_LOCK_WAIT", "soon"),
        ("AUTO_CACHE_LOCK_WAIT", "-1"),
    ] {
        assert_holds(&refused(&step.env(name, value).call(), name), value);
    }
    app.tree().assert_same_as(&files);
    assert_eq!(world.runs(), runs);
    step.hit();
}

#[test]
fn a_malformed_settings_file_is_named_with_its_line() {
    let (project, user) = (
        "app/autocache.toml",
        "home/.config/autocache/autocache.toml",
    );
    for (file, line) in [
        (project, "project = "),
        (project, "project = 7"),
        (project, "ignore_env = 'CI'"),
        (project, "porject = 'typo'"),
        // A cloned repository may not choose these.
        (project, "dir = 'cache'"),
        (project, "max_size = '1kB'"),
        (project, "link = 'hard'"),
        (user, "[unclosed"),
        (user, "max_size = 'plenty'"),
        (user, "enabled = 1"),
        (user, "link = 'soft'"),
    ] {
        let world = World::new();
        let (app, step) = copying(&world, "app");
        world.top().write(file, format!("# settings\n\n{line}\n"));
        for call in [step.call(), app.autocache("config")] {
            let error = refused(&call, "autocache.toml");
            assert!(
                error.contains("line 3") || error.contains("toml:3"),
                "{line}: {error}"
            );
        }
        assert_eq!(world.runs(), 0);
    }
}

#[test]
fn other_wrong_calls_change_nothing() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    step.miss();
    app.folder("a-folder");
    for (words, cause) in [
        ("lsit", "list"),
        ("run --in source.txt", "COMMAND"),
        ("prune --max-size plenty", "plenty"),
        ("stats --days soon", "soon"),
        ("stats --json --prometheus", "--prometheus"),
        ("list --limit many", "many"),
        ("put key missing.bin", "missing.bin"),
        ("put key a-folder", "a-folder"),
        ("get key", "FILE"),
        ("digest missing.bin", "missing.bin"),
        ("completions teletype", "teletype"),
    ] {
        refused(&app.autocache(words), cause);
    }
    assert_eq!(world.stat("entries"), 1);
    step.restores("result.txt");
}

#[test]
fn a_step_in_a_deleted_folder_runs_as_it_does_bare() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int a;\n");
    let here = app.path("");
    let here = here.display();
    let script = format!(
        "mkdir gone; cd gone; rmdir ../gone
         autocache run -- /bin/echo one; autocache run --in {here}/a.c -- /bin/echo two; autocache cc gcc -c {here}/a.c -o {here}/a.o"
    );
    assert_eq!(app.sh(&script), "one\ntwo\n");
    assert!(app.has("a.o"));
}
