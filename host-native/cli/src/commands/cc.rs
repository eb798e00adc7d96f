//! `autocache cc`, and being started through a link that is named after a compiler.

use std::ffi::OsString;

use autocache::internal::{self, Member};
use autocache_core::record::Exit;

use super::{Result, run};

pub fn cc(command: Vec<OsString>, member: &Member) -> Result<Exit> {
    let program = internal::program_name(&command[0]);
    let (mut report, settings) = internal::cc(command)?;
    member.log_step(&mut report, &program, "compile");
    run::finish(report, settings.debug, member)
}
