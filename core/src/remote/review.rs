//! What a record from a remote may do. It is reviewed before it enters a store, and its provenance then says who signed it.
//!
//! Nothing in a record is trusted. But a key is the hash of its step, so if a record's step hashes to its key, the step lists
//! the true outputs of any call with that key. A record can therefore be reviewed before the call that will use it.

use rustc_hash::FxHashSet;

use super::trust::Trust;
use crate::base::{Cause, FOLDER_MARKER, Kind, Path, Reason, show};
use crate::front::cc::{self, Template};
use crate::front::{named, plugin};
use crate::record::{
    Blob, Discovery, Made, OutputTree, Provenance, Record, Source, State, Step, StepKind, Stream,
    TracedState, label,
};

/// Reading a file in these folders may block or never end. The tracer allows `/dev/shm`, but other users can put anything there.
const SYSTEM_FOLDERS: [&[u8]; 3] = [b"proc", b"sys", b"dev"];
/// The limit on the length of the current folder and of each named output, since the review looks at all their ancestors.
const MAX_PATH: usize = 4096;

/// What a record is judged by, beyond its own key.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    pub trust: Trust,
    /// The outputs of the compile that asked for the record, if one did. A compile's key does not list them.
    pub compiled: &'a [Path],
    /// The store's folder, which may lie in the root.
    pub store: Option<&'a Path>,
}

/// Whether records of this kind are sent to a remote.
pub fn is_shareable(record: &Record) -> bool {
    named::is_named(record) || shared_kind(&record.step).is_some()
}

/// The front end of a step whose records are found by the step's own key, and may be on a remote.
fn shared_kind(step: &Step) -> Option<StepKind> {
    use StepKind::*;
    StepKind::of(step).filter(|kind| match kind {
        Run | TracedRun | Tool | Link | Cc | Rustc | BuildScript | Plugin => true,
        PluginPart | CompiledPlugin | Named | Module => false,
    })
}

fn refuse<T>(why: impl std::fmt::Display) -> Result<T, Reason> {
    Err(Cause::RemoteRefused.reason().because(why))
}

/// Accepts or refuses a whole record. A compile's record has to pass [`review_artifact`] as well.
pub fn review(record: &Record, scope: &Scope) -> Result<(), Reason> {
    if !is_consistent(record) {
        return refuse("it contradicts itself");
    }
    for artifact in &record.artifacts {
        review_mode(&artifact.name, artifact.mode, 0o777)?;
    }
    if named::is_named(record) {
        let may_observe = StepKind::of(&record.step) == Some(StepKind::Module);
        return match record.trees.is_empty() && (may_observe || record.observations.is_empty()) {
            true => review_observations(record, StepKind::Module),
            false => refuse("an entry under a caller's key names no paths"),
        };
    }
    let kind = shared_kind(&record.step).filter(|_| record.step.key() == record.key);
    let Some(kind) = kind else {
        return refuse("it is not the record of a step with this key");
    };
    if kind != StepKind::Cc && !record.artifacts.is_empty() {
        return refuse("it has files that are not part of any output");
    }
    let folder = record.step.part(label::FOLDER).map(|part| &part.value[..]);
    let mut paths = record.step.outputs().chain(folder);
    if paths.any(|path| path.len() > MAX_PATH) {
        return refuse(format!("it names a path of more than {MAX_PATH} bytes"));
    }
    review_observations(record, kind)?;
    let outputs = Outputs::of(record, kind, scope);
    record
        .trees
        .iter()
        .try_for_each(|tree| outputs.review(tree))
}

/// Whether another machine accepts `record` only with a trusted signature. A compile names its outputs when it asks for one.
pub fn needs_signature(record: &Record) -> bool {
    let passes = |trust| {
        let (compiled, store) = (&[], None);
        review(
            record,
            &Scope {
                trust,
                compiled,
                store,
            },
        )
        .is_ok()
    };
    StepKind::of(&record.step) != Some(StepKind::Cc)
        && !passes(Trust::Unsigned)
        && passes(Trust::Signed)
}

/// Prepares a record that has passed review for a store, which it enters at the time `now`. `signer` really signed it.
pub fn adopt(record: &mut Record, scope: &Scope, signer: Option<[u8; 32]>, now: i64) {
    /// A week. A duration is added to the time saved, and must not overflow those sums.
    const LONGEST_RUN: u64 = 7 * 24 * 60 * 60 * 1_000_000_000;
    // Eviction goes by the record's age in this store, not on the machine that made it.
    record.created = now;
    record.duration = record.duration.min(LONGEST_RUN);
    let unsigned = Scope {
        trust: Trust::Unsigned,
        ..*scope
    };
    let source = signer.map_or(Source::Unsigned, |signer| Source::Signed {
        signer,
        needs_signature: scope.trust == Trust::Signed && review(record, &unsigned).is_err(),
    });
    record.provenance = Some(Provenance::downloaded(source));
}

