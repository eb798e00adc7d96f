//! What a traced step inherits from a step inside it.
//!
//! The outer step's tracer sees the inner step's calls if it runs. If it hits, the tracer sees each file that the lookup checks
//! and the restore writes. This is the rest.

use serde::{Deserialize, Serialize};

use super::ambient::Ambient;
use super::call::{Act, Follow, Request};
use super::log::AccessLog;
use super::machine::Fact;
use super::reads::ReadBy;
use crate::base::{Cause, FOLDER_MARKER, Files, Path, ROOT_MARKER, Reason};
use crate::record::{Observation, Record, State, StepKind, TracedState, label};
use crate::tools::TimeUse;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inheritance {
    /// The absolute paths of the files whose times the inner step depends on.
    dated: Vec<Path>,
    /// Its observations of what is not a file.
    circumstances: Vec<Observation>,
    /// Whether its key has the whole environment.
    has_environment: bool,
    /// Why it holds only in this checkout.
    binding: Option<Reason>,
    /// The absolute folders whose paths that may be about. With none, it may be about any.
    bound_to: Vec<Path>,
    /// Why it cannot be reused, if the outer tracer cannot have seen that.
    obstacle: Option<Reason>,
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
            use TracedState::*;
            match &seen.state {
                State::Traced(VirtualInput(_)) => all.circumstances.push(seen.clone()),
                State::Traced(Modified(_) | ModifiedBetween(..) | Past | Identity { .. }) => {
                    all.dated.push(resolve(&seen.path))
                }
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

impl AccessLog {
    /// Why the step holds only here, as far as the tracer knows. Each reason has the absolute folder that it is about, if that is known.
    pub(crate) fn bindings(&self) -> impl Iterator<Item = (Option<&Path>, Reason)> {
        let inherited = self
            .bindings
            .iter()
            .map(|(folder, reason)| (folder.as_ref(), reason.clone()));
        let why = "the step reached it by a path that leaves the checkout";
        inherited.chain(
            self.pinned
                .iter()
                .map(move |path| (None, Cause::NotShared.about(path).because(why))),
        )
    }

    /// Whether a step inside this one may use the cache.
    pub fn takes_inner_steps(&self) -> bool {
        self.is_any_command
    }

    pub fn inherit_from(&mut self, files: &dyn Files, inner: Inheritance) {
        for path in inner.dated {
            let request = Request::known(path.as_bytes(), Follow::No);
            if let Some((id, _)) = self.attempt(|log| log.walk(files, request, Act::Probe)) {
                let entry = &mut self.entries[id];
                if entry.now == entry.before {
                    entry.time_use = TimeUse::Copies;
                }
            }
        }
        for Observation { path, state } in inner.circumstances {
            if let (Some(fact), State::Traced(TracedState::VirtualInput(digest))) =
                (Fact::at(&path), state)
            {
                self.machine.facts.entry(fact).or_insert(digest);
            }
            match Ambient::at(&path) {
                Some(Ambient::Make) => _ = self.ambient.met.insert(Ambient::Make),
                Some(Ambient::Variable(name)) if name.is_empty() => self.reads.has_read_all = true,
                Some(Ambient::Variable(name)) => self.reads.add(&name, ReadBy::Code),
                Some(place @ Ambient::Place(_)) => {
                    _ = self.bindings.entry(None).or_insert(place.changed())
                }
                _ => {}
            }
        }
        self.reads.has_read_all |= inner.has_environment;
        if let Some(reason) = inner.binding {
            let any = inner.bound_to.is_empty().then_some(None);
            for folder in inner.bound_to.into_iter().map(Some).chain(any) {
                self.bindings.entry(folder).or_insert(reason.clone());
            }
        }
        inner
            .obstacle
            .into_iter()
            .for_each(|reason| self.refuse(reason));
    }
}
