//! Warns when a step's own files name a variable that it does not get to see.

use std::io::Read;

use autocache_core::base::Path;
use autocache_core::front::HiddenVariables;
use autocache_core::lookup::Match;
use autocache_core::record::{Observation, State};

use crate::front::command::CommandStep;
use crate::platform;
use crate::store::Hint;

/// Only this much of a file is searched.
const MOST_BYTES: u64 = 4 << 20;

pub(super) fn files_among(observations: &[Observation]) -> impl Iterator<Item = Path> {
    let files = observations
        .iter()
        .filter(|one| matches!(one.state, State::File { .. }));
    files.map(|one| one.path.clone())
}

fn search(
    step: &CommandStep,
    mut hidden: HiddenVariables,
    files: impl Iterator<Item = Path>,
) -> Option<String> {
    hidden.search("the command", &step.words.join(&b' '));
    for file in files.filter(HiddenVariables::is_own_file) {
        let mut text = Vec::new();
        // A file that cannot be read names nothing.
        let _ = platform::open_regular(&step.disk.resolve(&file))
            .and_then(|(opened, _)| opened.take(MOST_BYTES).read_to_end(&mut text));
        hidden.search(&file.to_string(), &text);
    }
    hidden.warning()
}

/// Calls `look` if the step has hidden variables, and passes its warning on.
fn warn(step: &CommandStep, look: impl FnOnce(HiddenVariables) -> Option<String>) {
    let rules = &step.settings.environment;
    if rules.strict {
        let environment = step.caller.environment.variables();
        step.reporter
            .warn(HiddenVariables::of(rules, &environment).and_then(look));
    }
}

/// For a step that has run, and whose inputs were `files`.
pub(super) fn warn_of_run(step: &CommandStep, files: impl Iterator<Item = Path>) {
    warn(step, |hidden| search(step, hidden, files));
}

/// A variable may have been set since the stored run. The files are searched once for each set of names.
pub(super) fn warn_of_hit(step: &CommandStep, found: &Match) {
    warn(step, |hidden| {
        let (store, id) = (step.engine.store(), hidden.id(found.id.as_bytes()));
        let warning = store
            .hints()
            .get(id, Hint::HiddenVariables)
            .unwrap_or_else(|| {
                // The record of a hit lacks its declared inputs.
                let stored = store.candidates(found.record.key).intact;
                let record = stored
                    .iter()
                    .find(|one| one.id == found.id)
                    .map_or(&found.record, |one| &one.record);
                let files =
                    files_among(&record.step.inputs).chain(files_among(&record.observations));
                let warning = search(step, hidden, files).unwrap_or_default().into_bytes();
                // Without the hint, the next hit only searches again.
                let _ = store.hints().set(id, Hint::HiddenVariables, &warning);
                warning
            });
        (!warning.is_empty()).then(|| String::from_utf8_lossy(&warning).into())
    });
}
