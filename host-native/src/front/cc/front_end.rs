//! The key of a compile, and its lookup.

use std::ffi::OsString;
use std::path::PathBuf;

use autocache_core::base::{Cause, Condition, Digest, Location, Path, Reason, show};
use autocache_core::check::{Declared, inputs};
use autocache_core::front::cc::{
    BuildFolder, Compiler, Farm, Invocation, Template, digest_of_answer, digest_of_charset,
    likely_source,
};
use autocache_core::front::{MovedFolders, StepSettings, Variable};
use autocache_core::lookup::{Match, Rejection, Verdict};
use autocache_core::record::{CurrentConditions, Record, Sink, Stdin, Step, StepKind};
use autocache_core::trace::digest_of_umask;

use super::compiler::{self, Resolved};
use super::edits::Edits;
use super::launchers::skip_launchers;
use super::miss::Miss;
use super::request::Request;
use super::survey::Survey;
use super::{farm, remap, searches};
use crate::disk::native_path;
use crate::engine::{Attempt, FrontEnd, Identity, Keyed, NoKey, Ran, Report};
use crate::error::Result;
use crate::front::command::{Call, CommandStep, Finish, as_bytes};
use crate::front::workspace::{Overlay, Virtual, Workspace};
use crate::platform::{Input, tracer};
use crate::process::{Caller, Launch};
use crate::settings::{self, Flags, Settings};
use crate::{clock, platform};

/// `command` is the compiler's name, then its arguments. An error is a wrong setting, and then nothing has run.
pub fn cc(mut command: Vec<OsString>) -> Result<(Report<Finish>, Settings)> {
    let kept_cache = skip_launchers(&mut command).err();
    let client = farm::take_client(&mut command);
    let mut words = as_bytes(&command);
    let mut request = Request::read(&words[1..]);
    let compile = request.as_ref().ok().map(|request| &request.compile);
    let source = compile.map(|compile| native_path(&compile.source));
    let source_folder = (source.clone())
        .or_else(|| likely_source(&words[1..]).map(native_path))
        .and_then(|source| dunce::canonicalize(source.with_file_name(".")).ok());
    let settings = Settings::load_from(Flags::default(), source_folder.as_deref())?;

    let caller = Caller::of_this_process(&settings);
    let build = BuildFolder::find(&caller.location, compile, |path| {
        native_path(path.as_bytes()).exists()
    });
    let mut resolved = compiler::resolve(&caller.environment, &command);
    let moved = compile.map(|compile| {
        let source = caller
            .location
            .absolute(&caller.location.locate(&compile.source));
        let tools = resolved.tool_folder();
        let fixed = [&source]
            .into_iter()
            .chain(&tools)
            .chain(build.as_ref().map(|it| &it.top));
        caller.moved_folders(compile.ways_to_files(), fixed)
    });
    let moved = moved.unwrap_or_default();
    if let Some(reason) = kept_cache.or(resolved.kept_cache.take()) {
        request = Err(reason);
    } else if settings.remap_paths {
        remap::add_flags(
            &caller.location,
            build.as_ref(),
            &moved,
            &mut command,
            &mut words,
        );
        request = Request::read(&words[1..]);
    }
    // The compiler that another cache starts is a step of its own.
    let is_cache_kept = request
        .as_ref()
        .is_err_and(|reason| reason.is(Cause::OtherCache));
    let outer_build = settings::build().filter(|_| is_cache_kept).cloned();
    let compile = request.as_ref().ok().map(|request| &request.compile);
    let in_any_build = |path: &Path| match &build {
        Some(build) => build.rename(&caller.location, path),
        None => path.clone(),
    };
    let outputs = compile.iter().flat_map(|compile| compile.outputs());
    let outputs: Vec<Path> = outputs
        .map(|path| caller.locate(&native_path(path)))
        .collect();
    // A compile that gains a dependency file is still the step that makes this object.
    let object = outputs.get(..1).unwrap_or_default();
    let (farm, launcher) = client.or(resolved.farm.take()).unzip();
    command[0].clone_from(&resolved.called);
    let call = Call {
        settings: CommandStep::settings(&settings, &caller, &words, StepSettings::default()),
        identity: Identity::of_command(
            StepKind::Cc,
            &caller.location,
            &settings.project,
            None,
            object,
            &words,
        ),
        launch: Launch::of_program(command, resolved.program.clone())
            .through(launcher)
            .finding_steps(outer_build),
        inputs: source
            .iter()
            .map(|source| in_any_build(&caller.locate(source)))
            .collect(),
        outputs: outputs.iter().map(in_any_build).collect(),
        caller,
        words,
    };
    let report = CommandStep::start(&settings, call, |step| {
        let front = Cc {
            step,
            request: &request,
            resolved,
            farm,
            build,
            moved,
            survey: Survey::new(&step.launch),
            environment: step.variables(),
            platform: platform::name(),
            location: Location {
                root_aliases: Vec::new(),
                folder_aliases: Vec::new(),
                ..step.caller.location.clone()
            },
        };
        step.engine.perform(&step.reporter, front)
    });
    Ok((report, settings))
}