/// A compile's artifact is a dependency file, whose own bytes say where it goes.
pub fn review_artifact(record: &Record, scope: &Scope, bytes: &[u8]) -> Result<(), Reason> {
    match Template::from_bytes(bytes) {
        Some(template) => Outputs::of(record, StepKind::Cc, scope).compiles(&template.path),
        None => refuse("its dependency file is damaged"),
    }
}

/// Whether the sizes in a record agree. A transcript is replayed after the outputs are restored, too late to find that it is short.
fn is_consistent(record: &Record) -> bool {
    let transcript = &record.transcript;
    let adds_up = |stream: Stream, blob: Option<Blob>| {
        let mut turns = transcript.order.iter().filter(|turn| turn.stream == stream);
        let total = turns.try_fold(0_u64, |total, turn| {
            total.checked_add(turn.length).filter(|_| blob.is_some())
        });
        total == Some(blob.map_or(0, |blob| blob.size))
    };
    let blobs = record.blobs();
    let total = blobs
        .iter()
        .try_fold(0_u64, |total, blob| total.checked_add(blob.size));
    adds_up(Stream::Stdout, transcript.stdout)
        && adds_up(Stream::Stderr, transcript.stderr)
        && total.is_some()
        && blobs
            .windows(2)
            .all(|pair| pair[0].digest != pair[1].digest)
}

fn review_mode(name: impl std::fmt::Display, mode: u32, allowed: u32) -> Result<(), Reason> {
    match mode & !allowed {
        0 => Ok(()),
        _ => refuse(format!("it gives `{name}` the mode {mode:o}")),
    }
}

fn review_observations(record: &Record, kind: StepKind) -> Result<(), Reason> {
    let may_observe = kind.discovery() != Discovery::Declared || kind == StepKind::Module;
    for observation in &record.observations {
        let path = &observation.path;
        let top = path.parts().next().filter(|_| path.is_absolute());
        let is_system =
            kind != StepKind::Plugin && top.is_some_and(|top| SYSTEM_FOLDERS.contains(&top));
        let is_time = matches!(observation.state, State::Traced(TracedState::Modified(_)));
        if !(may_observe || is_time) || (is_system && observation.state.content().is_some()) {
            return refuse(format!(
                "it lists `{path}` as an input, which this kind of step may not"
            ));
        }
    }
    Ok(())
}

/// Whether a name is `.git` on some file system, or is more than one name on Windows.
fn is_forbidden(name: &[u8]) -> bool {
    let stem = name.split(|&byte| byte == b':').next().unwrap_or(name);
    let end = stem.iter().rposition(|byte| !b". ".contains(byte));
    let stem = &stem[..end.map_or(0, |end| end + 1)];
    stem.eq_ignore_ascii_case(b".git")
        || stem.eq_ignore_ascii_case(b"git~1")
        || name.contains(&b'\\')
        || matches!(name, [drive, b':', ..] if drive.is_ascii_alphabetic())
}

/// Where one record may write.
struct Outputs<'a> {
    kind: StepKind,
    scope: &'a Scope<'a>,
    step: &'a Step,
    /// What the call's own arguments name.
    named: Vec<Path>,
    /// Paths that the record observes as folders or as absent, so that on a hit they are not links.
    no_links: FxHashSet<Path>,
}

impl<'a> Outputs<'a> {
    fn of(record: &'a Record, kind: StepKind, scope: &'a Scope<'a>) -> Self {
        let named = match kind {
            StepKind::Plugin => plugin::outputs(&record.step).collect(),
            _ => record.step.outputs().map(Path::new).collect(),
        };
        let observed = record.observations.iter();
        let observed = observed.filter(|seen| {
            matches!(
                seen.state,
                State::Folder | State::Absent | State::Traced(TracedState::FolderIfAny { .. })
            )
        });
        // The current folder has no link in it, so the tracer does not observe its ancestors.
        let current = record.step.part(label::FOLDER);
        let current = current.iter().map(|part| Path::new(&part.value[..]));
        let current = current.flat_map(|folder| folder.ancestors().chain([folder]));
        Self {
            kind,
            scope,
            step: &record.step,
            named,
            no_links: observed
                .map(|seen| seen.path.clone())
                .chain(current)
                .collect(),
        }
    }

    fn compiles(&self, path: &Path) -> Result<(), Reason> {
        // A key with placeholders is shared by calls that name different outputs.
        let has_placeholders = cc::has_placeholders(self.step);
        let in_build_folder = path.strip(&Path::new(FOLDER_MARKER)).map(Path::new);
        let is_signed_in_root = self.scope.trust == Trust::Signed
            && in_build_folder.as_ref().unwrap_or(path).is_plain();
        let is_named =
            !has_placeholders && (self.scope.compiled.contains(path) || is_signed_in_root);
        if !(cc::is_placeholder(path) || is_named) {
            return refuse(format!("it writes `{path}`, which this call does not name"));
        }
        self.may_change(path, path.as_bytes())
    }

