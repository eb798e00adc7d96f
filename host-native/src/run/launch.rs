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
            program: find_program(words[0].as_ref()),
            hidden,
        }
    }

    /// What the name leads to. It may be relative to the current folder.
    pub fn program(&self) -> Option<&Path> {
        self.program.as_deref()
    }

    /// With no program, the system's own search gives the error that a shell would.
    pub fn command(&self) -> Command {
        let mut command = platform::command(
            self.program().unwrap_or(self.words[0].as_ref()),
            &self.words[0],
        );
        command.args(&self.words[1..]);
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
        let Ended {
            exit,
            disturbed,
            lost,
            stdin,
        } = match platform::supervise(self.command(), streams, input, capture) {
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

fn find_program(name: &Path) -> Option<PathBuf> {
    if name
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .any(|&byte| std::path::is_separator(byte.into()))
    {
        return platform::as_program(name.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_else(|| platform::DEFAULT_PATH.into());
    // An empty entry is the current folder, and a bare name would be searched for again.
    let folders = std::env::split_paths(&path).map(|folder| {
        if folder.as_os_str().is_empty() {
            ".".into()
        } else {
            folder
        }
    });
    folders
        .into_iter()
        .find_map(|folder: PathBuf| platform::as_program(folder.join(name)))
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
