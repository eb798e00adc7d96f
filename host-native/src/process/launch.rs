//! Starts a command with the environment that it should see.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use autocache_core::base::{Cause, Reason};
use autocache_core::front::build::Context;
use autocache_core::front::{EnvironmentRules, Treatment};
use autocache_core::record::{Exit, Stdin, Stream, Streams};

use super::caller::Environment;
use crate::disk::native_path;
use crate::engine::Reporter;
use crate::platform::shared::BUILD_VARIABLE;
use crate::platform::tracer::privileged;
use crate::platform::{self, Input, finder};
use crate::remote::secrets;
use crate::settings::build_variable;

const PRELOAD: &str = "LD_PRELOAD";

/// A program that is started in place of a command's own, and runs that in its own way.
#[derive(Debug, Clone)]
pub(crate) struct Launcher {
    pub program: PathBuf,
    /// They replace the command's first word.
    pub words: Vec<OsString>,
}

/// A command that is ready to start.
#[derive(Debug, Clone)]
pub struct Launch {
    /// The name that the program is run under, then its arguments.
    words: Vec<OsString>,
    program: Option<PathBuf>,
    launcher: Option<Launcher>,
    hidden: Vec<OsString>,
    /// The build that the command is to find steps for.
    build: Option<Context>,
    /// A run that reports an error may be stored too.
    may_fail: bool,
}

impl Launch {
    /// `words` is the tool's name, then its arguments.
    pub(crate) fn new(
        words: Vec<OsString>,
        environment: &Environment,
        rules: &EnvironmentRules,
    ) -> Self {
        let is_hidden = |name: &&OsString| {
            rules.strict && rules.treatment(name.as_encoded_bytes()) == Treatment::Hidden
        };
        let program = environment.find_programs(words[0].as_ref()).next();
        Self {
            words,
            program,
            hidden: environment.names().filter(is_hidden).cloned().collect(),
            launcher: None,
            build: None,
            may_fail: false,
        }
    }

    /// For a program that the caller has found.
    pub(crate) fn of_program(words: Vec<OsString>, program: PathBuf) -> Self {
        Self {
            words,
            program: Some(program),
            hidden: Vec::new(),
            launcher: None,
            build: None,
            may_fail: false,
        }
    }

    pub(crate) fn of_program_if_any(self, program: Option<PathBuf>) -> Self {
        Self {
            program: program.or(self.program),
            ..self
        }
    }

    /// Only [`Self::command`] uses the launcher.
    pub(crate) fn through(self, launcher: Option<Launcher>) -> Self {
        Self { launcher, ..self }
    }

    /// The same command, with the programs that it starts as part of `build`.
    pub(crate) fn finding_steps(self, build: Option<Context>) -> Self {
        Self { build, ..self }
    }

    pub(crate) fn allowed_to_fail(self, may_fail: bool) -> Self {
        Self { may_fail, ..self }
    }

    /// The paths that the command uses only to find steps.
    pub(crate) fn finder_paths(&self) -> Vec<Vec<u8>> {
        let paths = self
            .build
            .iter()
            .flat_map(|build| [&build.library, &build.program]);
        paths.map(|path| path.as_bytes().to_vec()).collect()
    }

    /// The variables that make the command part of its build. There are none if its program cannot load the library.
    fn finder_variables(&self) -> Vec<(&'static str, OsString)> {
        let variables = |build: &Context| {
            let (program, library) = (self.program()?, native_path(build.library.as_bytes()));
            let value = (
                BUILD_VARIABLE,
                native_path(&build_variable(build)?).into_os_string(),
            );
            if program.ends_with("autocache") {
                return Some(vec![value]);
            }
            let theirs =
                std::env::var_os(PRELOAD).filter(|_| !self.hidden.contains(&PRELOAD.into()));
            // Ours is a second variable of that name, and only glibc's loader takes the last.
            if theirs.is_some() && !cfg!(target_env = "gnu") {
                return None;
            }
            let preload = OsString::from_iter(
                theirs
                    .into_iter()
                    .flat_map(|theirs| [theirs, ":".into()])
                    .chain([library.clone().into()]),
            );
            (finder::can_preload_into(program) && library.exists())
                .then(|| vec![(PRELOAD, preload), value])
        };
        self.build.as_ref().and_then(variables).unwrap_or_default()
    }

    /// What the name leads to. It may be relative to the current folder.
    pub(crate) fn program(&self) -> Option<&Path> {
        self.program.as_deref()
    }

    /// With no program, the system's own search gives the error that a shell would.
    pub(crate) fn command(&self) -> Command {
        let mut command = match &self.launcher {
            Some(Launcher { program, words }) => {
                let mut command = self.prepared(program, &words[0]);
                command.args(&words[1..]);
                command
            }
            None => self.without_arguments(),
        };
        command.args(&self.words[1..]);
        command
    }

