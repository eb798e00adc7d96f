//! Explains a miss by comparing the step with the team's, which a pull has brought under another key.

use super::explain::{changes, is_probe, shorten};
use crate::base::{Cause, Digest, Fields, Reason};
use crate::record::{Record, Step, StepKind, label};

/// The ids by which a step called `name` is matched with the team's, best first. None depends on the checkout's path.
pub fn team_ids(project: &str, name: &str, step: &Step) -> Vec<Digest> {
    // A probe has the same name as many others, and nothing else in common with them.
    if step.inputs.iter().any(|input| is_probe(&input.path)) {
        return Vec::new();
    }
    let value = |label| step.part(label).map_or(&[][..], |part| &part.value);
    let id = |by: &[&[u8]]| {
        let mut fields = Fields::default();
        fields.push(project).push(value(label::FRONT_END));
        fields.push_all(by);
        fields.digest("autocache 1 team step")
    };
    // A command that names no output is called after its arguments, which may be what differs.
    let is_command = StepKind::of(step) != Some(StepKind::Cc) && step.outputs().next().is_none();
    let tool = step.part(label::TOOL).filter(|_| is_command);
    let by_tool = tool.map(|tool| id(&[&tool.name, value(label::FOLDER)]));
    [id(&[name.as_bytes()])]
        .into_iter()
        .chain(by_tool)
        .collect()
}

/// The step's `own` reasons, with how it differs from the nearest of the `team`'s records.
pub fn with_team(mut own: Vec<Reason>, step: &Step, team: &[Record]) -> Vec<Reason> {
    let differences = team.iter().map(|record| differences(&record.step, step));
    let Some(mut theirs) = differences
        .min_by_key(Vec::len)
        .filter(|all| !all.is_empty())
    else {
        return own;
    };
    own.retain(|reason| !reason.is(Cause::FirstRun));
    theirs.retain(|one| !one.is_among(&own));
    [own, shorten(theirs)].concat()
}

fn differences(theirs: &Step, ours: &Step) -> Vec<Reason> {
    if let [Some(there), Some(here)] = [theirs, ours].map(|step| step.part(label::PLACE))
        && there != here
    {
        // The step would miss here even if all else were the same.
        return vec![Cause::TeamElsewhere.reason()];
    }
    let changes = changes(theirs, ours).into_iter();
    Vec::from_iter(changes.map(|reason| reason.because("compared with the team's build")))
}
