//! `plugin`, which is another program's work: wasmtime would slow every start of this one.

use std::env;
use std::process::Command;

use autocache::CacheError;
use autocache::internal::become_command;
use autocache_core::record::Exit;

use super::Result;

const PROGRAM: &str = "autocache-wasi";

/// Becomes the program in our own folder, or else the one on the PATH.
pub fn hand_over() -> Result<Exit> {
    let name = format!("{PROGRAM}{}", env::consts::EXE_SUFFIX);
    let beside = env::current_exe().map(|ours| ours.with_file_name(&name));
    let program = beside.ok().filter(|beside| beside.is_file());
    let mut command = Command::new(program.unwrap_or_else(|| name.into()));
    // As they were typed: parsing drops a `--`.
    command.args(env::args_os().skip(2));
    become_command(command).map_err(|error| {
        CacheError::Invalid(format!(
            "cannot start {PROGRAM}, which runs plugins ({error}); install it beside autocache or on the PATH, from the release's archive or with `cargo install --path host-wasi` in the source"
        ))
    })
}
