//! The key of a Rust step, and its lookup.

use std::ffi::OsString;

use autocache_core::base::{Cause, Digest, Location, Path, Reason};
use autocache_core::check::Declared;
use autocache_core::front::StepSettings;
use autocache_core::front::rust::{Anchors, Arguments, Invocation, Text, Work, name_dependency};
use autocache_core::lookup::{Match, Verdict, id_in_any_checkout, step_ids};
use autocache_core::record::{CurrentConditions, Made, OutputTree, Stdin, StepKind};

use super::miss::Miss;
use super::places;
use crate::disk::{core_path, native_path};
use crate::engine::{Attempt, FrontEnd, Identity, Keyed, NoKey, Ran, Report, Reporter};
use crate::error::Result;
use crate::front::command::{Call, CommandStep, Finish, as_bytes};
use crate::front::workspace::{Overlay, Rewritten, Watched, Workspace};
use crate::platform::{self, Input, tracer};
use crate::process::{Caller, Environment, Launch};
use crate::settings::{self, Flags, Settings};
use crate::store::Outcome;

fn parse(command: &[OsString]) -> Result<Arguments, Reason> {
    Arguments::parse(&as_bytes(&command[1..]), |name| {
        std::fs::read_to_string(native_path(name)).ok()
    })
}

/// `command` is rustc's name, then its arguments. An error is a wrong setting, and then nothing has run.
pub(crate) fn compile(mut command: Vec<OsString>) -> Result<(Report<Finish>, Settings)> {
    let environment = Environment::of_this_process();
    let mut work = match parse(&command) {
        Ok(arguments) => Work::Crate(arguments),
        Err(reason) => return pass_on(command, reason),
    };
    let (settings, anchors) = places::find(&work, &command[0], &environment)?;
    if settings.remap_paths {
        // The user's own maps come later, so that they win.
        let at = 1 + Arguments::preamble(&as_bytes(&command[1..]));
        let flags = anchors.remap_flags().into_iter();
        command.splice(
            at..at,
            flags.map(|flag| native_path(&flag).into_os_string()),
        );
        work = match parse(&command) {
            Ok(arguments) => Work::Crate(arguments),
            Err(reason) => return pass_on(command, reason),
        };
    }
    Ok((perform(command, &work, &anchors, &settings), settings))
}

/// `None` if it is not cargo that runs the script.
pub(crate) fn run_script(command: &[OsString]) -> Result<Option<(Report<Finish>, Settings)>> {
    let environment = Environment::of_this_process();
    let output = environment
        .get("CARGO_MANIFEST_DIR")
        .and(environment.get("OUT_DIR"));
    let Some(output) = output
        .map(|output| core_path(output.as_ref()))
        .filter(Path::is_absolute)
    else {
        return Ok(None);
    };
    let work = Work::BuildScript(output);
    let (settings, anchors) = places::find(&work, &command[0], &environment)?;
    Ok(Some((
        perform(command.into(), &work, &anchors, &settings),
        settings,
    )))
}

/// Leaves a call that is not understood to be run as it is.
fn pass_on(command: Vec<OsString>, reason: Reason) -> Result<(Report<Finish>, Settings)> {
    let settings = Settings::load(Flags::default())?;
    let caller = Caller::of_this_process(&settings);
    let identity = Identity::of_command(
        StepKind::Rustc,
        &caller.location,
        &settings.project,
        None,
        &[],
        &as_bytes(&command),
    );
    let launch = Launch::new(command, &caller.environment, &Default::default());
    let report =
        Reporter::new(identity).report(Outcome::Bypass, Finish::Exec(launch.into()), vec![reason]);
    Ok((report, settings))
}

