//! `cargo xtask setup`: installs what the tests need, and only what is missing.

pub mod conda;
pub mod programs;
pub mod servers;
pub mod targets;

use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo;
use crate::process::Run;

pub fn run() -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cargo::command(&[subcommand, "--version"]).read().is_err() {
            Command::new("rustup")
                .args(["component", "add", component])
                .run_aloud()
                .with_context(|| format!("this Rust toolchain lacks {component}"))?;
        }
    }
    programs::provide_all(programs::FOR_TESTS)?;
    servers::provide()?;
    targets::WASM.provide().map(drop)
}
