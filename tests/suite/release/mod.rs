//! What a release promises: its interface, its store, its manual and its packages.

mod interface;
mod layers;
mod manual;
mod packages;
mod rules_version;
mod store;

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::note;

/// A path in `target/debug`.
fn built(name: &str) -> PathBuf {
    let this = std::env::current_exe().unwrap();
    this.ancestors().nth(2).unwrap().join(name)
}

fn here(folder: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.join("suite/release").join(folder)
}

/// The archives that releases have left in `folder`.
fn kept(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = Vec::from_iter(fs::read_dir(here(folder)).unwrap());
    assert!(!entries.is_empty());
    entries.into_iter().map(|entry| entry.unwrap().path())
}

/// Under `cargo xtask fixture`, copies `archive` into `folder`, named after this version and `variant`.
fn keep_if_asked(archive: &Path, folder: &str, variant: &str) {
    if std::env::var_os("FIXTURE_UPDATE").is_some() {
        let name = format!("{}{variant}.tar.gz", env!("CARGO_PKG_VERSION"));
        let kept = here(folder).join(name);
        fs::copy(archive, &kept).unwrap();
        note(&format!("wrote {}", kept.display()));
    }
}
