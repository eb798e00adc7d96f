//! Real C projects to build, which crates on crates.io hold unmodified.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::Run;
use crate::{cargo, guests};

/// A crate, its version, and the folder in it that holds the project.
pub struct Project(&'static str, &'static str, &'static str);

/// Autoconf and libtool. Its `configure` builds in a folder that is named after the machine.
pub const LIBFFI: Project = Project("libffi-sys", "4.2.5", "libffi");
/// CMake, whose project is in `build/cmake`.
pub const ZSTD: Project = Project("zstd-sys", "2.2.1", "zstd");

/// libffi's manual needs makeinfo, and its crate does not hold it ready-made.
pub const LIBFFI_CONFIGURE: [&str; 2] = ["./configure", "--disable-docs"];

impl Project {
    /// Puts a fresh copy at `folder`. Its files have the time of the copy, as in a new clone.
    pub fn checkout(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let source = self.fetch()?.join(self.2).join(".");
        Command::new("cp").arg("-r").arg(source).arg(folder).run()?;
        if folder.join("configure").exists() {
            Command::new("chmod")
                .arg("+x")
                .arg(folder.join("configure"))
                .run()?;
        }
        Ok(())
    }

    /// Has cargo download the crate, without building it.
    fn fetch(&self) -> Result<std::path::PathBuf> {
        let Self(name, version, _) = self;
        let folder = guests::folder().join("projects").join(name);
        fs::create_dir_all(&folder)?;
        let lock = fs::File::create(folder.join("lock"))?;
        lock.lock()?;
        let manifest = format!(
            "[workspace]\n[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'lock'\n\
             [dependencies]\n{name} = {{ version = '={version}', default-features = false }}\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        let text = cargo::command(&[
            "metadata",
            "--format-version=1",
            "--filter-platform=host-tuple",
        ])
        .current_dir(folder)
        .read()?;
        let metadata: Value = serde_json::from_str(&text)?;
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let package = packages.find(|package| package["name"] == *name);
        let path =
            package.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
        Ok(path
            .with_context(|| format!("cargo did not fetch {name}"))?
            .into())
    }
}