    pub(crate) fn without_arguments(&self) -> Command {
        self.prepared(
            self.program().unwrap_or(self.words[0].as_ref()),
            &self.words[0],
        )
    }

    /// A command that inherits what it would without us, apart from hidden variables. Those of its build come last.
    fn prepared(&self, program: &Path, name: &OsStr) -> Command {
        let mut command = privileged::stand_in_for(program, name)
            .unwrap_or_else(|| platform::command(program, name));
        let own = std::env::vars_os().filter(|(name, _)| !self.hidden.contains(name));
        let ours = self.finder_variables().into_iter();
        let variables = own.chain(ours.map(|(name, value)| (name.into(), value)));
        platform::pass_on_inheritance(&mut command, variables.collect());
        command
    }

    /// Becomes the command where the system can, and else waits for it. An error comes with a message for the user.
    pub fn exec(self) -> Result<Exit, (Exit, String)> {
        // An `autocache` under the command may need the secrets that only this process has.
        if secrets::are_kept_here() {
            return self.run_in_our_place();
        }
        self.start_bare(platform::become_command)
    }

    /// As [`Self::exec`], but this process stays, and learns how the command ended.
    pub fn run_in_our_place(self) -> Result<Exit, (Exit, String)> {
        self.start_bare(platform::run_in_our_place)
    }

    fn start_bare(self, start: fn(Command) -> io::Result<Exit>) -> Result<Exit, (Exit, String)> {
        platform::close_again_on_exec();
        start(self.command()).map_err(|error| self.not_started(&error))
    }

    /// The status and the message that a shell gives for a command that could not be started.
    fn not_started(&self, error: &io::Error) -> (Exit, String) {
        let name = self.words[0].display();
        match error.kind() {
            io::ErrorKind::NotFound => {
                let advice = match self.words[0].as_encoded_bytes() {
                    word if word.contains(&b'=') => "; set variables before `autocache`",
                    word if !word.contains(&b'/')
                        && std::path::Path::new(&self.words[0]).is_file() =>
                    {
                        "; to run the file in this folder, put `./` before its name"
                    }
                    _ => "",
                };
                (
                    Exit::Code(127),
                    format!("{name}: command not found{advice}"),
                )
            }
            _ => (Exit::Code(126), format!("{name}: {error}")),
        }
    }

    /// `None` if the command cannot be started.
    fn run_unwatched(&self) -> Option<Exit> {
        let status = self.command().status().ok()?;
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Some(Exit::Signal(signal));
        }
        Some(Exit::Code(status.code().unwrap_or(1)))
    }

    /// Runs a [`Self::command`]. Returns the record's condition on standard input, or why the run cannot be stored.
    pub(crate) fn supervise(
        &self,
        command: Command,
        reporter: &Reporter,
        streams: Streams,
        input: Input,
        capture: &mut dyn FnMut(Stream, &[u8]),
    ) -> (Exit, Result<Stdin, Reason>) {
        let is_fed = matches!(input, Input::Fed(_));
        let ending = match platform::supervise(command, streams, input, capture) {
            Ok(ending) => ending,
            Err(error) => {
                // Watching takes pipes and processes, of which there may be enough only for the command itself.
                if let Some(exit) = (!is_fed).then(|| self.run_unwatched()).flatten() {
                    let why = format!("cannot watch the step: {error}");
                    return (exit, Err(reporter.trouble(why)));
                }
                let (exit, message) = self.not_started(&error);
                let reason = Cause::NotFound.about(self.words[0].display());
                return (exit, Err(reason.because(reporter.fail(message))));
            }
        };
        let ours = ending
            .lost_output
            .as_ref()
            .map(|error| output_lost(reporter, error));
        let exit = ours.filter(|_| [Exit::SUCCESS, platform::BROKEN_PIPE].contains(&ending.exit));
        (exit.unwrap_or(ending.exit), ending.storable(self.may_fail))
    }
}

/// Our own stdout or stderr failed. Returns how the step would have ended, had it been the one to write.
pub(crate) fn output_lost(reporter: &Reporter, error: &io::Error) -> Exit {
    if error.kind() == io::ErrorKind::BrokenPipe && platform::dies_of_broken_pipe() {
        return platform::BROKEN_PIPE;
    }
    reporter.fail(format!("cannot pass on the step's output: {error}"));
    Exit::Code(1)
}

/// Ends this process with the same status or signal.
pub fn end_process(exit: Exit) -> ! {
    match exit {
        Exit::Code(code) => std::process::exit(code),
        Exit::Signal(signal) => platform::die_by(signal),
    }
}
