//! The variables outside its key that one compile turned out to depend on. Its record observes them.

use super::context::Invocation;
use super::driver::{Driver, SPEC_GETENV};
use super::options::{self, matches};
use crate::base::{Condition, Digest, Fields, Path};
use crate::tools::{Kind, kind_of};
use crate::trace::Accesses;

/// Clang looks for CUDA's assembler in every compile, and uses it in none that is cached.
const UNUSED: &str = "ptxas";

/// How a compile's inputs were learned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    Tracer,
    /// From a separate run of the preprocessor: by its list of dependencies, or for a farm by tracing it.
    DependencyFile,
}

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

    pub fn loads_plugins(&self) -> bool {
        self.compile.find(options::LOAD_PLUGINS).is_some()
    }

    /// What the arguments and the trace show. An opaque driver has every variable in its key.
    pub(super) fn lookups(&self, watch: Watch, accesses: &Accesses) -> Vec<Condition> {
        if self.compiler.driver == Driver::Opaque {
            return Vec::new();
        }
        let compile = self.compile;
        if self.loads_plugins() || has_stranger(accesses.programs()) {
            return vec![Condition::Environment];
        }
        let is_settled = |name: &[u8]| self.settled_programs().any(|settled| settled == name);
        let mut lookups = Vec::from_iter(accesses.lookups().filter_map(|lookup| match lookup {
            Condition::SearchPath => Some(Condition::Variable("PATH".into())),
            Condition::Program(name) if is_settled(name) => None,
            _ => Some(lookup.clone()),
        }));
        // For some targets clang finds its headers beside a gcc that is on PATH.
        if watch == Watch::DependencyFile && compile.triple().is_some() {
            lookups.push(Condition::Variable("PATH".into()));
        }
        if compile.find(&["--config-user-dir=~*"]).is_some() {
            lookups.push(Condition::Variable("HOME".into()));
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
    let mut kinds = Vec::new();
    let is_loader = |program: &Path| matches(&["ld-*", "ld.so*", "ld64.so*"], program.name());
    programs
        .filter(|program| !is_loader(program))
        .any(|program| {
            let kind = kind_of(program.as_bytes());
            let is_usual = Driver::is_named(program.as_bytes())
                || matches!(kind, Some(Kind::Compiler | Kind::Assembler | Kind::Copier));
            let is_second = kinds.contains(&kind);
            kinds.push(kind);
            !is_usual || is_second
        })
}

/// The variables that a specs file reads. A name that another spec makes could be any.
pub(super) fn of_specs(text: &[u8]) -> impl Iterator<Item = Condition> {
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
            true => Condition::variable(name),
            false => Condition::Environment,
        }
    })
}
