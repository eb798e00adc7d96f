//! The programs that AutoCache is measured against, each installed when first asked for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xtask::guests::tools_folder;

use crate::process::Run;
use crate::scratch::Scratch;
use crate::setup::conda;
use crate::setup::programs::{self, Program};

pub const B3SUM: Program = Program::new("b3sum", "b3sum").crate_name("b3sum");
pub const CC: Program = Program::new("cc", "gcc");
pub const GIT: Program = Program::new("git", "git").conda("git");
const CCACHE: Program = Program::new("ccache", "ccache");
const NPM: Program = Program::new("npm", "npm").conda("nodejs");

/// Remembers the version of each program that a run has used.
#[derive(Default)]
pub struct Peers {
    versions: RefCell<BTreeMap<String, String>>,
}

impl Peers {
    pub fn program(&self, program: Program) -> Result<PathBuf> {
        self.note_version(program.provide()?)
    }

    /// conda-forge's ccache where it can be had: a distribution's is often years older.
    pub fn ccache(&self) -> Result<PathBuf> {
        let prefix = tools_folder()?.join("peers/ccache");
        if !conda::is_installed(&prefix, &["ccache"]) {
            if !conda::is_available() {
                return self.program(CCACHE);
            }
            conda::install(&prefix, &["ccache"])?;
        }
        self.note_version(prefix.join("bin/ccache"))
    }

    /// Turborepo's own executable. The `turbo` that npm puts on the PATH starts Node first, which
    /// would count against it.
    pub fn turbo(&self) -> Result<PathBuf> {
        // Turborepo runs a task through npm, so it is needed after the installation too.
        let npm = NPM.provide()?;
        let prefix = tools_folder()?.join("peers/turbo");
        if turbo_in(&prefix).is_none() {
            fs::create_dir_all(&prefix)?;
            Command::new(npm)
                .args(["install", "--no-audit", "--no-fund", "turbo@2", "--prefix"])
                .arg(&prefix)
                .env("PATH", programs::search_path()?)
                .run_aloud()?;
        }
        self.note_version(turbo_in(&prefix).context("npm installed no turbo for this platform")?)
    }

    /// Makes `folder` a git repository with all its files committed, as Turborepo expects.
    pub fn commit_all(&self, scratch: &Scratch, folder: &Path) -> Result<()> {
        fs::write(scratch.path("gitconfig"), GIT_SETTINGS)?;
        for arguments in [
            &["init"][..],
            &["add", "."],
            &["commit", "--quiet", "--message=Tree"],
        ] {
            self.git(scratch, folder, arguments)?;
        }
        Ok(())
    }

    /// Runs git in `folder`, and returns what it printed.
    pub fn git(&self, scratch: &Scratch, folder: &Path, arguments: &[&str]) -> Result<String> {
        offline(scratch, &self.program(GIT)?, folder)?
            .args(arguments)
            .read()
    }

    pub fn versions(&self) -> Option<String> {
        let versions: Vec<_> = self.versions.borrow().values().cloned().collect();
        (!versions.is_empty()).then(|| versions.join("; "))
    }

    pub fn note_version(&self, program: PathBuf) -> Result<PathBuf> {
        let name = program.file_stem().unwrap_or_default().to_string_lossy();
        let printed = Command::new(&program)
            .arg("--version")
            .envs(TURBO_OFFLINE)
            .read()?;
        let line = printed.lines().next().unwrap_or_default();
        let version = if line.starts_with(|first: char| first.is_ascii_digit()) {
            format!("{name} {line}")
        } else {
            line.to_owned()
        };
        self.versions
            .borrow_mut()
            .insert(name.into_owned(), version);
        Ok(program)
    }
}

/// git or Turborepo in `folder`, with none of the user's settings.
pub fn offline(scratch: &Scratch, program: &Path, folder: &Path) -> Result<Command> {
    let mut command = scratch.command(program, folder);
    command
        .env("PATH", programs::search_path()?)
        .env("GIT_CONFIG_GLOBAL", scratch.path("gitconfig"))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .envs(TURBO_OFFLINE);
    Ok(command)
}

/// Without these, committing 10,000 files starts a repack that runs on in the background.
const GIT_SETTINGS: &str = "\
[gc]\nauto = 0
[maintenance]\nauto = false
[user]\nname = bench\nemail = bench@example.invalid
";

/// Keeps Turborepo off the network.
pub const TURBO_OFFLINE: [(&str, &str); 2] = [
    ("TURBO_TELEMETRY_DISABLED", "1"),
    ("TURBO_NO_UPDATE_NOTIFIER", "1"),
];

/// npm installs one package under `@turbo`: the one for this platform.
fn turbo_in(prefix: &Path) -> Option<PathBuf> {
    fs::read_dir(prefix.join("node_modules/@turbo"))
        .ok()?
        .flatten()
        .find_map(|package| which::which(package.path().join("bin/turbo")).ok())
}
