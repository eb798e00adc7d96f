//! Black-box tests that need no shell and no compiler, and so run on every system.

mod library;
mod machine;
#[allow(dead_code, reason = "the Linux tests use the rest")]
#[path = "../suite/remote/mock.rs"]
mod mock;
mod plugins;
mod remotes;
mod run;
mod store;
