//! A TypeScript workspace with nothing declared: all hits beside Turborepo's, and all misses beside the bare build.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use xtask::typescript;

use super::measure::{self, FENCE_AGE, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peers};
use crate::process::Run;
use crate::setup::programs::{self, NPM};

const HITS: Rounds = Rounds {
    warm_up: 3,
    timed: 31,
};
const MISSES: Rounds = Rounds {
    warm_up: 1,
    timed: 7,
};

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let root = bench.scratch.root("workspace")?;
    lay_out(&root)?;
    measure::settle(PEER_AGE)?;
    bench.peers.commit_all(&bench.scratch, &root)?;

    let (npm, path, store) = (
        bench.peers.program(NPM)?,
        programs::search_path()?,
        bench.store("store"),
    );
    let each_package = |command: &dyn Fn(&Path) -> Command| {
        time_build(&root, || {
            let build = |package| {
                measure::time(
                    command(&root.join(package))
                        .args(["run", "build"])
                        .env("PATH", &path),
                )
            };
            typescript::packages().map(build).sum()
        })
    };
    let cached = || {
        each_package(&|folder| {
            let mut command = store.autocache(folder);
            command.args(["run", "--"]).arg(&npm);
            command
        })
    };
    // This comes first, since it leaves a folder in each package.
    let mut turbo = peers::offline(&bench.scratch, &bench.peers.turbo()?, &root)?;
    turbo.args(["run", "build", "--cache=local:rw"]);
    turbo.read()?;
    let steps = typescript::packages().count() as u64;
    let [missed, bare] = measure::interleave(
        MISSES,
        [
            &mut || {
                measure::discard(&store.folder)?;
                let time = cached()?;
                store.expect(0, steps).map(|()| time)
            },
            &mut || each_package(&|folder| bench.scratch.command(&npm, folder)),
        ],
    )?;

    let mut whole = store.autocache(&root);
    whole
        .args(["run", "--"])
        .arg(&npm)
        .args(["run", "build", "--workspaces"])
        .env("PATH", &path);
    let mut as_one_step = || time_build(&root, || measure::time(&mut whole));
    as_one_step()?;
    measure::settle(FENCE_AGE)?;
    let mut turbo = || {
        time_build(&root, || {
            let (time, log) = measure::time_and_read(&mut turbo)?;
            ensure!(log.contains("FULL TURBO"), "Turborepo missed:\n{log}");
            Ok(time)
        })
    };
    let [each, whole, turbo] =
        measure::interleave(HITS, [&mut { cached }, &mut as_one_step, &mut turbo])?;
    store.expect((steps + 1) * HITS.total(), steps + 1)?;

    let work = |outcome| format!("A TypeScript workspace of five packages, {outcome}");
    let beside_turbo = |outcome, time| {
        Row::time(
            &work(outcome),
            time,
            ("Turborepo", turbo),
            Target::AtMost(0.5),
        )
    };
    Ok(vec![
        beside_turbo("five steps that hit", each),
        beside_turbo("one step that hits", whole),
        Row::time(
            &work("five steps that miss"),
            missed,
            ("the bare build", bare),
            Target::AtMost(1.1),
        ),
    ])
}

/// The workspace, with Turborepo's settings, and a `build` script at the top that builds every package.
pub fn lay_out(root: &Path) -> Result<()> {
    typescript::checkout(root)?;
    let tasks =
        json!({"tasks": {"build": {"dependsOn": ["^build"], "outputs": ["lib/**", "dist/**"]}}});
    fs::write(root.join("turbo.json"), tasks.to_string())?;
    fs::write(root.join(".gitignore"), "node_modules\nlib\ndist\n.turbo\n")?;
    fs::write(root.join(".npmrc"), "update-notifier=false\n")?;
    let manifest = root.join("package.json");
    let mut package: Value = serde_json::from_slice(&fs::read(&manifest)?)?;
    package["scripts"] = json!({"build": "npm run build --workspaces"});
    Ok(fs::write(manifest, format!("{package:#}\n"))?)
}

/// Removes every output, and then gives the time that `build` reports for making them again.
fn time_build(root: &Path, build: impl FnOnce() -> Result<Duration>) -> Result<Duration> {
    for package in typescript::packages() {
        for output in typescript::build_of(&package).1 {
            measure::discard(&root.join(&package).join(output))?;
        }
    }
    let time = build()?;
    ensure!(
        root.join(typescript::PAGE).exists(),
        "the build made no page"
    );
    Ok(time)
}
