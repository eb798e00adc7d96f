//! The portable tests, built with MinGW and run under Wine.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::guests::{self, workspace};

use super::{build, folder};
use crate::process::Run;
use crate::setup::programs::{self, Program};
use crate::test;

const TARGET: &str = "x86_64-pc-windows-gnu";
const GCC: Program = Program::new("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32");
const WINE: Program = Program::new("wine", "wine");
const PACKAGES: [&str; 6] = [
    "autocache-core",
    "autocache-lib",
    "autocache-cli",
    "autocache-remote",
    "autocache-wasi",
    "autocache-portable-tests",
];

/// Wine 8 cannot name an open folder whose path has more than 260 characters, which a restore asks of it.
const BEYOND_WINE: &str = "run::an_output_may_have_a_long_path";

pub fn run(filters: &[&str]) -> Result<()> {
    let (gcc, wine) = (GCC.provide()?, WINE.provide()?);
    if Command::new(&wine).arg("--version").read().is_err() {
        programs::install_packages(&["wine64"])?;
    }
    let all = build(TARGET, &gcc, &PACKAGES)?;

    let prefix = folder()?.join("wine");
    let in_wine = |program: &Path| {
        let mut command = Command::new(&wine);
        command.arg(program).env("WINEPREFIX", &prefix);
        // Without the last setting, a new prefix offers to download two add-ons.
        command.envs([
            ("WINEDEBUG", "-all"),
            ("WINEDLLOVERRIDES", "mscoree,mshtml="),
        ]);
        command
    };
    in_wine("wineboot".as_ref()).run_aloud()?;
    add_random_numbers(&gcc, &prefix.join("drive_c/windows/system32"))?;

    let remote = tempfile::tempdir()?;
    test::built_tests(&["--test=portable", "--", "remotes::another_system"])?
        .env("AUTOCACHE_TEST_REMOTE", remote.path())
        .run_aloud()?;

    let mut failures = 0;
    for tests in all {
        let ran = in_wine(&tests.program)
            .args(filters)
            .args(["--skip", BEYOND_WINE])
            .current_dir(&tests.package)
            .env("AUTOCACHE_TEST_PROBE", on_drive_z(&guests::probe()?))
            .env("AUTOCACHE_TEST_REMOTE", on_drive_z(remote.path()))
            .run_aloud();
        failures += usize::from(ran.is_err());
    }
    eprintln!("xtask: note: {BEYOND_WINE} needs Windows itself, and was not run");
    ensure!(failures == 0, "{failures} test programs failed under Wine");
    Ok(())
}

fn on_drive_z(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

/// Rust's standard library needs a DLL that Wine 8 lacks.
fn add_random_numbers(gcc: &Path, system: &Path) -> Result<()> {
    let library = system.join("bcryptprimitives.dll");
    if library.exists() {
        return Ok(());
    }
    Command::new(gcc)
        .arg(workspace().join("xtask/src/systems/random.c"))
        .args(["-shared", "-ladvapi32", "-o"])
        .arg(library)
        .run_aloud()
}
