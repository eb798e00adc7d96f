//! `cargo xtask package`: makes the crates' archives, that of `autocache-wasi` with its component built.

use std::fs;

use anyhow::Result;
use xtask::guests;

use crate::process::Run;
use crate::{cargo, setup};

pub fn run() -> Result<()> {
    setup::run()?;
    let packaged = guests::workspace().join("host-wasi/packaged");
    if packaged.exists() {
        fs::remove_dir_all(&packaged)?;
    }
    fs::create_dir_all(packaged.join("wit"))?;
    fs::copy(guests::core_component()?, packaged.join("core.wasm"))?;
    for entry in fs::read_dir(guests::workspace().join("wit"))? {
        let entry = entry?;
        fs::copy(entry.path(), packaged.join("wit").join(entry.file_name()))?;
    }
    // Git ignores `packaged`, so cargo takes it for an uncommitted change.
    let mut package = cargo::command(&["package", "--allow-dirty"]);
    for name in [
        "autocache-core",
        "autocache",
        "autocache-cli",
        "autocache-wasi",
    ] {
        package.args(["--package", name]);
    }
    package.run_aloud()
}
