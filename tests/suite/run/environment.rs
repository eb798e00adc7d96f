//! Which variables a step sees, and which of them are in its key.

use super::scripted;
use crate::harness::{Outcome, Step, World, assert_holds};

#[test]
fn each_variable_is_in_the_key_and_unset_is_not_empty() {
    let names = ["NODE_ENV", "CFLAGS", "TZ", "CI_JOB_ID", "lower_case"];
    let script = names
        .map(|name| format!("echo ${{{name}-unset}}"))
        .join(";");
    let world = World::new();
    let (_, unset) = scripted(&world, "", &script);
    unset.miss();
    for name in names {
        unset.hit();
        for value in ["", "1", "2"] {
            unset.env(name, value).miss_because(name);
        }
    }
}

#[test]
fn a_miss_on_a_variable_names_the_flag_that_leaves_it_out() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "true");
    step.env("CI_JOB_ID", "1").miss();
    step.env("CI_JOB_ID", "2").miss_because("--ignore-env");
}

#[test]
fn variables_that_differ_from_shell_to_shell_are_seen_but_not_keyed() {
    let names = "SSH_AUTH_SOCK SSH_TTY MAKEFLAGS MFLAGS MAKELEVEL MAKE_TERMOUT MAKE_TERMERR PWD OLDPWD \
                 SHLVL _ WINDOWID TMUX_PANE TERM_SESSION_ID AUTO_CACHE_LOCK_WAIT";
    let world = World::new();
    let (_, step) = scripted(&world, "", "echo $MAKEFLAGS $SSH_TTY");
    let all_set = |value| {
        let names = names.split_whitespace();
        names.fold(step.without_oracle(), |step, name| step.env(name, value))
    };
    assert_eq!(all_set("1").miss().out(), "1 1\n");
    all_set("2").hit();
    step.without_oracle().hit();
}

#[test]
fn an_ignored_variable_is_seen_but_not_keyed() {
    let world = World::new();
    let (_, step) = scripted(
        &world,
        "--ignore-env BUILD_ID --ignore-env CI_*",
        "echo $BUILD_ID $CI_JOB",
    );
    step.env("BUILD_ID", "1").env("CI_JOB", "2").miss();
    let step = step.without_oracle();
    assert_eq!(
        step.env("BUILD_ID", "3").env("CI_RUN", "4").hit().out(),
        "1 2\n"
    );
    step.env("BUILD_ID_2", "1").miss_because("BUILD_ID_2");
}

#[test]
fn a_step_that_saw_an_ignored_variable_does_not_stand_for_one_that_never_had_it() {
    let world = World::new();
    let (_, step) = scripted(&world, "", "echo ${MODE-unset}");
    step.with("--ignore-env MODE").env("MODE", "debug").miss();
    step.miss();
}

#[test]
fn strict_env_hides_all_but_the_named_and_the_basic() {
    let world = World::new();
    let (_, step) = scripted(
        &world,
        "--strict-env --env NAMED --ignore-env IGNORED",
        "env",
    );
    let names = ["NAMED", "IGNORED", "STRAY", "SSH_TTY", "LANG"];
    let step = names
        .iter()
        .fold(step.without_oracle(), |step, name| step.env(name, "C"));
    let seen = step.miss().out();
    let seen = seen
        .lines()
        .filter_map(|line| Some(line.split_once('=')?.0));
    // The shell adds PWD, SHLVL and `_`.
    let mut seen: Vec<_> = seen
        .filter(|name| !["PWD", "SHLVL", "_"].contains(name) && !name.starts_with("AUTO_CACHE_"))
        .collect();
    seen.sort();
    assert_eq!(
        seen,
        [
            "HOME", "IGNORED", "LANG", "LC_ALL", "NAMED", "PATH", "TMPDIR"
        ]
    );

    for name in ["STRAY", "IGNORED", "HOME", "TMPDIR"] {
        step.env(name, world.path("elsewhere")).hit();
    }
    step.env(
        "PATH",
        format!("{}:/usr/bin:/bin", world.path("bin").display()),
    )
    .hit();
    for name in ["NAMED", "LANG", "LC_TIME"] {
        step.env(name, "POSIX").miss_because(name);
    }
}

