//! The plugin front end. It makes the key of a call, and on a miss runs the plugin in the sandbox and
//! builds the entry.

mod files;
mod hint;
mod key;
mod observed;
mod parts;
mod source;
mod written;

use std::sync::Arc;
use std::time::{Duration, Instant};

use autocache::internal::{
    Attempt, Capture, Engine, Environment, FrontEnd, Identity, Keyed, NewEntry, NoKey, Ran, Report,
    Reporter, Reuse, Workspace, core_path, find_root, stdin_state,
};
use autocache_core::base::{Cause, Digest, Location, Path, Reason};
use autocache_core::check::Declared;
use autocache_core::front::StepRule;
use autocache_core::lookup::{Match, Verdict};
use autocache_core::record::{CurrentConditions, Ending, Exit, Stdin, StepKind};
use autocache_core::tools::ignores_old_outputs;

use self::files::GuestFiles;
use self::key::Hashed;
use self::parts::Parts;
use self::source::Source;
use self::written::Written;
use crate::sandbox::{self, Access, Failure, FindPart, Finished, Grants, Program, Setup, StdinUse};
use crate::{Plugin, PluginError, PluginHost, compiled};

/// How a call of a plugin ended.
#[derive(Debug)]
pub struct Performed {
    pub exit: Exit,
    pub error: Option<PluginError>,
    pub parts_reused: usize,
    pub parts_made: usize,
}

impl From<Exit> for Performed {
    fn from(exit: Exit) -> Self {
        Self {
            exit,
            error: None,
            parts_reused: 0,
            parts_made: 0,
        }
    }
}

struct PluginStep<'a> {
    host: &'a PluginHost,
    plugin: &'a Plugin,
    engine: &'a Engine,
    reporter: &'a Reporter,
    source: Source,
    grants: Arc<Grants>,
    /// Always empty: the sandbox observes what the plugin uses.
    declared: Declared,
}

/// A run that may be stored, and whose writes are on the disk.
struct Success {
    finished: Finished,
    written: Written,
    stdin: Stdin,
    duration: Duration,
}

pub(crate) fn perform(
    host: &PluginHost,
    plugin: &Plugin,
) -> Result<Report<Performed>, PluginError> {
    with_step(host, plugin, |step| {
        Ok(step.engine.perform(step.reporter, step))
    })
}

pub(crate) fn describe(host: &PluginHost, plugin: &Plugin) -> Result<String, PluginError> {
    let mut plugin = plugin.clone();
    plugin.arguments.clear();
    with_step(host, &plugin, |step| {
        let hashed = step.hash().map_err(|reason| step.source.invalid(reason))?;
        Ok(autocache_core::front::plugin::describe(&step.step(&hashed)))
    })
}

fn with_step<T>(
    host: &PluginHost,
    plugin: &Plugin,
    action: impl FnOnce(PluginStep) -> Result<T, PluginError>,
) -> Result<T, PluginError> {
    let folder = dunce::canonicalize(&plugin.folder)
        .map_err(|error| PluginError::grant(&plugin.folder, error))?;
    let source = Source::open(&folder, &plugin.file)?;
    let location = location(host, &folder);
    let reporter = &Reporter::new(identity(host, plugin, &location));
    let module = location.locate(core_path(&plugin.file).as_bytes());
    reporter.warn(StepRule::warning_for_plugin(&host.settings.rules, module));
    // Opening the engine may create the store. That must come first, so that the grants can hide the store.
    let engine = &host.open_engine(reporter);
    let store = host.settings.dir.as_deref();
    let grants = Arc::new(Grants::open(&folder, &plugin.grants, store)?);
    action(PluginStep {
        host,
        plugin,
        engine,
        reporter,
        source,
        grants,
        declared: Declared::default(),
    })
}

fn location(host: &PluginHost, folder: &std::path::Path) -> Location {
    let root = if folder == host.settings.folder {
        Some(host.settings.root.clone())
    } else {
        find_root(folder)
    };
    Environment::of_this_process().location(root.as_deref().unwrap_or(folder), folder)
}

