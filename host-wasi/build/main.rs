//! Builds the core component, and points the bindings at the WIT.
//!
//! A packaged crate has no workspace around it, so `cargo xtask package` puts the component and the WIT
//! in `packaged/`.

mod guest;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let here = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").context("run by cargo")?);
    let out = PathBuf::from(env::var_os("OUT_DIR").context("run by cargo")?);
    let (wit, component) = if here.join("component").is_dir() {
        let workspace = here.join("..");
        for source in [
            "component",
            "src/component/convert.rs",
            "../core/src",
            "../core/Cargo.toml",
            "../wit",
            "../Cargo.lock",
            "../Cargo.toml",
        ] {
            println!("cargo::rerun-if-changed={source}");
        }
        let module = guest::module(&workspace, &guests_folder(&out), "autocache-component")?;
        (workspace.join("wit"), guest::component(&module)?)
    } else {
        let component = fs::read(here.join("packaged/core.wasm"));
        (
            here.join("packaged/wit"),
            component.context("this package was made without its component")?,
        )
    };

    println!(
        "cargo::rustc-env=CORE_COMPONENT_DIGEST={}",
        blake3::hash(&component)
    );
    fs::write(out.join("core.wasm"), component)?;
    for (world, options) in [("core", ""), ("plugin", "imports: { default: trappable }")] {
        let call = format!(
            "wasmtime::component::bindgen!({{ path: {wit:?}, world: {world:?}, {options} }});"
        );
        fs::write(out.join(format!("{world}.rs")), call)?;
    }
    Ok(())
}

/// The target folder for guests. It is next to the profiles' folders, so that checks, debug builds and
/// release builds share one build of the component. `out` is `<profile>/build/<package>/out`.
fn guests_folder(out: &Path) -> PathBuf {
    let profiles = out
        .ancestors()
        .find(|folder| folder.ends_with("build"))
        .and_then(|build| build.parent()?.parent());
    profiles.unwrap_or(out).join("guests")
}
