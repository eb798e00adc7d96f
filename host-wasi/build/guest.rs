//! Builds a crate of this workspace into WebAssembly. The build script and `xtask` both compile this file.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const TARGET: &str = "wasm32-unknown-unknown";
/// Without `--compress-relocations`, the linker pads every function's index and every address to five bytes.
const FLAGS: [&str; 2] = [
    "-Ctarget-feature=+simd128",
    "-Clink-arg=--compress-relocations",
];

/// Builds `package` into a module. `folder` is cargo's target folder for it.
pub fn module(workspace: &Path, folder: &Path, package: &str) -> Result<Vec<u8>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(workspace)
        .args([
            "rustc",
            "--locked",
            "--lib",
            "--crate-type=cdylib",
            "--profile=guest",
        ])
        .args(["--target", TARGET, "--package", package, "--target-dir"])
        .arg(folder)
        .env("RUSTC", rustc()?)
        .env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f"))
        // Under `cargo clippy` this names clippy's driver, which belongs to another compiler.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        // A separate build folder would be the outer cargo's, which holds its lock.
        .env("CARGO_BUILD_BUILD_DIR", folder);
    let built = cargo.output().context("cannot start cargo")?;
    let errors = String::from_utf8_lossy(&built.stderr);
    ensure!(
        built.status.success(),
        "cannot build {package} for {TARGET}:\n{errors}"
    );
    let file = folder.join(format!("{TARGET}/guest/{}.wasm", package.replace('-', "_")));
    std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))
}

/// Makes a component of a module in which `wit-bindgen` has embedded its world.
pub fn component(module: &[u8]) -> Result<Vec<u8>> {
    let encoder = wit_component::ComponentEncoder::default().validate(true);
    without_names(&encoder.module(module)?.encode()?)
}

/// Leaves out the section that names a component's parts for a debugger, which every page would have to download.
fn without_names(component: &[u8]) -> Result<Vec<u8>> {
    const HEADER: usize = 8;
    let mut reader = wasmparser::BinaryReader::new(component, 0);
    let mut kept = reader.read_bytes(HEADER)?.to_vec();
    while !reader.eof() {
        let start = reader.current_position();
        let (is_custom, mut section) = (reader.read_u8()? == 0, reader.read_reader()?);
        if !(is_custom && section.read_string()? == "component-name") {
            kept.extend(&component[start..reader.current_position()]);
        }
    }
    Ok(kept)
}

/// The per-user folder where `cargo xtask setup` puts whatever is not installed system-wide. Deleting it is safe.
pub fn tools_folder() -> Result<PathBuf> {
    let caches = env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder; set XDG_CACHE_HOME")?;
    Ok(std::path::absolute(caches)?.join("autocache-dev"))
}

/// Finds a `rustc` that has the target's standard library: cargo's own, or the one that
/// `cargo xtask setup` installed.
fn rustc() -> Result<PathBuf> {
    let own = env::var_os("RUSTC").map_or_else(|| "rustc".into(), PathBuf::from);
    let installed = tools_folder().map(|tools| tools.join("rust-wasm32/bin/rustc"));
    for rustc in [own].into_iter().chain(installed) {
        let asked = Command::new(&rustc)
            .args(["--print", "target-libdir", "--target", TARGET])
            .output();
        if asked
            .is_ok_and(|said| Path::new(String::from_utf8_lossy(&said.stdout).trim_end()).is_dir())
        {
            return Ok(rustc);
        }
    }
    bail!(
        "Rust's standard library for {TARGET} is missing; run `cargo xtask setup` or `rustup target add {TARGET}`"
    )
}
