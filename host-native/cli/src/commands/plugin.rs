//! `plugin`. A separate program runs plugins, because linking wasmtime would slow every start of this one.

use std::env;

use autocache::CacheError;
use autocache::internal::{become_command, is_every_step_checked, sibling_program};
use autocache_core::record::Exit;

use super::Result;

const PROGRAM: &str = "autocache-wasi";

/// Replaces this process with `autocache-wasi`, from this program's folder or else from the PATH.
pub fn hand_over() -> Result<Exit> {
    let mut command = sibling_program(PROGRAM);
    // Pass on the raw arguments, because parsing drops a `--`.
    let words = Vec::from_iter(env::args_os().skip_while(|word| word != "plugin").skip(1));
    let mut options = words.iter().take_while(|word| *word != "--");
    if is_every_step_checked() && !options.any(|word| word == "--check" || word == "--force") {
        command.arg("--check");
    }
    command.args(words);
    become_command(command).map_err(|error| {
        CacheError::Invalid(format!(
            "cannot start {PROGRAM}, which runs plugins ({error}); install it beside autocache or on the PATH, from the release's archive or with `cargo install --path host-wasi` in the source"
        ))
    })
}
