//! `autocache run`: caches any command by its inputs and outputs, declared or traced.

mod cc;
mod launch;
mod stdin;
mod traced;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use autocache_core::command::{Command, Sharing};
use autocache_core::digest::{ContentHash, Digest};
use autocache_core::environment::EnvironmentRules;
use autocache_core::fingerprint::{Part, Step};
use autocache_core::inputs::{self, Declared, Scan, ScanError};
use autocache_core::observation::State;
use autocache_core::place::Place;
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Binding, Conditions, Record, Situation, Stdin, Streams};
use autocache_core::survey::{self, Survey};
use autocache_core::{outputs, path, summary, trace};

pub use cc::{cc, is_compiler_name};
pub(crate) use launch::feed;
pub use launch::{Bare, Ended, Input, Launch};

use crate::disk::{Disk, core_path};
use crate::error::{CacheError, Result};
use crate::settings::Settings;
use crate::step::{
    Attempt, Capture, Choices, Exit, Fences, Identity, Ran, Report, Reporter, Reuse,
    detach_outputs, find_place,
};
use crate::store::{Draft, LinkMode, Note, Store, Suspect};
use crate::{clock, platform};

/// The type of the entries that `run` stores.
const KIND: &str = "command";

/// What the user asked for.
#[derive(Debug, Clone)]
pub struct RunRequest {
    /// The tool's name, then its arguments. Not empty.
    pub command: Vec<OsString>,
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    /// Trace the command even though it has inputs.
    pub trace: bool,
    pub extra_key: Vec<OsString>,
    pub environment: EnvironmentRules,
    /// Read standard input whole, and key on it.
    pub key_stdin: bool,
    pub sharing: Sharing,
    pub reuse: Reuse,
    pub name: Option<String>,
}

/// How `run` returns.
#[derive(Debug)]
pub enum Finish {
    Done(Report),
    /// The step cannot be cached and has not run yet. The caller prints the report, and then becomes the command.
    Uncached(Report, Box<Bare>),
}

/// An error is a wrong call, and then the command has not run.
pub fn run(request: &RunRequest, settings: &Settings) -> Result<Finish> {
    let launch = |rules: &EnvironmentRules| Launch::new(&request.command, rules);
    start(request, settings, KIND, launch, |step| step.look_up())
}

/// Calls `look_up` with the step, unless the cache is off or cannot be opened.
fn start(
    request: &RunRequest,
    settings: &Settings,
    kind: &str,
    launch: impl FnOnce(&EnvironmentRules) -> Launch,
    look_up: impl FnOnce(&CommandStep) -> Result<Finish>,
) -> Result<Finish> {
    let place = find_place(&settings.root, &settings.folder);
    let locate = |paths: &[PathBuf]| {
        paths
            .iter()
            .map(|path| place.locate(core_path(path).as_bytes()))
            .collect()
    };
    let mut declared = Declared {
        inputs: locate(&request.inputs),
        outputs: locate(&request.outputs),
        folder: place.current(),
        store: None,
    };
    let words: Vec<Vec<u8>> = request
        .command
        .iter()
        .map(|word| word.as_encoded_bytes().to_vec())
        .collect();
    let reporter = Reporter::new(Identity::new(
        &place,
        kind,
        &settings.project,
        request.name.as_deref(),
        &declared.outputs,
        &words,
    ));
    let mut rules = request.environment.clone();
    rules.keyed.extend_from_slice(&settings.env);
    rules.ignored.extend_from_slice(&settings.ignore_env);
    let launch = launch(&rules);

    let without_store = |reason| {
        Ok(Finish::Uncached(
            reporter.bypassed(None, Exit::SUCCESS, vec![reason]),
            launch.bare(),
        ))
    };
    // A hit inside a traced step would hide from the outer record what the command reads.
    if platform::tracer::is_watched() {
        return without_store(Cause::Nested.reason());
    }
    // A cache that is turned off is never created. One that exists may still have links among the outputs.
    if !settings.enabled
        && !settings
            .dir
            .as_ref()
            .is_some_and(|dir| dir.join("blobs").exists())
    {
        return without_store(Cause::Disabled.reason());
    }
    let opened = settings.open_store().and_then(|store| {
        Ok((
            store,
            Disk::new(settings.root.clone(), settings.folder.clone())?,
        ))
    });
    let (store, disk) = match opened {
        Ok(opened) => opened,
        Err(error) => return without_store(reporter.trouble(error)),
    };
    declared.store = Some(place.locate(core_path(store.folder()).as_bytes()));
    let choices = Choices {
        reuse: request.reuse,
        link: settings.link,
        lock_wait: settings.lock_wait,
        fences: settings.fences,
    };
    let step = CommandStep {
        request,
        store,
        disk,
        place,
        declared,
        words,
        rules,
        launch,
        reporter,
        choices,
        umask: platform::umask(),
    };
    if settings.enabled {
        look_up(&step)
    } else {
        Ok(step.uncached(Cause::Disabled.reason(), Input::Ignored))
    }
}

