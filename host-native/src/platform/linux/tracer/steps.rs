//! The step that the tracer was started for, and those inside it that are running now.

use std::collections::HashMap;

use super::step::Step;

/// The default is the outermost step. An id is never used again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct StepId(usize);

pub(super) struct Steps {
    pub outermost: Step,
    inner: HashMap<StepId, Step>,
    /// For each id, that of the step around it.
    around: Vec<StepId>,
}

impl Steps {
    pub(super) fn new(outermost: Step) -> Self {
        Self {
            outermost,
            inner: HashMap::new(),
            around: vec![StepId::default()],
        }
    }

    pub(super) fn add(&mut self, step: Step, around: StepId) -> StepId {
        let id = StepId(self.around.len());
        self.around.push(around);
        self.inner.insert(id, step);
        id
    }

    /// Any process that it has left behind is still in the steps around it.
    pub(super) fn remove(&mut self, id: StepId) -> Option<Step> {
        self.inner.remove(&id)
    }

    /// Calls `visit` with a step and each one around it, until that gives something.
    pub(super) fn find_map<T>(
        &mut self,
        mut id: StepId,
        mut visit: impl FnMut(&mut Step) -> Option<T>,
    ) -> Option<T> {
        while id != StepId::default() {
            if let Some(found) = self.inner.get_mut(&id).and_then(&mut visit) {
                return Some(found);
            }
            id = self.around[id.0];
        }
        visit(&mut self.outermost)
    }

    pub(super) fn refuse_all(&mut self, what: &str) {
        let all = self.inner.values_mut().chain([&mut self.outermost]);
        all.for_each(|step| step.cannot_account(what));
    }

    pub(super) fn for_each(&mut self, id: StepId, mut visit: impl FnMut(&mut Step)) {
        self.find_map(id, |step| {
            visit(step);
            None::<()>
        });
    }
}
