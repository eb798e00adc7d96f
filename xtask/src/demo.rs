//! `cargo xtask demo`: Lua is built once, and a second checkout gets it all from the cache.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use xtask::lua;

use crate::process::Run;
use crate::scratch::Scratch;
use crate::setup::programs::MAKE;
use crate::store::{self, Store};

pub fn run() -> Result<()> {
    let make = MAKE.provide()?;
    let autocache = store::build_program()?;
    let scratch = Scratch::new()?;
    let store = Store::new(&autocache, &scratch, "store");
    let [first, second] = ["first", "elsewhere/second"].map(|name| scratch.path(name));
    let steps = lua::checkout(&first)?;
    lua::checkout(&second)?;
    let build = |checkout| -> Result<Duration> {
        let start = Instant::now();
        store.make(&make, checkout).stdin(Stdio::null()).run()?;
        Ok(start.elapsed())
    };

    println!("Building Lua 5.4 with `make -j2` in {}", first.display());
    let cold = build(&first)?;
    store.expect(0, steps)?;
    println!("  {steps} steps ran and were stored: {cold:.2?}\n");

    println!("Building a second checkout in {}", second.display());
    let cached = build(&second)?;
    store.expect(steps, steps)?;
    let speedup = cold.div_duration_f64(cached);
    println!("  {steps} steps came from the cache: {cached:.2?}, {speedup:.0} times as fast");
    let files = compare_builds(&first, &second)?;
    println!("  all {files} files are the same, byte for byte\n");

    println!("$ {} {}", lua::PROGRAM, lua::SCRIPT);
    let mut interpreter = scratch.command(second.join(lua::PROGRAM), &second);
    let printed = interpreter.arg(lua::SCRIPT).read()?;
    println!("{printed}");
    ensure!(
        printed == lua::SCRIPT_OUTPUT,
        "the script should print: {}",
        lua::SCRIPT_OUTPUT
    );

    println!("$ autocache stats");
    store.autocache(&second).arg("stats").run()
}

/// Fails unless two checkouts built the same names, modes and bytes. Returns how many files.
fn compare_builds(first: &Path, second: &Path) -> Result<usize> {
    let (first, second) = (built_files(first)?, built_files(second)?);
    for name in first.keys().chain(second.keys()) {
        ensure!(
            first.get(name) == second.get(name),
            "the builds differ in {}",
            name.display()
        );
    }
    Ok(first.len())
}

fn built_files(checkout: &Path) -> Result<BTreeMap<OsString, (Permissions, Vec<u8>)>> {
    fs::read_dir(checkout.join(lua::BUILD_FOLDER))?
        .map(|entry| {
            let entry = entry?;
            let file = (entry.metadata()?.permissions(), fs::read(entry.path())?);
            Ok((entry.file_name(), file))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_differ_by_one_byte_or_one_file() -> Result<()> {
        let scratch = Scratch::new()?;
        let [first, second] = ["first", "second"].map(|name| scratch.path(name));
        for checkout in [&first, &second] {
            fs::create_dir_all(checkout.join("build"))?;
            fs::write(checkout.join("build/a.o"), "same")?;
        }
        assert_eq!(compare_builds(&first, &second)?, 1);

        let difference = || compare_builds(&first, &second).unwrap_err().to_string();
        fs::write(second.join("build/b.o"), "")?;
        assert_eq!(difference(), "the builds differ in b.o");
        fs::write(second.join("build/a.o"), "sane")?;
        assert_eq!(difference(), "the builds differ in a.o");
        Ok(())
    }
}
