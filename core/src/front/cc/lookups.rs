//! The variables outside its key that one compile turned out to depend on. Its record observes them.

use super::context::Invocation;
use super::driver::{Driver, SPEC_GETENV, words_of};
use super::options::{self, matches};
use super::review::Watch;
use crate::base::{Digest, Fields, Path, file_name};
use crate::trace::{AccessLog, Ambient};

/// Clang looks for CUDA's assembler in every compile, and uses it in none that is cached.
const UNUSED: &str = "ptxas";

pub(super) const EVERY_VARIABLE: Ambient = Ambient::Variable(Vec::new());

impl Invocation<'_> {
    /// The programs whose places on PATH need no observation: the key has them, or they cannot matter.
    pub fn settled_programs(&self) -> impl Iterator<Item = &[u8]> {
        let called = Some(&self.compiler.name[..]).filter(|name| !name.contains(&b'/'));
        let helpers = self.compile.helper_programs().iter().chain(&[UNUSED]);
        helpers.map(|name| name.as_bytes()).chain(called)
    }

    /// The value of the variable `name`. An empty name asks for all that the key of an unknown program would have.
    pub fn value_of(&self, name: &[u8]) -> Option<Vec<u8>> {
        if name.is_empty() {
            let parts = self.rules.parts(self.environment).into_iter();
            let parts = parts.flat_map(|part| [part.name, part.value]);
            return Some(Vec::from_iter(parts).join(&0));
        }
        let mut all = self.environment.iter();
        all.find(|variable| variable.name == name)
            .map(|variable| variable.value.clone())
    }

    /// What the arguments and the log show. An opaque driver has every variable in its key.
    pub(super) fn lookups(&self, watch: Watch, log: &AccessLog) -> Vec<Ambient> {
        if self.compiler.driver == Driver::Opaque {
            return Vec::new();
        }
        let compile = self.compile;
        if compile.find(options::LOAD_PLUGINS).is_some() || has_stranger(log.programs()) {
            return vec![EVERY_VARIABLE];
        }
        let is_settled = |name: &[u8]| self.settled_programs().any(|settled| settled == name);
        let mut lookups = Vec::from_iter(log.ambient().filter_map(|lookup| match lookup {
            Ambient::Program(name) if name.is_empty() => Some(Ambient::Variable("PATH".into())),
            Ambient::Program(name) if is_settled(name) => None,
            _ => Some(lookup.clone()),
        }));
        // For some targets clang finds its headers beside a gcc that is on PATH.
        if watch == Watch::DependencyFile && compile.triple().is_some() {
            lookups.push(Ambient::Variable("PATH".into()));
        }
        if compile.find(&["--config-user-dir=~*"]).is_some() {
            lookups.push(Ambient::Variable("HOME".into()));
        }
        lookups
    }
}

/// What a record holds of a variable's value or a program's place. A missing one differs from an empty one.
pub fn digest_of_answer(answer: Option<&[u8]>) -> Digest {
    let mut fields = Fields::default();
    fields.push_all(Vec::from_iter(answer));
    fields.digest("autocache 1 compiler lookup")
}

/// Whether a compile ran more than a driver and one each of its usual helpers. A wrapper has to start what it stands for,
/// and a script its interpreter, so either shows whatever its name.
fn has_stranger<'a>(programs: impl Iterator<Item = &'a Path>) -> bool {
    let mut roles = Vec::new();
    for program in programs.map(Path::as_bytes) {
        let name = file_name(program);
        let role = match words_of(program).pop().unwrap_or_default() {
            _ if matches(&["ld-*", "ld.so*", "ld64.so*"], name) => continue,
            _ if Driver::is_named(program) => "driver",
            word if word.starts_with(b"cc1") => "compiler",
            b"as" => "assembler",
            b"objcopy" => "objcopy",
            _ => return true,
        };
        if roles.contains(&role) {
            return true;
        }
        roles.push(role);
    }
    false
}

/// The variables that a specs file reads. A name that another spec makes could be any.
pub(super) fn of_specs(text: &[u8]) -> impl Iterator<Item = Ambient> {
    memchr::memmem::find_iter(text, SPEC_GETENV).map(|start| {
        let rest = text[start + SPEC_GETENV.len()..].trim_ascii_start();
        let name = rest
            .split(u8::is_ascii_whitespace)
            .next()
            .unwrap_or_default();
        match name
            .iter()
            .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            true => Ambient::Variable(name.into()),
            false => EVERY_VARIABLE,
        }
    })
}
