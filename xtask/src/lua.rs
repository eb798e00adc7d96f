//! A real C project to build: Lua 5.4 from the `lua-src` crate, with our Makefile and `main.c`.
//!
//! A checkout holds `Makefile`, `autocache.toml`, [`SCRIPT`] and `src/`. `make` leaves one object
//! per source and [`PROGRAM`] in [`BUILD_FOLDER`]; `make AUTOCACHE=<program>` does so through the
//! cache.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cargo;

/// The folder of a checkout that holds everything `make` writes.
pub const BUILD_FOLDER: &str = "build";
/// The interpreter that `make` links.
pub const PROGRAM: &str = "build/lua";
/// A script for [`PROGRAM`] to run.
pub const SCRIPT: &str = "primes.lua";
/// What [`SCRIPT`] prints.
pub const SCRIPT_OUTPUT: &str = "Lua 5.4 finds 10 primes below 30: 2 3 5 7 11 13 17 19 23 29\n";

const OUR_FILES: [(&str, &str); 4] = [
    ("Makefile", include_str!("../lua/Makefile")),
    ("src/main.c", include_str!("../lua/main.c")),
    (SCRIPT, include_str!("../lua/primes.lua")),
    ("autocache.toml", "project = \"lua\"\n"),
];

/// Lays out a checkout in `folder`, which is made if it is missing.
///
/// Returns the number of steps in a full build: one compile per source, and the link.
pub fn checkout(folder: &Path) -> Result<u64> {
    let src = folder.join("src");
    fs::create_dir_all(&src).with_context(|| format!("cannot create {}", src.display()))?;
    for entry in fs::read_dir(library_sources()?)? {
        let entry = entry?;
        // Not `fs::copy`: a read-only registry would make a read-only checkout.
        fs::write(src.join(entry.file_name()), fs::read(entry.path())?)?;
    }
    for (path, text) in OUR_FILES {
        fs::write(folder.join(path), text)?;
    }

    let mut compiles = 0;
    for entry in fs::read_dir(&src)? {
        compiles += u64::from(entry?.path().extension().is_some_and(|end| end == "c"));
    }
    Ok(compiles + 1)
}

/// The folder of the `lua-src` crate that holds Lua 5.4, whichever patch release that is.
fn library_sources() -> Result<PathBuf> {
    let metadata = cargo::metadata(&["--filter-platform=host-tuple"])?;
    let package = metadata["packages"]
        .as_array()
        .and_then(|packages| packages.iter().find(|package| package["name"] == "lua-src"))
        .and_then(|package| Path::new(package["manifest_path"].as_str()?).parent())
        .context("cargo metadata does not list lua-src")?;
    for entry in fs::read_dir(package)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("lua-5.4.") {
            return Ok(entry.path());
        }
    }
    anyhow::bail!("{} holds no Lua 5.4", package.display())
}
