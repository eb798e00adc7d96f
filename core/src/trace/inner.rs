//! What a traced step inherits from a step inside it.
//!
//! The outer step's tracer sees the inner step's calls if it runs. If it hits, the tracer sees each file that the lookup checks
//! and the restore writes. This is the rest.

use serde::{Deserialize, Serialize};

use super::variable_use::{Breadth, SeenVariables, VariableUse};
use crate::base::{Cause, Condition, Digest, FOLDER_MARKER, Path, ROOT_MARKER, Reason};
use crate::record::{Record, State, StepKind, TracedState, Volatile, label};
use crate::tools::DISPLAY;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inheritance {
    /// The absolute paths of the files whose times the inner step depends on, and of those whose owners it does.
    pub(super) dated: Vec<Path>,
    pub(super) owned: Vec<Path>,
    pub(super) conditions: Vec<(Condition, Digest)>,
    /// What it has of the clock and of random numbers.
    pub(super) volatile: Option<Box<Volatile>>,
    /// Whether it may depend on variables that its key and its conditions do not name.
    pub(super) has_environment: bool,
    /// With absolute paths.
    pub(super) variables: VariableUse,
    /// Whether what it printed was laid out for the terminal's width.
    pub(super) has_width: bool,
    /// Why it holds only in this checkout.
    pub(super) binding: Option<Reason>,
    /// It is no compile or link, and so may have printed any form of the path.
    pub(super) is_command: bool,
    /// The absolute folders whose paths that may be about. With none, it may be about any.
    pub(super) bound_to: Vec<Path>,
    /// The digests of the files that it made, and of those that it read, unless it is a compile and so read only text.
    pub(super) made: Vec<Digest>,
    pub(super) read: Vec<Digest>,
    /// Why it cannot be reused, if the outer tracer cannot have seen that.
    pub(super) obstacle: Option<Reason>,
}

impl Inheritance {
    /// `resolve` makes one of the record's paths absolute.
    pub fn of(result: Result<&Record, &Reason>, resolve: impl Fn(&Path) -> Path) -> Self {
        let mut all = Self::default();
        let record = match result {
            Ok(record) => record,
            Err(reason) => {
                all.obstacle = Some(reason.clone()).filter(|reason| reason.is(Cause::ReadsClock));
                return all;
            }
        };
        for seen in &record.observations {
            use TracedState::{
                Identity, Modified, ModifiedBetween, Newer, Owner, Past, SeenTime, Twin,
            };
            match &seen.state {
                State::Traced(TracedState::Condition(condition, digest)) => {
                    all.conditions.push(((**condition).clone(), *digest))
                }
                State::Traced(TracedState::Volatile(volatile)) => {
                    all.volatile = Some(volatile.clone())
                }
                State::Traced(Owner(..)) => all.owned.push(resolve(&seen.path)),
                State::Traced(
                    Modified(_) | SeenTime(_) | ModifiedBetween(..) | Past | Identity { .. },
                ) => all.dated.push(resolve(&seen.path)),
                State::Traced(Newer { than: other, .. } | Twin { of: other, .. }) => {
                    all.dated.extend([&seen.path, other].map(&resolve))
                }
                _ => {}
            }
        }
        all.variables = variables_of(record, &all.conditions, &resolve);
        all.has_environment = match StepKind::of(&record.step) {
            Some(StepKind::Tool | StepKind::TracedRun) => true,
            _ => (record.step.context.iter())
                .any(|part| part.label == label::VARIABLE && part.name == b"PATH"),
        };
        all.has_width = (record.conditions.streams).is_some_and(|it| it != it.at_any_width());
        let by_key = record
            .step
            .part(label::PLACE)
            .map(|_| Cause::NotShared.about(&record.labels.name));
        all.binding = record
            .conditions
            .binding
            .as_ref()
            .map(|binding| binding.reason.clone())
            .or(by_key);
        all.is_command = matches!(
            StepKind::of(&record.step),
            Some(StepKind::Tool | StepKind::TracedRun | StepKind::Run)
        );
        let umask = record.step.part(label::UMASK).filter(|_| all.is_command);
        (all.conditions).extend(umask.map(|part| (Condition::Umask, Digest::of(&part.value))));
        all.made = Vec::from_iter(record.blobs().iter().map(|blob| blob.digest));
        if StepKind::of(&record.step) != Some(StepKind::Cc) {
            let inputs = record.step.inputs.iter().chain(&record.observations);
            all.read = Vec::from_iter(inputs.filter_map(|seen| seen.state.digest()));
        } else {
            let folder = record
                .step
                .part(label::FOLDER)
                .map(|part| Path::new(&part.value[..]));
            all.bound_to
                .push(resolve(&folder.unwrap_or_else(|| Path::new(FOLDER_MARKER))));
            all.bound_to
                .extend(reaches_root(record).then(|| resolve(&Path::default())));
        }
        all
    }
}

fn variables_of(
    record: &Record,
    conditions: &[(Condition, Digest)],
    resolve: impl Fn(&Path) -> Path,
) -> VariableUse {
    let keyed = record
        .step
        .context
        .iter()
        .filter(|part| part.label == label::VARIABLE);
    let mut all = VariableUse {
        names: keyed.map(|part| part.name.clone().into()).collect(),
        breadth: Breadth::Toolchain,
        ..VariableUse::default()
    };
    let is_of_c = matches!(
        StepKind::of(&record.step),
        Some(StepKind::Cc | StepKind::Link)
    );
    if let Some(seen) = SeenVariables::of(record) {
        for path in record.observations.iter().map(|one| &one.path) {
            all.code
                .extend(seen.syntaxes(path).map(|syntax| (resolve(path), syntax)));
        }
        all.names.extend(seen.uses.names);
        all.mentions = seen.uses.mentions;
        all.breadth = seen.uses.breadth;
    } else if !is_of_c || all.names.iter().any(|name| name[..] == *b"PATH") {
        all.breadth = Breadth::Unsearchable;
    }
    for (condition, _) in conditions {
        match condition {
            // The outer step would otherwise observe only what was found through it.
            Condition::Variable(name) if matches!(&name[..], b"PATH" | b"HOME") => {
                all.breadth = all.breadth.max(Breadth::Unsearchable)
            }
            Condition::Variable(name) => all.names.push(name.clone().into()),
            Condition::Display => all.names.push(DISPLAY.as_bytes().to_vec().into()),
            Condition::Environment => all.breadth = all.breadth.max(Breadth::Unsearchable),
            _ => {}
        }
    }
    all
}

/// Whether a compile read a file in the root, or was given the root's path other than to hide it.
fn reaches_root(record: &Record) -> bool {
    let mut files = record.step.inputs.iter().chain(&record.observations);
    let mut parts = record.step.context.iter();
    let has = |text: &[u8], piece: &[u8]| memchr::memmem::find(text, piece).is_some();
    files.any(|seen| {
        seen.state.digest().is_some() && !matches!(seen.path.as_bytes(), [b'/' | 0, ..])
    }) || parts.any(|part| {
        part.label == label::ARGUMENT
            && has(&part.value, ROOT_MARKER)
            && !has(&part.value, b"-prefix-map=")
    })
}
