//! Finds the reasons for a miss, by comparing a step with its last run in the same location.

use std::iter::zip;
use std::slice;

use super::select::Rejection;
use crate::base::{
    Cause, Digest, Fields, Key, Location, Path, Reason, RecordId, envelope, show, sorted,
};
use crate::record::{Dependency, DependencyHash, Observation, Part, State, Step, StepKind, label};

const LAST_RUN: &str = "autocache 1 last run";

/// How the names of probes, and of their folders, start.
const PROBES: [&str; 7] = [
    "conftest",
    "conftst",
    "libconftest",
    "CMakeTmp",
    "CMakeScratch",
    "CompilerId",
    "meson-private",
];

const FILE_CAUSES: [Cause; 4] = [
    Cause::FileChanged,
    Cause::FileAdded,
    Cause::FileRemoved,
    Cause::NamesChanged,
];

/// More reasons than this are counted, not listed.
const MAX_REASONS: usize = 20;

/// The ids under which a step's last run in `location` is kept, best first: from its name, its outputs and its command.
pub fn step_ids(
    kind: StepKind,
    location: &Location,
    name: Option<&str>,
    outputs: &[Path],
    command: &[Vec<u8>],
) -> Vec<Digest> {
    let id = |by: &str, mut values: Vec<&[u8]>| {
        if by == "outputs" {
            values = sorted(values);
        }
        let mut fields = Fields::default();
        fields.push(&location.root).push(&location.folder).push(by);
        fields.push_all(&values);
        (!values.is_empty()).then(|| fields.digest("autocache 1 step"))
    };
    let mut ids = [
        id("name", name.map(str::as_bytes).into_iter().collect()),
        id("outputs", outputs.iter().map(Path::as_bytes).collect()),
        id("command", command.iter().map(Vec::as_slice).collect()),
    ];
    if kind == StepKind::Plugin {
        // A plugin's output is a folder, which several steps may share.
        ids.swap(1, 2);
    }
    ids.into_iter().flatten().collect()
}

/// The id under which the last run of the step called `name` is kept for every checkout of a project.
pub fn id_in_any_checkout(project: &str, location: &Location, name: &str) -> Digest {
    let mut fields = Fields::default();
    fields.push(project).push(location.current());
    (fields.push(location.mark(name.as_bytes()))).digest("autocache 1 step of a project")
}

/// The hint that a host keeps of a step's last run. `record` is the one that the run stored or hit, if any.
///
/// The hint starts with that record's id, so a host can tell from 32 bytes that a hit need not rewrite it.
pub fn last_run(step: &Step, record: Option<RecordId>) -> Vec<u8> {
    let id = record.map_or([0; 32], |id| *id.as_bytes());
    [&id[..], &envelope::seal(LAST_RUN, &(step, record))].concat()
}

fn open_last_run(hint: &[u8]) -> Option<(Step, Option<RecordId>)> {
    envelope::open(LAST_RUN, hint.get(32..)?)
}

/// The key of the run that a [`last_run`] hint is of.
pub fn last_key(hint: &[u8]) -> Option<Key> {
    open_last_run(hint).map(|(step, _)| step.key())
}

/// Why `step` missed. `last_run` is empty if there is none.
pub fn explain<'a>(step: &Step, last_run: &[u8], rejected: &'a [Rejection]) -> Vec<Reason> {
    let last = open_last_run(last_run);
    // A probe has the same names as the one before it, and nothing else in common.
    let last = last.filter(|(last, _)| {
        let mut inputs = step.inputs.iter().chain(&last.inputs);
        last.key() == step.key() || !inputs.any(|input| is_probe(&input.path))
    });
    let last_record = last.as_ref().and_then(|(_, record)| *record);
    let mut reasons = match &last {
        Some((last, _)) if last.key() != step.key() => changes(last, step),
        _ => Vec::new(),
    };
    let is_last = |one: &&Rejection| one.id.is_some() && one.id == last_record;
    let distance = |one: &&Rejection| (one.is_bound_elsewhere(), one.reasons.len());
    let nearest = || rejected.iter().min_by_key(distance);
    // A run may have stored two records, of which one fits what is at the outputs now.
    let or_its_rerun = |last: &'a Rejection| {
        let is_nearer = |one: &&Rejection| {
            (1..last.reasons.len()).contains(&one.reasons.len())
                && one
                    .reasons
                    .iter()
                    .take(MAX_REASONS)
                    .all(|reason| last.reasons.contains(reason))
        };
        rejected.iter().find(is_nearer).unwrap_or(last)
    };
    if let Some(closest) = rejected
        .iter()
        .find(is_last)
        .map(or_its_rerun)
        .or_else(nearest)
    {
        // An edit since the last run explains the miss. How the files differ from some older run's would be noise.
        let is_of_a_file = |reason: &Reason| FILE_CAUSES.iter().any(|&one| reason.is(one));
        let was_edited = reasons.iter().any(is_of_a_file);
        let is_noise = |reason: &Reason| was_edited && is_of_a_file(reason);
        // A file whose content changed has a new time too.
        let is_implied = |reason: &Reason| {
            reason.is(Cause::TimeChanged)
                && Cause::FileChanged
                    .about(&reason.subject)
                    .is_among(&closest.reasons)
        };
        let telling = closest
            .reasons
            .iter()
            .filter(|one| !is_noise(one) && !is_implied(one));
        reasons.extend(telling.cloned());
    }
    if reasons.is_empty() {
        let cause = match last {
            None => Cause::FirstRun,
            Some((_, Some(_))) => Cause::Evicted,
            Some((_, None)) => Cause::LastNotStored,
        };
        reasons.push(cause.reason());
    }
    shorten(reasons)
}