/// Readies a link as [`cc`] does a compile, and returns the real driver. No farm takes a link, so its client is left out.
pub(crate) fn prepare_link(command: &mut Vec<OsString>, settings: &Settings) -> PathBuf {
    let caller = Caller::of_this_process(settings);
    let mut words = as_bytes(command);
    let has_source = likely_source(&words[1..]).is_some() || words.iter().any(|word| word == b"-");
    if settings.remap_paths && has_source {
        remap::add_flags(
            &caller.location,
            None,
            &MovedFolders::default(),
            command,
            &mut words,
        );
    }
    let resolved = compiler::resolve(&caller.environment, command);
    command[0] = resolved.called;
    resolved.program
}

/// Its fields hold what an [`Invocation`] borrows.
struct Cc<'a> {
    step: &'a CommandStep,
    request: &'a Result<Request, Reason>,
    resolved: Resolved,
    farm: Option<Farm>,
    environment: Vec<Variable>,
    platform: String,
    location: Location,
    build: Option<BuildFolder>,
    moved: MovedFolders,
    survey: Survey<'a>,
}

struct Prepared<'a> {
    request: &'a Request,
    compiler: Compiler,
    processor: Option<Digest>,
}

impl Cc<'_> {
    fn invocation<'i>(&'i self, prepared: &'i Prepared) -> Invocation<'i> {
        let caller = &self.step.caller;
        Invocation {
            compiler: &prepared.compiler,
            compile: &prepared.request.compile,
            environment: &self.environment,
            rules: &self.step.settings.environment,
            location: &self.location,
            build: self.build.as_ref(),
            moved: &self.moved,
            logical_folder: caller.location.folder_aliases.first().map(Path::as_bytes),
            platform: &self.platform,
            umask: caller.umask,
            is_at_terminal: caller.streams.for_messages() != Sink::Pipe,
            processor: prepared.processor,
            farm: self.farm,
        }
    }

    fn workspace<'w>(&'w self, attempt: &'w Attempt, prepared: &'w Prepared) -> Workspace<'w> {
        let current = CurrentConditions {
            streams: self.step.caller.streams,
            stdin: Stdin::Empty,
            location: self.location.id(),
        };
        self.step.workspace(
            attempt,
            Overlay(
                &self.step.disk,
                Answers(self.invocation(prepared), &self.survey, self.step),
            ),
            current,
        )
    }
}

/// What a record's conditions and placeholders stand for in one call.
struct Answers<'a>(Invocation<'a>, &'a Survey<'a>, &'a CommandStep);

impl Virtual for Answers<'_> {
    fn answer(&self, condition: &Condition) -> Option<Digest> {
        let Self(invocation, survey, step) = self;
        Some(match condition {
            Condition::Display => invocation.display(),
            Condition::Tracer => Digest::of([u8::from(tracer::is_available())]),
            Condition::Commands => survey.digest_of_commands(invocation),
            Condition::Text => survey.digest_of_text(invocation),
            Condition::OutputNames => invocation.names(),
            Condition::MovedFolders => invocation.moved.digest(),
            Condition::Probing => step.digest_of_probing(),
            Condition::BuildFolder => invocation.build_name(),
            Condition::Language => Digest::of([u8::from(invocation.speaks_english())]),
            Condition::Charset => {
                digest_of_charset(invocation.environment, invocation.rules, platform::charset)
            }
            Condition::Umask => digest_of_umask(invocation.umask),
            lookup => digest_of_answer(searches::look_up(invocation, lookup).as_deref()),
        })
    }

    fn recorded_mode(&self, path: &Path, mode: u32) -> u32 {
        self.0.recorded_mode(path, mode)
    }

    fn real_path(&self, path: &Path) -> Option<Path> {
        self.0.real_path(path)
    }
}

impl<'a> FrontEnd for Cc<'a> {
    type Output = Finish;
    type Prepared = Prepared<'a>;

