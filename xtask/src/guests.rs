//! The workspace's WebAssembly guests, built on demand. Each function returns the file's path.

#[path = "../../host-wasi/build/guest.rs"]
mod guest;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};

pub use guest::tools_folder;

/// The `core` world.
pub fn core_component() -> Result<PathBuf> {
    keep(
        "core.wasm",
        &guest::component(&module("autocache-component")?)?,
    )
}

/// The example plugin.
pub fn markdown() -> Result<PathBuf> {
    keep(
        "markdown.wasm",
        &guest::component(&module("autocache-example-plugin")?)?,
    )
}

/// The tests' WASI preview 1 module.
pub fn probe() -> Result<PathBuf> {
    keep("probe.wasm", &module("autocache-test-probe")?)
}

/// The same as a WASI 0.2 component, through wasmtime's adapter.
pub fn probe_component() -> Result<PathBuf> {
    let component = wit_component::ComponentEncoder::default()
        .module(&module("autocache-test-probe")?)?
        .adapter(
            WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
            WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
        )?
        .encode()?;
    keep("probe-component.wasm", &component)
}

/// The tests' component of the `plugin` world.
pub fn keeper() -> Result<PathBuf> {
    keep(
        "keeper.wasm",
        &guest::component(&module("autocache-test-keeper")?)?,
    )
}

pub fn workspace() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Where the build script of `autocache-wasi` builds too, unless cargo's settings move it.
pub(crate) fn folder() -> PathBuf {
    workspace()
        .join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
        .join("guests")
}

fn module(package: &str) -> Result<Vec<u8>> {
    guest::module(workspace(), &folder(), package)
}

/// Another process may be running the file, so it is replaced whole, and only if it differs.
fn keep(name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let path = folder().canonicalize()?.join(name);
    if !fs::read(&path).is_ok_and(|old| old == bytes) {
        let mut file = tempfile::NamedTempFile::new_in(folder())?;
        file.write_all(bytes)?;
        file.persist(&path)?;
    }
    Ok(path)
}
