//! `--ignore`, a project's `[[step]]` rules, and the remedies that `explain` offers.

use super::Watched;
use crate::harness::{World, assert_holds};

const LOGGING: &str = "mkdir -p logs; echo ran >>logs/all; ls >names; cat in";

#[test]
fn an_ignored_path_is_neither_an_input_nor_an_output() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    app.write("logs/all", "");
    app.write("names", "");
    Watched::script(&app, "", LOGGING).bypass_because("--ignore");
    let step = Watched::script(&app, "--ignore logs", LOGGING).without_oracle();
    step.miss();
    app.remove("logs");
    step.hit();
    assert!(!app.has("logs"));
    app.write("in", "two");
    assert_eq!(step.miss_because("`in` changed").out(), "two");
    Watched::script(&app, "--ignore logs --ignore *.tmp", LOGGING)
        .without_oracle()
        .miss_because("ignored paths");

    let declared = app.step("--in . --ignore **/*.tmp", "cat in");
    declared.miss();
    app.write("logs/new.tmp", "");
    declared.hit();
}

#[test]
fn a_rule_applies_to_its_program_or_script_and_is_in_the_key() {
    let world = World::new();
    let app = world.checkout("app");
    let rule = "[[step]]\nprogram = 'tools/*.py'\nignore = ['logs/**']\nignore_env = ['JOB']\n";
    app.write("autocache.toml", rule);
    app.write("logs/all", "");
    for script in ["tools/generate.py", "other/generate.py"] {
        app.write(
            script,
            format!("open({:?}, 'a').write('ran')", app.path("logs/all")),
        );
    }
    Watched::run(&app, "", "python3 other/generate.py").bypass_because("logs/all");
    let step = Watched::run(&app.folder("tools"), "", "python3 -B generate.py").without_oracle();
    step.env("JOB", "1").miss();
    step.env("JOB", "2").hit();
    app.write("autocache.toml", rule.replace("logs/**", "logs/*"));
    step.miss_because("ignored paths");
    app.write(
        "autocache.toml",
        format!("{rule}\n[[step]]\nprogram = 'python3'\ncache = false\n"),
    );
    step.bypass_because("autocache.toml:6");
}

#[test]
fn a_compile_follows_the_projects_settings() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "#warning printed");
    let step = Watched::cc(&app, "gcc -c a.c").env("LC_ALL", "");
    step.env("LANG", "C").miss();
    step.env("LANG", "C.UTF-8").miss_because("LANG");
    app.write("autocache.toml", "ignore_env = ['LANG']");
    step.env("LANG", "C").miss();
    step.env("LANG", "C.UTF-8").hit();
    app.write("autocache.toml", "[[step]]\nprogram = 'gcc'\ncache = false");
    step.bypass_because("autocache.toml:1");
}

#[test]
fn a_wrong_rule_is_named_with_its_line_and_nothing_runs() {
    let world = World::new();
    let app = world.checkout("app");
    for (rule, line, cause) in [
        ("[step]\nprogram = 'a'", 1, "double brackets"),
        ("[[step]]\ncache = true", 1, "program"),
        ("[[step]]\nprogram = 'a'\nignores = []", 3, "ignores"),
        (
            "[[step]]\nprogram = 'a'\nremap_paths = true",
            3,
            "above the first",
        ),
        (
            "[[step]]\nprogram = 'npm run build'",
            2,
            "without arguments",
        ),
        ("[[step]]\nprogram = 'a'\nignore = 'logs'", 3, "in brackets"),
        ("[[step]]\nprogram = 'tools\\gen.py'", 2, "with `/`"),
        (
            "[[step]]\nprogram = 'a'\nenv = ['$MODE']",
            3,
            "without the `$`",
        ),
        (
            "[[step]]\nprogram = 'a'\nenv = ['A,B']",
            3,
            "its own quotes",
        ),
        (
            "[[step]]\nprogram = 'a'\nignore = [\n'logs',\n'$HOME/a']",
            5,
            "not expanded",
        ),
        ("[[step]]\nprogram = 'a'\nenv = ['A=1']", 3, "A=1"),
        (
            "[[step]]\nprogram = 'a'\nenv = ['A']\nignore_env = ['A']",
            4,
            "in `env` too",
        ),
    ] {
        app.write("autocache.toml", rule);
        let error = app.autocache("run -- touch ran").exits(2).err();
        assert_holds(&error, &format!("autocache.toml:{line}: "));
        assert_holds(&error, cause);
    }
    assert!(!app.has("ran"));
}

#[test]
fn every_obstacle_is_listed_with_a_remedy_that_the_command_has() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("log", "");
    let script = "echo a >>log; echo b >../outside; cat /proc/1/stat >/dev/null";
    Watched::script(&app, "", script)
        .without_oracle()
        .bypass_because("`log`");
    let reasons = app.reasons();
    let remedies = reasons.lines().filter(|line| line.contains("--ignore"));
    assert_eq!(remedies.count(), 3, "{reasons}");
    let outside = world.path("outside");
    let options = format!("--ignore log --ignore /proc/1 --out {}", outside.display());
    Watched::script(&app, &options, script)
        .without_oracle()
        .is_cached("../outside");

    app.write("a.c", "#if __has_include(</proc/1/stat>)\n#endif");
    Watched::cc(&app, "gcc -c a.c").bypass_because("[[step]]");
    assert!(!app.reasons().contains("--i"), "{}", app.reasons());
}
