//! Remotes: real servers for what should work, and a server of our own for what should not.

mod aws;
mod ci;
mod credentials;
mod encryption;
mod faults;
mod folder;
mod forged;
mod lock;
mod metrics;
pub mod mock;
mod plugin;
mod reasons;
mod secrets;
mod services;
mod settings;
mod sharing;
mod signatures;
mod team;
mod trust;
mod upkeep;

use std::path::PathBuf;

use serde_json::Value;

use crate::harness::{Folder, Step, World};

const SHARED: &str = "--strict-env --relocatable";

/// Another machine, as far as the cache can tell: a home, a store and a PATH of its own.
fn machine(remote: &str) -> World {
    patient(World::new()).with_env("AUTO_CACHE_REMOTE", remote)
}

/// So that no test depends on a busy machine's speed. SeaweedFS's first write takes 15 seconds.
fn patient(world: World) -> World {
    world.with_env("AUTO_CACHE_REMOTE_TIMEOUT", "50")
}

/// A step that counts its runs in `$HOME/../runs`, so that its command is the same on every machine.
fn step<'w>(folder: &Folder<'w>, options: &str, script: &str) -> Step<'w> {
    let script = format!(r#"echo >>"$HOME/../runs"; {script}"#);
    Step::new(folder, SHARED, folder.shell(&script)).with(options)
}

/// Copies `in`, which holds `bytes`, to `out`, in a new checkout called `app`.
fn copy<'w>(world: &'w World, bytes: impl AsRef<[u8]>) -> Step<'w> {
    let app = world.checkout("app");
    app.write("in", bytes);
    step(&app, "--in in --out out", "cp in out; echo copied")
}

#[track_caller]
fn push(world: &World) -> Value {
    world
        .checkout("app")
        .autocache("push --json")
        .succeeds()
        .json()
}

#[track_caller]
fn pull(world: &World) -> Value {
    world
        .checkout("app")
        .autocache("pull --json")
        .succeeds()
        .json()
}

/// A program in `target/debug`.
fn built(name: &str) -> PathBuf {
    let this = std::env::current_exe().unwrap();
    this.ancestors().nth(2).unwrap().join(name)
}