fn identity(host: &PluginHost, plugin: &Plugin, location: &Location) -> Identity {
    let outputs = plugin
        .grants
        .iter()
        .filter(|grant| grant.access == Access::Write);
    let outputs: Vec<Path> = outputs
        .map(|grant| location.locate(core_path(&grant.folder).as_bytes()))
        .collect();
    let mut words = vec![core_path(&plugin.file).into_bytes()];
    words.extend(plugin.arguments.iter().cloned().map(String::into_bytes));
    Identity::of_command(
        StepKind::Plugin,
        location,
        &host.settings.project,
        plugin.name.as_deref(),
        &outputs,
        &words,
    )
}

impl FrontEnd for PluginStep<'_> {
    type Output = Performed;
    /// What went into the key, and what standard input is.
    type Prepared = (Hashed, Stdin);

    fn key(&mut self) -> Result<(Keyed, Self::Prepared), NoKey<Performed>> {
        let hashed = self.hash()?;
        let keyed = Keyed::new(self.engine, self.step(&hashed));
        Ok((keyed, (hashed, stdin_state(Duration::ZERO))))
    }

    fn own_variables(&self) -> Vec<(String, String)> {
        self.plugin.variables.clone()
    }

    fn key_holds(&self, _: &Attempt, (hashed, _): &Self::Prepared) -> bool {
        self.hash().is_ok_and(|now| now == *hashed)
    }

    fn check(
        &self,
        attempt: &Attempt,
        &(_, stdin): &Self::Prepared,
        document: &[u8],
    ) -> Result<Verdict, Reason> {
        self.workspace(attempt, stdin).check(document)
    }

    fn restore(
        &self,
        attempt: &Attempt,
        &(_, stdin): &Self::Prepared,
        found: &Match,
    ) -> Result<Performed, Reason> {
        let exit = self.workspace(attempt, stdin).restore(found, &|_| None)?;
        Ok(exit.into())
    }

    fn run(self, attempt: &Attempt, (hashed, stdin): Self::Prepared) -> Ran<Performed> {
        let digest = hashed.plugin;
        let parts = Parts::new(self.engine, self.reporter, digest);
        let (mut output, success) = match self.load(digest) {
            Ok(program) if self.reuse() == Reuse::Allowed => {
                self.run_program(Ok(program), parts.finder(), Some(&hashed))
            }
            Ok(program) => self.run_program(Ok(program), no_parts(), Some(&hashed)),
            Err(NotLoaded::Failed(error)) => stopped(error),
            Err(NotLoaded::Replaced(program)) => (
                self.run_program(Ok(program), no_parts(), None).0,
                Err(Cause::InputDisturbed.about(self.source.name())),
            ),
        };
        let entry = success.and_then(|success| {
            parts.store(&success.finished.parts, self.reporter);
            output.parts_made = success.finished.parts.len();
            output.parts_reused = success.finished.parts_reused;
            self.entry(&self.workspace(attempt, stdin), success)
        });
        Ran {
            rerun: None,
            has_failed: output.exit != Exit::SUCCESS,
            output,
            entry,
        }
    }

    fn run_uncached(self) -> Performed {
        let program = self
            .host
            .runtime()
            .and_then(|runtime| Ok(self.source.compile(runtime)?.0));
        self.run_program(program, no_parts(), None).0
    }

    fn reuse(&self) -> Reuse {
        self.plugin.reuse
    }
}

fn no_parts() -> FindPart {
    Box::new(|_| None)
}

