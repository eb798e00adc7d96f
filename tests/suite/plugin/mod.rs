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
mod proposals;
mod specification;
mod step;
mod streams;
mod times;
mod tmp;
mod whole;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xtask::guests;

use self::step::Plugin;
use crate::harness::{Folder, World};

static PROBE: LazyLock<PathBuf> = LazyLock::new(|| guests::probe().unwrap());
static PROBE_COMPONENT: LazyLock<PathBuf> = LazyLock::new(|| guests::probe_component().unwrap());
static KEEPER: LazyLock<PathBuf> = LazyLock::new(|| guests::keeper().unwrap());

/// A world whose store already has machine code for the core and both probes, and nothing else.
/// Compiling them takes longer than most tests do, so it is done once.
fn warm_world() -> World {
    static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let world = World::new();
        for file in [&PROBE, &PROBE_COMPONENT] {
            // A run that fails is not stored.
            let plugin = Plugin::new(&world.checkout("app"), "", file, "exit 1");
            plugin.call().exits(1);
        }
        let pack = "tar -c store/format store/blobs store/records";
        world.top().shell(pack).succeeds().stdout
    });
    let world = World::new();
    world.top().write("store.tar", &*ARCHIVE);
    world.top().sh("tar -xf store.tar");
    world
}

/// The probe as a preview 1 module. `orders` are its arguments, with `; ` between them.
fn probe<'w>(folder: &Folder<'w>, options: &str, orders: &str) -> Plugin<'w> {
    Plugin::new(folder, options, &PROBE, orders)
}

/// Runs `test` in a new checkout with the probe as a module, and in another with it as a component.
fn with_both_probes(test: impl Fn(&Folder, &Path)) {
    let world = warm_world();
    test(&world.checkout("module"), &PROBE);
    test(&world.checkout("component"), &PROBE_COMPONENT);
}

/// The store's entries of one type.
fn entries(world: &World, kind: &str) -> Vec<serde_json::Value> {
    let listed = world.autocache("list --json --type").arg(kind).succeeds();
    listed.json()["entries"].as_array().unwrap().clone()
}
