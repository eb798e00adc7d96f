//! Runs a command for real, and makes its entry.

use autocache_core::base::{Cause, Digest, Path, Reason, Search};
use autocache_core::check::{Snapshot, outputs, times};
use autocache_core::front::build::{LinkReview, Tool, keeps_moved_names};
use autocache_core::front::run::{Markers, Sharing};
use autocache_core::lookup::Strikes;
use autocache_core::record::{Exit, Observation, StepKind};
use autocache_core::trace::{Effects, Findings, Policy, Recording, Writes};

use super::command::CommandReview;
use super::hidden;
use super::lookups::Lookups;
use crate::clock;
use crate::front::build::library;
use crate::front::command::{Captured, CommandStep};
use crate::front::workspace::{Capture, Workspace};
use crate::platform::{Input, Programs, tracer};
use crate::store::{Hint, NewEntry};

pub(super) struct Miss<'a> {
    pub step: &'a CommandStep,
    pub workspace: &'a Workspace<'a>,
    pub sharing: Sharing,
    pub markers: &'a Markers,
    pub tool: Option<&'a Tool>,
    /// The user has asked for a real run, and so for a new trace.
    pub is_forced: bool,
}

enum Review<'a> {
    /// With why only this checkout may use the result, and whether a moved folder's name may count.
    Link(LinkReview<'a>, Option<Reason>, bool),
    Command(CommandReview),
}

