//! Commands that only report: `stats`, `digest`, `completions` and the help.

use super::{copying, scripted};
use crate::harness::{Counts, World, assert_holds, noise};

#[test]
fn every_report_works_before_there_is_a_store() {
    for command in [
        "stats",
        "list",
        "explain",
        "verify",
        "prune",
        "config",
        "clear --yes",
        "digest home",
    ] {
        let world = World::new();
        assert_eq!(world.autocache(command).succeeds().warnings(), [""; 0]);
        let world = World::new();
        world.autocache(command).arg("--json").succeeds().json();
    }
}

#[test]
fn stats_counts_each_step_once_in_total_and_by_project() {
    let world = World::new();
    let (app, step) = scripted(&world, "--project alpha", "sleep 0.05");
    let step = step.without_oracle();
    step.miss();
    for _ in 0..3 {
        step.hit();
    }
    app.step("--in source.txt --project beta", "false").bypass();
    app.step("--in source.txt --project beta", "true").miss();

    let counts = |options: &str| {
        let stats = world
            .autocache("stats --json")
            .words(options)
            .succeeds()
            .json();
        ["hits", "misses", "bypasses", "entries"].map(|name| stats[name].as_u64().unwrap())
    };
    assert_eq!(counts(""), [3, 2, 1, 2]);
    assert_eq!(counts("--days 2"), [3, 2, 1, 2]);
    assert_eq!(counts("--project alpha"), [3, 1, 0, 1]);
    assert_eq!(counts("--project beta"), [0, 1, 1, 1]);
    assert_eq!(counts("--project nobody"), [0; 4]);
    let stats = world.stats();
    assert_eq!(stats["projects"].as_array().unwrap().len(), 2);
    assert!(
        (0.5..=0.6).contains(&stats["hit_rate"].as_f64().unwrap()),
        "{stats}"
    );
    assert!(stats["time_saved_ms"].is_u64(), "{stats}");
    assert_holds(
        &world.autocache("stats").succeeds().out().to_lowercase(),
        "saved",
    );

    world.autocache("stats --zero").succeeds();
    assert_eq!(
        (world.counts(), world.stat("time_saved_ms")),
        (Counts::default(), 0)
    );
    step.hit();
}

#[test]
fn stats_for_prometheus_escapes_labels() {
    let world = World::new();
    let step = copying(&world, "app")
        .1
        .option("--project", "say \"hi\"\n\\");
    step.miss();
    step.hit();
    let text = world.autocache("stats --prometheus").succeeds().out();
    assert_holds(&text, r#"project="say \"hi\"\n\\""#);
    for sample in text.lines().filter(|line| !line.starts_with('#')) {
        let (name, value) = sample.rsplit_once(' ').unwrap();
        assert!(
            name.starts_with("autocache_") && value.parse::<f64>().is_ok(),
            "{sample}"
        );
    }
}

#[test]
fn the_digest_of_a_file_is_its_blake3() {
    let world = World::new();
    let app = world.checkout("app");
    for round in ["first", "second"] {
        let mut expected = String::new();
        for (name, size) in [("empty", 0), ("small", 1025), ("large", 5 << 20)] {
            let bytes = noise(round, size);
            app.write(name, &bytes);
            expected += &format!("{}  {name}\n", blake3::hash(&bytes));
        }
        assert_eq!(
            app.autocache("digest empty small large").succeeds().out(),
            expected
        );
        assert_holds(
            &app.autocache("digest --json empty")
                .succeeds()
                .json()
                .to_string(),
            &expected[..64],
        );
    }
}

#[test]
fn the_digest_of_a_tree_follows_its_content_and_not_its_place() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkdir -p tree/deep; echo 1 >tree/a; echo 2 >tree/deep/b");
    let digest = |path| app.autocache("digest").arg(path).succeeds().out()[..64].to_owned();
    let mut seen = vec![digest("tree")];
    app.sh("cp -r tree elsewhere; touch tree/a");
    assert_eq!(
        [digest("tree"), digest("elsewhere"), digest("./tree/")],
        [seen[0].as_str(); 3]
    );
    for change in [
        "echo 3 >deep/b",
        "mv a c",
        "touch .hidden",
        "mkdir hollow",
        "chmod +x c",
        "ln -s c link",
    ] {
        app.folder("tree").sh(change);
        assert!(!seen.contains(&digest("tree")), "{change}");
        seen.push(digest("tree"));
    }
}

#[test]
fn completions_and_help_cover_the_commands() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_holds(
            &world.autocache("completions").arg(shell).succeeds().out(),
            "relocatable",
        );
    }
    world.top().sh("autocache completions bash | bash -n");
    let help = world.autocache("--help").succeeds().out();
    for command in
        "run explain stats list inspect put get remove digest verify prune clear config completions"
            .split(' ')
    {
        assert_holds(&help, command);
        assert_holds(
            &world.autocache(command).arg("--help").succeeds().out(),
            "Usage",
        );
    }
    assert_holds(
        &world.autocache("--version").succeeds().out(),
        env!("CARGO_PKG_VERSION"),
    );
}

#[test]
fn a_report_into_a_closed_pipe_ends_quietly() {
    let world = World::new();
    copying(&world, "app").1.miss();
    for command in ["stats", "list --json", "explain", "completions bash"] {
        // Descriptor 4 is a pipe whose only reader has gone.
        let script = format!("rm -f p; mkfifo p; exec 3<>p 4>p 3<&-; autocache {command} >&4");
        assert_eq!(world.top().shell(&script).run().err(), "", "{command}");
    }
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let world = World::new();
    let (app, step) = copying(&world, "app");
    let name = "red\x1b[31m";
    step.option("--name", name)
        .option("--project", name)
        .arg(name)
        .miss();
    let inspect = app.autocache("inspect").arg(name);
    for report in ["list", "stats", "explain"]
        .map(|words| app.autocache(words))
        .iter()
        .chain([&inspect])
    {
        let finished = report.succeeds();
        assert!(!finished.stdout.contains(&0x1b), "{finished}");
    }
}

#[test]
fn bash_completes_our_words_and_leaves_file_names_to_the_shell() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("red wine.txt", "");
    for (line, reply) in [
        ("rep", "report"),
        ("run --relo", "--relocatable"),
        ("run --link ha", "hard"),
        ("run --in re", ""),
        ("make re", ""),
    ] {
        let script = format!(
            r#"source <(autocache completions bash); COMP_WORDS=(autocache {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            how=($(complete -p autocache)); [[ ${{how[*]}} == *"-o default"* ]] &&
            ${{how[-2]}} autocache ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; printf %s "${{COMPREPLY[*]}}""#
        );
        assert_eq!(
            app.call("bash").arg("-c").arg(script).succeeds().out(),
            reply,
            "{line}"
        );
    }
}
