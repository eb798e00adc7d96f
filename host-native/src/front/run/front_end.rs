//! The key of a command, and its lookup.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use autocache_core::base::{Cause, Digest, Fields, Path, Reason};
use autocache_core::check::{Declared, ScanError, summary};
use autocache_core::front::build::{Context, StdinUse, Tool};
use autocache_core::front::cc::without_modes;
use autocache_core::front::run::{Code, Command, Markers, Sharing};
use autocache_core::front::{EnvironmentRules, StepSettings, path_in_link};
use autocache_core::lookup::{Match, Verdict};
use autocache_core::record::{CurrentConditions, Part, Stdin, Step, StepKind, Streams};

use super::hidden;
use super::lookups::Lookups;
use super::miss::Miss;
use crate::disk::{core_path, without_links};
use crate::engine::{Attempt, Fences, FrontEnd, Identity, Keyed, NoKey, Ran, Report, Reuse};
use crate::error::CacheError;
use crate::front::cc::unusable_scratch;
use crate::front::command::{Call, CommandStep, Finish, as_bytes};
use crate::front::workspace::{Overlay, Rewritten, Watched, Workspace};
use crate::platform::{Input, TerminalWatch, finder};
use crate::process::{Caller, Launch, read_whole_stdin};
use crate::settings::{self, Settings};
use crate::store::Hint;
use crate::{clock, platform};

/// What the user asked for.
#[derive(Debug, Clone)]
pub struct RunRequest {
    /// The tool's name, then its arguments. Not empty.
    pub command: Vec<OsString>,
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    /// Patterns for paths that are neither inputs nor outputs.
    pub ignored: Vec<PathBuf>,
    /// Trace the command even though it has inputs.
    pub trace: bool,
    pub extra_key: Vec<OsString>,
    pub environment: EnvironmentRules,
    /// Read standard input whole, and key on it.
    pub key_stdin: bool,
    /// The result does not depend on the checkout's path.
    pub relocatable: bool,
    pub reuse: Reuse,
    pub name: Option<String>,
}

/// What a build knows of a step that it found.
pub(crate) struct Found {
    pub tool: Tool,
    pub program: Option<PathBuf>,
    /// The build that the steps inside it are part of.
    pub build: Option<Context>,
}

pub fn run(request: &RunRequest, settings: &Settings) -> Report<Finish> {
    perform(request, settings, None)
}

pub(crate) fn perform(
    request: &RunRequest,
    settings: &Settings,
    found: Option<&Found>,
) -> Report<Finish> {
    let caller = Caller::of_this_process(settings);
    let [inputs, outputs] = [&request.inputs, &request.outputs]
        .map(|paths| Vec::from_iter(paths.iter().map(|path| caller.locate(path))));
    let kind = match found {
        Some(found) => found.tool.kind(),
        // A step inside a traced one is traced too, or a hit would hide from the outer record what it does not declare.
        None if request.trace || inputs.is_empty() || platform::tracer::is_watched() => {
            StepKind::TracedRun
        }
        None => StepKind::Run,
    };
    let (words, name) = (as_bytes(&request.command), request.name.as_deref());
    let locate = |pattern: &PathBuf| match pattern.starts_with("~") {
        true => core_path(pattern).tidy(),
        false => caller.locate(pattern),
    };
    let given = StepSettings {
        environment: request.environment.clone(),
        ignored: request.ignored.iter().map(locate).collect(),
        ..StepSettings::default()
    };
    let own = CommandStep::settings(settings, &caller, &words, given);
    let tool = found.map(|found| &found.tool);
    let sharing = match tool {
        Some(tool) => tool.sharing(settings.relocatable),
        None if request.relocatable || settings.relocatable => Sharing::Relocatable,
        None => Sharing::Bound,
    };
    let markers = markers_of((kind, sharing), found, &caller, &words);
    let mut call = Call {
        identity: Identity::of_command(
            kind,
            &caller.location,
            &settings.project,
            name,
            match found.is_none_or(|found| found.tool.is_named_after_output()) {
                true => &outputs,
                false => &[],
            },
            &words,
        ),
        launch: Launch::new(
            request.command.clone(),
            &caller.environment,
            &own.environment,
        )
        .of_program_if_any(found.and_then(|found| found.program.clone()))
        .finding_steps(match found {
            Some(found) => found.build.clone(),
            None => {
                settings::build().map(|build| build.inside(std::process::id(), Path::new("run")))
            }
        }),
        settings: own,
        caller,
        words,
        inputs,
        outputs,
    };
    if tool.is_some_and(|tool| tool.is_probe) {
        // It has nothing in common with any other test, and no place of its own.
        let marked = call.words.iter().map(|word| markers.mark_argument(word));
        let mut id = Fields::default();
        id.push_all(Vec::from_iter(marked.chain(as_bytes(&request.extra_key))));
        call.identity.ids = vec![id.digest("autocache 5 test of the compiler")];
    }
    CommandStep::start(settings, call, |step| {
        step.reporter
            .name_placeholders(markers.moved.shown().collect());
        step.engine.perform(
            &step.reporter,
            Run {
                step,
                request,
                sharing,
                markers: &markers,
                tool,
                remaps_paths: settings.remap_paths,
                stdin: None,
            },
        )
    })
}

