//! Runs a command under the tracer, and makes its record from what it was seen to do.

use std::time::{Duration, Instant};

use autocache_core::compiler::Driver;
use autocache_core::fence::Reader;
use autocache_core::outputs::Made;
use autocache_core::path::Path;
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Binding, Stdin};
use autocache_core::trace::{Findings, Ledger, Scope, Writes};

use super::{CommandStep, Input};
use crate::disk::{Disk, core_path, native_path};
use crate::platform::tracer::{self, Tracer};
use crate::step::{Attempt, Capture, Exit, Ran};
use crate::{clock, platform};

/// A run that may be stored, as far as its process can tell.
pub(super) struct Run<'a> {
    pub ledger: Ledger,
    pub capture: Capture<'a>,
    pub stdin: Stdin,
    pub duration: Duration,
}

impl CommandStep<'_> {
    pub(super) fn is_traced(&self) -> bool {
        self.request.trace || self.declared.inputs.is_empty()
    }

    pub(super) fn execute_traced(
        &self,
        attempt: &Attempt,
        input: Input,
        stood_still: &dyn Fn() -> Result<(), Reason>,
    ) -> Ran {
        let files = self.ambient_files();
        let mut ledger = Ledger::new(&self.disk, self.place.clone(), clock::now());
        ledger.watch_ambient(files.watch(&self.rules));
        let (exit, run) = if tracer::is_available() {
            self.trace(attempt, ledger, self.capture(), input, Driver::Opaque)
        } else {
            let (exit, _) = self.launch.supervise(
                &self.reporter,
                attempt.situation.streams,
                input,
                &mut |_, _| {},
            );
            (exit, Err(Cause::NoTracer.reason()))
        };
        let result = run.and_then(|run| {
            let writes = Writes::Root(&self.declared.outputs);
            // Before closing, which then vouches for what these answers came from.
            let ambient = run.ledger.ambient();
            let ambient = Vec::from_iter(ambient.map(|one| one.observed(files.answer(one))));
            let found = self.close(attempt, run.ledger, writes, &|_| false, &|_| false)?;
            let mut draft = run
                .capture
                .draft(attempt, found.trees, run.stdin, run.duration)?;
            stood_still()?;
            draft.record.observations = found.observations;
            draft.record.observations.extend(ambient);
            if let Some(reason) = found.pinned.filter(|_| self.is_shared()) {
                let place = attempt.situation.place;
                let binding = &mut draft.record.conditions.binding;
                binding.get_or_insert(Binding { place, reason });
            }
            Ok(draft)
        });
        Ran { exit, result }
    }

    /// Runs the command, whatever becomes of the tracer.
    pub(super) fn trace<'a>(
        &self,
        attempt: &Attempt,
        ledger: Ledger,
        mut capture: Capture<'a>,
        input: Input,
        driver: Driver,
    ) -> (Exit, Result<Run<'a>, Reason>) {
        let mut command = self.launch.command();
        let [root, folder] =
            [&self.place.root, &self.place.folder].map(|path| native_path(path.as_bytes()));
        let tracer = Disk::new(root, folder)
            .map_err(std::io::Error::other)
            .and_then(|disk| Tracer::attach(&mut command, disk, ledger, driver));
        let started = Instant::now();
        let print = &mut |stream, bytes: &[u8]| capture.print(stream, bytes);
        let (exit, stdin) = self.launch.supervise_as(
            command,
            &self.reporter,
            attempt.situation.streams,
            input,
            print,
        );
        let duration = started.elapsed();
        let trace = tracer
            .and_then(Tracer::finish)
            .map_err(|error| Cause::NoTracer.reason().because(error));
        let lost_privileges = trace.as_ref().ok().and_then(|trace| trace.warning.clone());
        let stdin = lost_privileges
            .inspect(|reason| drop(self.reporter.trouble(reason)))
            .map_or(stdin, Err);
        (
            exit,
            stdin.and_then(|stdin| {
                Ok(Run {
                    ledger: trace?.ledger,
                    capture,
                    stdin,
                    duration,
                })
            }),
        )
    }

    pub(super) fn close(
        &self,
        attempt: &Attempt,
        ledger: Ledger,
        writes: Writes,
        is_keyed: &dyn Fn(&Path) -> bool,
        is_dated: &dyn Fn(&Path) -> bool,
    ) -> Result<Findings, Reason> {
        let store = core_path(self.store.folder());
        let scope = Scope {
            writes,
            store: Some(&store),
            umask: self.umask,
            is_keyed,
            is_dated,
        };
        let mut fences = attempt.observed_fences();
        let mut reader = Reader::new(&self.disk, &fences.document, ledger.started());
        let findings = ledger.close(&mut reader, &scope)?;
        let learned = reader.finish();
        if let Some(learned) = &learned {
            attempt.share_fences(learned);
        }
        fences.update(learned, &self.reporter);

        let outputs = findings
            .trees
            .iter()
            .flat_map(|tree| tree.outputs.iter().map(move |output| (tree, output)));
        for (tree, output) in outputs.filter(|(_, output)| matches!(output.made, Made::File { .. }))
        {
            let path = tree.named.join(&output.path);
            let names = platform::open_regular(&(attempt.resolve)(&path))
                .and_then(|(file, _)| platform::link_count(&file));
            if names.is_ok_and(|names| names > 1) {
                return Err(Cause::HardLinked.about(path));
            }
        }
        // An untraced step that is still writing around these has to hear that they are not its own.
        if writes != Writes::Expected && !findings.trees.is_empty() {
            self.reporter.unless_trouble(
                self.store.claim(
                    findings
                        .trees
                        .iter()
                        .map(|tree| self.disk.resolve(&tree.named)),
                ),
            );
        }
        Ok(findings)
    }
}
