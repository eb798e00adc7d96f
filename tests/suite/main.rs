//! Black-box tests of the built `autocache` command. Build it first, as `cargo xtask test` does.
#![cfg(target_os = "linux")]

mod build;
mod cc;
mod harness;
mod library;
mod plugin;
mod release;
mod remote;
mod run;
mod rust;
mod torture;
mod trace;
