//! Tries an archive as a user without Rust would. It is written to work on every system.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::EXTENSION;
use crate::guests;
use crate::process::Run;
use crate::scratch::Scratch;

/// Each step's arguments, and the file that it makes.
const STEPS: [(&str, &str); 3] = [
    ("run --in a.c --out copy.c -- cp a.c copy.c", "copy.c"),
    ("cc gcc -c a.c -o a.o", "a.o"),
    (
        "plugin --out site markdown.wasm -- pages site",
        "site/a.html",
    ),
];

/// Fails unless `run`, `cc` and `plugin` each miss and then hit, and `autocache-remote` answers.
pub fn try_out(archive: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    Command::new("tar")
        .args(["-xzf", "-"])
        .stdin(fs::File::open(archive)?)
        .current_dir(scratch.path(""))
        .run()?;
    let name = archive.file_name().context("no archive")?.to_string_lossy();
    let bin = scratch.path(name.trim_end_matches(EXTENSION)).join("bin");

    let project = scratch.root("project")?;
    fs::write(project.join("a.c"), "int answer = 42;\n")?;
    fs::create_dir(project.join("pages"))?;
    fs::write(project.join("pages/a.md"), "# Answer\n")?;
    fs::copy(guests::markdown()?, project.join("markdown.wasm"))?;

    let path = path_without_rust()?;
    let autocache = |words: &str| {
        let mut command = scratch.command(bin.join("autocache"), &project);
        command.args(words.split(' ')).env("PATH", &path);
        command.env("HOME", scratch.path("home"));
        command.env("AUTO_CACHE_DIR", scratch.path("store")).read()
    };
    let expect = |step: &str, hits: usize, misses: usize| {
        let stats: Value = serde_json::from_str(&autocache("stats --json")?)?;
        ensure!(
            stats["hits"] == hits && stats["misses"] == misses,
            "`autocache {step}` should bring the counts to {hits} hits and {misses} misses: {stats}\n{}",
            autocache("explain")?
        );
        Ok(())
    };
    for (done, (step, output)) in STEPS.into_iter().enumerate() {
        let output = project.join(output);
        autocache(step)?;
        expect(step, done, done + 1)?;
        let made = fs::read(&output)?;
        fs::remove_file(&output)?;
        autocache(step)?;
        expect(step, done + 1, done + 1)?;
        ensure!(
            fs::read(&output)? == made,
            "`autocache {step}` restored other bytes"
        );
    }
    let key = autocache("keygen secret.key")?;
    ensure!(
        key.starts_with("ed25519:"),
        "`autocache keygen` printed {key:?}"
    );
    Ok(())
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
