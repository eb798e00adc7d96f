//! The examples, and a crate outside the workspace.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{World, assert_holds};

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `target/debug`.
fn built() -> PathBuf {
    std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .into()
}

#[test]
fn the_build_tool_redoes_only_what_an_edit_reaches() {
    let world = World::new();
    let [app, twin] = ["app", "twin"].map(|name| world.checkout(name));
    for checkout in [&app, &twin] {
        checkout
            .shell("cp \"$0\"/*.calc .")
            .arg(workspace().join("host-native/examples/build_tool/sample"))
            .succeeds();
    }
    let build = |checkout: &crate::harness::Folder| {
        let log = checkout
            .call(built().join("examples/build_tool"))
            .arg(".")
            .succeeds()
            .out();
        log.lines()
            .filter(|line| !line.ends_with("reused"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert_eq!(build(&app).matches("first run").count(), 6);
    assert_eq!(build(&twin), "result: 174");
    app.sh("sed -i 's/x \\* x/x * x * x/' math.calc");
    assert_eq!(
        build(&app),
        "math.c: built: the source changed\nmath.o: built: the source changed\nresult: 282"
    );
    app.sh("echo 'pub fn half(x) = x / 2' >>math.calc");
    assert_holds(
        &build(&app),
        "shapes.c: built: the dependency `math` changed (its interface)",
    );
    app.sh("sed -i 's/square(x)/square(x, y)/' math.calc");
    assert_holds(
        &app.call(built().join("examples/build_tool"))
            .arg(".")
            .exits(1)
            .err(),
        "`square` takes 2 arguments",
    );
}

#[test]
fn the_data_checker_reads_only_what_changed() {
    let world = World::new();
    let data = world.checkout("data");
    data.write("good.csv", "id,name\n1,a\n2,b\n");
    data.write("other.csv", "id\n1\n");
    std::thread::sleep(std::time::Duration::from_millis(80));
    let check = data.call(built().join("examples/check_data")).arg(".");
    let first = check.clone().succeeds().out();
    assert_holds(&first, "good.csv: 2 rows");
    assert_eq!(
        check.clone().succeeds().out(),
        first.replace("2 of 2", "0 of 2")
    );
    assert_holds(
        &check.clone().env("AUTO_CACHE_FENCES", "0").succeeds().out(),
        "2 of 2",
    );
    data.write("other.csv", "id\n1,2\n");
    assert_holds(&check.exits(1).out(), "1 of 2 files were read");
}

#[test]
fn the_guides_program_builds_from_a_git_url_with_few_dependencies_and_hits() {
    let world = World::new();
    // Fixed paths and dates keep the commit's id, and so what cargo has built, from run to run.
    let place = built().with_file_name("outside");
    let snapshot = r#"rm -rf "$1/repository"; mkdir -p "$1/repository"; cd "$1/repository"
        git -C "$0" ls-files -coz --exclude-standard | tar -C "$0" --null -T - --ignore-failed-read -c | tar -x
        export GIT_AUTHOR_DATE='2026-01-01T00:00Z' GIT_COMMITTER_DATE='2026-01-01T00:00Z'
        git init -q; git add .; git -c user.name=test -c user.email=test@example.invalid commit -qm snapshot"#;
    let output = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    };
    output(
        Command::new("sh")
            .args(["-ec", snapshot])
            .args([workspace(), &place]),
    );
    let guide = std::fs::read_to_string(workspace().join("docs/embedding.md")).unwrap();
    let outside = world.top().folder("outside");
    outside.write(
        "src/main.rs",
        guide
            .split("```rust\n")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap(),
    );
    outside.write(
        "Cargo.lock",
        std::fs::read(workspace().join("Cargo.lock")).unwrap(),
    );
    let manifest = "[package]\nname = 'outside'\nedition = '2024'\n[dependencies]\n";
    // With the workspace's profiles and target folder, most dependencies are built already.
    let ours = std::fs::read_to_string(workspace().join("Cargo.toml")).unwrap();
    let profiles = &ours[ours.find("\n[profile.").unwrap()..];
    outside.write(
        "Cargo.toml",
        format!(
            "{manifest}autocache-lib = {{ git = 'file://{}/repository' }}{profiles}",
            place.display()
        ),
    );
    let cargo = |words: &str| {
        output(
            Command::new(env!("CARGO"))
                .args(words.split(' '))
                .current_dir(outside.path(""))
                .env("CARGO_TARGET_DIR", built().parent().unwrap()),
        )
    };

    let tree = cargo("tree --edges normal --prefix none");
    for unwanted in ["clap", "indicatif", "wasmtime", "ureq", "rustls", "tokio"] {
        assert!(!tree.contains(unwanted), "{tree}");
    }
    cargo("build --quiet");
    let program = outside.call(built().join("outside"));
    assert_eq!(
        [program.clone().succeeds().out(), program.succeeds().out()],
        ["first run\n", "hit\n"]
    );
}