    fn key(&mut self) -> Result<(Keyed, Prepared<'a>), NoKey<Finish>> {
        self.step.settings.check_included()?;
        let (step, request) = (self.step, self.request.as_ref().map_err(Reason::clone)?);
        if tracer::outer::is_entered() {
            // The outer step's tracer did not see the first reading.
            request.check_unchanged(&step.words[1..])?;
        }
        let compile = &request.compile;
        let compiler = self.resolved.describe(step, compile)?;
        // The tracer observes the source and the compiler too, so it notices if either changes during the run.
        let source = Declared {
            outputs: Vec::new(),
            ..step.declared.clone()
        };
        let source = inputs::scan(&step.disk, &source, &[], clock::now());
        let source = source.map_err(|error| {
            Cause::Unreadable
                .about(show(&compile.source))
                .because(error)
        })?;
        let processor = compile
            .targets_this_processor()
            .then(|| compiler::ask_about_processor(&step.launch, compile));
        let prepared = Prepared {
            request,
            compiler,
            processor: processor.transpose()?,
        };

        let invocation = self.invocation(&prepared);
        let mut context = invocation.context()?;
        context.extend(step.settings.key_parts());
        context.extend(searches::unusable_scratch(&step.caller.environment));
        step.reporter
            .name_placeholders(invocation.placeholder_names());
        let (content, inputs) = invocation.keyed_source(source.observations);
        Ok((
            Keyed::new(
                &step.engine,
                Step {
                    content,
                    inputs,
                    context,
                    dependencies: Vec::new(),
                },
            ),
            prepared,
        ))
    }

    fn check(
        &self,
        attempt: &Attempt,
        prepared: &Prepared,
        document: &[u8],
    ) -> Result<Verdict, Reason> {
        let (invocation, mut workspace) =
            (self.invocation(prepared), self.workspace(attempt, prepared));
        let mut verdict = workspace.check(document)?;
        if verdict.matched.is_none()
            && self.build.is_some()
            && verdict.rejected.iter().any(Rejection::is_bound_elsewhere)
        {
            // A record may be bound to this checkout as a whole, and not to one of its build folders.
            workspace.current.location = invocation.checkout_id();
            let second = workspace.check(document)?;
            verdict.matched = second.matched;
            for (first, second) in verdict.rejected.iter_mut().zip(second.rejected) {
                if first.id == second.id && first.is_bound_elsewhere() {
                    *first = second;
                }
            }
        }
        // A change that has a name also changes what the compiler answers, and says more.
        for Rejection { reasons, .. } in &mut verdict.rejected {
            let is_vague = |reason: &Reason| {
                reason.is(Cause::TextChanged) || reason.is(Cause::CommandsChanged)
            };
            if !reasons.iter().all(is_vague) {
                reasons.retain(|reason| !is_vague(reason));
            }
        }
        if let Some(Match { record, plans, .. }) = &mut verdict.matched {
            invocation.swap_modes(record, plans);
        }
        if let Some(found) = &verdict.matched
            && let Err(reason) = invocation.check_build_folder(&found.record)
        {
            verdict.rejected.push(Rejection {
                id: Some(found.id),
                reasons: vec![reason],
            });
            verdict.matched = None;
        }
        Ok(verdict)
    }

    fn restore(
        &self,
        attempt: &Attempt,
        prepared: &Prepared,
        found: &Match,
    ) -> Result<Finish, Reason> {
        let workspace = self.workspace(attempt, prepared);
        let dependency_file = |stored: &[u8]| {
            let template = Template::from_bytes(stored)?.revealing(&self.moved);
            let anchors = self.invocation(prepared).anchors();
            let text = template.render(&anchors, prepared.request.compile.target().as_deref());
            Some((workspace.files.resolve(&template.path), text))
        };
        workspace.restore(found, &dependency_file).map(Finish::Exit)
    }

    fn revise(
        &self,
        attempt: &Attempt,
        prepared: &Prepared,
        rejected: &[Rejection],
    ) -> Option<Record> {
        let edits = Edits {
            step: self.step,
            invocation: self.invocation(prepared),
        };
        edits.revise(
            attempt.engine.store().candidates(attempt.key).intact,
            rejected,
        )
    }

    fn run(self, attempt: &Attempt, prepared: Prepared) -> Ran<Finish> {
        let workspace = &self.workspace(attempt, &prepared);
        let miss = Miss {
            step: self.step,
            workspace,
            invocation: self.invocation(&prepared),
            request: prepared.request,
        };
        workspace.guard_outputs(|_| miss.compile()).into()
    }

    fn run_uncached(self) -> Finish {
        self.step.run_uncached(Input::Ignored)
    }

    fn declared(&self) -> Option<&Declared> {
        Some(&self.step.declared)
    }
}
