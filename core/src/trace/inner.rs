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
use crate::base::{Cause, Files, Path, Reason};
use crate::record::{Observation, Record, State, TracedState, label};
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
        all
    }
}

impl AccessLog {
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
                Some(Ambient::Variable(name)) if name.is_empty() => {
                    self.reads.has_inherited_all = true
                }
                Some(Ambient::Variable(name)) => self.reads.add(&name, ReadBy::Code),
                Some(place @ Ambient::Place(_)) => _ = self.binding.get_or_insert(place.changed()),
                _ => {}
            }
        }
        self.reads.has_inherited_all |= inner.has_environment;
        self.binding = self.binding.take().or(inner.binding);
        inner
            .obstacle
            .into_iter()
            .for_each(|reason| self.refuse(reason));
    }
}