fn perform(
    command: Vec<OsString>,
    work: &Work,
    anchors: &Anchors,
    settings: &Settings,
) -> Report<Finish> {
    let (caller, words) = (Caller::of_this_process(settings), as_bytes(&command));
    let given = StepSettings {
        package: (caller.environment.get("CARGO_PKG_NAME"))
            .map(|name| name.as_encoded_bytes().into()),
        ..StepSettings::default()
    };
    let own = CommandStep::settings(settings, &caller, &words, given);
    let location = Location {
        root_aliases: Vec::new(),
        folder_aliases: Vec::new(),
        ..caller.location.clone()
    };
    let invocation = Invocation {
        work,
        anchors,
        location: &location,
        environment: &caller.environment.variables(),
        settings: &own,
        program: &core_path(command[0].as_ref()),
    };
    let name = invocation.name();
    let mut identity = Identity::of_command(
        invocation.kind(),
        &location,
        &settings.project,
        Some(&name),
        &[],
        &words,
    );
    let (output, lasting) = ([invocation.main_output()], invocation.lasting_name());
    identity.ids = [
        step_ids(StepKind::Rustc, &location, None, &output, &[]),
        step_ids(StepKind::Rustc, &location, Some(&lasting), &[], &[]),
    ]
    .concat();
    identity.anywhere = Some(id_in_any_checkout(&settings.project, &location, &lasting));
    let call = Call {
        // The compiles inside a script are steps even if the script is not cached.
        launch: Launch::new(command, &caller.environment, &own.environment).finding_steps(
            settings::build()
                .filter(|_| matches!(work, Work::BuildScript(_)))
                .cloned(),
        ),
        settings: own.clone(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        identity,
        caller,
        words,
    };
    CommandStep::start(settings, call, |step| {
        let remaps_paths = settings.remap_paths;
        step.engine.perform(
            &step.reporter,
            Rust {
                step,
                invocation,
                remaps_paths,
            },
        )
    })
}

struct Rust<'a> {
    step: &'a CommandStep,
    invocation: Invocation<'a>,
    remaps_paths: bool,
}

impl Rust<'_> {
    fn workspace<'w>(&'w self, attempt: &'w Attempt) -> Workspace<'w> {
        let current = CurrentConditions {
            streams: self.step.caller.streams,
            stdin: Stdin::Empty,
            location: self.invocation.location.id(),
        };
        self.step
            .workspace(attempt, Overlay(&self.step.disk, self.invocation), current)
    }
}

impl<'a> FrontEnd for Rust<'a> {
    type Output = Finish;
    /// The program.
    type Prepared = Watched<'a>;

    fn key(&mut self) -> Result<(Keyed, Watched<'a>), NoKey<Finish>> {
        let step = self.step;
        step.settings.check_included()?;
        tracer::check()?;
        if tracer::outer::is_entered() {
            // The outer step's tracer did not see the first reading of an `@file`.
            let _ = Arguments::parse(&step.words[1..], |name| {
                std::fs::read_to_string(native_path(name)).ok()
            });
        }
        let (tool, digest) = step.watch_tool()?;
        let keyed = (self.invocation).step(
            &step.words,
            digest,
            &platform::name(),
            step.caller.umask,
            self.remaps_paths,
        );
        Ok((Keyed::new(&step.engine, keyed), tool))
    }

    fn check(&self, attempt: &Attempt, _: &Watched, document: &[u8]) -> Result<Verdict, Reason> {
        let mut verdict = self.workspace(attempt).check(document)?;
        let reasons = verdict.rejected.iter_mut().flat_map(|one| &mut one.reasons);
        reasons.for_each(name_dependency);
        Ok(verdict)
    }

    fn restore(&self, attempt: &Attempt, _: &Watched, found: &Match) -> Result<Finish, Reason> {
        let (anchors, mut files) = (self.invocation.anchors, Vec::new());
        for (path, made) in found.record.trees.iter().flat_map(OutputTree::paths) {
            if let Made::File { blob, .. } = made
                && self.invocation.is_dependency_file(&path)
            {
                let template = attempt.engine.store().blobs().read(*blob);
                let template = template.ok_or_else(|| Cause::Damaged.reason().because(path))?;
                files.push((blob.digest, anchors.render(Text::DependencyFile, &template)));
            }
        }
        let printed = &|template: &[u8]| anchors.render(Text::Printed, template);
        let rewritten = Rewritten {
            files,
            printed: Some(printed),
        };
        let restored =
            (self.workspace(attempt)).restore_rewritten(found, &|_| None, Some(&rewritten));
        restored.map(Finish::Exit)
    }

    fn run(self, attempt: &Attempt, tool: Watched) -> Ran<Finish> {
        let (step, workspace) = (self.step, &self.workspace(attempt));
        let miss = Miss {
            step,
            workspace,
            invocation: self.invocation,
        };
        let ran = workspace.guard_outputs(|_| {
            let (exit, entry) = miss.run();
            let is_same_tool =
                || tool.check_unchanged(&step.reporter, &step.disk, &tool.scan.observations);
            (exit, entry.and_then(|entry| is_same_tool().map(|()| entry)))
        });
        ran.into()
    }

    fn run_uncached(self) -> Finish {
        self.step.run_uncached(Input::Ignored)
    }

    /// A project's own crate has the same key in another checkout, whatever its sources hold there.
    fn lock_scope(&self) -> Option<Digest> {
        (!self.invocation.is_foreign()).then(|| self.invocation.location.id())
    }

    fn declared(&self) -> Option<&Declared> {
        Some(&self.step.declared)
    }
}
