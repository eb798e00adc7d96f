//! The GitHub action and the manual's recipes for CI, each run as two jobs. A copied folder stands in for the CI system's cache.

use std::collections::BTreeMap;
use std::fs;

use xtask::guests::workspace;
use yaml_rust2::{Yaml, YamlLoader};

use crate::harness::{Folder, World, assert_holds};

const MAKEFILE: &str = "program: main.o\n\tcc -o $@ $^\nclean:\n\trm -f program main.o\n";
/// It writes a folder that its command does not name.
const BUNDLE: &str = "echo >>runs; mkdir -p dist; cp main.c dist/";

fn project(world: &World) -> Folder<'_> {
    let app = world.checkout("app");
    app.write("main.c", "int main(void) { return 0; }\n");
    app.write("Makefile", MAKEFILE);
    app.write("bundle.sh", BUNDLE);
    app.autocache("init").succeeds();
    app
}

/// A new secret key, and its public half.
fn keys(world: &World) -> [String; 2] {
    let public = world.autocache("keygen ci.key").succeeds().out();
    [world.top().read("ci.key"), public].map(|key| key.trim().into())
}

/// The first block of the page on CI that is marked as `language` and holds `text`.
fn recipe(language: &str, text: &str) -> String {
    let page = fs::read_to_string(workspace().join("docs/ci.md")).unwrap();
    let mut blocks = page.split("```").filter_map(|it| it.strip_prefix(language));
    blocks.find(|block| block.contains(text)).unwrap().into()
}

fn yaml(text: &str) -> Yaml {
    YamlLoader::load_from_str(text).unwrap().remove(0)
}

/// Runs the action's own steps as GitHub would, and returns the job's summary.
fn run_action(world: &World, saved: &World, given: &[(&str, &str)]) -> String {
    let action = yaml(&fs::read_to_string(workspace().join("action.yml")).unwrap());
    let app = project(world);
    let fill = |text: &str| {
        let inputs = action["inputs"].as_hash().unwrap().iter();
        let text = inputs.fold(text.to_owned(), |text, (name, input)| {
            let name = name.as_str().unwrap();
            let value = given.iter().find(|it| it.0 == name).map(|it| it.1);
            let value = value.or(input["default"].as_str()).unwrap();
            text.replace(&format!("${{{{ inputs.{name} }}}}"), value)
        });
        text.replace("${{ runner.temp }}", world.path("temp").to_str().unwrap())
    };
    // With both programs on the PATH, the action installs nothing.
    let prepare = r#"mkdir temp; touch env path output summary; ln -s "$0" bin/; command -v autocache-remote"#;
    let prepare = world.top().shell(prepare);
    prepare.arg(super::built("autocache-remote")).succeeds();
    for step in action["runs"]["steps"].as_vec().unwrap() {
        let kept = saved.path("saved").display().to_string();
        let script = match (
            step["uses"].as_str(),
            step["with"]["path"].as_str().map(fill),
        ) {
            (Some("actions/cache/restore@v4"), Some(path)) => {
                format!("[ ! -e {kept} ] || cp -a {kept} {path}")
            }
            (Some("actions/cache/save@v4"), Some(path)) => {
                format!("rm -rf {kept}; cp -a {path} {kept}")
            }
            (Some(_), _) => continue,
            (None, _) => fill(step["run"].as_str().unwrap()),
        };
        let mut shell = (app.call("bash").words("-e -o pipefail -c").arg(script))
            .env("GITHUB_ACTION_PATH", workspace())
            .env("GITHUB_RUN_ID", "1")
            .env("TMPDIR", saved.path("tmp"))
            .env("RUNNER_TEMP", world.path("temp"));
        for (name, file) in [
            ("ENV", "env"),
            ("PATH", "path"),
            ("OUTPUT", "output"),
            ("STEP_SUMMARY", "summary"),
        ] {
            shell = shell.env(&format!("GITHUB_{name}"), world.path(file));
        }
        let exported = world.top().read("env");
        let exported = exported.lines().map(|line| line.split_once('=').unwrap());
        let own = step["env"].as_hash().into_iter().flatten();
        let own = own.map(|(name, value)| (name.as_str().unwrap(), fill(value.as_str().unwrap())));
        let variables = BTreeMap::from_iter(
            exported
                .map(|(name, value)| (name, value.into()))
                .chain(own),
        );
        let shell = variables
            .iter()
            .fold(shell, |shell, (name, value)| shell.env(name, value));
        let printed = shell.succeeds().out();
        assert!(
            !printed.contains("::warning") && !printed.contains("refuse"),
            "{printed}"
        );
    }
    world.top().read("summary")
}

