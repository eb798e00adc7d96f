//! A hit with 10,000 input files, beside `git status` and Turborepo's hit on the same tree.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::measure::{self, FENCE_AGE, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peers};
use crate::process::Run;

const ROUNDS: Rounds = Rounds {
    warm_up: 3,
    timed: 31,
};
const FOLDERS: usize = 100;
const FILES_PER_FOLDER: usize = 100;
const TASK: &str = "cat src/0/0.js > bundle.js";
const OUTPUT: &str = "bundle.js";

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let git = bench.peers.program(peers::GIT)?;
    let turbo = bench.peers.turbo()?;
    let tree = bench.scratch.root("tree")?;
    lay_out(&tree)?;
    measure::settle(PEER_AGE)?;
    bench.peers.commit_all(&bench.scratch, &tree)?;
    let store = bench.store("store");
    let mut ours = store.autocache(&tree);
    ours.args([
        "run", "--in", "src", "--out", OUTPUT, "--", "sh", "-c", TASK,
    ]);
    let mut status = peers::offline(&bench.scratch, &git, &tree)?;
    status.args(["status", "--porcelain"]);
    let mut turbo = peers::offline(&bench.scratch, &turbo, &tree)?;
    turbo.args(["run", "build", "--cache=local:rw"]);
    ours.read()?;
    turbo.read()?;
    measure::settle(FENCE_AGE)?;

    let output = tree.join(OUTPUT);
    let [ours, status, turbo] = measure::interleave(
        ROUNDS,
        [
            &mut || measure::time_making(&output, &mut ours),
            &mut || {
                let (time, changes) = measure::time_and_read(&mut status)?;
                ensure!(changes.is_empty(), "git finds changes:\n{changes}");
                Ok(time)
            },
            &mut || {
                measure::discard(&output)?;
                let (time, log) = measure::time_and_read(&mut turbo)?;
                ensure!(
                    log.contains("cache hit") && output.exists(),
                    "Turborepo missed:\n{log}"
                );
                Ok(time)
            },
        ],
    )?;
    store.expect(ROUNDS.total(), 1)?;

    let work = "A hit with 10,000 input files";
    Ok(vec![
        Row::time(work, ours, ("`git status`", status), Target::AtMost(0.6)),
        Row::time(work, ours, ("Turborepo", turbo), Target::TimesAsFast(7.0)),
    ])
}

/// A package of distinct source files of about 2 KB, with one task.
fn lay_out(tree: &Path) -> Result<()> {
    for folder in 0..FOLDERS {
        let path = tree.join(format!("src/{folder}"));
        fs::create_dir_all(&path)?;
        for file in 0..FILES_PER_FOLDER {
            let line = format!("console.log('file {file} of folder {folder}');\n");
            fs::write(path.join(format!("{file}.js")), line.repeat(55))?;
        }
    }
    let package =
        json!({"name": "tree", "packageManager": "npm@10.0.0", "scripts": {"build": TASK}});
    let lock = json!({"name": "tree", "lockfileVersion": 3, "packages": {}});
    // With no `inputs`, Turborepo takes the files' hashes from git's index: its fastest way.
    let tasks = json!({"tasks": {"build": {"outputs": [OUTPUT]}}});
    for (name, text) in [
        ("package.json", package.to_string()),
        ("package-lock.json", lock.to_string()),
        ("turbo.json", tasks.to_string()),
        (".gitignore", format!("/{OUTPUT}\n/.turbo\n")),
        (".npmrc", "update-notifier=false\n".to_owned()),
    ] {
        fs::write(tree.join(name), text)?;
    }
    Ok(())
}
