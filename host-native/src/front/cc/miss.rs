//! Runs a compile for real, and makes its entry.

use std::collections::HashSet;

use autocache_core::base::{Cause, Condition, Digest, Path, Reason, Search, show};
use autocache_core::front::cc::{Driver, Invocation, Review, Template, Text, Watch};
use autocache_core::record::{Artifact, Exit, Made, Observation, OutputTree};
use autocache_core::trace::{Effects, Findings, Policy, Recording, Writes};

use super::compiler::{question, read_in_pieces};
use super::edits::Edits;
use super::request::{Request, respell};
use super::survey::Survey;
use super::{farm, searches, untraced};
use crate::clock;
use crate::disk::native_path;
use crate::front::build::library;
use crate::front::command::{Captured, CommandStep};
use crate::front::workspace::{Capture, Workspace};
use crate::platform::{self, Input, Programs, tracer};
use crate::store::{NewEntry, StagedBlob};

const BUFFER: usize = 64 << 10;

pub(super) struct Miss<'a> {
    pub step: &'a CommandStep,
    pub workspace: &'a Workspace<'a>,
    pub invocation: Invocation<'a>,
    pub request: &'a Request,
}

impl Miss<'_> {
    pub(super) fn compile(&self) -> (Exit, Result<NewEntry, Reason>) {
        let Self {
            step,
            workspace,
            invocation,
            ..
        } = self;
        let mut recording = self.start_recording();
        if !tracer::is_available() {
            return self.compile_untraced(recording);
        }
        step.disown_stdin(&mut recording);
        let programs = match invocation.compiler.driver {
            Driver::Known if !invocation.loads_plugins() => Programs::Known,
            _ => Programs::Arbitrary,
        };
        // With the preloaded library, a compiler waits for the tracer less than half as often, and a wrapper tells what it asks for.
        let launch = step
            .launch
            .clone()
            .finding_steps(library::context_of_tool(step, false));
        if invocation.farm.is_some() {
            return self.compile_unwatched(farm::record_inputs(
                step, invocation, &launch, recording, programs,
            ));
        }
        let capture = Capture::searching(workspace, self.search(), false);
        let (exit, traced) = step.run_traced(
            &launch.allowed_to_fail(step.is_probing()),
            workspace,
            recording,
            capture,
            (Input::Ignored, programs),
        );
        let entry = traced.and_then(|(recording, captured)| {
            self.entry((Watch::Tracer, exit), recording, captured?)
        });
        step.settle_failure((exit, entry))
    }

    /// What to look for in the result.
    fn search(&self) -> Search {
        (self.invocation.anchors().search()).and(&self.invocation.moved.search())
    }

    fn compile_untraced(&self, mut recording: Recording) -> (Exit, Result<NewEntry, Reason>) {
        let (step, invocation) = (self.step, &self.invocation);
        let answers = untraced::record_inputs(step, invocation, &mut recording);
        let (exit, entry) = self.compile_unwatched(answers.clone().map(|_| recording));
        let entry = entry.and_then(|mut entry| {
            // A header may have come or gone meanwhile, or the clock may have moved under a macro.
            let answers = answers?;
            if untraced::answers(invocation, &Survey::new(&step.launch)) != answers {
                return Err(Cause::InputDisturbed
                    .about(show(&invocation.compile.source))
                    .because("it is now preprocessed to other text"));
            }
            entry.record.observations.extend(answers);
            Ok(entry)
        });
        (exit, entry)
    }

    /// Runs a compile whose inputs are already in the `recording`.
    fn compile_unwatched(
        &self,
        recording: Result<Recording, Reason>,
    ) -> (Exit, Result<NewEntry, Reason>) {
        let (step, farm) = (self.step, self.invocation.farm);
        let capture = Capture::holding(self.workspace, self.search());
        let (exit, captured) = step.run_captured(
            (&step.launch, step.launch.command()),
            self.workspace,
            capture,
            Input::Ignored,
        );
        let entry = captured.and_then(|mut captured| {
            for (stream, text) in captured.capture.take_held() {
                let lines = text.split_inclusive(|&byte| byte == b'\n');
                let kept = lines.filter(|line| !farm.is_some_and(|farm| farm.has_written(line)));
                kept.for_each(|line| captured.capture.print(stream, line));
            }
            self.entry((Watch::DependencyFile, exit), recording?, captured)
        });
        (exit, entry)
    }

    fn policy(&self) -> Policy {
        let (step, invocation) = (self.step, &self.invocation);
        let vouched = step.settings.vouched(false);
        if !tracer::is_available() {
            return Policy {
                vouched,
                ..Policy::default()
            };
        }
        Policy {
            vouched,
            keyed: Vec::from_iter(
                invocation
                    .processor
                    .is_some()
                    .then(|| Path::new("/proc/cpuinfo")),
            ),
            passed_over: searches::of_this_machine(&step.caller.environment, invocation),
            lookups: searches::watch(invocation),
            allows_side_files: invocation.compile.writes_side_files(),
            ..Policy::default()
        }
    }

    /// A recording that knows the outputs which the arguments name.
    fn start_recording(&self) -> Recording {
        let (disk, compile) = (&self.step.disk, self.invocation.compile);
        let mut recording = Recording::new(disk, self.invocation.location.clone(), clock::now());
        let mut placeholders = self.invocation.placeholders().iter().copied();
        for (output, how) in compile.expected_outputs() {
            // A dependency file is always written through a link.
            if compile.dependency_file.as_deref() != Some(output)
                && native_path(output).is_symlink()
            {
                let reason = Cause::NotUnderstood.about(show(output));
                recording
                    .refuse(reason.because("it is a link, which a compiler may follow or replace"));
            }
            recording.expect_output(disk, &respell(output), how, placeholders.next());
        }
        recording
    }

    fn entry(
        &self,
        (watch, exit): (Watch, Exit),
        recording: Recording,
        Captured {
            capture,
            stdin,
            duration,
        }: Captured,
    ) -> Result<NewEntry, Reason> {
        let Self {
            step,
            workspace,
            invocation,
            request,
        } = *self;
        let is_keyed = |path: &Path| request.response_files.contains(path);
        let (trace, policy) = (recording.finish(&step.disk, &[]), self.policy());
        let accesses = step.accesses(&trace, &policy);
        accesses
            .check()
            .map_err(|obstacles| step.reporter.first_of(obstacles))?;
        let mut review = Review::new(invocation, watch, &accesses);
        review.check_family()?;
        let texts = self.search_inputs(
            &mut review,
            accesses.inputs().filter(|input| !is_keyed(input)),
        )?;
        if let Some((arguments, text)) = review.question()? {
            review.answer(self.preprocess(&arguments, text).as_ref())?;
        }
        request.check_unchanged(&step.words[1..])?;
        let lookups = review.observe_lookups(|lookup| searches::look_up(&invocation, lookup));
        let crossings = review.crossings(&accesses);
        // The findings come after every other reading of the inputs, so that they show a change during those too.
        let is_dated = |path: &Path| texts.contains(path) && review.is_dated(path);
        let Findings {
            effects:
                Effects {
                    mut observations,
                    mut trees,
                },
            pinned,
            ..
        } = step.findings(workspace, accesses, Writes::Expected, &is_keyed, &is_dated)?;
        if exit == Exit::SUCCESS
            && invocation.compile.has_output()
            && !trees.iter().any(|tree| !tree.outputs.is_empty())
        {
            return Err(Cause::OutputMissing.about(&step.declared.outputs[0]));
        }
        invocation.leave_build_folder_out(crossings, &mut observations, &mut trees);
        let is_pinned = pinned.is_some();
        pinned.into_iter().for_each(|reason| review.bind(reason));
        review.wrote(&trees);
        observations.extend(lookups);
        let template = self.take_dependency_file(&mut review, &mut trees)?;
        let keeps_names =
            review.keeps_names() || (template.is_none() && invocation.placeholders().len() > 1);
        let keeps_text = template.is_none() && invocation.compile.dependency_file.is_some();
        let mut keeps_moved_names = review.keeps_moved_names();
        let mut entry = capture.finish_rewritten(trees, &[], (stdin, duration), |found| {
            let holding = |wanted: Search| found.iter().find(|(_, it)| it.found_any_of(&wanted));
            keeps_moved_names |= holding(invocation.moved.search()).is_some();
            holding(invocation.anchors().search()).inspect(|(name, _)| review.shows_location(name));
            review.binding().cloned()
        })?;
        entry.record.observations = observations;
        let read = |path: &Path| std::fs::read(workspace.files.resolve(path)).ok();
        if entry.record.conditions.binding.is_some()
            && !(is_pinned || keeps_text)
            && invocation.is_free_of_build_folder(review.family(), &entry.record, read)
            && let Some(binding) = &mut entry.record.conditions.binding
        {
            binding.location = invocation.checkout_id();
        }
        if let Some((artifact, blob)) = template {
            entry.record.artifacts.push(artifact);
            entry.blobs.push(blob);
        }
        let inputs = review.generalize(&mut entry.record, |path| texts.contains(path));
        for input in inputs
            .into_iter()
            .chain(keeps_names.then_some(Condition::OutputNames))
        {
            entry
                .record
                .observations
                .push(Observation::asking(&*workspace.files, input)?);
        }
        (invocation.moved).settle(&mut entry.record.observations, keeps_moved_names);
        Edits { step, invocation }.keep_headers(&entry.record);
        Ok(entry)
    }

    /// Shows the review each input that is not a program or a library, and returns those.
    fn search_inputs<'p>(
        &self,
        review: &mut Review,
        inputs: impl Iterator<Item = &'p Path>,
    ) -> Result<HashSet<Path>, Reason> {
        let (mut texts, mut buffer) = (HashSet::new(), vec![0; BUFFER]);
        for input in inputs {
            let mut text = review.text();
            let path = self.step.disk.resolve(input);
            let unreadable = |error| Cause::Unreadable.about(input).because(error);
            let searched = platform::open_regular(&path)
                .and_then(|(file, _)| read_in_pieces(file, &mut buffer, |piece| text.feed(piece)));
            searched.map_err(unreadable)?;
            review.read(input, &text, || std::fs::read(&path).map_err(unreadable))?;
            texts.extend(text.is_source().then(|| input.clone()));
        }
        Ok(texts)
    }

    fn preprocess(&self, arguments: &[Vec<u8>], mut text: Text) -> Option<Text> {
        let mut child = question(&self.step.launch, arguments.iter().map(Vec::as_slice))
            .spawn()
            .ok()?;
        let read = read_in_pieces(child.stdout.take()?, &mut vec![0; BUFFER], |piece| {
            text.feed(piece)
        });
        (child.wait().ok()?.success() && read.is_ok()).then_some(text)
    }

    /// Takes a dependency file that another call would write differently out of `trees`, and stages its template instead.
    fn take_dependency_file(
        &self,
        review: &mut Review,
        trees: &mut Vec<OutputTree>,
    ) -> Result<Option<(Artifact, StagedBlob)>, Reason> {
        let invocation @ Invocation {
            compile, location, ..
        } = self.invocation;
        let Some(spelled) = &compile.dependency_file else {
            return Ok(None);
        };
        let path = self.step.disk.resolve(&location.locate(&respell(spelled)));
        let found =
            trees
                .iter()
                .enumerate()
                .find_map(|(index, tree)| match tree.outputs.first()?.made {
                    Made::File { blob, mode }
                        if platform::same_file(
                            &self.workspace.files.resolve(&tree.named),
                            &path,
                        ) =>
                    {
                        Some((index, blob, mode))
                    }
                    _ => None,
                });
        let Some((index, blob, mode)) = found else {
            return Ok(None);
        };
        let named = &trees[index].named;
        let text = std::fs::read(&path)
            .ok()
            .filter(|text| Digest::of(text) == blob.digest);
        let text = text.ok_or_else(|| Cause::OutputDisturbed.about(named))?;
        let target = compile
            .target()
            .filter(|_| !invocation.placeholders().is_empty());
        let location = &invocation.anchors();
        let template = Template::new(
            named.clone(),
            &text,
            location,
            review.family(),
            target.as_deref(),
        );
        if template.as_ref().map_or_else(
            || Template::is_needed(&text, location),
            |template| template.holds(location),
        ) {
            review.bind(
                Cause::OtherCheckout
                    .about(named)
                    .because("AutoCache cannot rewrite the path in that form"),
            );
        }
        let Some(template) = template else {
            return Ok(None);
        };
        let staged = self
            .step
            .engine
            .store()
            .blobs()
            .stage_bytes(&template.hiding(invocation.moved).to_bytes(), mode)
            .map_err(|error| self.step.reporter.trouble(error))?;
        let artifact = Artifact {
            name: trees.remove(index).named.to_string(),
            blob: staged.blob,
            mode,
        };
        Ok(Some((artifact, staged)))
    }
}
