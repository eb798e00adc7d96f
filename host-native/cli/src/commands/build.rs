//! `autocache PROGRAM`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use autocache::internal::{self, Done, Member, Prefixed};
use autocache_core::base::Cause;
use autocache_core::record::Exit;
use autocache_core::report::Summary;

use super::{Result, report, run};
use crate::output;

pub fn prefix(
    command: Vec<OsString>,
    found_at: Option<PathBuf>,
    member: &mut Member,
) -> Result<Exit> {
    let Prefixed { done, is_verbose } =
        internal::prefix(member, command, found_at, output::warning)?;
    let exit = match done {
        Done::Ran(ran) => run::exit_of(ran),
        Done::Step(report, settings, noun) => {
            run::finish(*report, noun, &settings, is_verbose, member)?
        }
    };
    if let Some(summary) = member
        .end_build(exit == Exit::SUCCESS)
        .filter(|_| !member.is_inside_step())
    {
        warn(&summary);
        for difference in report::differences(&summary) {
            output::warning(format_args!("--check: {difference}"));
        }
        if summary.steps.is_empty() && is_verbose {
            output::note(
                "no known build tool ran, so nothing was cached; `autocache run -- COMMAND` caches any command",
            );
        } else if !summary.steps.is_empty() && (is_verbose || std::io::stderr().is_terminal()) {
            output::note(report::summary_line(&summary));
        }
    }
    Ok(exit)
}

/// The first trouble that any step had with the cache.
fn warn(summary: &Summary) {
    let mut reasons = summary.causes.iter().map(|cause| &cause.what.1);
    if let Some(warning) = summary.warnings.first() {
        output::warning(warning);
    } else if let Some(reason) = reasons.find(|reason| reason.is(Cause::NoTracer)) {
        output::warning(format_args!(
            "steps cannot be traced here ({}), so only compiles were cached",
            reason.subject
        ));
    }
}
