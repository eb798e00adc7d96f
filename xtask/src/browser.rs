//! The npm package in `host-wasi/browser`: building it, and its part of `cargo xtask test`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use autocache_core::base::{Cause, Reason};
use serde_json::{Value, json};
use xtask::{cargo, dist, guests};

use crate::process::Run;
use crate::setup::programs::{self, CHROMIUM, FIREFOX, NPM};
use crate::setup::targets::WASM;

pub fn folder() -> PathBuf {
    guests::workspace().join("host-wasi/browser")
}

/// Builds the core component and returns its path.
pub fn component() -> Result<PathBuf> {
    WASM.provide()?;
    guests::core_component()
}

/// The reasons that the package names without asking the component, which may have failed to load.
/// In a message, `{}` marks where the package puts a detail, such as an error.
pub fn reasons() -> Value {
    let template = |reason: Reason| json!({ "kind": reason.kind, "message": reason.message });
    json!({
        "cacheTrouble": template(Cause::CacheTrouble.reason().because("{}")),
        "failed": template(Cause::Failed.about("{}")),
        "interrupted": template(Cause::Interrupted.reason()),
        "namesChanged": template(Cause::NamesChanged.about("{}")),
        "remoteExpired": template(Cause::RemoteExpired.reason()),
        "remoteUnavailable": template(Cause::RemoteUnavailable.reason().because("{}")),
        "tooLarge": template(Cause::TooLarge.reason()),
    })
}

/// Builds the programs with which the playground's build compiles its sample. The tests' build makes the same ones.
pub fn build_programs() -> Result<()> {
    WASM.provide()?;
    let packages = dist::PROGRAMS.map(|(package, _)| format!("--package={package}"));
    cargo::command(&["build"]).args(packages).run_aloud()
}

/// Builds the package around the current core, and the playground around the package. See [`build_programs`].
pub fn build() -> Result<()> {
    install()?;
    script("build")?
        .env("AUTOCACHE_COMPONENT", component()?)
        .env("AUTOCACHE_REASONS", reasons().to_string())
        .run_aloud()?;
    eprintln!("xtask: building the sample; the first time, compiling clang takes some minutes");
    script("playground")?.run_aloud()
}

/// Checks formatting, lints and types, then runs the tests whose names hold `filter`.
pub fn test(filter: Option<&str>) -> Result<()> {
    build()?;
    script("lint")?.run_aloud()?;
    let mut tests = in_browsers("test")?;
    if let Some(filter) = filter {
        tests.args(["--", "--pass-with-no-tests", "--grep", filter]);
    }
    tests.run_aloud()
}

/// One of the package's scripts that drives a browser.
pub fn in_browsers(name: &str) -> Result<Command> {
    let mut command = script(name)?;
    command.env("AUTOCACHE_CHROMIUM", CHROMIUM.provide()?);
    command.env("AUTOCACHE_FIREFOX", FIREFOX.provide()?);
    command.env("AUTOCACHE_PROBE", guests::probe()?);
    Ok(command)
}

/// `program`, in the package's folder, with our own programs and whatever `setup` installed on its PATH.
pub fn command(program: &Path) -> Result<Command> {
    let (built, others) = (
        cargo::target_folder()?.join("debug"),
        programs::search_path()?,
    );
    let path = env::join_paths([built].into_iter().chain(env::split_paths(&others)))?;
    let mut command = Command::new(program);
    command.current_dir(folder()).env("PATH", path);
    Ok(command)
}

fn script(name: &str) -> Result<Command> {
    let mut command = command(&NPM.provide()?)?;
    command.args(["run", "--silent", name]);
    Ok(command)
}

/// `npm ci` reinstalls everything, so it is run only when the lock file has changed.
fn install() -> Result<()> {
    let lock = fs::read(folder().join("package-lock.json")).context("cannot read npm's lock")?;
    let installed = folder().join("node_modules/.installed-lock");
    if !fs::read(&installed).is_ok_and(|installed| installed == lock) {
        command(&NPM.provide()?)?
            .args(["ci", "--include=dev", "--no-audit", "--no-fund"])
            .run_aloud()?;
        fs::write(installed, lock)?;
    }
    Ok(())
}
