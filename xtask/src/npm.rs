//! Packages from npm, installed unmodified the first time that they are asked for.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::guests;

/// The `node_modules` folder that holds `packages`. `name` tells it from those of other sets.
pub fn installed(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = guests::folder().join("npm").join(name);
    fs::create_dir_all(&prefix)?;
    let prefix = prefix.canonicalize()?;
    let lock = fs::File::create(prefix.join("lock"))?;
    lock.lock()?;
    let (stamp, wanted) = (prefix.join("installed"), packages.join(" "));
    if !fs::read_to_string(&stamp).is_ok_and(|found| found == wanted) {
        let npm = Command::new("npm")
            .args([
                "install",
                "--no-audit",
                "--no-fund",
                "--ignore-scripts",
                "--prefix",
            ])
            .arg(&prefix)
            .args(packages)
            .stdin(Stdio::null())
            .output()
            .context("cannot start npm; `cargo xtask setup` installs it")?;
        ensure!(
            npm.status.success(),
            "npm failed:\n{}",
            String::from_utf8_lossy(&npm.stderr)
        );
        fs::write(stamp, wanted)?;
    }
    Ok(prefix.join("node_modules"))
}