impl Miss<'_> {
    /// The outputs are whatever differs from the `baseline` afterwards.
    pub(super) fn run_declared(
        &self,
        input: Input,
        baseline: &[Snapshot],
    ) -> (Exit, Result<NewEntry, Reason>) {
        let step = self.step;
        let (exit, captured) = step.run_captured(
            (&step.launch, step.launch.command()),
            self.workspace,
            self.capture(),
            input,
        );
        let entry = captured.and_then(|captured| {
            let mut trees =
                outputs::settle(&step.disk, &step.declared, baseline, step.caller.umask)?;
            let (inputs, duration) = (
                &self.workspace.attempt.step.inputs,
                captured.duration.as_nanos() as i64,
            );
            let observations = times::settle(&step.disk, &mut trees, baseline, inputs, duration);
            let Captured {
                capture,
                stdin,
                duration,
            } = captured;
            let bind = |holder: Option<String>| holder.map(|name| Cause::OtherCheckout.about(name));
            let mut entry = capture.finish(trees, stdin, duration, bind)?;
            entry.record.observations = observations;
            Ok(entry)
        });
        (exit, entry)
    }

    /// Sets `rerun` to what a second run over the outputs would do, if that is known.
    pub(super) fn run_traced(
        &self,
        input: Input,
        rerun: &mut Option<Effects>,
    ) -> (Exit, Result<NewEntry, Reason>) {
        let (step, workspace) = (self.step, self.workspace);
        let (hints, key) = (step.engine.store().hints(), workspace.attempt.key);
        let name = Digest::from_bytes(*key.as_bytes());
        // Inside another step, the calls are traced in any case.
        let hint = (!tracer::outer::is_entered()).then(|| hints.get(name, Hint::Strikes));
        let earlier = hint.flatten().and_then(|hint| Strikes::from_bytes(&hint));
        let had_strikes = earlier.is_some();
        let excuse = (earlier.as_ref().filter(|_| !self.is_forced)).and_then(Strikes::excuse);
        let (ran, strikes) = match tracer::check().err().or(excuse) {
            Some(reason) => {
                let (command, streams) = (step.launch.command(), workspace.current.streams);
                let ignore = &mut |_, _: &[u8]| {};
                let (exit, _) =
                    (step.launch).supervise(command, &step.reporter, streams, input, ignore);
                (
                    (exit, Err(reason)),
                    earlier.map(Strikes::after_untraced_run),
                )
            }
            None => {
                let (exit, entry) = self.trace(input, rerun);
                let obstacle = entry.as_ref().err().filter(|_| exit == Exit::SUCCESS);
                let strikes = Strikes::after_traced_run(earlier, obstacle);
                ((exit, entry), strikes)
            }
        };
        step.reporter.unless_trouble(match strikes {
            Some(strikes) => hints.set(name, Hint::Strikes, &strikes.to_bytes()),
            None if had_strikes => hints.remove(name, Hint::Strikes),
            None => Ok(()),
        });
        ran
    }

    fn trace(&self, input: Input, rerun: &mut Option<Effects>) -> (Exit, Result<NewEntry, Reason>) {
        let (step, workspace) = (self.step, self.workspace);
        let lookups = Lookups::of(step, self.markers);
        let is_fed = matches!(input, Input::Fed(_));
        let mut recording = Recording::new(&step.disk, step.caller.location.clone(), clock::now());
        recording.takes_inner_steps = true;
        if matches!(input, Input::Ignored) {
            step.disown_stdin(&mut recording);
        }
        let link = self.tool.filter(|tool| tool.kind() == StepKind::Link);
        let programs = match self.tool.is_some_and(Tool::is_known) {
            true => Programs::OfBuildTool,
            false => Programs::Arbitrary,
        };
        // Without the library, a link depends on the whole environment, code that we do not know counts as having read the clock,
        // and a set-user-ID program loses its privileges.
        let mut launch = step.launch.clone();
        if link.is_some() || launch.finder_paths().is_empty() {
            launch = launch.finding_steps(library::context_of_tool(step, link.is_some()));
        }
        let may_fail = self.tool.is_some_and(Tool::is_driver) && step.is_probing();
        let launch = &launch.allowed_to_fail(may_fail);
        let capture = match link {
            Some(_) => {
                let search = step
                    .caller
                    .location
                    .search()
                    .and(&self.markers.moved.search());
                Capture::searching(workspace, search, false)
            }
            None => self.capture_of_command(&lookups),
        };
        let (exit, traced) =
            step.run_traced(launch, workspace, recording, capture, (input, programs));
        let entry = traced.and_then(|(recording, captured)| {
            let outputs = if exit == Exit::SUCCESS {
                &step.declared.outputs[..]
            } else {
                &[]
            };
            let trace = recording.finish(&step.disk, outputs);
            let policy = Policy {
                vouched: step.settings.vouched(self.tool.is_none()),
                places: Some(step.cache_places()),
                unasked: self.tool.map(|tool| tool.unasked(step.caller.umask)),
                lookups: lookups.watch(),
                may_compile: self.tool.is_some_and(Tool::may_compile),
                is_relocatable: link.is_none() && self.sharing == Sharing::Relocatable,
                ..Policy::default()
            };
            let accesses = step.accesses(&trace, &policy);
            let located = |input: &Path| step.caller.location.locate(input.as_bytes());
            hidden::warn_of_run(step, accesses.inputs().map(located));
            // These come first, so that the findings also confirm the files that the answers came from.
            let conditions = accesses
                .lookups()
                .cloned()
                .chain(link.map(|_| accesses.libraries()));
            let answers = conditions.map(|lookup| Observation::asking(&*workspace.files, lookup));
            let answers = answers.collect::<Result<Vec<_>, Reason>>()?;
            let (arguments, location) = (&step.words[1..], &step.caller.location);
            let review = match link.zip(lookups.of_link()) {
                Some((link, environment)) => Review::Link(
                    LinkReview::of(&accesses, arguments, environment, step.caller.umask),
                    link.binding(arguments, location, &accesses),
                    keeps_moved_names(&self.markers.moved, arguments, &accesses),
                ),
                None => Review::Command(self.review_command(&accesses, &lookups, is_fed)),
            };
            let mut findings =
                step.findings(workspace, accesses, Writes::Root, &|_| false, &|_| false)?;
            for effects in findings.rerun.iter_mut().chain([&mut findings.effects]) {
                effects.observations.extend_from_slice(&answers);
            }
            // An untraced step that is still writing around these outputs has to hear that they are not its own.
            let written =
                (findings.effects.trees.iter()).map(|tree| step.disk.resolve(&tree.named));
            drop(step.engine.claim(&step.reporter, written.collect()));
            let entry;
            (entry, *rerun) = match review {
                Review::Link(review, binding, keeps_names) => {
                    self.entry_of_link(captured?, findings, &review, (binding, keeps_names))?
                }
                Review::Command(review) => {
                    self.entry_of_command(captured?, findings, review, &lookups)?
                }
            };
            Ok(entry)
        });
        if may_fail {
            *rerun = rerun.take().filter(|_| exit == Exit::SUCCESS);
            return step.settle_failure((exit, entry));
        }
        (exit, entry)
    }

    fn entry_of_link(
        &self,
        Captured {
            capture,
            stdin,
            duration,
        }: Captured,
        Findings {
            effects,
            mut rerun,
            pinned,
        }: Findings,
        review: &LinkReview,
        (binding, mut keeps_names): (Option<Reason>, bool),
    ) -> Result<(NewEntry, Option<Effects>), Reason> {
        let (location, moved) = (&self.step.caller.location, &self.markers.moved);
        let mut entry =
            capture.finish_rewritten(effects.trees, &[], (stdin, duration), |found| {
                let holding =
                    |wanted: Search| found.iter().find(|(_, it)| it.found_any_of(&wanted));
                keeps_names |= holding(moved.search()).is_some();
                let showing =
                    holding(location.search()).map(|(name, _)| Cause::OtherCheckout.about(name));
                showing.or(binding).or(pinned)
            })?;
        let record = &mut entry.record;
        record.observations = effects.observations;
        let sink = self.workspace.current.streams.for_messages();
        let printed_to = (!record.transcript.order.is_empty()).then_some(sink);
        review.generalize(&mut record.observations, &mut record.trees, printed_to);
        moved.settle(&mut record.observations, keeps_names);
        if let Some(Effects {
            observations,
            trees,
        }) = &mut rerun
        {
            review.generalize(observations, trees, printed_to);
            moved.settle(observations, keeps_names);
        }
        Ok((entry, rerun))
    }

    fn capture(&self) -> Capture<'_> {
        let is_shared = self.sharing == Sharing::Relocatable;
        Capture::new(
            self.workspace,
            is_shared.then_some(&self.step.caller.location),
        )
    }
}