struct CommandStep<'a> {
    request: &'a RunRequest,
    store: Store,
    disk: Disk,
    place: Place,
    declared: Declared,
    words: Vec<Vec<u8>>,
    rules: EnvironmentRules,
    launch: Launch,
    reporter: Reporter,
    choices: Choices,
    umask: u32,
}

/// Files that have to stand still while the step runs: its inputs, or its tool.
struct Watched<'a> {
    declared: Declared,
    fences: Fences<'a>,
    scan: Scan,
}

impl CommandStep<'_> {
    fn look_up(&self) -> Result<Finish> {
        // Before the scan: whatever writes to our standard input may be writing the inputs too.
        let (input, stdin) = if self.request.key_stdin {
            stdin::read_whole()
        } else {
            (Input::Watched, Ok(None))
        };
        let keyed = self.watch_tool().and_then(|(tool, digest)| {
            Ok((
                tool,
                self.context(digest, stdin.map_err(|error| self.reporter.trouble(error))?),
            ))
        });
        let resolve = |path: &path::Path| self.disk.resolve(path);
        if let (Ok((_, context)), Some(content)) = (&keyed, self.recall())
            && let Some(report) = self
                .attempt(
                    Step {
                        content,
                        ..Step::of_context(context.clone())
                    },
                    &resolve,
                )
                .hit()
        {
            return Ok(Finish::Done(report));
        }
        let (mut inputs, (tool, context)) = match (
            self.watch(self.declared.clone(), self.reporter.identity.id()),
            keyed,
        ) {
            (Ok(inputs), Ok(keyed)) => (inputs, keyed),
            (Err(ScanError::Uncacheable(reason)), _) | (Ok(_), Err(reason)) => {
                return Ok(self.uncached(reason, input));
            }
            (Err(wrong), _) => {
                return Err(CacheError::Invalid(
                    format!("--in: {wrong}").replace("<folder>/", ""),
                ));
            }
        };
        let observations = std::mem::take(&mut inputs.scan.observations);
        let step = Step {
            content: inputs.scan.content,
            inputs: observations,
            ..Step::of_context(context)
        };
        let attempt = self.attempt(step, &resolve);
        let stood_still = || {
            // The observations went into the step, so that a hit copies none.
            let before = Scan {
                observations: attempt.step.inputs.clone(),
                ..inputs.scan.clone()
            };
            self.stood_still(&inputs, &before)
                .and_then(|()| self.stood_still(&tool, &tool.scan))
        };
        let run = |baseline: &[Survey]| match self.is_traced() {
            true => self.execute_traced(&attempt, input, &stood_still),
            false => self.execute(&attempt, input, baseline, &stood_still),
        };
        Ok(Finish::Done(
            attempt.perform_while(|| stood_still().is_ok(), run),
        ))
    }

    fn attempt<'a>(
        &'a self,
        step: Step,
        resolve: &'a dyn Fn(&path::Path) -> PathBuf,
    ) -> Attempt<'a> {
        let core = &self.store.core;
        Attempt {
            store: &self.store,
            reporter: &self.reporter,
            files: &self.disk,
            resolve,
            declared: &self.declared,
            key: core.key(&core.fingerprint(step.content, &step.context, &step.dependencies)),
            step,
            situation: Situation {
                streams: if self.rules.strict {
                    Streams::PIPES
                } else {
                    platform::streams()
                },
                stdin: if self.request.key_stdin {
                    Stdin::Empty
                } else {
                    platform::stdin_state(Duration::ZERO)
                },
                place: self.place.id(),
            },
            choices: self.choices,
            umask: self.umask,
        }
    }

    /// The content of the inputs, if the summary of their last scan still stands.
    fn recall(&self) -> Option<ContentHash> {
        let summary = Fences::load(
            &self.store,
            &self.choices,
            self.reporter.identity.id(),
            Note::Summary,
        );
        summary::recall(&self.disk, &self.declared, &summary.document, clock::now())
    }

    fn watch(&self, declared: Declared, id: Digest) -> Result<Watched<'_>, ScanError> {
        let mut fences = Fences::load(&self.store, &self.choices, id, Note::InputFences);
        let (mut scan, summary) =
            summary::scan(&self.disk, &declared, &fences.document, clock::now())?;
        if let Some(summary) = summary.filter(|_| self.choices.fences) {
            self.reporter
                .unless_trouble(self.store.set_note(id, Note::Summary, &summary));
        }
        fences.update(scan.fences.take(), &self.reporter);
        Ok(Watched {
            declared,
            fences,
            scan,
        })
    }

    /// A tool's fence is kept under its path, so every step that uses the tool shares it.
    fn watch_tool(&self) -> Result<(Watched<'_>, Digest), Reason> {
        let name = || path::show(&self.words[0]);
        let program = core_path(
            &self.disk.resolve(&self.place.current()).join(
                self.launch
                    .program()
                    .ok_or_else(|| Cause::NotFound.about(name()))?,
            ),
        );
        let id = Digest::of(&program);
        let tool = self.watch(
            Declared {
                inputs: vec![program],
                ..Declared::default()
            },
            id,
        );
        let tool = tool.map_err(|error| Cause::Unreadable.about(name()).because(error))?;
        match tool
            .scan
            .observations
            .last()
            .map(|observation| &observation.state)
        {
            Some(&State::File { digest, .. }) => Ok((tool, digest)),
            _ => Err(Cause::NotFound.about(name())),
        }
    }

    fn context(&self, tool: Digest, stdin: Option<Digest>) -> Vec<Part> {
        let extra: Vec<Vec<u8>> = self
            .request
            .extra_key
            .iter()
            .map(|text| text.as_encoded_bytes().to_vec())
            .collect();
        let command = Command {
            name: &self.words[0],
            tool,
            arguments: &self.words[1..],
            environment: &launch::environment(),
            rules: &self.rules,
            declared: &self.declared,
            place: &self.place,
            sharing: self.request.sharing,
            platform: &format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
            umask: self.umask,
            stdin,
            extra: &extra,
        };
        let mut context = command.context();
        context.extend(self.is_traced().then(trace::part));
        context
    }

    /// Runs the command for real, and makes its record.
    fn execute(
        &self,
        attempt: &Attempt,
        input: Input,
        baseline: &[Survey],
        stood_still: &dyn Fn() -> Result<(), Reason>,
    ) -> Ran {
        let is_shared = self.request.sharing == Sharing::Relocatable;
        let mut capture = Capture::new(
            &self.store,
            &self.reporter,
            is_shared.then_some(&self.place),
        );
        let streams = attempt.situation.streams;
        let started = Instant::now();
        let (exit, stdin) =
            self.launch
                .supervise(&self.reporter, streams, input, &mut |stream, bytes| {
                    capture.print(stream, bytes)
                });
        let duration = started.elapsed();
        let result = stdin.and_then(|stdin| {
            let trees = outputs::settle(&self.disk, &self.declared, baseline, self.umask)?;
            let captured = capture.finish(&trees, attempt.resolve)?;
            stood_still()?;
            let conditions = Conditions {
                streams: Some(if captured.transcript.order.is_empty() {
                    streams.at_any_width()
                } else {
                    streams
                }),
                stdin,
                binding: captured.place_shows_in.map(|name| Binding {
                    place: self.place.id(),
                    reason: Cause::OtherCheckout.about(name),
                }),
            };
            let record = Record {
                conditions,
                trees,
                transcript: captured.transcript,
                ..attempt.record(duration)
            };
            Ok(Draft {
                record,
                blobs: captured.blobs,
            })
        });
        Ran { exit, result }
    }

    fn stood_still(&self, watched: &Watched, before: &Scan) -> Result<(), Reason> {
        let after = inputs::scan(
            &self.disk,
            &watched.declared,
            &watched.fences.document,
            clock::now(),
        )
        .map_err(|error| match error {
            ScanError::Missing(path) | ScanError::NoMatch(path) | ScanError::NamedClass(path) => {
                Cause::InputDisturbed.about(path)
            }
            ScanError::Uncacheable(reason) => reason,
        })?;
        // Files that were too young for a fence before the run often have one now.
        watched.fences.keep(after.fences.as_deref(), &self.reporter);
        inputs::disturbed(before, &after, &self.declared.outputs).map_or(Ok(()), Err)
    }

    /// Runs the command with no key.
    fn uncached(&self, reason: Reason, input: Input) -> Finish {
        let suspect = if self.choices.link == LinkMode::Hard {
            Suspect::AllReadOnly
        } else {
            Suspect::Blobs
        };
        let outputs = survey::survey(&self.disk, &self.declared).unwrap_or_default();
        detach_outputs(
            &self.store,
            &self.reporter,
            &outputs,
            &|path| self.disk.resolve(path),
            suspect,
            self.umask,
        );
        let store = (!reason.is(Cause::Disabled)).then_some(&self.store);
        if self.declared.outputs.is_empty() && !matches!(input, Input::Fed(_)) || store.is_none() {
            return Finish::Uncached(
                self.reporter.bypassed(store, Exit::SUCCESS, vec![reason]),
                self.launch.bare(),
            );
        }
        // Steps that run beside this one have to hear that it writes to their outputs.
        let _claim = self.reporter.unless_trouble(
            self.store.claim(
                self.declared
                    .outputs
                    .iter()
                    .map(|path| self.disk.resolve(path)),
            ),
        );
        let (exit, _) =
            self.launch
                .supervise(&self.reporter, platform::streams(), input, &mut |_, _| {});
        Finish::Done(self.reporter.bypassed(store, exit, vec![reason]))
    }
}
