//! Wheels from PyPI, unpacked unmodified the first time that they are asked for.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::guests;
use crate::process::Run;

/// The folder that holds the files of a package, without its dependencies.
pub fn unpacked(package: &str, version: &str) -> Result<PathBuf> {
    let all = guests::folder().join("pypi");
    let folder = all.join(format!("{package}-{version}"));
    if !folder.exists() {
        fs::create_dir_all(&all)?;
        let scratch = tempfile::tempdir_in(&all)?;
        Command::new("pip3")
            .args([
                "install",
                "--quiet",
                "--no-deps",
                "--only-binary=:all:",
                "--target",
            ])
            .arg(scratch.path())
            .arg(format!("{package}=={version}"))
            .run()?;
        fs::rename(scratch.keep(), &folder)?;
    }
    Ok(folder.canonicalize()?)
}
