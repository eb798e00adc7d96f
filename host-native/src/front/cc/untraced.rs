//! Without a tracer: fills a recording from what the compiler says of itself.

use autocache_core::base::{Cause, Condition, Files, Links, Reason, show};
use autocache_core::front::cc::{
    Invocation, Language, is_precompiled, is_real_tool, prerequisites, reads_more, rivals,
};
use autocache_core::record::Observation;
use autocache_core::trace::{Act, Follow, Recording, Request};

use super::libraries;
use super::request::respell;
use super::survey::Survey;
use crate::disk::{core_path, native_path};
use crate::front::command::CommandStep;

fn unseen(subject: &[u8]) -> Reason {
    Cause::Unseen.about(show(subject))
}

/// Records all that the compile is about to read, and returns the compiler's answers. The compile itself then runs unchanged.
pub(super) fn record_inputs(
    step: &CommandStep,
    invocation: &Invocation,
    recording: &mut Recording,
) -> Result<[Observation; 2], Reason> {
    if let Some(option) = invocation.compile.uses_unlisted_files() {
        return Err(unseen(option));
    }
    let survey = Survey::new(&step.launch);
    record_programs(step, invocation, &survey, recording)?;
    record_headers(step, invocation, &survey, recording)?;
    record_compile(step, invocation, recording);
    Ok(answers(invocation, &survey))
}

pub(super) fn answers(invocation: &Invocation, survey: &Survey) -> [Observation; 2] {
    [
        Observation::of(Condition::Commands, survey.digest_of_commands(invocation)),
        Observation::of(Condition::Text, survey.digest_of_text(invocation)),
    ]
}

/// The driver, the programs that it starts, and their libraries.
fn record_programs(
    step: &CommandStep,
    invocation: &Invocation,
    survey: &Survey,
    recording: &mut Recording,
) -> Result<(), Reason> {
    let (driver, environment) = (
        invocation.compiler.path.as_bytes(),
        &step.caller.environment,
    );
    let mut names = survey
        .commands(invocation)
        .ok_or_else(|| unseen(driver))?
        .programs()?;
    names.push(driver.into());
    let mut real_paths = Vec::new();
    for name in &names {
        let path = environment
            .find_programs(&native_path(name))
            .next()
            .ok_or_else(|| unseen(name))?;
        let real = recording.access(
            &step.disk,
            Request::known(core_path(&path).as_bytes(), Follow::Yes),
            Act::Run,
        );
        let real = native_path(real.ok_or_else(|| unseen(name))?.0.as_bytes());
        if real_paths.contains(&real) {
            continue;
        }
        let bytes = std::fs::read(&real)
            .ok()
            .filter(|bytes| is_real_tool(bytes));
        let places = bytes.and_then(|bytes| libraries::places(&real, &bytes, environment));
        for place in places.ok_or_else(|| unseen(name))? {
            recording.access(
                &step.disk,
                Request::known(core_path(&place).as_bytes(), Follow::Yes),
                Act::Read,
            );
        }
        real_paths.push(real);
    }
    Ok(())
}

fn record_headers(
    step: &CommandStep,
    invocation: &Invocation,
    survey: &Survey,
    recording: &mut Recording,
) -> Result<(), Reason> {
    let compile = invocation.compile;
    let list = || {
        let rule = tempfile::NamedTempFile::new().ok()?.into_temp_path();
        let text = survey.text(invocation, &[b"-MD", b"-MF", core_path(&rule).as_bytes()])?;
        prerequisites(&std::fs::read(&rule).ok()?).filter(|_| !reads_more(&text.stdout))
    };
    let listed = match compile.language {
        Language::Preprocessed => vec![compile.source.clone()],
        _ => list().ok_or_else(|| unseen(&compile.source))?,
    };
    let listed: Vec<Vec<u8>> = listed.iter().map(|path| respell(path)).collect();
    let (files, started): (&dyn Files, _) = (&step.disk, recording.started());
    let mut note = |path: &[u8], act| {
        recording
            .access(files, Request::known(path, Follow::Yes), act)
            .map(|(path, _)| path.clone())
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
    Ok(())
}

/// Adds the programs that the compile is about to run, and its outputs.
pub(super) fn record_compile(
    step: &CommandStep,
    invocation: &Invocation,
    recording: &mut Recording,
) {
    let mut note = |path: &[u8], act| {
        recording.access(&step.disk, Request::known(path, Follow::Yes), act);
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