#[test]
fn the_action_gives_the_second_job_hits_and_keeps_the_key_from_the_build() {
    let (saved, jobs) = (World::new(), [(); 3].map(|()| World::new()));
    let [secret, public] = keys(&saved);
    let build = "! env | grep -q 'SIGNING\\|HANDLE'\nautocache make\nautocache run --ignore runs -- sh bundle.sh";
    let inputs = [
        ("run", build),
        ("trusted-keys", &public),
        ("signing-key", &secret),
    ];
    assert_holds(&run_action(&jobs[0], &saved, &inputs), "0 hits, 3 misses");
    assert_holds(&run_action(&jobs[1], &saved, &inputs), "3 hits, 0 misses");
    // A pull request from a fork has no secret.
    assert_holds(
        &run_action(&jobs[2], &saved, &inputs[..2]),
        "3 hits, 0 misses",
    );
    assert!(!jobs[1].path("app/runs").exists() && jobs[1].path("app/dist/main.c").exists());
}

#[test]
fn the_workflows_and_the_manuals_use_of_the_action_pass_actionlint() {
    let world = World::new();
    let app = world.checkout("app");
    let copy = r#"git init -q; cp -r "$0/.github" "$0/action.yml" ."#;
    app.shell(copy).arg(workspace()).succeeds();
    // With the action beside it, actionlint checks the inputs that the example gives.
    let example = recipe("yaml", "uses:").replace("OWNER/autocache@VERSION", "./");
    app.write(".github/workflows/example.yml", &example);
    app.call("actionlint").succeeds();
    app.write(
        ".github/workflows/example.yml",
        example.replace("signing-key", "key-to-sign"),
    );
    assert_holds(&app.call("actionlint").exits(1).out(), "key-to-sign");
}

#[test]
fn the_recipe_for_gitlab_gives_the_second_job_hits() {
    let job = &yaml(&recipe("yaml", "after_script"))["build"];
    let jobs = [(); 2].map(|()| World::new());
    let [secret, public] = keys(&jobs[0]);
    let folder = job["cache"]["paths"][0].as_str().unwrap();
    for (at, world) in jobs.iter().enumerate() {
        let app = project(world);
        if at == 1 {
            let kept = jobs[0].path("app").join(folder);
            app.call("cp").arg("-a").arg(kept).arg(".").succeeds();
        }
        for part in ["script", "after_script"] {
            let lines = job[part].as_vec().unwrap().iter();
            let script = Vec::from_iter(lines.map(|line| line.as_str().unwrap())).join("\n");
            let mut shell = (app.call("bash").words("-e -c").arg(script))
                .env("CI_JOB_ID", at.to_string())
                .env("AUTOCACHE_KEY", &secret);
            for (name, value) in job["variables"].as_hash().unwrap() {
                let value = (value.as_str().unwrap())
                    .replace("$CI_PROJECT_DIR", world.path("app").to_str().unwrap())
                    .replace("ed25519:3b6a…", &public);
                shell = shell.env(name.as_str().unwrap(), value);
            }
            let printed = shell.succeeds().out();
            if part == "after_script" {
                assert_holds(&printed, ["0 hits, 2 misses", "2 hits, 0 misses"][at]);
            }
        }
    }
}

#[test]
fn the_recipe_for_a_dockerfile_gives_the_second_build_hits() {
    let dockerfile = recipe("dockerfile", "--mount").replace("\\\n", " ");
    let mut lines = dockerfile.lines();
    let line = lines.find_map(|line| line.strip_prefix("RUN --mount=type=cache,target="));
    let (target, script) = line.unwrap().split_once(' ').unwrap();
    let mount = World::new();
    let script = script.replace(target, mount.path("mount").to_str().unwrap());
    for counts in ["0 hits, 2 misses", "2 hits, 0 misses"] {
        let world = World::new();
        assert_holds(&project(&world).shell(&script).succeeds().out(), counts);
    }
}

#[test]
fn a_push_says_when_its_results_need_a_signature() {
    let (shared, jobs) = (World::new(), [(); 2].map(|()| World::new()));
    let remote = format!("file://{}", shared.path("remote").display());
    for world in &jobs {
        let job = "autocache pull; autocache run --ignore runs -- sh bundle.sh; autocache push";
        let app = project(world);
        let printed = app.shell(job).env("AUTO_CACHE_REMOTE", &remote).succeeds();
        assert_holds(&printed.out(), "for want of a signature");
        assert!(world.path("app/runs").exists());
    }
}