/// What stands in for paths in the step's key and in its result.
fn markers_of(
    (kind, sharing): (StepKind, Sharing),
    found: Option<&Found>,
    caller: &Caller,
    words: &[Vec<u8>],
) -> Markers {
    let (location, home) = (&caller.location, caller.environment.get("HOME"));
    match found {
        Some(Found { tool, .. }) if tool.is_probe => {
            Markers::of_probe(location, tool.made_up_name.as_deref())
        }
        Some(Found {
            tool,
            program: Some(program),
            ..
        }) if !tool.may_compile() => {
            let program = without_links(&core_path(program));
            let output =
                (tool.output.iter()).map(|output| location.absolute(&location.locate(output)));
            let fixed = Vec::from_iter(output.chain(program.parent()));
            let paths = words[1..].iter().map(|word| path_in_link(word));
            Markers::of_link(caller.moved_folders(paths, fixed.iter()))
        }
        // Only a trace shows whether a path in a text is the checkout's, and a link's result is no text.
        _ if !matches!(kind, StepKind::Tool | StepKind::TracedRun) => Markers::default(),
        _ if sharing == Sharing::Bound => Markers::default().for_command(words, location),
        _ => Markers::new(location, home.map(OsStr::as_encoded_bytes)).for_command(words, location),
    }
}

struct Run<'a> {
    step: &'a CommandStep,
    request: &'a RunRequest,
    sharing: Sharing,
    markers: &'a Markers,
    tool: Option<&'a Tool>,
    remaps_paths: bool,
    /// With `--stdin`, once it has been read: the bytes to feed the command, and their digest.
    stdin: Option<(Input, Result<Digest, Reason>)>,
}

struct Prepared<'a> {
    current: CurrentConditions,
    tool: Watched<'a>,
    /// `None` after a quick key.
    inputs: Option<Watched<'a>>,
}

impl<'a> Run<'a> {
    /// Everything but the inputs. It comes first, since whatever writes our standard input may be writing the inputs too.
    fn prepare(&mut self) -> Result<(Vec<Part>, Prepared<'a>), Reason> {
        let (step, request) = (self.step, self.request);
        step.settings.check_included()?;
        if self.tool.is_some() {
            platform::tracer::check()?;
        }
        if let Some(program) = step.launch.program()
            && step.reporter.identity.kind.is_traced()
            && finder::gains_privileges(program)
        {
            return Err(Cause::RanPrivileged.about(program.display()));
        }
        if request.key_stdin && self.stdin.is_none() {
            let (input, digest) = read_whole_stdin();
            self.stdin = Some((input, digest.map_err(|error| step.reporter.trouble(error))));
        }
        let (tool, digest) = step.watch_tool()?;
        let digest = self.marked_script(digest).unwrap_or(digest);
        let command = Command {
            kind: step.reporter.identity.kind,
            name: &step.words[0],
            tool: digest,
            arguments: &step.words[1..],
            environment: &step.caller.environment.variables(),
            settings: &step.settings,
            declared: &step.declared,
            location: &step.caller.location,
            sharing: self.sharing,
            markers: self.markers,
            platform: &platform::name(),
            umask: step.caller.umask,
            remaps_paths: self.remaps_paths,
            stdin: self
                .stdin
                .as_ref()
                .map(|(_, digest)| digest.clone())
                .transpose()?,
            extra: &as_bytes(&request.extra_key),
        };
        let current = CurrentConditions {
            streams: if step.settings.environment.strict {
                Streams::PIPES
            } else {
                step.caller.streams
            },
            stdin: if request.key_stdin || self.ignores_stdin() {
                Stdin::Empty
            } else {
                let make_flags = step.caller.environment.get("MAKEFLAGS").unwrap_or_default();
                platform::stdin_state(Duration::ZERO).for_lookup(
                    step.settings.environment.strict,
                    make_flags.as_encoded_bytes(),
                )
            },
            location: step.caller.location.id(),
        };
        let mut context = command.context();
        if self.tool.is_some_and(Tool::is_of_toolchain) {
            context.extend(unusable_scratch(&step.caller.environment));
        }
        Ok((
            context,
            Prepared {
                current,
                tool,
                inputs: None,
            },
        ))
    }

