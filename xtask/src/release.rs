//! The tasks that make a release: `dist`, `try-install`, `package`, `snapshots` and `fixture`.

use std::fs;

use anyhow::Result;
use xtask::{dist, guests};

use crate::process::Run;
use crate::scratch::Scratch;
use crate::setup::targets::WASM;
use crate::{browser, cargo, setup, test};

/// With this variable set, the tests that make a fixture also keep it.
const FIXTURE_UPDATE: &str = "FIXTURE_UPDATE";

/// Builds the programs as `bench` does, packs them, and tries the archive.
pub fn dist() -> Result<()> {
    WASM.provide()?;
    let programs = dist::PROGRAMS.map(|(package, program)| cargo::build_release(package, program));
    let programs = programs.into_iter().collect::<Result<Vec<_>>>()?;
    let archive = dist::pack(&programs, &cargo::target_folder()?.join("dist"))?;
    dist::try_out(&archive)?;
    println!("{}", archive.display());
    Ok(())
}

/// Installs the programs as a user without a checkout would, and tries them.
pub fn try_install() -> Result<()> {
    WASM.provide()?;
    let scratch = Scratch::new()?;
    cargo::command(&["install", "--locked", "--git"])
        .arg(format!("file://{}", guests::workspace().display()))
        .args(dist::PROGRAMS.map(|(package, _)| package))
        // In the checkout's target folder, cargo would install the checkout's own release build and compile nothing.
        .args(["--root", "installed", "--target-dir", "target"])
        .current_dir(scratch.path(""))
        .run_aloud()?;
    dist::try_programs(&scratch.path("installed/bin"))
}

/// Makes the archive of every crate that can be published, that of `autocache-wasi` with its
/// component built. `words` are cargo's subcommand and its options.
pub fn package(words: &[&str]) -> Result<()> {
    WASM.provide()?;
    let packaged = guests::workspace().join("host-wasi/packaged");
    if packaged.exists() {
        fs::remove_dir_all(&packaged)?;
    }
    fs::create_dir_all(packaged.join("wit"))?;
    fs::copy(guests::core_component()?, packaged.join("core.wasm"))?;
    for entry in fs::read_dir(guests::workspace().join("wit"))? {
        let entry = entry?;
        fs::copy(entry.path(), packaged.join("wit").join(entry.file_name()))?;
    }
    let programs = dist::PROGRAMS.map(|(package, _)| package);
    let crates = ["autocache-core", "autocache-lib"]
        .into_iter()
        .chain(programs);
    // Git ignores `packaged`, so cargo takes it for an uncommitted change.
    cargo::command(words)
        .arg("--allow-dirty")
        .args(crates.map(|name| format!("--package={name}")))
        .run_aloud()
}

pub fn snapshots() -> Result<()> {
    rewrite("release::interface::", "INSTA_UPDATE")
}

pub fn fixture() -> Result<()> {
    rewrite("would_do_as_a_fixture", FIXTURE_UPDATE)?;
    browser::build()?;
    browser::in_browsers("fixture")?
        .env(FIXTURE_UPDATE, "always")
        .run_aloud()
}

/// Runs some tests with the variable that has them write what they would otherwise only check.
fn rewrite(tests: &str, variable: &str) -> Result<()> {
    setup::run()?;
    test::built_tests(&["--test=suite", "--", tests])?
        .env(variable, "always")
        .run_aloud()
}
