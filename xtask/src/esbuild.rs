//! A real WASI tool and a real TypeScript project for it: esbuild, and the sources of RxJS.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::npm;

const PACKAGES: [&str; 2] = ["@esbuild/wasi-preview1@0.27.2", "rxjs@7.8.2"];

/// With these, esbuild writes [`BUNDLE`] in a checkout.
pub const ARGUMENTS: [&str; 4] = [
    "src/main.ts",
    "--bundle",
    "--outfile=dist/app.js",
    "--log-level=warning",
];
pub const BUNDLE: &str = "dist/app.js";
/// What the bundle prints under Node.
pub const BUNDLE_OUTPUT: &str = "the sum is 20\n";

const MAIN: &str = r#"import { filter, range, reduce } from "./rxjs/index";

const isEven = (number: number): boolean => number % 2 === 0;

range(1, 9)
  .pipe(filter(isEven), reduce((sum, number) => sum + number, 0))
  .subscribe((sum) => console.log(`the sum is ${sum}`));
"#;

/// The path of esbuild's WASI preview 1 build.
pub fn plugin() -> Result<PathBuf> {
    Ok(installed()?.join("@esbuild/wasi-preview1/esbuild.wasm"))
}

/// Lays out a checkout in `folder`: `src/main.ts`, and RxJS in `src/rxjs`.
pub fn checkout(folder: &Path) -> Result<()> {
    copy_sources(&installed()?.join("rxjs/src"), &folder.join("src/rxjs"))?;
    fs::write(folder.join("src/main.ts"), MAIN)?;
    Ok(fs::write(
        folder.join("autocache.toml"),
        "project = \"bundle\"\n",
    )?)
}

fn copy_sources(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy_sources(&from, &to)?;
        } else if from.extension().is_some_and(|end| end == "ts") {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

fn installed() -> Result<PathBuf> {
    npm::installed("esbuild", &PACKAGES)
}