pub(super) fn shorten(mut reasons: Vec<Reason>) -> Vec<Reason> {
    if reasons.len() > MAX_REASONS {
        let more = reasons.split_off(MAX_REASONS).len();
        reasons.push(Cause::More.about(more));
    }
    reasons
}

/// Whether it is a file that Autoconf, CMake or Meson makes to test the compiler.
pub fn is_probe(path: &Path) -> bool {
    let has_start = |name: &[u8]| {
        PROBES
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
    };
    path.parts().any(has_start) && !path.name().ends_with(b".py")
}

pub(super) fn changes(old: &Step, new: &Step) -> Vec<Reason> {
    // Two front ends describe even the same work differently.
    let front_ends = [old, new].map(|step| step.part(label::FRONT_END));
    if let [Some(old), Some(new)] = front_ends
        && old != new
    {
        return context_changes(slice::from_ref(old), slice::from_ref(new));
    }
    if StepKind::rules_of(old) != StepKind::rules_of(new) {
        return vec![Cause::OlderRules.reason()];
    }
    let mut reasons = input_changes(&old.inputs, &new.inputs);
    if reasons.is_empty() && old.content != new.content {
        reasons.push(Cause::SourceChanged.reason());
    }
    reasons.extend(dependency_changes(&old.dependencies, &new.dependencies));
    reasons.extend(context_changes(&old.context, &new.context));
    reasons
}

/// Groups both lists by name, and yields each name whose values differ, with the old ones and the new.
fn differing<'a, T, N: Ord, V: PartialEq>(
    old: &'a [T],
    new: &'a [T],
    split: impl Fn(&'a T) -> (N, V),
) -> impl Iterator<Item = (N, [Vec<V>; 2])> {
    // A map would add several KB to the WebAssembly component.
    let all = old.iter().chain(new).enumerate();
    let mut groups: Vec<(N, [Vec<V>; 2])> = Vec::new();
    for (name, at) in sorted(all.map(|(at, one)| (split(one).0, at))) {
        let mut group = groups
            .pop_if(|(last, _)| *last == name)
            .unwrap_or((name, [Vec::new(), Vec::new()]));
        let one = old.get(at).unwrap_or_else(|| &new[at - old.len()]);
        group.1[usize::from(at >= old.len())].push(split(one).1);
        groups.push(group);
    }
    groups.into_iter().filter(|(_, [old, new])| old != new)
}

fn input_changes(old: &[Observation], new: &[Observation]) -> Vec<Reason> {
    let reason = |(path, [old, new]): (&Path, [Vec<&State>; 2])| {
        let cause = match (&old[..], &new[..]) {
            ([], _) => Cause::FileAdded,
            (_, []) => Cause::FileRemoved,
            ([State::File { digest: old, .. }], [State::File { digest: new, .. }])
                if old == new =>
            {
                Cause::ModeChanged
            }
            ([State::Folder, ..], [State::Folder, ..]) => Cause::ModeChanged,
            _ => Cause::FileChanged,
        };
        cause.about(path)
    };
    differing(old, new, |input| (&input.path, &input.state))
        .map(reason)
        .collect()
}

