//! Adds up a build's log.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::log::{Command, Line, Outcome, Span, Start, Step};
use super::{advice, chains};
use crate::base::Reason;

/// A command that spent less than this many microseconds itself only waited for others.
const WORTH_NAMING: i64 = 20_000;

/// A step or a command, with the time that it took beyond the steps and commands under it.
#[derive(Debug, Clone)]
pub struct Timed<T> {
    pub item: T,
    pub own_time: i64,
    /// The position of the step that started it, if a step did.
    pub inside: Option<usize>,
}

/// Steps that ran for the same reason, or the runs of one program that is not a step.
#[derive(Debug, Clone)]
pub struct Group<T> {
    pub what: T,
    /// Positions among the steps, or the commands.
    pub members: Vec<usize>,
    /// How many of the members ran only because another of them did.
    pub followers: usize,
    pub time: i64,
    /// What to add to `autocache.toml`.
    pub advice: Option<String>,
}

impl<T> Group<T> {
    /// The members that ran for a reason of their own. They come first.
    pub fn leaders(&self) -> &[usize] {
        &self.members[..self.members.len() - self.followers]
    }
}

/// Times are in microseconds, and each list of groups has the slowest first.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub start: Start,
    pub duration: i64,
    /// `None` if it is still running, or was killed.
    pub has_succeeded: Option<bool>,
    /// In the order in which they started.
    pub steps: Vec<Timed<Step>>,
    pub commands: Vec<Timed<Command>>,
    pub causes: Vec<Group<(Outcome, Reason)>>,
    pub programs: Vec<Group<String>>,
    pub closed: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
    /// The log had no room for the build's later steps.
    pub is_incomplete: bool,
}

impl Summary {
    /// How many steps missed only for want of the settings that `autocache init` writes.
    pub fn unshared(&self) -> usize {
        let is_for_init = |advice: &str| [advice::RELOCATE, advice::REMAP].contains(&advice);
        let groups = self
            .causes
            .iter()
            .filter(|it| it.advice.as_deref().is_some_and(is_for_init));
        groups.map(|group| group.members.len()).sum()
    }

    pub fn of(lines: impl Iterator<Item = Line>) -> Self {
        let (mut summary, mut steps, mut commands, mut end) =
            (Self::default(), Vec::new(), Vec::new(), None);
        for line in lines {
            match line {
                Line::Start(start) => summary.start = start,
                Line::Step(step) => steps.push(step),
                Line::Command(command) => commands.push(command),
                Line::Closed(program) => _ = summary.closed.insert(program),
                Line::Warning(warning) => _ = summary.warnings.insert(warning),
                Line::Waiting(_) => {}
                Line::Full => summary.is_incomplete = true,
                Line::End {
                    time,
                    has_succeeded,
                } => (end, summary.has_succeeded) = (Some(time), Some(has_succeeded)),
            }
        }
        steps.sort_by_key(|step| step.span.start);
        // A command may have sent its line more than once, and the latest is its end.
        commands.sort_by_key(|Command { span, .. }| (span.start, span.process, Reverse(span.end)));
        commands.dedup_by_key(|Command { span, .. }| (span.start, span.process));
        let spans = steps
            .iter()
            .map(|step| step.span)
            .chain(commands.iter().map(|command| command.span));
        let spans = Vec::from_iter(spans);
        let end = end.or(spans.iter().map(|span| span.end).max());
        summary.duration = end.map_or(0, |end| end.saturating_sub(summary.start.time).max(0));

        let mut times = own_times(&spans).into_iter();
        let outer = enclosing_steps(&steps);
        let origins = chains::origins(&steps);
        summary.steps = Vec::from_iter(steps.into_iter().zip(outer).zip(&mut times).map(
            |((item, inside), own_time)| Timed {
                item,
                own_time,
                inside,
            },
        ));
        let times =
            Vec::from_iter(times.enumerate().map(|(at, own)| {
                time_after_feeder(&commands, at).map_or(own, |after| after.min(own))
            }));
        let commands = commands
            .into_iter()
            .zip(times)
            .filter(|(_, own_time)| *own_time >= WORTH_NAMING);
        summary.commands = Vec::from_iter(commands.map(|(item, own_time)| Timed {
            item,
            own_time,
            inside: None,
        }));

        summary.causes = summary.group_causes(&origins);
        summary.programs = group(&summary.commands, |_, command| {
            let (program, _) = advice::program_of(command, &summary.start);
            Some((program.clone(), program, None))
        });
        summary
    }

    /// `origins` has, for each step that only followed from another's miss, the position of that other.
    fn group_causes(&self, origins: &[Option<usize>]) -> Vec<Group<(Outcome, Reason)>> {
        let mut causes = group(&self.steps, |at, _| {
            let step = &self.steps[origins[at].unwrap_or(at)].item;
            let (reason, advice) = (chains::deciding(step), advice::for_step(step, &self.start));
            let key = (
                step.outcome,
                chains::for_many(step, &reason),
                advice.clone(),
            );
            (step.outcome != Outcome::Hit).then_some((key, (step.outcome, reason), advice))
        });
        for cause in &mut causes {
            cause.members.sort_by_key(|&at| origins[at].is_some());
            cause.followers = (cause.members.iter())
                .filter(|&&at| origins[at].is_some())
                .count();
            if let [first, _, ..] = *cause.leaders() {
                cause.what.1.message = chains::for_many(&self.steps[first].item, &cause.what.1);
            }
        }
        causes
    }

