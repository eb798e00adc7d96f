//! What a traced step inherits from a step inside it.
//!
//! The outer step's tracer sees the inner step's calls if it runs. If it hits, the tracer sees each file that the lookup checks
//! and the restore writes. This is the rest.

use serde::{Deserialize, Serialize};

use crate::base::{Cause, Condition, Digest, FOLDER_MARKER, Path, ROOT_MARKER, Reason};
use crate::record::{Record, State, StepKind, TracedState, Volatile, label};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inheritance {
    /// The absolute paths of the files whose times the inner step depends on, and of those whose owners it does.
    pub(super) dated: Vec<Path>,
    pub(super) owned: Vec<Path>,
    pub(super) conditions: Vec<(Condition, Digest)>,
    /// What it has of the clock and of random numbers.
    pub(super) volatile: Option<Box<Volatile>>,
    /// Whether its key has the whole environment.
    pub(super) has_environment: bool,
    /// Why it holds only in this checkout.
    pub(super) binding: Option<Reason>,
    /// The absolute folders whose paths that may be about. With none, it may be about any.
    pub(super) bound_to: Vec<Path>,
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
        let mut parts = record.step.context.iter();
        all.has_environment =
            parts.any(|part| part.label == label::VARIABLE && part.name == b"PATH");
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
        if StepKind::of(&record.step) == Some(StepKind::Cc) {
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