fn dependency_changes(old: &[Dependency], new: &[Dependency]) -> Vec<Reason> {
    let reason = |(name, [old, new]): (&Vec<u8>, [Vec<DependencyHash>; 2])| {
        let reason = Cause::DependencyChanged.about(show(name));
        match (&old[..], &new[..]) {
            ([], _) => reason.because("it is new"),
            (_, []) => reason.because("it is gone"),
            (_, [DependencyHash::Interface(_)]) => reason.because("its interface"),
            _ => reason,
        }
    };
    differing(old, new, |dependency| (&dependency.name, dependency.hash))
        .map(reason)
        .collect()
}

fn context_changes(old: &[Part], new: &[Part]) -> Vec<Reason> {
    let is_run = new.contains(&StepKind::Run.part());
    let mut reasons = Vec::from_iter(other_tool(old, new));
    let is_other_tool = !reasons.is_empty();
    for ((label, name), [old, new]) in differing(old, new, |part| {
        ((&part.label[..], &part.name[..]), &part.value[..])
    }) {
        if is_other_tool && matches!(label, label::TOOL | label::PROGRAM) {
            continue;
        }
        let name = show(name);
        let transition = match (&old[..], &new[..]) {
            ([], _) => Some("it is newly set".into()),
            (_, []) => Some("it is no longer set".into()),
            _ if label::holds_hash(label) => None,
            _ => Some(match (only_in(&old, &new), only_in(&new, &old)) {
                (gone, added) if gone.is_empty() && !added.is_empty() => {
                    format!("`{added}` is new")
                }
                (gone, added) if added.is_empty() && !gone.is_empty() => {
                    format!("`{gone}` is gone")
                }
                (gone, added) => format!("`{gone}` is now `{added}`"),
            }),
        };
        let mut details: Vec<String> = transition.into_iter().collect();
        let reason = match label {
            label::ARGUMENT => {
                reasons.extend(argument_changes(&old, &new));
                continue;
            }
            label::VARIABLE => {
                details.extend(
                    is_run.then(|| format!("if it has no effect, pass `--ignore-env {name}`")),
                );
                Cause::VariableChanged.about(name)
            }
            label::TOOL => Cause::ToolChanged.about(name),
            label::OPTION => Cause::OptionChanged.about(name),
            label::EXTRA => Cause::OptionChanged.about("--key"),
            label::STDIN => Cause::ContextChanged.about("standard input (stdin)"),
            // The option that shares the step or stops sharing it is the reason.
            label::PLACE if (old.is_empty() || new.is_empty()) && is_run => continue,
            label::PLACE => {
                Cause::ContextChanged.about("checkout's path, which this result depends on,")
            }
            other => Cause::ContextChanged.about(format!("{other} {name}").trim_end()),
        };
        reasons.push(if details.is_empty() {
            reason
        } else {
            reason.because(details.join("; "))
        });
    }
    reasons
}

/// The reason if the tool has another name. It replaces the reasons about the tool's bytes and helper programs.
fn other_tool(old: &[Part], new: &[Part]) -> Option<Reason> {
    let [old, new] = [old, new].map(|parts| parts.iter().find(|part| part.label == label::TOOL));
    let (old, new) = (&old?.name, &new?.name);
    (old != new).then(|| replaced(Cause::ToolChanged, old, new))
}

fn replaced(cause: Cause, old: &[u8], new: &[u8]) -> Reason {
    let detail = format!("it was `{}`", show(old));
    cause.about(show(new)).because(detail)
}

fn only_in(these: &[&[u8]], others: &[&[u8]]) -> String {
    let others = sorted(others.iter().copied());
    let only = these
        .iter()
        .filter(|value| others.binary_search(value).is_err());
    only.take(MAX_REASONS)
        .map(|value| show(value))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Looks at what lies between the common start and the common end of two lists.
fn argument_changes(old: &[&[u8]], new: &[&[u8]]) -> Vec<Reason> {
    let is_same = |(old, new): &(&&[u8], &&[u8])| old == new;
    let start = zip(old, new).take_while(is_same).count();
    let (old, new) = (&old[start..], &new[start..]);
    let from_end = zip(old.iter().rev(), new.iter().rev());
    let end = from_end.take_while(is_same).count();
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    if let ([old], [new]) = (old, new) {
        return vec![replaced(Cause::ArgumentChanged, old, new)];
    }
    let reason = |(argument, [old, new]): (&[u8], [Vec<()>; 2])| match old.len() < new.len() {
        true => Cause::ArgumentAdded.about(show(argument)),
        false => Cause::ArgumentRemoved.about(show(argument)),
    };
    let reasons = Vec::from_iter(differing(old, new, |argument| (*argument, ())).map(reason));
    match new.first() {
        Some(first) if reasons.is_empty() => vec![Cause::ArgumentsReordered.about(show(first))],
        _ => reasons,
    }
}
