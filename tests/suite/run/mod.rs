//! `autocache run` with declared inputs and outputs, and the commands that manage its store.

mod bad_calls;
mod builds;
mod concurrency;
mod damage;
mod entries;
mod environment;
mod explain;
mod fences;
mod gc;
mod hard_links;
mod index;
mod inputs;
mod keys;
mod limits;
mod outputs;
mod relocation;
mod reports;
mod restore;
mod settings;
mod signals;
mod stdin;
mod store;
mod streams;

use crate::harness::{Folder, Step, World};

/// A checkout with `source.txt`, and a step that copies it to `result.txt`.
fn copying<'w>(world: &'w World, checkout: &str) -> (Folder<'w>, Step<'w>) {
    let app = world.checkout(checkout);
    app.write("source.txt", "one\n");
    let step = app.step(
        "--in source.txt --out result.txt",
        "cat source.txt >result.txt",
    );
    (app, step)
}

/// A checkout with `source.txt`, and a step that has it as its input.
fn scripted<'w>(world: &'w World, options: &str, script: &str) -> (Folder<'w>, Step<'w>) {
    let app = world.checkout("app");
    app.write("source.txt", "one\n");
    let step = app.step("--in source.txt", script).with(options);
    (app, step)
}
