//! Runs a command for real, and makes its entry.

use autocache_core::base::{Cause, Reason};
use autocache_core::check::{Snapshot, outputs, times};
use autocache_core::front::EnvironmentRules;
use autocache_core::front::run::Sharing;
use autocache_core::record::Exit;
use autocache_core::trace::{AccessLog, Findings, Writes};

use super::ambient::AmbientLookups;
use crate::clock;
use crate::front::command::{Captured, CommandStep};
use crate::front::workspace::{Capture, Workspace};
use crate::platform::{Input, Programs, tracer};
use crate::store::NewEntry;

pub(super) struct Miss<'a> {
    pub step: &'a CommandStep,
    pub workspace: &'a Workspace<'a>,
    pub rules: &'a EnvironmentRules,
    pub sharing: Sharing,
}

impl Miss<'_> {
    /// The outputs are whatever differs from the `baseline` afterwards.
    pub(super) fn run_declared(
        &self,
        input: Input,
        baseline: &[Snapshot],
    ) -> (Exit, Result<NewEntry, Reason>) {
        let step = self.step;
        let (exit, captured) =
            step.run_captured(step.launch.command(), self.workspace, self.capture(), input);
        let entry = captured.and_then(|captured| {
            let mut trees =
                outputs::settle(&step.disk, &step.declared, baseline, step.caller.umask)?;
            let (inputs, duration) = (
                &self.workspace.attempt.step.inputs,
                captured.duration.as_nanos() as i64,
            );
            let observations = times::settle(&step.disk, &mut trees, baseline, inputs, duration);
            self.entry(
                captured,
                Findings {
                    observations,
                    trees,
                    pinned: None,
                },
            )
        });
        (exit, entry)
    }

    pub(super) fn run_traced(&self, input: Input) -> (Exit, Result<NewEntry, Reason>) {
        let (step, workspace) = (self.step, self.workspace);
        if !tracer::is_available() {
            let (command, streams) = (step.launch.command(), workspace.current.streams);
            let (exit, _) =
                step.launch
                    .supervise(command, &step.reporter, streams, input, &mut |_, _| {});
            return (exit, Err(Cause::NoTracer.reason()));
        }
        let lookups = AmbientLookups(&step.caller, self.rules);
        let mut log = AccessLog::new(&step.disk, step.caller.location.clone(), clock::now());
        log.watch_ambient(lookups.watch());
        let (exit, traced) =
            step.run_traced(workspace, log, self.capture(), input, Programs::Arbitrary);
        let entry = traced.and_then(|(mut log, captured)| {
            log.search_scripts(|script| std::fs::read(step.disk.resolve(script)).ok());
            // These come first, so that closing the log also confirms the files that the answers came from.
            let ambient =
                Vec::from_iter(log.ambient().map(|one| one.observed(lookups.answer(one))));
            let writes = Writes::Root(&step.declared.outputs);
            let mut findings = step.close_log(workspace, log, writes, &|_| false, &|_| false)?;
            findings.observations.extend(ambient);
            // An untraced step that is still writing around these outputs has to hear that they are not its own.
            let written = findings
                .trees
                .iter()
                .map(|tree| step.disk.resolve(&tree.named));
            drop(step.engine.claim(&step.reporter, written.collect()));
            self.entry(captured, findings)
        });
        (exit, entry)
    }

    fn capture(&self) -> Capture<'_> {
        let is_shared = self.sharing == Sharing::Relocatable;
        Capture::new(
            self.workspace,
            is_shared.then_some(&self.step.caller.location),
        )
    }

    fn entry(
        &self,
        Captured {
            capture,
            stdin,
            duration,
        }: Captured,
        findings: Findings,
    ) -> Result<NewEntry, Reason> {
        let pinned = findings
            .pinned
            .filter(|_| self.sharing == Sharing::Relocatable);
        let bind = |holds_location: Option<String>| {
            holds_location
                .map(|name| Cause::OtherCheckout.about(name))
                .or(pinned)
        };
        let mut entry = capture.finish(findings.trees, stdin, duration, bind)?;
        entry.record.observations = findings.observations;
        Ok(entry)
    }
}
