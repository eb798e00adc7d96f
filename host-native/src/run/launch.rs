//! Finds a command's program, and starts it with the environment that it should see.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use autocache_core::environment::{EnvironmentRules, Treatment, Variable};
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Stdin, Stream, Streams};

use crate::platform;
use crate::step::{Exit, Reporter};

/// What a step gets for standard input.
pub enum Input {
    /// Ours, and we find out whether it took any.
    Watched,
    /// Ours, and it does not matter what it takes.
    Ignored,
    /// These bytes.
    Fed(Box<dyn Read + Send>),
}

/// How a process ended.
#[derive(Debug)]
pub struct Ended {
    pub exit: Exit,
    /// It was interrupted, or left a process behind.
    pub disturbed: Option<Reason>,
    /// Why some of its output could not be passed on.
    pub lost: Option<io::Error>,
    /// The standard inputs that this run stands for.
    pub stdin: Result<Stdin, Reason>,
}

pub(super) fn environment() -> Vec<Variable> {
    let variable = |(name, value): (OsString, OsString)| Variable {
        name: name.into_encoded_bytes(),
        value: value.into_encoded_bytes(),
    };
    std::env::vars_os().map(variable).collect()
}

pub(crate) fn feed(command: &mut Command, mut bytes: Box<dyn Read + Send>) -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    command.stdin(reader);
    // A step need not read all of it, so nobody waits for this thread.
    std::thread::Builder::new()
        .spawn(move || io::copy(&mut bytes, &mut writer))
        .map(drop)
}

/// A command that is ready to start.
#[derive(Debug, Clone)]
pub struct Launch {
    words: Vec<OsString>,
    program: Option<PathBuf>,
    hidden: Vec<OsString>,
}

impl Launch {
    /// `words` is the tool's name, then its arguments.
    pub fn new(words: &[OsString], rules: &EnvironmentRules) -> Self {
        let is_hidden =
            |name: &OsString| rules.treatment(name.as_encoded_bytes()) == Treatment::Hidden;
        let hidden = if rules.strict {
            std::env::vars_os()
                .map(|(name, _)| name)
                .filter(is_hidden)
                .collect()
        } else {
            Vec::new()
        };
        Self {
            words: words.into(),
            program: find_programs(words[0].as_ref()).next(),
            hidden,
        }
    }

    /// For a program that the caller has found, to be run under the name `called`.
    pub(super) fn of(words: &[OsString], called: OsString, program: PathBuf) -> Self {
        let words = [called].into_iter().chain(words[1..].iter().cloned());
        Self {
            words: words.collect(),
            program: Some(program),
            hidden: Vec::new(),
        }
    }

    /// What the name leads to. It may be relative to the current folder.
    pub fn program(&self) -> Option<&Path> {
        self.program.as_deref()
    }

    /// With no program, the system's own search gives the error that a shell would.
    pub fn command(&self) -> Command {
        let mut command = self.without_arguments();
        command.args(&self.words[1..]);
        command
    }

    pub(super) fn without_arguments(&self) -> Command {
        let mut command = platform::command(
            self.program().unwrap_or(self.words[0].as_ref()),
            &self.words[0],
        );
        self.hidden.iter().fold(&mut command, Command::env_remove);
        command
    }

    pub fn bare(&self) -> Box<Bare> {
        Box::new(Bare(self.clone()))
    }

    /// Runs the command. Unless the run cannot be stored, returns the standard inputs that it stands for.
    pub fn supervise(
        &self,
        reporter: &Reporter,
        streams: Streams,
        input: Input,
        capture: &mut dyn FnMut(Stream, &[u8]),
    ) -> (Exit, Result<Stdin, Reason>) {
        self.supervise_as(self.command(), reporter, streams, input, capture)
    }

    /// The same for a [`Self::command`] that the caller has prepared further.
    pub(super) fn supervise_as(
        &self,
        command: Command,
        reporter: &Reporter,
        streams: Streams,
        input: Input,
        capture: &mut dyn FnMut(Stream, &[u8]),
    ) -> (Exit, Result<Stdin, Reason>) {
        let Ended {
            exit,
            disturbed,
            lost,
            stdin,
        } = match platform::supervise(command, streams, input, capture) {
            Ok(ended) => ended,
            Err(error) => {
                let (exit, reason) = reporter.not_started(self.words[0].display(), &error);
                return (exit, Err(reason));
            }
        };
        if let Some(error) = lost {
            let ours = reporter.output_lost(&error);
            return (
                if exit == Exit::SUCCESS || exit == platform::BROKEN_PIPE {
                    ours
                } else {
                    exit
                },
                Err(Cause::StreamLost.reason().because(error)),
            );
        }
        let failed = (exit != Exit::SUCCESS).then(|| Cause::Failed.about(exit));
        (exit, disturbed.or(failed).map_or(stdin, Err))
    }
}

/// The programs that `name` may lead to, in the order that the system tries them.
pub(super) fn find_programs(name: &Path) -> impl Iterator<Item = PathBuf> {
    let bytes = name.as_os_str().as_encoded_bytes();
    let mut folders = vec![PathBuf::new()];
    if !bytes
        .iter()
        .any(|&byte| std::path::is_separator(byte.into()))
    {
        let path = std::env::var_os("PATH").unwrap_or_else(|| platform::DEFAULT_PATH.into());
        folders = std::env::split_paths(&path).collect();
        // An empty entry is the current folder, and a bare name would be searched for again.
        let empty = folders
            .iter_mut()
            .filter(|folder| folder.as_os_str().is_empty());
        empty.for_each(|folder| folder.push("."));
    }
    folders
        .into_iter()
        .filter_map(move |folder| platform::as_program(folder.join(name)))
}

/// A command that runs with nothing between it and the user.
#[derive(Debug)]
pub struct Bare(Launch);

impl Bare {
    /// Becomes the command where the system can, and else waits for it. An error comes with a message for the user.
    pub fn run(self) -> Result<Exit, (Exit, String)> {
        platform::become_command(self.0.command())
            .map_err(|error| Exit::not_started(self.0.words[0].display(), &error))
    }
}
