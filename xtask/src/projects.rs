//! Real projects to build: C projects that crates on crates.io hold unmodified, and a Rust program with common dependencies.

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

const RUST_MANIFEST: &str = "\
[workspace]
[package]
name = 'app'
version = '1.0.0'
edition = '2024'
[dependencies]
anyhow = '1'
blake3 = '1'
clap = { version = '4', features = ['derive'] }
regex = '1'
rusqlite = { version = '0.44', default-features = false, features = ['bundled'] }
serde = { version = '1', features = ['derive'] }
serde_json = '1'
thiserror = '2'
";

const RUST_PROGRAM: &str = r#"use clap::Parser;

#[derive(Parser, serde::Serialize)]
struct Arguments {
    #[arg(default_value = "word")]
    name: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the name is not a word")]
struct NotAWord;

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    anyhow::ensure!(regex::Regex::new(r"^\w+$")?.is_match(&arguments.name), NotAWord);
    let database = rusqlite::Connection::open_in_memory()?;
    let sum: i64 = database.query_row("select 1 + 1", [], |row| row.get(0))?;
    let json = serde_json::to_string(&arguments)?;
    println!("{json} {sum} {}", blake3::hash(json.as_bytes()));
    Ok(())
}
"#;

/// Writes a program that uses serde, clap, regex and a bundled SQLite, and downloads those. The versions that this workspace has too
/// are taken from its lock file.
pub fn write_rust_project(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("Cargo.toml"), RUST_MANIFEST)?;
    fs::write(folder.join("src/main.rs"), RUST_PROGRAM)?;
    fs::copy(
        guests::workspace().join("Cargo.lock"),
        folder.join("Cargo.lock"),
    )?;
    cargo::command(&["fetch", "--quiet", "--target=host-tuple"])
        .current_dir(folder)
        .run()
}
