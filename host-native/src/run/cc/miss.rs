//! Runs a compile for real, and makes its record.

use std::collections::HashSet;

use autocache_core::compiler::{Invocation, Review, Template, Text, Watch};
use autocache_core::files::{Files, Links};
use autocache_core::outputs::{Made, OutputTree};
use autocache_core::path::{Path, show};
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Artifact, Binding, Conditions, Record};
use autocache_core::trace::{Circumstance, Findings, Ledger, Writes};

use super::compiler::read_in_pieces;
use super::surroundings::Surroundings;
use super::{Request, respell};
use crate::disk::native_path;
use crate::platform::tracer;
use crate::run::traced::Run;
use crate::run::{CommandStep, Input};
use crate::step::{Attempt, Capture, Ran};
use crate::store::{Draft, StagedBlob};
use crate::{clock, platform};

const BUFFER: usize = 64 << 10;

impl CommandStep<'_> {
    pub(super) fn compile(
        &self,
        attempt: &Attempt,
        surroundings: &Surroundings,
        request: &Request,
    ) -> Ran {
        let invocation = surroundings.invocation;
        let capture = Capture::new(&self.store, &self.reporter, Some(invocation.place));
        let mut ledger = Ledger::new(&self.disk, invocation.place.clone(), clock::now());
        let mut roles = invocation.roles().iter().copied();
        for (output, how) in request.compile.expected_outputs() {
            // A dependency file is always written through a link.
            let is_listing = request.compile.dependency_file.as_deref() == Some(output);
            if !is_listing && native_path(output).is_symlink() {
                let reason = Cause::NotUnderstood.about(show(output));
                ledger
                    .refuse(reason.because("it is a link, which a compiler may follow or replace"));
            }
            ledger.expect_output(&self.disk, &respell(output), how, roles.next());
        }
        let (watch, (exit, run)) = if tracer::is_available() {
            if invocation.processor.is_some() {
                ledger.allow(Path::new("/proc/cpuinfo"));
            }
            ledger.pass_over(super::searches::of_this_machine(&invocation));
            // Standard input is no part of a compile, so one that opens `/dev/stdin` is not stored.
            let files: &dyn Files = &self.disk;
            let stdin = files.stat_one(&Path::new("/proc/self/fd/0"), Links::Follow);
            if let Some((device, inode)) = stdin.ok().and_then(|stat| stat.device.zip(stat.inode)) {
                ledger.inherit(device, inode);
            }
            (
                Watch::Tracer,
                self.trace(
                    attempt,
                    ledger,
                    capture,
                    Input::Ignored,
                    invocation.compiler.driver,
                ),
            )
        } else {
            (
                Watch::DependencyFile,
                self.infer(attempt, &invocation, ledger, capture),
            )
        };
        Ran {
            exit,
            result: run.and_then(|run| self.draft(attempt, surroundings, request, watch, run)),
        }
    }

    fn draft(
        &self,
        attempt: &Attempt,
        surroundings: &Surroundings,
        request: &Request,
        watch: Watch,
        run: Run,
    ) -> Result<Draft, Reason> {
        let Run {
            ledger,
            capture,
            stdin,
            duration,
        } = run;
        ledger.refusal().cloned().map_or(Ok(()), Err)?;
        let is_keyed = |path: &Path| request.response_files.contains(path);
        let mut review = Review::new(surroundings.invocation, watch, &ledger);
        let texts = self.search_inputs(
            &mut review,
            ledger.inputs().filter(|input| !is_keyed(input)),
        )?;
        if let Some((arguments, text)) = review.question() {
            review.answer(self.preprocess(&arguments, text).as_ref())?;
        }
        if !request.response_files.is_empty()
            && Request::read(&self.words[1..])?.compile.arguments != request.compile.arguments
        {
            return Err(Cause::InputDisturbed.about(&request.response_files[0]));
        }
        // Closing comes after every other reading of the inputs, so that it vouches for those too.
        let is_dated = |path: &Path| texts.contains(path) && review.is_dated(path);
        let Findings {
            mut observations,
            mut trees,
            pinned,
        } = self.close(attempt, ledger, Writes::Expected, &is_keyed, &is_dated)?;
        if !trees.iter().any(|tree| !tree.outputs.is_empty()) {
            return Err(Cause::OutputMissing.about(&self.declared.outputs[0]));
        }
        pinned.into_iter().for_each(|reason| review.bind(reason));
        let template = self.take_dependency_file(surroundings, &mut review, &mut trees)?;
        let keeps_names = template.is_none() && surroundings.invocation.roles().len() > 1;
        let mut captured = capture.finish(&trees, attempt.resolve)?;
        captured
            .place_shows_in
            .iter()
            .for_each(|name| review.shows_place(name));

        let is_silent = captured.transcript.order.is_empty();
        let circumstances = [
            (Circumstance::Display, !is_silent),
            (Circumstance::Names, keeps_names),
            (Circumstance::Tracer, watch == Watch::DependencyFile),
        ];
        for (which, _) in circumstances.into_iter().filter(|(_, matters)| *matters) {
            observations.push(which.observed(surroundings.circumstance(which)));
        }
        let conditions = Conditions {
            streams: (!is_silent).then_some(attempt.situation.streams),
            stdin,
            binding: review.binding().map(|reason| Binding {
                place: attempt.situation.place,
                reason: reason.clone(),
            }),
        };
        let (artifact, blob) = template.unzip();
        captured.blobs.extend(blob);
        let artifacts = Vec::from_iter(artifact);
        let record = Record {
            conditions,
            observations,
            trees,
            artifacts,
            transcript: captured.transcript,
            ..attempt.record(duration)
        };
        Ok(Draft {
            record,
            blobs: captured.blobs,
        })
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
            let searched = platform::open_regular(&self.disk.resolve(input))
                .and_then(|(file, _)| read_in_pieces(file, &mut buffer, |piece| text.feed(piece)));
            searched.map_err(|error| Cause::Unreadable.about(input).because(error))?;
            review.read(input, &text)?;
            texts.extend(text.is_source().then(|| input.clone()));
        }
        Ok(texts)
    }

    fn preprocess(&self, arguments: &[Vec<u8>], mut text: Text) -> Option<Text> {
        let mut child = self
            .question(arguments.iter().map(Vec::as_slice))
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
        surroundings: &Surroundings,
        review: &mut Review,
        trees: &mut Vec<OutputTree>,
    ) -> Result<Option<(Artifact, StagedBlob)>, Reason> {
        let invocation @ Invocation { compile, place, .. } = surroundings.invocation;
        let Some(spelled) = &compile.dependency_file else {
            return Ok(None);
        };
        let path = self.disk.resolve(&place.locate(&respell(spelled)));
        let found =
            trees
                .iter()
                .enumerate()
                .find_map(|(index, tree)| match tree.outputs.first()?.made {
                    Made::File { blob, mode }
                        if platform::same_file(&surroundings.resolve(&tree.named), &path) =>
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
            .filter(|text| self.store.core.digest(text) == blob.digest);
        let text = text.ok_or_else(|| Cause::OutputDisturbed.about(named))?;
        let target = compile.target().filter(|_| !invocation.roles().is_empty());
        let template = Template::new(
            named.clone(),
            &text,
            place,
            review.family(),
            target.as_deref(),
        );
        if template.as_ref().map_or_else(
            || Template::is_needed(&text, place),
            |template| template.holds(place),
        ) {
            review.bind(
                Cause::OtherCheckout
                    .about(named)
                    .because("in a form that cannot be rewritten"),
            );
        }
        let Some(template) = template else {
            return Ok(None);
        };
        let staged = self
            .store
            .blobs
            .stage_bytes(&template.to_bytes(), mode)
            .map_err(|error| self.reporter.trouble(error))?;
        let artifact = Artifact {
            name: trees.remove(index).named.to_string(),
            blob: staged.blob,
            mode,
        };
        Ok(Some((artifact, staged)))
    }
}
