//! Cargo, run on this workspace.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::guests::workspace;
use crate::process::Run;

/// The cargo that built this program, in the workspace's folder.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(workspace()).args(arguments);
    // Cargo sets these for a program that it runs. `ring`'s build script watches them, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// What `cargo metadata` says, given these options.
pub fn metadata(options: &[&str]) -> Result<Value> {
    let text = command(&["metadata", "--format-version=1"])
        .args(options)
        .read()?;
    Ok(serde_json::from_str(&text)?)
}

/// Where cargo builds.
pub fn target_folder() -> Result<PathBuf> {
    let metadata = metadata(&["--no-deps"])?;
    let folder = metadata["target_directory"].as_str();
    Ok(folder.context("cargo named no target folder")?.into())
}

/// Builds one program of a package for release, and returns where cargo put it.
pub fn build_release(package: &str, program: &str) -> Result<PathBuf> {
    command(&["build", "--release", "--package", package, "--bin", program])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .read()?
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo did not say where it put {program}"))
}
