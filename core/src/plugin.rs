//! The steps of a sandboxed plugin: a run, a part of its work, and its compilation.
//!
//! Their paths are the guest's own, so no record holds a real one and all are shared.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::digest::{Digest, Fields};
use crate::fence::Reader;
use crate::fingerprint::{Part, Step, label};
use crate::observation::{self, State};
use crate::outputs::{OutputTree, RestorePlan};
use crate::path::Path;
use crate::reason::{Cause, Reason};
use crate::record::Record;

/// Goes up whenever a guest could notice a change in the sandbox.
pub const SANDBOX_VERSION: u32 = 1;

const RUN: &str = "plugin";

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
        let option = if self.is_writable { "--out" } else { "--dir" };
        let start: &[u8] = if self.is_in_place { b"" } else { b"/" };
        Part::named(
            label::OPTION,
            option,
            [start, self.path.as_bytes()].concat(),
        )
    }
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
            Part::new(label::FRONT_END, RUN),
            Part::named(label::TOOL, self.name, self.plugin.as_bytes()),
            Part::new(label::TARGET, format!("sandbox {SANDBOX_VERSION}")),
            Part::new(label::UMASK, format!("{:03o}", self.umask)),
        ];
        parts.extend(
            self.arguments
                .iter()
                .map(|argument| Part::new(label::ARGUMENT, argument)),
        );
        let variables = self.variables.iter();
        parts.extend(
            variables.map(|(name, value)| Part::secret(label::VARIABLE, name, value.as_bytes())),
        );
        parts.extend(
            self.stdin
                .map(|digest| Part::new(label::STDIN, digest.as_bytes())),
        );
        parts.extend(self.mounts.iter().map(Mount::part));
        Step::of_context(parts)
    }
}

/// The `key` function of the `plugin` world.
pub fn part_name(fields: &[Vec<u8>]) -> [u8; 32] {
    let mut all = Fields::default();
    for field in fields {
        all.push(field);
    }
    all.hash("autocache 1 plugin part")
}

/// The entry that a plugin knows as `name`. Whatever the name, the key holds the plugin's digest.
pub fn part(plugin: Digest, name: &[u8]) -> Step {
    Step::of_context(vec![
        Part::new(label::FRONT_END, "plugin part"),
        Part::new(label::TOOL, plugin.as_bytes()),
        Part::secret(label::EXTRA, [], name),
    ])
}

/// Machine code for `wasm`. `compiler` covers the runtime's version, its settings and the processor.
///
/// The code is run with no sandbox around it, so such a record must never come from another store.
pub fn compiled(wasm: Digest, compiler: Digest) -> Step {
    Step::of_context(vec![
        Part::new(label::FRONT_END, "compiled plugin"),
        Part::named(label::TOOL, "wasmtime", compiler.as_bytes()),
        Part::named(label::TOOL, "plugin", wasm.as_bytes()),
    ])
}

/// Whether `step` is an [`Invocation`].
pub(crate) fn is_run(step: &Step) -> bool {
    step.context.first() == Some(&Part::new(label::FRONT_END, RUN))
}

/// Observations that an earlier candidate of this look-up had, and that held. A key's candidates
/// mostly differ in a few files out of hundreds.
#[derive(Default)]
pub(crate) struct Holding(FxHashMap<Path, State>);

/// Tests a run's record. All that it relied on in its output folders is among its observations, so
/// nothing else that lies there matters, and its trees are the plans as they stand.
pub(crate) fn check(
    reader: &mut Reader,
    holding: &mut Holding,
    record: &Record,
) -> Result<Vec<RestorePlan>, Vec<Reason>> {
    let is_granted = |tree: &OutputTree| {
        [true, false].iter().any(|&is_in_place| {
            let mount = Mount {
                path: tree.named.clone(),
                is_writable: true,
                is_in_place,
            };
            record.step.context.contains(&mount.part())
        })
    };
    if record.step.key() != record.key || !record.trees.iter().all(is_granted) {
        return Err(vec![
            Cause::Damaged.reason().because("it names other outputs"),
        ]);
    }
    let observations = record.observations.iter();
    let untested = observations.filter(|one| holding.0.get(&one.path) != Some(&one.state));
    let untested: Vec<_> = untested.cloned().collect();
    let reasons = observation::broken(reader, &untested);
    if reasons.is_empty() {
        return Ok(record.trees.iter().map(plan).collect());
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
        holding
            .0
            .extend(held.into_iter().map(|one| (one.path, one.state)));
    }
    Err(reasons)
}

/// How to make the changes in one tree of a run.
pub fn plan(tree: &OutputTree) -> RestorePlan {
    RestorePlan {
        base: tree.named.clone(),
        deletions: tree.deletions.clone(),
        outputs: tree.outputs.clone(),
    }
}
