//! A scratch world in which to use `autocache` as a user would.
//!
//! ```text
//! let world = World::new();
//! let app = world.checkout("app");
//! app.write("in", "one");
//! let step = app.step("--in in --out out", "cp in out");
//! step.miss();    // it ran, counted as a miss, and did what the bare command does
//! step.hit();     // it did not run, counted as a hit, and did what the bare command does
//! app.write("in", "two");
//! step.miss_because("in");
//! ```

mod call;
mod folder;
mod gate;
mod mount;
mod native;
mod process;
mod step;
mod terminal;
mod tree;
mod world;

pub use call::{Call, Input, Streams};
pub use folder::Folder;
pub use gate::{Gate, wait_until};
pub use mount::{Mount, with_private_mounts};
pub use native::built_from_c;
pub use process::{Finished, Process};
pub use step::{Outcome, Step};
pub use tree::Tree;
pub use world::{Counts, World};

/// The variable that moves the clock of a debug build by some seconds. With "1", every file is old enough for a fence.
pub const CLOCK: &str = "AUTO_CACHE_TEST_CLOCK";
/// With this value, a run shares no unit of time with one that has none.
pub const NEXT_YEAR: &str = "34000000";

/// Bytes that do not compress or repeat, the same for the same seed.
pub fn noise(seed: &str, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let mut hasher = blake3::Hasher::new();
    hasher.update(seed.as_bytes());
    hasher.finalize_xof().fill(&mut bytes);
    bytes
}

/// Fails unless `text` holds `part`, and shows both.
#[track_caller]
pub fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Tells the developer of a case that this machine cannot stage, past the test runner's capture.
pub fn note(text: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "note: {text}");
}

/// `AUTOCACHE_TORTURE_NAME`, which lengthens or varies a random test.
pub fn torture_setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("AUTOCACHE_TORTURE_{name}"))
        .map_or(default, |number| number.parse().unwrap())
}