    /// Suggests a rule for each of the project's slow scripts that would hit. `read` takes a path from the root.
    pub fn advise_on_scripts(&mut self, read: impl Fn(&str) -> Option<Vec<u8>>) {
        for program in &mut self.programs {
            let (_, is_own) =
                advice::program_of(&self.commands[program.members[0]].item, &self.start);
            let is_slow = program.time / program.members.len() as i64 >= advice::WORTH_A_RULE;
            let text = (is_own && is_slow).then(|| read(&program.what)).flatten();
            program.advice = text.and_then(|text| advice::for_script(&program.what, &text));
        }
    }

    pub fn has_advice(&self) -> bool {
        self.causes.iter().any(|cause| cause.advice.is_some())
            || self.programs.iter().any(|program| program.advice.is_some())
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.steps
            .iter()
            .filter(|step| step.item.outcome == outcome)
            .count()
    }

    /// The steps that `--check` compared with a stored result, each with the results that differ.
    pub fn compared(&self) -> impl Iterator<Item = (&Step, &[String])> {
        let steps = self.steps.iter().map(|step| &step.item);
        steps.filter_map(|step| Some((step, step.differences.as_deref()?)))
    }

    pub fn differing(&self) -> impl Iterator<Item = (&Step, &[String])> {
        self.compared().filter(|(_, names)| !names.is_empty())
    }

    pub fn time_saved(&self) -> i64 {
        total(self.steps.iter().map(|step| step.item.saved))
    }

    /// The time of the steps that ran. Those that ran side by side each count.
    pub fn time_in_steps(&self) -> i64 {
        total(self.causes.iter().map(|cause| cause.time))
    }

    pub fn time_in_commands(&self) -> i64 {
        total(self.programs.iter().map(|program| program.time))
    }
}

/// A damaged log may have any number in it.
fn total(times: impl Iterator<Item = i64>) -> i64 {
    times.fold(0, i64::saturating_add)
}

/// `describe` takes an item and its position, and gives its group: its key, what it is, and the advice.
fn group<T, K: Ord, W>(
    items: &[Timed<T>],
    describe: impl Fn(usize, &T) -> Option<(K, W, Option<String>)>,
) -> Vec<Group<W>> {
    let mut groups = BTreeMap::new();
    for (at, timed) in items.iter().enumerate() {
        if let Some((key, what, advice)) = describe(at, &timed.item) {
            let group = groups.entry(key).or_insert(Group {
                what,
                members: Vec::new(),
                followers: 0,
                time: 0,
                advice,
            });
            group.members.push(at);
            group.time = group.time.saturating_add(timed.own_time);
        }
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| Reverse(group.time));
    groups
}

/// Each span's length, less the time during which any of its children ran.
fn own_times(spans: &[Span]) -> Vec<i64> {
    let mut children: FxHashMap<u32, Vec<(i64, i64)>> = FxHashMap::default();
    for span in spans {
        children
            .entry(span.parent)
            .or_default()
            .push((span.start, span.end));
    }
    children
        .values_mut()
        .for_each(|spans| spans.sort_unstable());
    let own_time = |span: &Span| {
        let (mut own, mut reached) = (0_i64, span.start);
        for &(start, end) in children.get(&span.process).into_iter().flatten() {
            // The system reuses a process's id.
            if (span.start..span.end).contains(&start) {
                own = own.saturating_add(start.saturating_sub(reached).max(0));
                reached = reached.max(end);
            }
        }
        own.saturating_add(span.end.saturating_sub(reached).max(0))
    };
    spans.iter().map(own_time).collect()
}

/// If the command `at` is a filter that began with another of its shell's and ended just after it, the time between their ends.
/// Until then it only waited for its input. `commands` are in the order of their starts.
fn time_after_feeder(commands: &[Command], at: usize) -> Option<i64> {
    const LONGEST_PIPELINE: usize = 8;
    let Command { span, words, .. } = &commands[at];
    let near = commands
        .iter()
        .skip(at.saturating_sub(LONGEST_PIPELINE))
        .take(2 * LONGEST_PIPELINE);
    let is_near = |one: i64, other: i64| one.abs_diff(other) < WORTH_NAMING as u64;
    crate::tools::is_never_a_step(words.first()?.as_bytes()).then_some(())?;
    let feeders = near.map(|other| other.span).filter(|other| {
        other.parent == span.parent
            && other.process < span.process
            && is_near(other.start, span.start)
            && is_near(other.end, span.end)
    });
    feeders
        .map(|other| span.end.saturating_sub(other.end).max(0))
        .min()
}

/// For each of `steps`, which are in the order of their starts, the step that it ran inside.
fn enclosing_steps(steps: &[Step]) -> Vec<Option<usize>> {
    let mut latest = FxHashMap::<u32, usize>::default();
    let enclosing = |(at, step): (usize, &Step)| {
        let outer = latest.get(&step.span.parent).copied();
        latest.insert(step.span.process, at);
        outer.filter(|&outer| steps[outer].span.end > step.span.start)
    };
    steps.iter().enumerate().map(enclosing).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_that_are_too_large_to_add_do_not_overflow() {
        let command = |(program, process): (&str, u32)| {
            Line::Command(Command {
                span: Span {
                    process,
                    parent: 1,
                    start: 0,
                    end: i64::MAX,
                },
                folder: "/".into(),
                words: vec![program.into()],
            })
        };
        let summary = Summary::of(["a", "a", "b"].into_iter().zip(2..).map(command));
        assert_eq!(summary.time_in_commands(), i64::MAX);
    }
}
