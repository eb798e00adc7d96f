//! Tries the installed programs outside the checkout, as a user would. It is written to work on every system.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::EXTENSION;
use crate::guests;
use crate::process::Run;
use crate::scratch::Scratch;

/// A command that has to miss, and then hit once its files are removed.
struct Trial {
    arguments: &'static str,
    steps: u64,
    /// What it makes. The last is a file, whose bytes are compared.
    made: &'static [&'static str],
}

const fn trial(arguments: &'static str, steps: u64, made: &'static [&'static str]) -> Trial {
    Trial {
        arguments,
        steps,
        made,
    }
}

const STEPS: [Trial; 3] = [
    trial("run --in a.c --out copy.c -- cp a.c copy.c", 1, &["copy.c"]),
    trial("cc gcc -c a.c -o a.o", 1, &["a.o"]),
    trial(
        "plugin --out site markdown.wasm -- pages site",
        1,
        &["site/a.html"],
    ),
];
const MAKE: Trial = trial("make program", 2, &["main.o", "program"]);
const CARGO: Trial = trial("cargo build --offline", 3, &["target", "target/debug/app"]);

const FILES: [(&str, &str); 7] = [
    ("a.c", "int answer = 42;\n"),
    ("pages/a.md", "# Answer\n"),
    ("main.c", "int main(void) { return 0; }\n"),
    ("Makefile", "CC = gcc\nprogram: main.o\n\t$(CC) -o $@ $^\n"),
    (
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n",
    ),
    ("build.rs", "fn main() {}\n"),
    ("src/main.rs", "fn main() {}\n"),
];

/// Unpacks the archive, and tries its programs.
pub fn try_out(archive: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    Command::new("tar")
        .args(["-xzf", "-"])
        .stdin(fs::File::open(archive)?)
        .current_dir(scratch.path(""))
        .run()?;
    let name = archive.file_name().context("no archive")?.to_string_lossy();
    try_programs(&scratch.path(name.trim_end_matches(EXTENSION)).join("bin"))
}

/// Fails unless `run`, `cc`, `plugin` and, on Linux, whole builds each miss and then hit, and `autocache-remote` answers.
pub fn try_programs(bin: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let project = scratch.root("project")?;
    for folder in ["pages", "src"] {
        fs::create_dir(project.join(folder))?;
    }
    for (name, text) in FILES {
        fs::write(project.join(name), text)?;
    }
    fs::copy(guests::markdown()?, project.join("markdown.wasm"))?;

    let mut user = User {
        program: bin.join("autocache"),
        scratch,
        project,
        path: path_without_rust()?,
    };
    STEPS.iter().try_for_each(|step| user.miss_and_hit(step))?;
    let key = user.autocache("keygen secret.key")?;
    ensure!(
        key.starts_with("ed25519:"),
        "`autocache keygen` printed {key:?}"
    );
    if cfg!(target_os = "linux") {
        user.miss_and_hit(&MAKE)?;
        let toolchain = Path::new(env!("CARGO")).with_file_name("");
        user.path = env::join_paths(env::split_paths(&user.path).chain([toolchain]))?;
        user.miss_and_hit(&CARGO)?;
    }
    Ok(())
}

struct User {
    program: PathBuf,
    scratch: Scratch,
    project: PathBuf,
    path: OsString,
}

impl User {
    fn autocache(&self, words: &str) -> Result<String> {
        let mut command = self.scratch.command(&self.program, &self.project);
        command
            .args(words.split(' '))
            .env("PATH", &self.path)
            .env("HOME", self.scratch.path("home"))
            .env("AUTO_CACHE_DIR", self.scratch.path("store"))
            .read()
    }

    fn miss_and_hit(&self, trial: &Trial) -> Result<()> {
        let output = self.project.join(trial.made.last().context("no output")?);
        self.run_and_count(trial, "misses")?;
        let first = fs::read(&output)?;
        for name in trial.made.iter().rev() {
            let path = self.project.join(name);
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))?;
        }
        self.run_and_count(trial, "hits")?;
        ensure!(
            fs::read(&output)? == first,
            "`autocache {}` restored other bytes",
            trial.arguments
        );
        Ok(())
    }

    /// `outcome` is the count in `stats` that all of the trial's steps have to be in.
    fn run_and_count(&self, trial: &Trial, outcome: &str) -> Result<()> {
        let Trial {
            arguments, steps, ..
        } = trial;
        self.autocache("stats --zero")?;
        self.autocache(arguments)?;
        let stats: Value = serde_json::from_str(&self.autocache("stats --json")?)?;
        ensure!(
            stats[outcome] == *steps,
            "`autocache {arguments}` should have had {steps} {outcome}: {stats}\n{}",
            self.autocache("explain")?
        );
        Ok(())
    }
}

/// The folders of `cp` and `gcc`, and no other. It lacks the archive's too, so the programs have
/// to find each other.
fn path_without_rust() -> Result<OsString> {
    let mut folders = Vec::new();
    for name in ["cp", "gcc"] {
        let program = which::which(name).with_context(|| format!("{name} is not on the PATH"))?;
        folders.extend(program.parent().map(Path::to_path_buf));
    }
    let path = env::join_paths(folders)?;
    if let Ok(cargo) = which::which_in("cargo", Some(&path), ".") {
        eprintln!(
            "xtask: warning: {} cannot be hidden from the trial",
            cargo.display()
        );
    }
    Ok(path)
}