    /// The path that the user named, or else the root, at or above `path`.
    fn granted(&self, path: &Path) -> Option<Path> {
        let holds = |named: &&Path| match self.kind {
            kind if kind.is_traced_command() => path
                .strip(named)
                .is_some_and(|rest| Path::new(rest).is_plain()),
            _ => path == *named,
        };
        let named = self.named.iter().filter(holds);
        let named = named.max_by_key(|named| named.as_bytes().len()).cloned();
        let may_write_root = self.scope.trust == Trust::Signed && self.kind.is_traced_command();
        named.or_else(|| {
            let folder = Path::new(FOLDER_MARKER);
            let (top, rest) = match path.strip(&folder) {
                Some(rest) => (folder, Path::new(rest)),
                None => (Path::default(), path.clone()),
            };
            (may_write_root && rest.is_plain()).then_some(top)
        })
    }

    fn review(&self, tree: &OutputTree) -> Result<(), Reason> {
        let named = &tree.named;
        if !tree.is_sound() {
            return refuse(format!(
                "one of its paths leaves `{named}`, or is under a symbolic link"
            ));
        }
        if self.kind == StepKind::Cc {
            return match (&tree.outputs[..], &tree.deletions[..]) {
                ([output], []) if let Made::File { mode, .. } = output.made => {
                    self.compiles(named).and(review_mode(named, mode, 0o777))
                }
                ([], [gone]) if gone.path.is_empty() => self.compiles(named),
                _ => refuse(format!("it makes `{named}` something other than a file")),
            };
        }
        let Some(granted) = self.granted(named) else {
            return refuse(format!(
                "it writes `{named}`, which this call does not name; --out or a trusted key's signature allows that"
            ));
        };
        // A restore follows links down to the tree's own path, and into it if it has children.
        let deleted = tree.deletions.iter().map(|gone| &gone.path);
        let changed = deleted.chain(tree.outputs.iter().map(|output| &output.path));
        let is_entered = changed.clone().any(|path| !path.is_empty())
            || tree
                .outputs
                .iter()
                .any(|one| one.made.kind() == Kind::Folder);
        let is_replaced = matches!(&tree.deletions[..], [gone] if gone.path.is_empty());
        let way = named
            .ancestors()
            .chain((is_entered && !is_replaced).then(|| named.clone()));
        let mut way = way.filter(|path| path.as_bytes().len() > granted.as_bytes().len());
        if let Some(unchecked) = way.find(|path| !self.no_links.contains(path)) {
            return refuse(format!(
                "it writes under `{unchecked}`, which may be a link"
            ));
        }
        for path in changed {
            let path = named.join(path);
            self.may_change(&path, path.strip(&granted).unwrap_or(path.as_bytes()))?;
        }
        tree.outputs.iter().try_for_each(|output| {
            let path = named.join(&output.path);
            match &output.made {
                Made::File { mode, .. } => review_mode(path, *mode, 0o777),
                // A folder inherits set-group-ID from its parent, and there it grants nothing.
                Made::Folder { mode } => review_mode(path, mode.unwrap_or(0), 0o3777),
                Made::Link(target) => self.may_link(&path, &granted, target),
            }
        })
    }

    /// `chosen` is the end of `path` that the record chose, and not the user.
    fn may_change(&self, path: &Path, chosen: &[u8]) -> Result<(), Reason> {
        let store = self.scope.store.filter(|_| self.kind != StepKind::Plugin);
        if path.parts().any(|name| name == b".git")
            || Path::new(chosen).parts().any(is_forbidden)
            || store.is_some_and(|store| path.is_within(store))
        {
            return refuse(format!(
                "it writes `{path}`, which a result from a remote may never write"
            ));
        }
        Ok(())
    }

    fn may_link(&self, path: &Path, granted: &Path, target: &[u8]) -> Result<(), Reason> {
        // A later step with the same output would write wherever the link led.
        if path == granted && self.scope.trust == Trust::Unsigned {
            return refuse(format!("it makes the output `{path}` itself a link"));
        }
        // Where the output's position in the root is unknown, a link has to stay inside the output.
        let is_in_root = self.kind != StepKind::Plugin && granted.is_plain();
        let within = if is_in_root {
            None
        } else {
            path.strip(granted)
        };
        let depth = Path::new(within.unwrap_or(path.as_bytes())).parts().count();
        let target = Path::new(target);
        let mut names = target.parts().filter(|name| *name != b".").peekable();
        let climbs = std::iter::from_fn(|| names.next_if(|name| *name == b"..")).count();
        // After a name, `..` could climb from wherever another link leads.
        if target.is_absolute()
            || climbs >= depth
            || names.any(|name| name == b".." || is_forbidden(name))
        {
            let target = show(target.as_bytes());
            return refuse(format!(
                "its link `{path}` leads to `{target}`, which may be outside the root"
            ));
        }
        Ok(())
    }
}
