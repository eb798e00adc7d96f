//! `cargo xtask systems`: builds for other systems, and runs their tests in emulators.

mod aarch64;
mod check;
mod windows;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::cargo;
use crate::process::Run;
use crate::setup::targets;

pub fn run(words: &[&str]) -> Result<()> {
    targets::WASM.provide()?;
    match words {
        [] => ["macos", "windows", "aarch64"]
            .iter()
            .try_for_each(|system| run(&[system])),
        ["macos"] => check::run().and_then(|()| check::plugin_host_for_macos()),
        ["windows", filters @ ..] => windows::run(filters),
        ["aarch64", filters @ ..] => aarch64::run(filters),
        [other, ..] => bail!("expected `macos`, `windows` or `aarch64`, and found `{other}`"),
    }
}

/// Where these builds and their emulators keep their files.
fn folder() -> Result<PathBuf> {
    Ok(cargo::target_folder()?.join("systems"))
}

/// A test program, and the folder of its package.
struct Tests {
    program: PathBuf,
    package: PathBuf,
}

/// Builds the programs and the tests of `packages` for `target`. `gcc` compiles C for it, and links.
fn build(target: &str, gcc: &Path, packages: &[&str]) -> Result<Vec<Tests>> {
    let mut cargo: Command = targets::cargo_build_for(target)?;
    let messages = cargo
        .args([
            "--bins",
            "--tests",
            "--message-format=json-render-diagnostics",
        ])
        .args(packages.iter().map(|name| format!("--package={name}")))
        .arg(format!("--config=target.{target}.linker={gcc:?}"))
        .arg("--target-dir")
        .arg(folder()?)
        .env(format!("CC_{}", target.replace('-', "_")), gcc)
        .env("CARGO_INCREMENTAL", "0")
        .stderr(Stdio::inherit())
        .read()?;
    let tests = |message: Value| {
        (message["profile"]["test"] == true).then_some(())?;
        Some(Tests {
            program: message["executable"].as_str()?.into(),
            package: Path::new(message["manifest_path"].as_str()?)
                .parent()?
                .into(),
        })
    };
    let messages = messages
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    Ok(messages.filter_map(tests).collect())
}
