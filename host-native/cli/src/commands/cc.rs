//! `autocache cc`, and being started through a link that is named after a compiler.

use std::ffi::OsString;
use std::path::Path;

use autocache::internal::{self, is_compiler_name};
use autocache_core::record::Exit;

use super::{Result, run};

/// The compiler's command line, if this process was started to run a compiler. It skips the argument parser, since a build starts
/// thousands of these.
pub fn called_as_compiler() -> Option<Vec<OsString>> {
    let mut words = std::env::args_os();
    let us = words.next()?;
    if Path::new(&us).file_name().is_some_and(is_compiler_name) {
        return Some([us].into_iter().chain(words).collect());
    }
    let command: Vec<OsString> = words
        .next()
        .is_some_and(|word| word == "cc")
        .then(|| words.collect())?;
    (!command.first()?.as_encoded_bytes().starts_with(b"-")).then_some(command)
}

pub fn cc(command: Vec<OsString>) -> Result<Exit> {
    let (report, settings) = internal::cc(command)?;
    run::finish(report, settings.debug)
}
