//! The licences of the crates that are compiled into the programs.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::PROGRAMS;
use crate::cargo;
use crate::process::Run;

const FILE_NAMES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE"];

/// Where a crate keeps a C library that has a licence of its own.
const BUNDLED: [&str; 1] = ["zstd"];

const C_LIBRARY: &str = "On Linux, `autocache` may be linked statically with the GNU C Library of the machine that built it, which is under\n\
    LGPL-2.1-or-later. To use another version of that library, build `autocache` from its source.";

/// A list of the crates, then each distinct text once, under the crates that carry it.
pub fn gather() -> Result<String> {
    let tree = ["tree", "--edges=normal,no-proc-macro", "--prefix=none"];
    let native = cargo::command(&tree)
        .args(PROGRAMS.map(|(package, _)| format!("--package={package}")))
        .read()?;
    let component = cargo::command(&tree)
        .args([
            "--package=autocache-component",
            "--target=wasm32-unknown-unknown",
        ])
        .read()?;
    let used: Vec<_> = native.lines().chain(component.lines()).collect();

    let mut list = format!("{C_LIBRARY}\n\nThe programs hold code from these crates.\n\n");
    let mut texts = BTreeMap::<String, Vec<String>>::new();
    let metadata = cargo::metadata(&[])?;
    for package in metadata["packages"].as_array().context("no packages")? {
        let field = |name| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        // Our own crates have their path after the name, and so do not match.
        if used
            .iter()
            .any(|line| line.trim_end_matches(" (*)") == name)
        {
            list += &format!("{name}: {}\n", field("license"));
            for text in licences(&Path::new(field("manifest_path")).with_file_name(""))? {
                texts.entry(text).or_default().push(name.clone());
            }
        }
    }
    let rule = "=".repeat(80);
    Ok(texts.into_iter().fold(list, |all, (text, crates)| {
        all + &format!("\n{rule}\n{}\n\n{text}\n", crates.join("\n"))
    }))
}

fn licences(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_licence = FILE_NAMES
            .iter()
            .any(|start| name.to_uppercase().starts_with(start));
        if is_licence && entry.path().is_file() {
            texts.push(
                String::from_utf8_lossy(&fs::read(entry.path())?)
                    .trim()
                    .into(),
            );
        } else if BUNDLED.contains(&&name[..]) {
            texts.extend(licences(&entry.path())?);
        }
    }
    Ok(texts)
}
