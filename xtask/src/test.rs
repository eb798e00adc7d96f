//! `cargo xtask test`: everything that CI checks, the quickest checks first.

use anyhow::Result;

use crate::process::Run;
use crate::setup::{self, programs, wasm};
use crate::{browser, cargo};

pub fn run(filter: Option<&str>) -> Result<()> {
    let wasm_rustc = setup::run()?;
    let path = programs::search_path()?;
    let cargo = |arguments: &[&str]| {
        let mut command = cargo::command(arguments);
        command.env("PATH", &path);
        command
    };

    cargo(&["fmt", "--all", "--check"]).run_aloud()?;
    cargo(&["clippy", "--workspace", "--all-targets", "--", "-Dwarnings"]).run_aloud()?;
    // The library as a caller gets it, without the feature that the command turns on.
    cargo(&["clippy", "--package=autocache", "--", "-Dwarnings"]).run_aloud()?;
    cargo(&[
        "build",
        "--package=autocache-core",
        "--target",
        wasm::TARGET,
    ])
    .env("RUSTC", wasm_rustc)
    .run_aloud()?;
    // The end-to-end tests run the workspace's programs, which `cargo test` does not build for
    // them. With `--tests`, dependencies get the features they have under `cargo test`, and so
    // are compiled once.
    cargo(&["build", "--workspace", "--bins", "--examples", "--tests"]).run_aloud()?;
    // A filter before the `--` would leave out the doctests.
    cargo(&["test", "--workspace", "--no-fail-fast", "--"])
        .args(filter)
        .run_aloud()?;
    browser::test(filter)
}
