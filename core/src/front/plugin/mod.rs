//! The steps of a sandboxed plugin: a run, a part of its work, and its compilation.
//!
//! Their paths are the guest's own, so no record holds a real one and all are shared.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Cause, Digest, Fields, Path, Reason};
use crate::check::{Reader, broken};
use crate::record::{OutputTree, Part, Record, RestorePlan, State, Step, StepKind, label};

/// Goes up whenever a guest could notice a change in the sandbox.
pub const SANDBOX_VERSION: u32 = 1;

/// A granted folder, as far as the guest can tell.
#[derive(Debug, Clone)]
pub struct Mount {
    pub path: Path,
    pub is_writable: bool,
    /// Whether a link may climb out of it.
    pub is_in_place: bool,
}

impl Mount {
    fn part(&self) -> Part {
        let start: &[u8] = if self.is_in_place { b"" } else { b"/" };
        let path = [start, self.path.as_bytes()].concat();
        match self.is_writable {
            true => Part::output(path),
            false => Part::option("--dir", path),
        }
    }
}

/// The folders that the plugin of `step` may write in.
pub(crate) fn outputs(step: &Step) -> impl Iterator<Item = Path> {
    step.outputs()
        .map(|path| Path::new(path.strip_prefix(b"/").unwrap_or(path)))
}

/// Everything that a guest is given, but for the files that it goes on to read.
#[derive(Debug, Clone)]
pub struct Invocation<'a> {
    /// The digest of the plugin's file.
    pub plugin: Digest,
    /// The file's name, which the guest sees as its own.
    pub name: &'a str,
    pub arguments: &'a [String],
    /// In the order that the guest sees them.
    pub variables: &'a [(String, String)],
    /// The digest of its standard input, if that was read beforehand.
    pub stdin: Option<Digest>,
    pub mounts: &'a [Mount],
    /// It decides the modes of new files.
    pub umask: u32,
}

impl Invocation<'_> {
    pub fn step(&self) -> Step {
        let mut parts = vec![
            StepKind::Plugin.part(),
            Part::named(label::TOOL, self.name, self.plugin.as_bytes()),
            Part::new(label::TARGET, format!("sandbox {SANDBOX_VERSION}")),
            Part::umask(self.umask),
        ];
        parts.extend(self.arguments.iter().map(Part::argument));
        let variables = self.variables.iter();
        parts.extend(
            variables.map(|(name, value)| Part::secret(label::VARIABLE, name, value.as_bytes())),
        );
        parts.extend(self.stdin.map(Part::stdin));
        parts.extend(self.mounts.iter().map(Mount::part));
        Step::of_context(parts)
    }
}

/// The `key` function of the `plugin` world.
pub fn part_name(fields: &[Vec<u8>]) -> [u8; 32] {
    Fields::default()
        .push_all(fields)
        .hash("autocache 1 plugin part")
}

/// The entry that a plugin knows as `name`. Whatever the name, the key holds the plugin's digest.
pub fn part(plugin: Digest, name: &[u8]) -> Step {
    Step::of_context(vec![
        StepKind::PluginPart.part(),
        Part::new(label::TOOL, plugin.as_bytes()),
        Part::secret(label::EXTRA, [], name),
    ])
}

/// Machine code for `wasm`. `compiler` covers the runtime's version, its settings and the processor.
pub fn compiled(wasm: Digest, compiler: Digest) -> Step {
    Step::of_context(vec![
        StepKind::CompiledPlugin.part(),
        Part::named(label::TOOL, "wasmtime", compiler.as_bytes()),
        Part::named(label::TOOL, "plugin", wasm.as_bytes()),
    ])
}

/// Observations that held for an earlier candidate in this lookup, and need no second test. A key's candidates
/// mostly differ in a few files out of hundreds.
#[derive(Default)]
pub(crate) struct Verified(FxHashMap<Path, State>);

/// Tests a run's record. All that it relied on in its output folders is among its observations, so
/// nothing else in those folders matters, and its trees are restored exactly as recorded.
pub(crate) fn check(
    reader: &mut Reader,
    verified: &mut Verified,
    record: &Record,
) -> Result<Vec<RestorePlan>, Vec<Reason>> {
    let is_granted = |tree: &OutputTree| outputs(&record.step).any(|path| path == tree.named);
    if record.step.key() != record.key || !record.trees.iter().all(is_granted) {
        return Err(vec![
            Cause::Damaged.reason().because("it names other outputs"),
        ]);
    }
    let observations = record.observations.iter();
    let untested = observations.filter(|one| verified.0.get(&one.path) != Some(&one.state));
    let untested: Vec<_> = untested.cloned().collect();
    let reasons = broken(reader, &untested);
    if reasons.is_empty() {
        return Ok(record.trees.iter().map(OutputTree::replay).collect());
    }
    let mut blamed: FxHashSet<&str> = reasons.iter().map(|reason| &reason.subject[..]).collect();
    let (failed, held): (Vec<_>, Vec<_>) = untested
        .into_iter()
        .partition(|one| blamed.contains(&one.path.to_string()[..]));
    for one in failed {
        blamed.remove(&one.path.to_string()[..]);
    }
    // A reason that names no observation could be about any of them.
    if blamed.is_empty() {
        verified
            .0
            .extend(held.into_iter().map(|one| (one.path, one.state)));
    }
    Err(reasons)
}
