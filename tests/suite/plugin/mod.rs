//! `autocache plugin`, with a guest that does what its arguments say, the example, and esbuild.

mod bad_input;
mod compiled;
mod determinism;
mod esbuild;
mod grants;
mod model;
mod observations;
mod outputs;
mod parts;
mod step;
mod streams;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xtask::guests;

use self::step::Plugin;
use crate::harness::{Folder, World};

static PROBE: LazyLock<PathBuf> = LazyLock::new(|| guests::probe().unwrap());
static PROBE_COMPONENT: LazyLock<PathBuf> = LazyLock::new(|| guests::probe_component().unwrap());
static KEEPER: LazyLock<PathBuf> = LazyLock::new(|| guests::keeper().unwrap());

/// The probe as a preview 1 module. `orders` are its arguments, with `; ` between them.
fn probe<'w>(folder: &Folder<'w>, options: &str, orders: &str) -> Plugin<'w> {
    Plugin::new(folder, options, &PROBE, orders)
}

/// Runs `test` in a new checkout with the probe as a module, and in another with it as a component.
fn with_both_probes(test: impl Fn(&Folder, &Path)) {
    let world = World::new();
    test(&world.checkout("module"), &PROBE);
    test(&world.checkout("component"), &PROBE_COMPONENT);
}

/// The store's entries of one type.
fn entries(world: &World, kind: &str) -> Vec<serde_json::Value> {
    let listed = world.autocache("list --json --type").arg(kind).succeeds();
    listed.json()["entries"].as_array().unwrap().clone()
}
