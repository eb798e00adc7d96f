//! Packages from conda-forge, through `micromamba`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;

/// Written last, so that an interrupted installation is never taken for a whole one.
const RECEIPT: &str = "installed-by-xtask";

pub fn is_available() -> bool {
    which::which("micromamba").is_ok()
}

/// Whether `prefix` holds a finished installation of exactly these packages.
pub fn is_installed(prefix: &Path, packages: &[&str]) -> bool {
    fs::read_to_string(prefix.join(RECEIPT)).is_ok_and(|receipt| receipt == packages.join("\n"))
}

/// Makes `prefix` an environment of these packages, in place of whatever was there.
pub fn install(prefix: &Path, packages: &[&str]) -> Result<()> {
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    Command::new("micromamba")
        .args(["create", "--yes", "--quiet", "--override-channels"])
        .args(["--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(packages)
        .run_aloud()?;
    Ok(fs::write(prefix.join(RECEIPT), packages.join("\n"))?)
}