#[test]
fn strict_env_keys_the_program_that_the_path_leads_to() {
    let world = World::new();
    let (app, _) = scripted(&world, "", "");
    let through = |folder: &str, version: u32| {
        let body = format!("{}; echo {version}", world.count_run());
        world.top().write_script(&format!("{folder}/tool"), &body);
        let path = std::env::join_paths([world.path("bin"), world.path(folder)]).unwrap();
        Step::new(&app, "--in source.txt --strict-env", app.call("tool")).env("PATH", path)
    };
    through("first", 1).miss();
    through("second", 1).hit();
    through("third", 2).miss_because("tool");
}

#[test]
fn a_projects_lists_apply_and_are_in_the_key() {
    let world = World::new();
    let (app, step) = scripted(&world, "", "echo ${MODE-unset}");
    app.write("autocache.toml", "ignore_env = ['MODE']");
    step.env("MODE", "1").miss();
    step.env("MODE", "2").without_oracle().hit();
    app.write("autocache.toml", "env = ['MODE']");
    step.miss();
    for outcome in [Outcome::Miss, Outcome::Hit] {
        for value in ["1", "2"] {
            step.with("--strict-env").env("MODE", value).expect(outcome);
        }
    }
}

#[test]
fn no_value_of_a_variable_reaches_the_store_or_a_report() {
    const SECRET: &str = "not-a-real-secret";
    let world = World::new();
    let (app, step) = scripted(&world, "--name deploy", "test -n $API_TOKEN");
    let mut reports = String::new();
    for options in [
        "",
        "--strict-env --env API_TOKEN",
        "--ignore-env API_TOKEN --force",
    ] {
        for version in 1..=2 {
            let step = step
                .with(options)
                .env("API_TOKEN", format!("{SECRET}-{version}"));
            reports += &step
                .with("-v")
                .env("AUTO_CACHE_DEBUG", "1")
                .may_warn()
                .miss()
                .err();
            reports += &app.reasons();
        }
    }
    reports += &app.autocache("inspect deploy --json").succeeds().out();
    assert_holds(&reports, "API_TOKEN");
    assert!(!reports.contains(SECRET), "{reports}");
    let search = |text| world.store().call("grep").arg("-rlF").arg(text).arg(".");
    search("API_TOKEN").exits(0);
    search(SECRET).exits(1);
}

#[test]
fn a_named_variable_is_keyed_even_if_it_would_be_left_out() {
    let world = World::new();
    let (_, step) = scripted(&world, "--env MAKEFLAGS", "echo $MAKEFLAGS");
    step.env("MAKEFLAGS", "-j1").miss();
    step.env("MAKEFLAGS", "-j2").miss_because("MAKEFLAGS");
}

#[test]
fn strict_env_passes_and_keys_ci() {
    let world = World::new();
    let (_, step) = scripted(&world, "--strict-env", "echo ${CI-unset}");
    step.miss();
    assert_eq!(step.env("CI", "true").miss_because("CI").out(), "true\n");
}

#[test]
fn strict_env_says_when_the_projects_files_name_a_hidden_variable() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("src/main.js", "import.meta.env.VITE_API");
    app.write("node_modules/tool.js", "process.env.TOOL_DEBUG");
    for options in ["", "--in src --in node_modules"] {
        let step = app.autocache(&format!(
            "run --strict-env {options} -- cat src/main.js node_modules/tool.js"
        ));
        let step = step.env("TOOL_DEBUG", "1").env("VITE", "1");
        assert_eq!(step.succeeds().err(), "");
        let step = step.env("VITE_API", "1");
        let before = world.counts().hits;
        for warned in [step.clone(), step.clone(), step.arg("/dev/null")] {
            assert_holds(
                &warned.succeeds().err(),
                "`VITE_API`, which src/main.js names;",
            );
        }
        assert_eq!(world.counts().hits, before + 2);
    }
}
