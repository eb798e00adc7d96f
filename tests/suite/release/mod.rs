//! What a release promises: its interface, its store, its manual and its packages.

mod interface;
mod layers;
mod manual;
mod packages;
mod store;

use std::path::PathBuf;

/// A path in `target/debug`.
fn built(name: &str) -> PathBuf {
    let this = std::env::current_exe().unwrap();
    this.ancestors().nth(2).unwrap().join(name)
}
