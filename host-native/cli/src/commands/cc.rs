//! `autocache cc`, and being started through a link that is named after a compiler.

use std::ffi::OsString;

use autocache::internal::{self, Member};
use autocache_core::record::Exit;
use autocache_core::report::Noun;

use super::{Result, run};

pub fn cc(command: Vec<OsString>, member: &Member) -> Result<Exit> {
    let (report, settings) = internal::cc(command)?;
    run::finish(report, Noun::Compile, &settings, settings.debug, member)
}
