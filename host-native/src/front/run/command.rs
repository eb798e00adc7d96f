//! Makes the entry of a traced command that is no link: which variables it depends on, and whether other checkouts can use it.

use std::collections::BTreeSet;

use autocache_core::base::{Cause, Digest, Path, Reason, Search};
use autocache_core::front::build::asks_for_own_path;
use autocache_core::front::run::{Relocation, Sharing, drop_idle_parts, with_idle_parts};
use autocache_core::record::{Observation, Sink, Stdin, Streams};
use autocache_core::trace::{Accesses, Effects, Findings, ModeUse, PathUse, VariableUse};

use super::lookups::Lookups;
use super::miss::Miss;
use crate::disk::core_path;
use crate::front::command::Captured;
use crate::front::workspace::{Capture, Found};
use crate::platform;
use crate::store::NewEntry;

/// What the trace shows that the findings do not.
pub(super) struct CommandReview {
    uses: Option<VariableUse>,
    has_asked_for_width: bool,
    with_idle_parts: Vec<Path>,
    modes: ModeUse,
    path_use: PathUse,
    /// Why a test of the compiler holds only in its scratch folder.
    pinned: Option<Reason>,
    made_for_any_checkout: BTreeSet<Digest>,
}

impl Miss<'_> {
    pub(super) fn capture_of_command(&self, lookups: &Lookups) -> Capture<'_> {
        let is_shared = self.sharing == Sharing::Relocatable;
        let searches = [
            is_shared.then(|| Relocation::search(&self.step.caller.location, lookups.markers)),
            lookups.variables().map(|variables| variables.search()),
        ];
        match searches
            .into_iter()
            .flatten()
            .reduce(|one, other| one.and(&other))
        {
            Some(search) => Capture::searching(self.workspace, search, is_shared),
            None => Capture::new(self.workspace, None),
        }
    }

    /// `is_fed` says that the step was given data on its standard input.
    pub(super) fn review_command(
        &self,
        accesses: &Accesses,
        lookups: &Lookups,
        is_fed: bool,
    ) -> CommandReview {
        let current = &self.workspace.current;
        let is_at_terminal = current.streams.for_messages() != Sink::Pipe;
        let has_stdin =
            is_fed || (matches!(current.stdin, Stdin::File(_)) && current.stdin != Stdin::TERMINAL);
        let read = |path: &Path| platform::read_regular(&self.step.disk.resolve(path));
        CommandReview {
            uses: lookups.variables().map(|variables| {
                accesses.variable_use(
                    &read,
                    &|name| variables.is_set(name),
                    [is_at_terminal, has_stdin],
                )
            }),
            has_asked_for_width: accesses.has_asked_for_width(),
            with_idle_parts: with_idle_parts(accesses, lookups.markers),
            modes: accesses.mode_use_of_command(self.step.caller.umask),
            path_use: accesses.path_use(&read),
            pinned: self.tool.filter(|tool| tool.is_probe).and_then(|probe| {
                let binding =
                    probe.binding(&self.step.words[1..], &self.step.caller.location, accesses);
                binding.or_else(|| asks_for_own_path(accesses, read))
            }),
            made_for_any_checkout: accesses.made_for_any_checkout(),
        }
    }

    /// Also returns what a second run over the outputs would do, if that is known.
    pub(super) fn entry_of_command(
        &self,
        Captured {
            mut capture,
            stdin,
            duration,
        }: Captured,
        Findings {
            mut effects,
            mut rerun,
            pinned,
        }: Findings,
        review: CommandReview,
        lookups: &Lookups,
    ) -> Result<(NewEntry, Option<Effects>), Reason> {
        let (location, markers) = (&self.step.caller.location, lookups.markers);
        let read = &|path: &Path, most| lookups.read_start(path, most);
        let mut relocation = (self.sharing == Sharing::Relocatable)
            .then(|| Relocation::new(markers, location, &self.step.words, review.path_use, read));
        let mut printed = capture.take_held();
        relocation
            .iter_mut()
            .for_each(|it| it.mark_printed(&mut printed));
        printed
            .into_iter()
            .for_each(|(stream, text)| capture.print(stream, &text));
        let search = Vec::from_iter(lookups.search().map(|folder| core_path(&folder).tidy()));
        for effects in [&mut effects].into_iter().chain(&mut rerun) {
            drop_idle_parts(effects, &review.with_idle_parts, (markers, location), read);
            if let Some(relocation) = &mut relocation {
                relocation.mark_outputs(effects)?;
                relocation.mark_inputs(&mut effects.observations);
                for condition in relocation.leave_ancestors(effects, &search) {
                    effects
                        .observations
                        .push(Observation::asking(&*self.workspace.files, condition)?);
                }
            }
            markers.hide_name(effects);
        }

        let (templates, mut searches) = (
            relocation.as_ref().map_or(&[][..], |it| &it.templates),
            Found::new(),
        );
        let bind = |found: Found| {
            searches = found;
            let (relocation, paths) = (relocation.as_ref()?, Relocation::search(location, markers));
            let showing = searches
                .iter()
                .find(|(_, search)| search.found_any_of(&paths));
            let showing = showing.map(|(name, _)| Cause::OtherCheckout.about(name));
            showing
                .or(review.pinned)
                .or_else(|| relocation.binding(pinned, &review.made_for_any_checkout))
        };
        let mut entry =
            capture.finish_rewritten(effects.trees, templates, (stdin, duration), bind)?;
        let record = &mut entry.record;
        if let Some(binding) = &record.conditions.binding
            && self.tool.is_some_and(|tool| tool.is_probe)
        {
            return Err(Cause::HoldsScratchName.about(&binding.reason.subject));
        }
        let printed = record
            .transcript
            .stdout
            .into_iter()
            .chain(record.transcript.stderr);
        let of_markers = relocation.map(|it| it.observations(printed.map(|blob| blob.digest)));
        let of_variables = lookups
            .variables()
            .zip(review.uses)
            .map(|(variables, uses)| {
                let found: Vec<&Search> = searches.iter().map(|(_, search)| search).collect();
                variables.observe(uses, &found, &effects.observations, lookups)
            });
        let more = Vec::from_iter(of_markers.into_iter().flatten().chain(of_variables));
        record.observations = effects.observations;
        record.observations.extend_from_slice(&more);
        let kind = self.step.reporter.identity.kind;
        (review.modes).generalize(kind, &mut record.observations, &mut record.trees);
        if let Some(Effects {
            observations,
            trees,
        }) = &mut rerun
        {
            observations.extend_from_slice(&more);
            review.modes.generalize(kind, observations, trees);
        }
        if !review.has_asked_for_width {
            record.conditions.streams = record.conditions.streams.map(Streams::at_any_width);
        }
        Ok((entry, rerun))
    }
}
