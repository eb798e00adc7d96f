//! The standard library for WebAssembly.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::conda;
use crate::process::Run;

pub const TARGET: &str = "wasm32-unknown-unknown";

/// A standard library works only with the compiler that built it, so the two come together.
const CONDA_PACKAGES: &[&str] = &["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"];

/// Returns a `rustc` that has the library: the toolchain's own if it does, else conda-forge's,
/// else the toolchain's own once rustup has added the library to it.
pub fn provide() -> Result<PathBuf> {
    let own = std::env::var_os("RUSTC").map_or_else(|| "rustc".into(), PathBuf::from);
    let library = Command::new(&own)
        .args(["--print", "target-libdir", "--target", TARGET])
        .read()?;
    if Path::new(library.trim_end()).is_dir() {
        return Ok(own);
    }

    let prefix = super::folder()?.join("rust-wasm32");
    if !conda::is_installed(&prefix, CONDA_PACKAGES) {
        if !conda::is_available() {
            Command::new("rustup")
                .args(["target", "add", TARGET])
                .run_aloud()
                .with_context(|| format!("install Rust's standard library for {TARGET}"))?;
            return Ok(own);
        }
        conda::install(&prefix, CONDA_PACKAGES)?;
    }
    Ok(prefix.join("bin/rustc"))
}
