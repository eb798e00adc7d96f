//! Rust's standard libraries for other targets than this machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xtask::guests::tools_folder;

use super::conda;
use crate::cargo;
use crate::process::Run;

/// The build script of `autocache-wasi` looks in this folder too.
pub const WASM: Targets = Targets {
    folder: "rust-wasm32",
    names: &["wasm32-unknown-unknown"],
};

pub const OTHER_SYSTEMS: Targets = Targets {
    folder: "rust-other-systems",
    names: &["x86_64-pc-windows-msvc", "aarch64-apple-darwin"],
};

/// A standard library works only with the compiler that built it, so the two come together.
const CONDA_RUST: &str = "1.96.0";

/// Targets that one compiler serves.
pub struct Targets {
    folder: &'static str,
    pub names: &'static [&'static str],
}

impl Targets {
    /// Returns a `rustc` that has the libraries: the toolchain's own if it does, else
    /// conda-forge's, else the toolchain's own once rustup has added them to it.
    pub fn provide(&self) -> Result<PathBuf> {
        let own = std::env::var_os("RUSTC").map_or_else(|| "rustc".into(), PathBuf::from);
        let has_library = |target: &&str| {
            let folder = Command::new(&own)
                .args(["--print", "target-libdir", "--target", target])
                .read();
            folder.is_ok_and(|folder| Path::new(folder.trim_end()).is_dir())
        };
        if self.names.iter().all(has_library) {
            return Ok(own);
        }

        let libraries = self.names.iter().map(|name| format!("rust-std-{name}"));
        let packages = ["rust".into()].into_iter().chain(libraries);
        let packages: Vec<_> = packages
            .map(|name| format!("{name}={CONDA_RUST}"))
            .collect();
        let packages: Vec<_> = packages.iter().map(String::as_str).collect();
        let prefix = tools_folder()?.join(self.folder);
        if !conda::is_installed(&prefix, &packages) {
            if !conda::is_available() {
                add_with_rustup(self.names)?;
                return Ok(own);
            }
            conda::install(&prefix, &packages)?;
        }
        Ok(prefix.join("bin/rustc"))
    }

    /// The options that make cargo build for them.
    pub fn options(&self) -> impl Iterator<Item = String> {
        self.names.iter().map(|name| format!("--target={name}"))
    }
}

/// `cargo build` for a target whose standard library conda-forge lacks, and which is therefore built from its source.
/// Without conda-forge, rustup supplies it.
pub fn cargo_build_for(target: &str) -> Result<Command> {
    let mut cargo = cargo::command(&["build", "--target", target]);
    if !conda::is_available() {
        add_with_rustup(&[target])?;
        return Ok(cargo);
    }
    let packages = ["rust", "rust-src"].map(|name| format!("{name}={CONDA_RUST}"));
    let packages = packages.each_ref().map(String::as_str);
    let prefix = tools_folder()?.join("rust-source");
    if !conda::is_installed(&prefix, &packages) {
        conda::install(&prefix, &packages)?;
    }
    cargo
        .arg("-Zbuild-std=std,panic_unwind")
        .env("RUSTC", prefix.join("bin/rustc"))
        .env("RUSTC_BOOTSTRAP", "1");
    Ok(cargo)
}

fn add_with_rustup(targets: &[&str]) -> Result<()> {
    let added = Command::new("rustup")
        .args(["target", "add"])
        .args(targets)
        .run_aloud();
    added.with_context(|| {
        format!(
            "install Rust's standard library for {}",
            targets.join(" and ")
        )
    })
}
