//! `cargo xtask demo`: libffi is configured and built once, and a fresh copy gets it all from the cache.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use xtask::projects::{LIBFFI, LIBFFI_CONFIGURE};

use crate::process::Run;
use crate::scratch::Scratch;
use crate::setup::programs::MAKE;
use crate::store::{self, Store};

pub fn run() -> Result<()> {
    MAKE.provide()?;
    let autocache = store::build_program()?;
    let scratch = Scratch::new()?;
    let store = Store::new(&autocache, &scratch, "store");
    let [checkout, first] = ["libffi", "first"].map(|name| scratch.path(name));
    let timed = |words: &[&str]| -> Result<Duration> {
        let start = Instant::now();
        store
            .autocache(&checkout)
            .args(words)
            .stdin(Stdio::null())
            .read()?;
        println!(
            "$ autocache {}    # {:.2?}",
            words.join(" "),
            start.elapsed()
        );
        Ok(start.elapsed())
    };
    let make = ["make", "-j2"];

    println!("Building libffi, with an empty cache");
    LIBFFI.checkout(&checkout)?;
    let cold = timed(&LIBFFI_CONFIGURE)? + timed(&make)?;
    fs::rename(&checkout, &first)?;
    let [misses] = store.stats(["misses"])?;

    println!("\nBuilding a fresh copy");
    LIBFFI.checkout(&checkout)?;
    let warm = timed(&LIBFFI_CONFIGURE)? + timed(&make)?;
    ensure!(
        store.stats(["misses"])? == [misses],
        "a step of the fresh copy missed"
    );
    let mut compare = Command::new("diff");
    compare
        .args(["-r", "--no-dereference"])
        .args([&first, &checkout])
        .run()
        .context("the two builds differ")?;
    println!(
        "That is {:.0} times as fast, and every file is the same.",
        cold.div_duration_f64(warm)
    );

    println!("\nEditing src/types.c");
    let source = checkout.join("src/types.c");
    fs::write(&source, fs::read_to_string(&source)? + "int added;\n")?;
    timed(&make)?;
    println!("$ autocache report");
    store.autocache(&checkout).arg("report").run()
}
