//! `cargo xtask test`: everything that CI checks.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread::available_parallelism;

use anyhow::Result;
use xtask::guests::workspace;

use crate::process::Run;
use crate::setup::{self, programs};
use crate::{browser, cargo, release};

pub fn run(filter: Option<&str>) -> Result<()> {
    setup::run()?;
    cargo(&["fmt", "--all", "--check"])?.run_aloud()?;
    // Advisories are left out: they need the network, and change with no change here.
    cargo(&["deny", "check", "licenses", "bans", "sources"])?.run_aloud()?;
    // Many tests wait for files to age or servers to start, so one more than the cores keeps those busy.
    let threads = format!("--test-threads={}", available_parallelism()?.get() + 1);
    // This lints the workspace too, and builds the core for WebAssembly as part of the component.
    let mut tests = built_tests(&["--no-fail-fast", "--", &threads])?;
    // The library as a caller gets it, without the feature that the command turns on.
    cargo(&["clippy", "--package=autocache-lib", "--", "-Dwarnings"])?.run_aloud()?;
    check_oldest_rusqlite()?;
    lint_fuzz_targets()?;
    // Building from the archives would compile wasmtime a second time.
    release::package(&["package", "--no-metadata", "--no-verify"])?;
    // A filter before the `--` would leave out the doctests.
    tests.args(filter).run_aloud()?;
    browser::test(filter)
}

/// A project that has its own rusqlite decides which version the library gets.
fn check_oldest_rusqlite() -> Result<()> {
    let folder = cargo::target_folder()?.join("oldest-rusqlite");
    let manifest = format!(
        "[package]\nname = 'caller'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
         [dependencies]\nautocache-lib.path = {:?}\nrusqlite = '0.29'\n",
        workspace().join("host-native")
    );
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("lib.rs"), "")?;
    cargo(&["check", "--quiet"])?
        .current_dir(&folder)
        .run_aloud()
}

/// They are a workspace of their own, which takes this one's versions and its target folder.
fn lint_fuzz_targets() -> Result<()> {
    let folder = workspace().join("tests/fuzz");
    fs::copy(workspace().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    cargo(&["fmt", "--check"])?
        .current_dir(&folder)
        .run_aloud()?;
    cargo(&["clippy", "--no-default-features", "--target-dir"])?
        .arg(cargo::target_folder()?)
        .args(["--", "-Dwarnings"])
        .current_dir(&folder)
        .run_aloud()
}

/// Builds and lints the workspace, and returns `cargo test` for it.
pub fn built_tests(arguments: &[&str]) -> Result<Command> {
    // The end-to-end tests run the workspace's programs, which `cargo test` does not build for
    // them. With `--tests`, dependencies get the features they have under `cargo test`, and so
    // are compiled once.
    let targets = ["--lib", "--bins", "--examples", "--tests"];
    linting("build")?.args(targets).run_aloud()?;
    let mut tests = linting("test")?;
    tests.args(arguments);
    Ok(tests)
}

/// A cargo command that compiles the workspace's own crates with clippy, warnings denied.
///
/// `cargo clippy` sets the same two variables, but it runs `cargo check`. That shares little with
/// a build, so it would go through every dependency a second time.
fn linting(subcommand: &str) -> Result<Command> {
    let clippy = Path::new(env!("CARGO")).with_file_name("clippy-driver");
    let mut command = cargo(&[subcommand, "--workspace"])?;
    command
        .env("RUSTC_WORKSPACE_WRAPPER", clippy)
        .env("CLIPPY_ARGS", "-Dwarnings");
    Ok(command)
}

/// Cargo, with whatever `setup` installed on its PATH.
fn cargo(arguments: &[&str]) -> Result<Command> {
    let mut command = cargo::command(arguments);
    command.env("PATH", programs::search_path()?);
    Ok(command)
}
