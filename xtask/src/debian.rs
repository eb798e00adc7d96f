//! Real projects from Debian's source packages, downloaded the first time that they are asked for.
//!
//! The version is the one that this machine's apt sources offer. apt works with lists of its own here, so it needs no privileges and
//! changes nothing on the system.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::guests::tools_folder;
use crate::process::Run;

/// The name of a source package.
pub struct Source(&'static str);

/// Kbuild, with many small compiles.
pub const BUSYBOX: Source = Source("busybox");
/// CMake.
pub const CJSON: Source = Source("cjson");
/// Meson.
pub const XKBCOMMON: Source = Source("libxkbcommon");
/// A Makefile that runs `cc -MM` over every source.
pub const REDIS: Source = Source("redis");
/// Autoconf, with gnulib's tests.
pub const TAR: Source = Source("tar");

impl Source {
    /// Puts a copy of the authors' release at `folder`, without Debian's patches.
    pub fn checkout(&self, folder: &Path) -> Result<()> {
        let source = self.fetch()?.join(".");
        Command::new("cp").arg("-a").arg(source).arg(folder).run()
    }

    fn fetch(&self) -> Result<PathBuf> {
        let all = tools_folder()?.join("sources");
        fs::create_dir_all(&all)?;
        let lock = fs::File::create(all.join("lock"))?;
        lock.lock()?;
        let folder = all.join(self.0);
        if !folder.exists() {
            let scratch = tempfile::tempdir_in(&all)?;
            let archive = self
                .download(scratch.path())
                .with_context(|| format!("cannot get Debian's source package {}", self.0))?;
            let unpacked = scratch.path().join("unpacked");
            fs::create_dir(&unpacked)?;
            Command::new("tar")
                .args(["--extract", "--no-same-owner", "--strip-components=1"])
                .arg("--file")
                .arg(archive)
                .current_dir(&unpacked)
                .run()?;
            fs::rename(unpacked, &folder)?;
        }
        Ok(folder)
    }

    /// Downloads the package into the empty `folder`, and returns the authors' archive.
    fn download(&self, folder: &Path) -> Result<PathBuf> {
        fs::create_dir_all(folder.join("lists/partial"))?;
        copy_apt_sources(&folder.join("parts"))?;
        let apt_get = |arguments: &[&str]| {
            let mut command = Command::new("apt-get");
            for (option, name) in [
                ("Dir::Etc::SourceList", "parts/sources.list.absent"),
                ("Dir::Etc::SourceParts", "parts"),
                ("Dir::State::Lists", "lists"),
                ("Dir::Cache", ""),
            ] {
                let setting = format!("{option}={}", folder.join(name).display());
                command.args(["-o", &setting]);
            }
            command.args(arguments).current_dir(folder).read()
        };
        // One unreachable source fails the update, and need not be the one that has the package.
        if let Err(error) = apt_get(&["update"]) {
            eprintln!("xtask: warning: {error:#}");
        }
        apt_get(&["source", "--download-only", "--only-source", self.0])?;
        let mut files = fs::read_dir(folder)?.flatten();
        let archive = files.find(|file| {
            let name = file.file_name().to_string_lossy().into_owned();
            name.contains(".orig.tar.") && !name.ends_with(".asc")
        });
        Ok(archive.context("it has no original archive")?.path())
    }
}

/// Copies this machine's apt sources into `folder`, changed to offer source packages.
fn copy_apt_sources(folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    let parts = fs::read_dir("/etc/apt/sources.list.d").into_iter();
    let parts = parts.flatten().flatten().map(|part| part.path());
    for file in parts.chain(["/etc/apt/sources.list".into()]) {
        if let (Some(name), Ok(text)) = (file.file_name(), fs::read_to_string(&file)) {
            let lines = text.lines().map(|line| match line.strip_prefix("deb ") {
                Some(rest) => format!("deb-src {rest}\n"),
                None if line.starts_with("Types:") => "Types: deb-src\n".to_owned(),
                None => format!("{line}\n"),
            });
            fs::write(folder.join(name), String::from_iter(lines))?;
        }
    }
    Ok(())
}
