//! The lines of `autocache.toml` that would turn a miss, or a command, into a hit.

use super::log::{Command, Start, Step};
use crate::base::pattern::matches;
use crate::base::{Cause, Location, Path, REMAP_SETTING, Reason};
use crate::front::build::Noun;
use crate::front::cc::steers_toolchain;
use crate::lookup::{IGNORABLE, UNTRACEABLE};
use crate::tools::{is_inline, is_never_a_step, program_and_script};

/// Variables that it would be wrong to suggest leaving out of a key.
const STEER_TOOLS: &str = "{*PATH,*FLAGS,*LIBS,*_ENV,*_OPTIONS,CC,CXX,CPP,LD,AR,LD_*,LANG*,LC_*,HOME,PWD,TZ,DESTDIR,SOURCE_DATE_EPOCH}";

/// A TOML string.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|one| match one {
        '"' | '\\' => format!("\\{one}"),
        _ if one.is_control() => format!("\\u{:04X}", u32::from(one)),
        _ => one.into(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

pub(super) fn for_step(step: &Step, reason: &Reason, build: &Start) -> Option<String> {
    use Cause::*;
    let is_any = |causes: &[Cause]| causes.iter().any(|&cause| reason.is(cause));
    let rule = |line: String| {
        Some(format!(
            "[[step]]\nprogram = {}\n{line}",
            quoted(&step.program)
        ))
    };
    let subject = quoted(&reason.subject);
    if reason.is(VariableChanged) {
        // Any other step depends only on the variables that it reads or names.
        let may_be_idle = (matches!(step.noun, Noun::Link | Noun::Archive)
            || reason.message.contains("cannot be searched"))
            && !steers_toolchain(reason.subject.as_bytes())
            && !matches(STEER_TOOLS.as_bytes(), reason.subject.as_bytes());
        may_be_idle.then(|| format!("ignore_env = [{subject}]"))
    } else if reason.is(RanElsewhere) {
        Some("relocatable = true".into())
    } else if is_any(IGNORABLE) {
        rule(format!("ignore = [{subject}]"))
    } else if is_any(UNTRACEABLE) && !reason.is(NoTracer) {
        // With no tracer at all, a rule for one program would not help.
        rule("cache = false".into())
    } else {
        (reason.message.contains(REMAP_SETTING) && !build.remaps_paths)
            .then(|| "remap_paths = true".into())
    }
}

/// The program or script that a command runs, as a rule would name it.
pub(super) fn program_of(command: &Command, build: &Start) -> String {
    let words = Vec::from_iter(command.words.iter().map(|word| word.as_bytes()));
    let named = program_and_script(&words);
    let word = if is_inline(&words) {
        named.first()
    } else {
        named.last()
    };
    let location = Location {
        root: Path::new(build.root.as_bytes()),
        folder: Path::new(command.folder.as_bytes()),
        root_aliases: Vec::new(),
        folder_aliases: Vec::new(),
    };
    let word = word.copied().unwrap_or_default();
    let path = location.locate(word);
    match word.contains(&b'/') && path.is_plain() {
        true => path.to_string(),
        false => Path::new(path.name()).to_string(),
    }
}

pub(super) fn for_program(program: &str) -> Option<String> {
    let can_be_step =
        !is_never_a_step(program.as_bytes()) && !program.is_empty() && !program.contains(' ');
    can_be_step.then(|| format!("[[step]]\nprogram = {}", quoted(program)))
}