    /// The program's digest with markers, if it is a script that has this `digest`. An installer writes the checkout's path in those.
    fn marked_script(&self, digest: Digest) -> Option<Digest> {
        let program = core_path(self.step.launch.program()?);
        let program = self.step.declared.folder.join(program);
        let lookups = Lookups::of(self.step, self.markers);
        (self.sharing == Sharing::Relocatable && lookups.read_start(&program, 2)? == b"#!")
            .then(|| lookups.read(&program, digest))?
            .and_then(|text| self.markers.digest_of_input(&program, &text))
    }

    fn workspace<'w>(&'w self, attempt: &'w Attempt, prepared: &Prepared) -> Workspace<'w> {
        let files = Overlay(&self.step.disk, Lookups::of(self.step, self.markers));
        self.step.workspace(attempt, files, prepared.current)
    }

    fn check_unchanged(
        &self,
        attempt: &Attempt,
        Prepared { tool, inputs, .. }: &Prepared,
    ) -> Result<(), Reason> {
        let CommandStep { reporter, disk, .. } = self.step;
        if let Some(inputs) = inputs {
            let before = match reporter.identity.kind {
                StepKind::Link => &inputs.scan.observations,
                _ => &attempt.step.inputs,
            };
            inputs.check_unchanged(reporter, disk, before)?;
        }
        tool.check_unchanged(reporter, disk, &tool.scan.observations)
    }

    fn ignores_stdin(&self) -> bool {
        self.tool.is_some_and(|tool| tool.stdin == StdinUse::Never)
    }

    fn take_input(&mut self) -> Input {
        match self.stdin.take() {
            Some((input, _)) => input,
            None if self.ignores_stdin() => Input::Ignored,
            None => Input::Watched,
        }
    }
}

impl<'a> FrontEnd for Run<'a> {
    type Output = Finish;
    type Prepared = Prepared<'a>;

    /// For a step with many inputs, the summary of their last scan gives the key while their stat data is unchanged.
    fn quick_key(&mut self) -> Option<(Keyed, Prepared<'a>)> {
        let CommandStep {
            engine,
            reporter,
            disk,
            declared,
            ..
        } = self.step;
        let summary = Fences::load(engine, reporter.identity.id(), Hint::Summary).document;
        let (context, prepared) = (!summary.is_empty()).then(|| self.prepare().ok())??;
        let content = summary::recall(disk, declared, &summary, clock::now())?;
        Some((
            Keyed::new(
                engine,
                Step {
                    content,
                    ..Step::of_context(context)
                },
            ),
            prepared,
        ))
    }

    fn key(&mut self) -> Result<(Keyed, Prepared<'a>), NoKey<Finish>> {
        let CommandStep {
            engine,
            reporter,
            disk,
            declared,
            ..
        } = self.step;
        let prepared = self.prepare();
        let mut inputs = match Watched::scan(
            engine,
            reporter,
            disk,
            declared.clone(),
            reporter.identity.id(),
        ) {
            Ok(inputs) => inputs,
            Err(ScanError::Uncacheable(reason)) => return Err(reason.into()),
            Err(wrong) => {
                let message = format!("--in: {wrong}").replace("<folder>/", "");
                return Err(NoKey::WrongCall(Finish::WrongCall(CacheError::Invalid(
                    message,
                ))));
            }
        };
        let (context, prepared) = prepared?;
        let (content, observations) = match reporter.identity.kind {
            // Its record observes the source's mode, if that can matter.
            StepKind::Link => without_modes(inputs.scan.observations.clone()),
            // Moved rather than copied, since there may be millions.
            _ => (
                inputs.scan.content,
                std::mem::take(&mut inputs.scan.observations),
            ),
        };
        let step = Step {
            content,
            inputs: observations,
            ..Step::of_context(context)
        };
        Ok((
            Keyed::new(engine, step),
            Prepared {
                inputs: Some(inputs),
                ..prepared
            },
        ))
    }

    fn check(
        &self,
        attempt: &Attempt,
        prepared: &Prepared,
        document: &[u8],
    ) -> Result<Verdict, Reason> {
        self.workspace(attempt, prepared).check(document)
    }

