//! The lines of `autocache.toml` that would turn a miss, or a command, into a hit.
//!
//! Advice is given only where following it is safe, and leaves nothing else that kept the step from hitting.

use super::log::{Command, Start, Step};
use crate::base::pattern::matches;
use crate::base::{Cause, Location, Path, REMAP_SETTING, Reason};
use crate::front::cc::steers_toolchain;
use crate::tools::{is_inline, is_never_a_step, program_and_script};

pub(super) const RELOCATE: &str = "relocatable = true";
pub(super) const REMAP: &str = "remap_paths = true";

/// Variables that it would be wrong to suggest leaving out of a key.
const STEER_TOOLS: &str = "{*PATH,*FLAGS,*LIBS,*_ENV,*_OPTIONS,CC,CXX,CPP,LD,AR,LD_*,LANG*,LC_*,HOME,PWD,TZ,DESTDIR,SOURCE_DATE_EPOCH}";
/// The folders in which installers put other people's scripts.
const INSTALLED: &str = "{node_modules,site-packages,.*,venv}";
/// Words of a script that downloads, or that asks for something which is new each time.
const NEVER_HITS: &str = "{curl,wget,http,https,urllib*,requests,socket,fetch,git,pip,pip3,npm,npx,pnpm,yarn,uv,ssh,scp,rsync,docker,\
    date,datetime,Date,strftime,uname,hostname,random,RANDOM,uuid*}";
/// A rule is not worth its trouble for a script whose runs take fewer microseconds than this.
pub(super) const WORTH_A_RULE: i64 = 200_000;

/// A TOML string.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|one| match one {
        '"' | '\\' => format!("\\{one}"),
        _ if one.is_control() => format!("\\u{:04X}", u32::from(one)),
        _ => one.into(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

pub(super) fn for_step(step: &Step, build: &Start) -> Option<String> {
    let all =
        |test: &dyn Fn(&Reason) -> bool| !step.reasons.is_empty() && step.reasons.iter().all(test);
    // Any other step depends only on the variables that it reads or names.
    let may_be_idle = |reason: &Reason| {
        reason.is(Cause::VariableChanged)
            && reason.message.contains("cannot be searched")
            && !steers_toolchain(reason.subject.as_bytes())
            && !matches(STEER_TOOLS.as_bytes(), reason.subject.as_bytes())
    };
    if all(&may_be_idle) {
        let names = Vec::from_iter(step.reasons.iter().map(|reason| quoted(&reason.subject)));
        Some(format!("ignore_env = [{}]", names.join(", ")))
    } else if all(&|reason| reason.is(Cause::RanElsewhere)) {
        Some(RELOCATE.into())
    } else {
        let would_share = all(&|reason| reason.message.contains(REMAP_SETTING));
        (would_share && !build.remaps_paths).then(|| REMAP.into())
    }
}

/// The program or script that a command runs, as a rule would name it, and whether that is a file of the project's own.
pub(super) fn program_of(command: &Command, build: &Start) -> (String, bool) {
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
    let is_file = word.contains(&b'/') || (named.len() > 1 && !is_inline(&words));
    match is_file && path.is_plain() {
        true => (path.to_string(), true),
        false => (Path::new(path.name()).to_string(), false),
    }
}

/// A rule that makes a step of the project's file `script`, which holds `text`.
pub(super) fn for_script(script: &str, text: &[u8]) -> Option<String> {
    let is_any = |pattern: &str, word: &[u8]| matches(pattern.as_bytes(), word);
    let mut words = text.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
    let would_hit = !is_never_a_step(script.as_bytes())
        && !script.contains([' ', '*', '?', '[', '{', '\\'])
        && !script.split('/').any(|it| is_any(INSTALLED, it.as_bytes()))
        && !text.contains(&0)
        && !words.any(|word| is_any(NEVER_HITS, word));
    would_hit.then(|| format!("[[step]]\nprogram = {}", quoted(script)))
}
