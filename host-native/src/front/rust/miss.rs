//! Runs a Rust step for real, and makes its entry.

use autocache_core::base::{Cause, Digest, Path, Reason};
use autocache_core::front::build::Context;
use autocache_core::front::rust::{Invocation, Review, Text, Work};
use autocache_core::record::{Blob, Exit, Made, OutputTree};
use autocache_core::trace::{LookupWatch, Policy, Recording, Unasked, Writes};

use super::inputs::OnDisk;
use super::places::exists;
use crate::clock;
use crate::disk::{native_path, without_links};
use crate::error::Result;
use crate::front::build::library;
use crate::front::command::{Captured, CommandStep};
use crate::front::workspace::{Capture, Workspace};
use crate::platform::{Input, Programs};
use crate::store::NewEntry;

pub(super) struct Miss<'a> {
    pub step: &'a CommandStep,
    pub workspace: &'a Workspace<'a>,
    pub invocation: Invocation<'a>,
}

impl Miss<'_> {
    pub(super) fn run(&self) -> (Exit, Result<NewEntry, Reason>) {
        let (step, anchors) = (self.step, self.invocation.anchors);
        if let Some(state) = self.state_to_reuse() {
            let exit = step
                .launch
                .clone()
                .run_in_our_place()
                .unwrap_or_else(|(exit, message)| {
                    step.reporter.fail(message);
                    exit
                });
            return (
                exit,
                Err(Cause::ReusedState.about(step.caller.location.locate(state.as_bytes()))),
            );
        }
        // Without the library, the step depends on the whole environment.
        let launch =
            (step.launch.clone()).finding_steps(step.reporter.unless_trouble(self.context()));
        let capture = Capture::holding(self.workspace, anchors.search());
        let (exit, traced) = step.run_traced(
            &launch,
            self.workspace,
            self.recording(),
            capture,
            (Input::Ignored, Programs::Arbitrary),
        );
        (
            exit,
            traced.and_then(|(recording, captured)| self.entry(recording, captured)),
        )
    }

    /// The folder of incremental state that rustc will reuse. Such a run cannot be stored, so it is not worth tracing.
    fn state_to_reuse(&self) -> Option<Path> {
        let (folder, start) = self.invocation.incremental_state()?;
        // The state of a `cargo check` has the same name as that of a build.
        self.invocation.dependency_file().filter(exists)?;
        let mut crates = std::fs::read_dir(native_path(folder.as_bytes()))
            .ok()?
            .flatten();
        crates
            .any(|one| one.file_name().as_encoded_bytes().starts_with(&start))
            .then_some(folder)
    }

    /// What the preloaded library needs to watch the step, and to find the steps inside a build script.
    fn context(&self) -> Result<Context> {
        let mut context = library::context(self.step)?;
        (context.root, context.is_watched) = (self.invocation.location.root.clone(), true);
        Ok(match self.invocation.work {
            Work::Crate(_) => context.without_steps(),
            Work::BuildScript(_) => context,
        })
    }

    fn recording(&self) -> Recording {
        let mut recording = Recording::new(
            &self.step.disk,
            self.invocation.location.clone(),
            clock::now(),
        );
        recording.takes_inner_steps = true;
        self.step.disown_stdin(&mut recording);
        recording
    }

    fn policy(&self) -> Policy {
        let (step, invocation) = (self.step, self.invocation);
        Policy {
            vouched: step.settings.vouched(false),
            places: Some(step.cache_places()),
            unasked: Some(Unasked {
                own_folder: None,
                umask: step.caller.umask,
            }),
            lookups: LookupWatch {
                home: None,
                search: Some(invocation.search_path()),
                forgets_failures: true,
            },
            crates: invocation.crate_search(without_links),
            ..Policy::default()
        }
    }

    fn entry(
        &self,
        recording: Recording,
        mut captured: Result<Captured, Reason>,
    ) -> Result<NewEntry, Reason> {
        let (step, invocation) = (self.step, self.invocation);
        let printed = captured
            .as_mut()
            .map_or(Vec::new(), |run| run.capture.take_held());
        let outputs = Vec::from_iter(invocation.outputs().into_iter().filter(exists));
        let (trace, policy) = (recording.finish(&step.disk, &outputs), self.policy());
        let mut accesses = step.accesses(&trace, &policy);
        let mut review = Review::of(
            invocation,
            &mut accesses,
            &OnDisk,
            printed.iter().map(|(_, text)| text),
        );
        let modes = review.mode_use(&accesses, step.caller.umask);
        let is_dated = |path: &Path| review.is_dated(path);
        let findings = step.findings(
            self.workspace,
            accesses,
            Writes::Root,
            &|_| false,
            &is_dated,
        )?;
        let mut effects = review.settle(findings.effects);

        let Captured {
            mut capture,
            stdin,
            duration,
        } = captured?;
        for (stream, text) in printed {
            capture.print(
                stream,
                &invocation.anchors.to_template(Text::Printed, &text),
            );
        }
        let templates = self.make_templates(&mut effects.trees)?;
        let mut entry =
            capture.finish_rewritten(effects.trees, &templates, (stdin, duration), |found| {
                found
                    .iter()
                    .for_each(|(name, search)| review.bind_found(name, search));
                None
            })?;
        entry.record.observations =
            review.observations(effects.observations, &*self.workspace.files)?;
        modes.generalize(
            step.reporter.identity.kind,
            &mut entry.record.observations,
            &mut entry.record.trees,
        );
        Ok(entry)
    }

    /// Puts the template of each dependency file in its place, and returns their bytes.
    fn make_templates(&self, trees: &mut [OutputTree]) -> Result<Vec<(Digest, Vec<u8>)>, Reason> {
        let mut templates = Vec::new();
        for OutputTree { named, outputs, .. } in trees {
            for output in outputs {
                let path = named.join(&output.path);
                if let Made::File { blob, .. } = &mut output.made
                    && self.invocation.is_dependency_file(&path)
                {
                    let text = std::fs::read(self.workspace.files.resolve(&path)).ok();
                    let text = text.filter(|text| Digest::of(text) == blob.digest);
                    let text = text.ok_or_else(|| Cause::OutputDisturbed.about(path))?;
                    let template = self
                        .invocation
                        .anchors
                        .to_template(Text::DependencyFile, &text);
                    *blob = Blob {
                        digest: Digest::of(&template),
                        size: template.len() as u64,
                    };
                    templates.push((blob.digest, template));
                }
            }
        }
        Ok(templates)
    }
}