impl PluginStep<'_> {
    /// Loads the plugin's machine code from the store, or else compiles it.
    fn load(&self, digest: Digest) -> Result<Program, NotLoaded> {
        let runtime = self.host.runtime().map_err(NotLoaded::Failed)?;
        let compile = || match self.source.compile(runtime).map_err(NotLoaded::Failed)? {
            (program, found) if found == digest => Ok(program),
            (program, _) => Err(NotLoaded::Replaced(program)),
        };
        let name = self.source.name();
        compiled::load_or(self.engine, self.reporter, runtime, digest, &name, compile)
    }

    fn workspace<'w>(&'w self, attempt: &'w Attempt, stdin: Stdin) -> Workspace<'w> {
        Workspace {
            attempt,
            files: Box::new(GuestFiles(&self.grants)),
            declared: &self.declared,
            current: CurrentConditions {
                stdin,
                ..CurrentConditions::NONE
            },
            umask: self.host.umask,
        }
    }

    /// Runs the plugin and writes its changes to disk. The `Reason` says why the run cannot be stored.
    fn run_program(
        &self,
        program: Result<Program, PluginError>,
        find_part: FindPart,
        in_key: Option<&Hashed>,
    ) -> (Performed, Result<Success, Reason>) {
        // The sandbox knows exactly what the plugin wrote. The claim protects a `run` step that writes
        // to the same folders at the same time.
        let outputs = self.grants.outputs().map(|(_, mount)| mount.real.clone());
        let _claim = self.engine.claim(self.reporter, outputs.collect());
        let started = Instant::now();
        let mut finished =
            match program.and_then(|program| self.run_in_sandbox(&program, find_part)) {
                Ok(finished) => finished,
                Err(error) => return stopped(error),
            };
        let duration = started.elapsed();
        self.reporter
            .warn(hint::misplaced(self.plugin, &self.grants, &finished));
        // In this order, the two checks show that each file had the key's bytes when the guest read it.
        let unchanged = (in_key.map_or(Ok(()), |hashed| self.check_wholes(hashed)))
            .and_then(|()| observed::check_unchanged(&self.grants, &finished.log));
        let changes = std::mem::take(&mut finished.changes);
        let written = Written::new(&self.grants, changes, &finished.log, self.host.umask);
        let signal = match written.commit(&GuestFiles(&self.grants)) {
            (Err(error), None) => return stopped(PluginError::Commit(error)),
            (_, signal) => signal,
        };
        let ending = Ending {
            exit: signal.map_or(Exit::Code(finished.status.into()), Exit::Signal),
            was_interrupted: signal.is_some(),
            has_orphans: false,
            lost_output: finished.printed.lost.take(),
            stdin: match finished.stdin {
                StdinUse::Untouched => Ok(Stdin::Unread),
                StdinUse::FoundEmpty => Ok(Stdin::Empty),
                StdinUse::Consumed => Err(Cause::StdinConsumed.reason()),
            },
        };
        let stdin = ending
            .storable(false)
            .and_then(|stdin| unchanged.map(|()| stdin));
        (
            ending.exit.into(),
            stdin.map(|stdin| Success {
                finished,
                written,
                stdin,
                duration,
            }),
        )
    }

    fn run_in_sandbox(
        &self,
        program: &Program,
        find_part: FindPart,
    ) -> Result<Finished, PluginError> {
        let setup = Setup {
            arguments: [self.source.name()]
                .into_iter()
                .chain(self.plugin.arguments.clone())
                .collect(),
            variables: self.plugin.variables.clone(),
            stdin: self.plugin.stdin.clone(),
            grants: self.grants.clone(),
            limits: self.plugin.limits,
            find_part,
            ignores_old_outputs: ignores_old_outputs(
                &self.source.name(),
                &self.plugin.arguments,
                self.plugin.stdin.as_deref().unwrap_or_default(),
            ),
        };
        sandbox::run(program, setup).map_err(|failure| match failure {
            Failure::Start(error) => self.source.invalid(format_args!("{error:#}")),
            Failure::Stopped(error) => error,
        })
    }

    fn entry(&self, workspace: &Workspace, run: Success) -> Result<NewEntry, Reason> {
        let mut capture = Capture::new(workspace, None);
        for (stream, bytes) in run.finished.printed.turns() {
            capture.print(stream, bytes);
        }
        // The outputs are staged from memory, where no other process can have changed them.
        let mut entry = capture.finish(Vec::new(), run.stdin, run.duration, |_| None)?;
        let blobs = run.written.stage(self.engine.store(), self.reporter)?;
        entry.blobs.extend(blobs);
        entry.record.observations = observed::observations(&self.grants, &run.finished.log);
        entry.record.trees = run.written.trees;
        Ok(entry)
    }
}

fn stopped(error: PluginError) -> (Performed, Result<Success, Reason>) {
    let is_wrong_call = matches!(
        error,
        PluginError::Invalid { .. } | PluginError::Unreadable { .. }
    );
    let mut performed = Performed::from(Exit::Code(if is_wrong_call { 2 } else { 1 }));
    let reason = Cause::PluginStopped.about(&error);
    performed.error = Some(error);
    (performed, Err(reason))
}

/// Why there is no code for the digest in the key.
enum NotLoaded {
    Failed(PluginError),
    /// The file changed after it was hashed. This is the code for its new content.
    Replaced(Program),
}
