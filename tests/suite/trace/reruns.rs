//! A step that makes its output folder hits on its second run, if only known tools that do not mind would find the folder.

use super::Watched;
use crate::harness::{Outcome, World};

const PYTHON: &str = "python3 -Ic";

#[test]
fn a_step_that_does_not_mind_its_folder_hits_over_its_outputs() {
    let world = World::new();
    for (number, (program, script)) in [
        ("sh -ec", "mkdir -p out/deep; cp in out/deep/copy"),
        ("sh -ec", "rm -rf out; mkdir out; cat in >out/copy"),
    ]
    .into_iter()
    .enumerate()
    {
        let app = world.checkout(&format!("app-{number}"));
        app.write("in", "one");
        let step = Watched::run(&app, "", program).arg(script);
        step.miss();
        step.hit();
        app.remove("out");
        step.hit();
        // Whatever is made of these, the result is the bare command's.
        for change in [
            "touch out/other",
            "find out -name copy -delete",
            "chmod 700 out",
            "rm -r out; touch out",
        ] {
            app.sh(change);
            step.outcome();
        }
    }
}

#[test]
fn a_step_that_minds_its_folder_runs_again() {
    let world = World::new();
    for (number, (program, script)) in [
        ("sh -c", "mkdir out && echo new"),
        ("sh -c", "test -d out || echo new; mkdir -p out"),
        ("sh -c", "mkdir -pv out"),
        ("sh -c", "ls; mkdir -p out"),
        ("sh -c", "mkdir -p out; ls out; touch out/made"),
        ("sh -c", "cp -r in out"),
        (
            PYTHON,
            "import os; print(os.path.exists('out')); os.makedirs('out', exist_ok=True)",
        ),
        (PYTHON, "import os; os.makedirs('out')"),
        (
            "node -e",
            "console.log(fs.mkdirSync('out', {recursive: true}) ? 'made' : 'there')",
        ),
        (
            "node -e",
            "console.log(fs.existsSync('out')); fs.mkdirSync('out', {recursive: true})",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let app = world.checkout(&format!("app-{number}"));
        app.write("in/file", "");
        let step = Watched::run(&app, "", program).arg(script);
        step.miss();
        assert_ne!(step.outcome(), Outcome::Hit, "{script}");
    }
}

#[test]
fn a_script_with_a_tools_name_gets_none_of_its_trust() {
    let world = World::new();
    let app = world.checkout("app");
    let count = "const fs = require('fs'); const n = fs.existsSync('count') ? +fs.readFileSync('count') + 1 : 1; fs.writeFileSync('count', `${n}`)";
    for script in [
        "esbuild.js",
        "install.js",
        "tsc",
        "node_modules/mine/esbuild.js",
    ] {
        app.write(script, count);
        let step = Watched::run(&app, "", "node").arg(script);
        step.miss();
        step.miss();
        assert_eq!(app.read("count"), "2");
        app.remove("count");
    }
}