    fn restore(
        &self,
        attempt: &Attempt,
        prepared: &Prepared,
        found: &Match,
    ) -> Result<Finish, Reason> {
        let render = |template: &[u8]| self.markers.render(template);
        let (record, mut files) = (&found.record, Vec::new());
        let (templates, printed) = (
            record.templates(),
            [record.transcript.stdout, record.transcript.stderr],
        );
        for blob in (!templates.is_empty())
            .then(|| record.blobs())
            .into_iter()
            .flatten()
        {
            if templates.contains(&blob.digest) {
                let template = attempt.engine.store().blobs().read(blob);
                files.push((
                    blob.digest,
                    render(&template.ok_or_else(|| Cause::Damaged.reason())?),
                ));
            }
        }
        let has_printed_path = printed
            .iter()
            .flatten()
            .any(|blob| templates.contains(&blob.digest));
        let rewritten = Rewritten {
            files,
            printed: has_printed_path.then_some(&render),
        };
        let workspace = self.workspace(attempt, prepared);
        let exit = workspace.restore_rewritten(found, &|_| None, Some(&rewritten))?;
        hidden::warn_of_hit(self.step, found);
        Ok(Finish::Exit(exit))
    }

    /// A step that is kept to its checkout has another key in each, so a hint has to show that it is no stranger.
    fn missed(&mut self, reasons: &mut [Reason]) {
        let CommandStep {
            engine,
            caller,
            words,
            ..
        } = self.step;
        let ([reason], Some(_), Sharing::Bound) = (reasons, self.tool, self.sharing) else {
            return;
        };
        if reason.is(Cause::FirstRun) {
            let mut name = Fields::default();
            name.push(caller.location.current());
            name.push_all(Vec::from_iter(
                words.iter().map(|word| caller.location.mark(word)),
            ));
            name.push(
                self.step
                    .watch_tool()
                    .map_or([0; 32], |(_, tool)| *tool.as_bytes()),
            );
            let (name, here) = (
                name.digest("autocache 5 step in any checkout"),
                caller.location.id(),
            );
            match engine.store().hints().get(name, Hint::LastPlace) {
                Some(place) if place != here.as_bytes() => *reason = Cause::RanElsewhere.reason(),
                Some(_) => {}
                // Without the hint, another checkout only gets a less helpful reason.
                None => {
                    _ = engine
                        .store()
                        .hints()
                        .set(name, Hint::LastPlace, here.as_bytes())
                }
            }
        }
    }

    fn run(mut self, attempt: &Attempt, prepared: Prepared) -> Ran<Finish> {
        let input = self.take_input();
        let is_watched = matches!(input, Input::Watched);
        let workspace = &self.workspace(attempt, &prepared);
        let miss = Miss {
            step: self.step,
            workspace,
            sharing: self.sharing,
            markers: self.markers,
            tool: self.tool,
            is_forced: attempt.reuse(self.request.reuse) != Reuse::Allowed,
        };
        let mut rerun = None;
        let ran = workspace.guard_outputs(|baseline| {
            let kind = attempt.reporter.identity.kind;
            // A link that leaves standard input alone asks no questions, whatever the jobs beside it do.
            let may_ask = !self.tool.is_some_and(Tool::is_of_toolchain) || is_watched;
            let terminal = may_ask.then(TerminalWatch::start);
            let (exit, entry) = if kind.is_traced() {
                miss.run_traced(input, &mut rerun)
            } else {
                miss.run_declared(input, baseline)
            };
            let unread = terminal.map_or(Ok(()), TerminalWatch::finish);
            let holds = || unread.and_then(|()| self.check_unchanged(attempt, &prepared));
            (exit, entry.and_then(|entry| holds().map(|()| entry)))
        });
        hidden::warn_of_run(self.step, hidden::files_among(&attempt.step.inputs));
        Ran {
            rerun,
            ..ran.into()
        }
    }

    fn run_uncached(mut self) -> Finish {
        self.step.run_uncached(self.take_input())
    }

    fn key_holds(&self, attempt: &Attempt, prepared: &Prepared) -> bool {
        self.check_unchanged(attempt, prepared).is_ok()
    }

    /// With no inputs in its key, the same command in another checkout is probably other work.
    fn lock_scope(&self) -> Option<Digest> {
        self.step
            .declared
            .inputs
            .is_empty()
            .then(|| self.step.caller.location.id())
    }

    fn reuse(&self) -> Reuse {
        self.request.reuse
    }

    fn declared(&self) -> Option<&Declared> {
        Some(&self.step.declared)
    }
}
