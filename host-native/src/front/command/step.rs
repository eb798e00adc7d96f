//! One call of a command: who asked, what it names, and how it is started.

use autocache_core::base::{Cause, Digest, Ignored, Path, Reason, show};
use autocache_core::check::{Declared, snapshot};
use autocache_core::front::{StepSettings, Variable};
use autocache_core::record::{CurrentConditions, Exit};

use crate::disk::{Disk, core_path, native_path, without_links};
use crate::engine::{Attempt, Engine, Identity, Ran, Report, Reporter};
use crate::error::CacheError;
use crate::front::workspace::{View, Watched, Workspace, detach_outputs};
use crate::platform::{Input, tracer};
use crate::process::{Caller, Launch};
use crate::settings::Settings;
use crate::store::{Detach, NewEntry, Outcome};

/// What is left to do once a command has been through the engine.
#[derive(Debug)]
pub enum Finish {
    Exit(Exit),
    /// The step cannot be cached and has not run yet. The caller prints the report, and then becomes the command.
    Exec(Box<Launch>),
    /// Nothing has run.
    WrongCall(CacheError),
}

impl From<(Exit, Result<NewEntry, Reason>)> for Ran<Finish> {
    fn from((exit, entry): (Exit, Result<NewEntry, Reason>)) -> Self {
        Self {
            output: Finish::Exit(exit),
            has_failed: exit != Exit::SUCCESS,
            entry,
            rerun: None,
        }
    }
}

pub(crate) fn as_bytes(words: &[std::ffi::OsString]) -> Vec<Vec<u8>> {
    words
        .iter()
        .map(|word| word.as_encoded_bytes().into())
        .collect()
}

/// A command as a front end has understood it.
pub(crate) struct Call {
    pub caller: Caller,
    pub identity: Identity,
    /// The name that the tool was called by, then its arguments.
    pub words: Vec<Vec<u8>>,
    pub inputs: Vec<Path>,
    pub outputs: Vec<Path>,
    pub launch: Launch,
    pub settings: StepSettings,
}

/// A call, with the cache opened for it.
pub(crate) struct CommandStep {
    pub engine: Engine,
    pub reporter: Reporter,
    pub caller: Caller,
    pub words: Vec<Vec<u8>>,
    pub declared: Declared,
    pub launch: Launch,
    pub settings: StepSettings,
    pub disk: Disk,
}

impl CommandStep {
    /// Adds what the settings files say of this command to the options that it was `given`.
    pub(crate) fn settings(
        settings: &Settings,
        caller: &Caller,
        words: &[Vec<u8>],
        mut given: StepSettings,
    ) -> StepSettings {
        given.environment.keyed.extend_from_slice(&settings.env);
        given
            .environment
            .ignored
            .extend_from_slice(&settings.ignore_env);
        let words = Vec::from_iter(words.iter().map(Vec::as_slice));
        let find = |name: &[u8]| {
            let program = caller.environment.find_programs(&native_path(name)).next();
            program.map(|program| core_path(&program))
        };
        given.apply(&settings.rules, &words, &caller.location, &find);
        given
    }

    /// Opens the cache and calls `perform`, unless the command has to run with the cache left untouched.
    pub(crate) fn start(
        settings: &Settings,
        call: Call,
        perform: impl FnOnce(&Self) -> Report<Finish>,
    ) -> Report<Finish> {
        let Call {
            caller,
            identity,
            words,
            inputs,
            outputs,
            launch,
            settings: own,
        } = call;
        let reporter = Reporter::new(identity);
        let is_inner = tracer::is_watched();
        let disk = Disk::new(settings.root.clone(), settings.folder.clone());
        let disk = disk.map_err(|error| reporter.trouble(error));
        let disk = match Caller::check_streams(reporter.identity.kind).and(disk) {
            Ok(disk) => disk,
            Err(reason) => {
                return reporter.report(Outcome::Bypass, Finish::Exec(launch.into()), vec![reason]);
            }
        };
        let home = caller
            .environment
            .get("HOME")
            .map(|home| core_path(home.as_ref()));
        let disk = disk.ignoring(Ignored::new(
            &own.ignored,
            &caller.location,
            home.as_ref(),
            &without_links,
        ));
        let disk = disk.inside_step(is_inner).under_umask(caller.umask);
        let mut engine = Engine::open_for_step(settings, &reporter);
        if is_inner {
            // A hit that the outer tracer does not follow would hide from its record what the command reads.
            if !tracer::outer::enter(engine.store().folder()) {
                return reporter.report(
                    Outcome::Bypass,
                    Finish::Exec(launch.into()),
                    vec![Cause::Nested.reason()],
                );
            }
            engine = engine.without_hard_links();
            // The outer tracer did not see the first search of PATH.
            caller
                .environment
                .find_programs(&native_path(&words[0]))
                .next();
        }
        let declared = Declared {
            inputs,
            outputs,
            folder: caller.location.current(),
            store: Some(caller.locate(engine.store().folder())),
        };
        perform(&Self {
            engine,
            reporter,
            caller,
            words,
            declared,
            launch,
            settings: own,
            disk,
        })
    }

    pub(crate) fn workspace<'a>(
        &'a self,
        attempt: &'a Attempt,
        files: impl View + 'a,
        current: CurrentConditions,
    ) -> Workspace<'a> {
        Workspace {
            attempt,
            files: Box::new(files),
            declared: &self.declared,
            current,
            umask: self.caller.umask,
        }
    }

    /// The caller's variables, without those that the user asked to ignore.
    pub(crate) fn variables(&self) -> Vec<Variable> {
        let mut variables = self.caller.environment.variables();
        variables.retain(|variable| !self.settings.environment.ignores(&variable.name));
        variables
    }

    /// Hashes the command's program.
    pub(crate) fn watch_tool(&self) -> Result<(Watched<'_>, Digest), Reason> {
        let name = || show(&self.words[0]);
        let program = self
            .launch
            .program()
            .ok_or_else(|| Cause::NotFound.about(name()))?;
        let program = core_path(&self.disk.resolve(&self.declared.folder).join(program));
        Watched::file(&self.engine, &self.reporter, &self.disk, program)
            .map_err(|error| Cause::Unreadable.about(name()).because(error))
    }

    /// Runs the command with no key, or leaves that to the caller if nothing has to be watched.
    pub(crate) fn run_uncached(&self, input: Input) -> Finish {
        let Self {
            engine,
            reporter,
            caller,
            declared,
            launch,
            disk,
            ..
        } = self;
        // Even with the cache off, an earlier hit may have left hard links among the outputs.
        let which = if engine.may_have_linked(reporter) {
            Detach::AllReadOnly
        } else {
            Detach::Blobs
        };
        let outputs = snapshot::take(disk, declared).unwrap_or_default();
        detach_outputs(engine, reporter, disk, &outputs, which, caller.umask);

        let claim = engine.claim(
            reporter,
            declared
                .outputs
                .iter()
                .map(|path| disk.resolve(path))
                .collect(),
        );
        if matches!(claim, Ok(None)) && !matches!(input, Input::Fed(_)) {
            return Finish::Exec(launch.clone().into());
        }
        Finish::Exit(
            launch
                .supervise(
                    launch.command(),
                    reporter,
                    caller.streams,
                    input,
                    &mut |_, _| {},
                )
                .0,
        )
    }
}
