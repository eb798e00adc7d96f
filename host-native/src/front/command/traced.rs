//! Runs a command while its file accesses are recorded, and turns the trace into observations and outputs.

use std::time::{Duration, Instant};

use crate::clock;
use autocache_core::base::{Cause, Files, Links, Path, Reason};
use autocache_core::front::Treatment;
use autocache_core::lookup::with_remedy;
use autocache_core::record::{Exit, Stdin};
use autocache_core::tools::MakeFlags;
use autocache_core::trace::{
    Accesses, Findings, Places, Policy, Recording, Scope, Trace, Writes, findings,
};

use super::step::CommandStep;
use crate::disk::{core_path, without_links};
use crate::front::workspace::{Capture, LargeFiles, Workspace, hash_ahead};
use crate::platform::tracer::{Recorded, Tracer};
use crate::platform::{self, Input, Programs};
use crate::process::Launch;

/// A run that ended in a way that may be stored.
pub(crate) struct Captured<'a> {
    pub capture: Capture<'a>,
    pub stdin: Stdin,
    pub duration: Duration,
}

/// A run whose trace is worth reading. If the way that it ended keeps it from being stored, that is an obstacle in the recording.
pub(crate) type Traced<'a> = (Recording, Result<Captured<'a>, Reason>);

impl CommandStep {
    /// Runs `command`, which came from `launch`, and captures what it prints.
    pub(crate) fn run_captured<'a>(
        &self,
        (launch, command): (&Launch, std::process::Command),
        workspace: &Workspace,
        mut capture: Capture<'a>,
        input: Input,
    ) -> (Exit, Result<Captured<'a>, Reason>) {
        let (streams, started) = (workspace.current.streams, Instant::now());
        let print = &mut |stream, bytes: &[u8]| capture.print(stream, bytes);
        let (exit, stdin) = launch.supervise(command, &self.reporter, streams, input, print);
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

    /// Says that standard input is no part of the step, so that a run which opens `/dev/stdin` is not stored.
    pub(crate) fn disown_stdin(&self, recording: &mut Recording) {
        let stdin =
            (&self.disk as &dyn Files).stat_one(&Path::new("/proc/self/fd/0"), Links::Follow);
        if let Some((device, inode)) = stdin.ok().and_then(|stat| stat.device.zip(stat.inode)) {
            recording.inherit(device, inode);
        }
    }

    /// Where this step's tools keep their caches.
    pub(crate) fn cache_places(&self) -> Places {
        let Self {
            caller, settings, ..
        } = self;
        let variable = |name: &str| {
            let is_seen = settings.environment.treatment(name.as_bytes()) != Treatment::Hidden;
            let value = caller
                .environment
                .get(name)
                .filter(|value| is_seen && !value.is_empty())?;
            Some(caller.location.absolute(&caller.locate(value.as_ref())))
        };
        Places::new(&variable, &without_links)
    }

    /// Prepares `command`, which came from `launch`, to be traced.
    pub(crate) fn attach(
        &self,
        command: &mut std::process::Command,
        launch: &Launch,
        recording: Recording,
        programs: Programs,
    ) -> std::io::Result<Tracer> {
        let make_flags = MakeFlags::VARIABLES
            .map(|name| self.caller.environment.get(name).unwrap_or_default())
            .join(" ".as_ref());
        let make_flags = MakeFlags {
            flags: make_flags.as_encoded_bytes(),
            level: &[],
        };
        let ours = launch.finder_paths();
        Tracer::attach(
            command,
            self.disk.clone(),
            recording,
            programs,
            make_flags,
            ours,
            hash_ahead(&self.engine, &self.disk, &self.caller.location),
        )
    }

    /// Runs this step's `launch`, or a variant of it, under the tracer. It runs even if the tracer fails.
    pub(crate) fn run_traced<'a>(
        &self,
        launch: &Launch,
        workspace: &Workspace,
        recording: Recording,
        capture: Capture<'a>,
        (input, programs): (Input, Programs),
    ) -> (Exit, Result<Traced<'a>, Reason>) {
        let mut command = launch.command();
        let tracer = self.attach(&mut command, launch, recording, programs);
        let (exit, captured) = self.run_captured((launch, command), workspace, capture, input);
        let trace = tracer
            .and_then(Tracer::finish)
            .map_err(|error| Cause::NoTracer.about(error));
        let warning = trace.as_ref().ok().and_then(|trace| trace.warning.clone());
        let kind = self.reporter.identity.kind;
        self.reporter.warn(
            warning
                .clone()
                .map(|reason| with_remedy(reason, kind).to_string()),
        );
        let traced = match (trace, captured) {
            // A step that failed may have stopped anywhere, so what it did says little.
            (_, Err(reason)) if exit != Exit::SUCCESS => Err(warning.unwrap_or(reason)),
            (Err(reason), captured) => Err(captured.err().unwrap_or(reason)),
            (Ok(Recorded { mut recording, .. }), captured) => {
                captured
                    .as_ref()
                    .err()
                    .cloned()
                    .into_iter()
                    .for_each(|reason| recording.refuse(reason));
                Ok((recording, captured))
            }
        };
        (exit, traced)
    }

    pub(crate) fn accesses<'t>(&self, trace: &'t Trace, policy: &'t Policy) -> Accesses<'t> {
        Accesses::of(trace, policy, &|script| {
            platform::read_regular(&self.disk.resolve(script))
        })
    }

    /// What the step depended on and what it made. The arguments are those of [`Scope`].
    pub(crate) fn findings(
        &self,
        workspace: &Workspace,
        accesses: Accesses,
        writes: Writes,
        is_keyed: &dyn Fn(&Path) -> bool,
        is_dated: &dyn Fn(&Path) -> bool,
    ) -> Result<Findings, Reason> {
        let store = core_path(self.engine.store().folder());
        let fences = workspace.observed_fences();
        let files = LargeFiles::new(&self.disk, workspace.attempt);
        let scope = Scope {
            fences: &fences.document,
            keep_fences: &|learned| {
                workspace.share_fences(&learned, &files);
                fences.save(&learned, &self.reporter);
            },
            writes,
            store: Some(&store),
            now: clock::now(),
            is_keyed,
            is_dated,
            has_other_names: &|path| {
                let names =
                    || platform::link_count(&platform::open_regular(&self.disk.resolve(path))?.0);
                !self.reporter.identity.kind.ignores_hard_links()
                    && names().is_ok_and(|names| names > 1)
            },
        };
        findings(accesses, &files, &scope).map_err(|obstacles| self.reporter.first_of(obstacles))
    }
}
