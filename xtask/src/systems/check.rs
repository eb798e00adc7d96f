//! Type-checks the core, the library and the programs for Windows and macOS.
//!
//! There is no C compiler for those systems here, and a check links nothing. So each dependency
//! that would compile C is kept from doing so.

use std::process::Command;

use anyhow::Result;

use crate::cargo;
use crate::process::Run;
use crate::setup::targets::OTHER_SYSTEMS;

/// The `links` names of `zstd-sys` and `ring`. A setting under such a name replaces the build script.
const C_LIBRARIES: [&str; 2] = ["zstd", "ring_core_0_17_14_"];

const MACOS: &str = "aarch64-apple-darwin";

/// Everything but `autocache-wasi`, for both systems.
pub fn run() -> Result<()> {
    command()?.args(OTHER_SYSTEMS.options()).run_aloud()
}

/// `autocache-wasi`, which takes minutes because of wasmtime. For Windows, the tests under Wine build it.
pub fn plugin_host_for_macos() -> Result<()> {
    let mut check = command()?;
    check.args(["--package=autocache-wasi", "--target", MACOS]);
    // wasmtime has no `links` name, so its build script runs, with tools that do nothing.
    for tool in ["CC", "AR"] {
        check.env(format!("{tool}_{MACOS}"), "true");
    }
    check.env("SDKROOT", "/").run_aloud()
}

fn command() -> Result<Command> {
    let mut check = cargo::command(&["check", "--features=blake3/pure"]);
    check
        .env("RUSTC", OTHER_SYSTEMS.provide()?)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Dwarnings")
        // SQLite's build script also writes the bindings, so it runs, and is told of a library.
        .env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1")
        .env("SQLITE3_NO_PKG_CONFIG", "1")
        .env("SQLITE3_LIB_DIR", "unused");
    for target in OTHER_SYSTEMS.names {
        for library in C_LIBRARIES {
            check.arg(format!(
                "--config=target.{target}.{library}.rustc-link-lib=[]"
            ));
        }
    }
    Ok(check)
}
