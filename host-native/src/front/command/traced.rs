//! Runs a command while its file accesses are logged, and turns the log into observations and outputs.

use std::time::{Duration, Instant};

use crate::clock;
use autocache_core::base::{Cause, Path, Reason};
use autocache_core::check::Reader;
use autocache_core::record::{Exit, Made, OutputTree, Stdin};
use autocache_core::trace::{AccessLog, Findings, Scope, Writes};

use super::step::CommandStep;
use crate::disk::core_path;
use crate::front::workspace::{Capture, Workspace};
use crate::platform::tracer::Tracer;
use crate::platform::{self, Input, Programs};

/// A run that ended in a way that may be stored.
pub(crate) struct Captured<'a> {
    pub capture: Capture<'a>,
    pub stdin: Stdin,
    pub duration: Duration,
}

impl CommandStep {
    /// Runs `command`, which came from this step's launch, and captures what it prints.
    pub(crate) fn run_captured<'a>(
        &self,
        command: std::process::Command,
        workspace: &Workspace,
        mut capture: Capture<'a>,
        input: Input,
    ) -> (Exit, Result<Captured<'a>, Reason>) {
        let (streams, started) = (workspace.current.streams, Instant::now());
        let print = &mut |stream, bytes: &[u8]| capture.print(stream, bytes);
        let (exit, stdin) = self
            .launch
            .supervise(command, &self.reporter, streams, input, print);
        let duration = started.elapsed();
        (
            exit,
            stdin.map(|stdin| Captured {
                capture,
                stdin,
                duration,
            }),
        )
    }

    /// Runs the command under the tracer. It runs even if the tracer fails.
    pub(crate) fn run_traced<'a>(
        &self,
        workspace: &Workspace,
        log: AccessLog,
        capture: Capture<'a>,
        input: Input,
        programs: Programs,
    ) -> (Exit, Result<(AccessLog, Captured<'a>), Reason>) {
        let mut command = self.launch.command();
        let make_flags = self.caller.environment.get("MAKEFLAGS").unwrap_or_default();
        let tracer = Tracer::attach(
            &mut command,
            self.disk.clone(),
            log,
            programs,
            &make_flags.to_string_lossy(),
        );
        let (exit, captured) = self.run_captured(command, workspace, capture, input);
        let trace = tracer
            .and_then(Tracer::finish)
            .map_err(|error| Cause::NoTracer.reason().because(error));
        if let Some(reason) = trace.as_ref().ok().and_then(|trace| trace.warning.clone()) {
            self.reporter.warn(Some(reason.to_string()));
            return (exit, Err(reason));
        }
        (
            exit,
            captured.and_then(|captured| Ok((trace?.log, captured))),
        )
    }

    /// What the step depended on and what it made. The arguments are those of [`Scope`].
    pub(crate) fn close_log(
        &self,
        workspace: &Workspace,
        log: AccessLog,
        writes: Writes,
        is_keyed: &dyn Fn(&Path) -> bool,
        is_dated: &dyn Fn(&Path) -> bool,
    ) -> Result<Findings, Reason> {
        let store = core_path(self.engine.store().folder());
        let scope = Scope {
            writes,
            store: Some(&store),
            now: clock::now(),
            is_keyed,
            is_dated,
        };
        let fences = workspace.observed_fences();
        let mut reader = Reader::new(&self.disk, &fences.document, log.started());
        let findings = log.close(&mut reader, &scope)?;
        if let Some(learned) = reader.finish() {
            workspace.share_fences(&learned);
            fences.save(&learned, &self.reporter);
        }
        let is_hard_link = |(path, made): &(Path, &Made)| {
            let names =
                || platform::link_count(&platform::open_regular(&workspace.files.resolve(path))?.0);
            matches!(made, Made::File { .. }) && names().is_ok_and(|names| names > 1)
        };
        if let Some((path, _)) = findings
            .trees
            .iter()
            .flat_map(OutputTree::paths)
            .find(is_hard_link)
        {
            return Err(Cause::HardLinked.about(path));
        }
        Ok(findings)
    }
}
