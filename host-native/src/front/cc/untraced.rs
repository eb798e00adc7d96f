//! Without a tracer: fills an access log from the compiler's own list of dependencies.

use autocache_core::base::{Cause, Files, Links, Reason, show};
use autocache_core::front::cc::{Invocation, Language, is_precompiled, prerequisites, rivals};
use autocache_core::trace::{AccessLog, Act, Follow, Request};

use super::compiler::question;
use super::request::respell;
use crate::front::command::CommandStep;

/// A separate run of the preprocessor makes the list first, so the compile itself runs unchanged.
pub(super) fn log_dependencies(
    step: &CommandStep,
    invocation: &Invocation,
    log: &mut AccessLog,
) -> Result<(), Reason> {
    let compile = invocation.compile;
    let unseen = |subject: &[u8]| Cause::Unseen.about(show(subject));
    if let Some(option) = compile.uses_unlisted_files() {
        return Err(unseen(option));
    }
    let listed = if compile.language == Language::Preprocessed {
        vec![compile.source.clone()]
    } else {
        let answer = question(
            &step.launch,
            [&b"-M"[..], b"-w"]
                .into_iter()
                .chain(compile.preprocessor_arguments()),
        )
        .output();
        let rule = answer.ok().filter(|answer| answer.status.success());
        rule.and_then(|rule| prerequisites(&rule.stdout))
            .ok_or_else(|| unseen(&compile.source))?
    };
    let listed: Vec<Vec<u8>> = listed.iter().map(|path| respell(path)).collect();
    let (files, started): (&dyn Files, _) = (&step.disk, log.started());
    let mut note = |path: &[u8], act| {
        log.access(files, Request::known(path, Follow::Yes), act)
            .cloned()
    };
    for path in &listed {
        let file = note(path, Act::Read).ok_or_else(|| unseen(path))?;
        // It may name other headers now than when the list was made.
        if files
            .stat_one(&file, Links::Keep)
            .is_ok_and(|stat| stat.ctime.unwrap_or(stat.mtime) >= started)
        {
            return Err(Cause::InputDisturbed.about(show(path)));
        }
    }
    for rival in rivals(invocation, &listed) {
        if note(&respell(rival.as_bytes()), Act::Probe).is_some()
            && is_precompiled(rival.as_bytes())
        {
            return Err(unseen(rival.as_bytes()));
        }
    }
    log_compile(step, invocation, log);
    Ok(())
}

/// Adds the programs that the compile is about to run, and its outputs.
pub(super) fn log_compile(step: &CommandStep, invocation: &Invocation, log: &mut AccessLog) {
    let mut note = |path: &[u8], act| {
        log.access(&step.disk, Request::known(path, Follow::Yes), act);
    };
    for program in [&invocation.compiler.path]
        .into_iter()
        .chain(&invocation.compiler.helpers)
    {
        note(program.as_bytes(), Act::Run);
    }
    for output in invocation.compile.outputs() {
        note(
            &respell(output),
            Act::Overwrite {
                creates: Some(0o666 & !invocation.umask),
            },
        );
    }
}
