//! A command line with its folder, environment and streams, which can be run many times.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::{Finished, Process};

/// What a command finds on its standard input.
#[derive(Clone, Debug)]
pub enum Input {
    Null,
    File(PathBuf),
    /// A pipe that already holds these few bytes, and whose writer has gone.
    Pipe(Vec<u8>),
    /// A pipe that stays open and empty.
    IdlePipe,
    Terminal,
}

impl Input {
    pub fn pipe(bytes: impl Into<Vec<u8>>) -> Input {
        Input::Pipe(bytes.into())
    }
}

/// Where stdout and stderr go. When they are one file, all of it is reported as stdout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Streams {
    TwoPipes,
    OnePipe,
    Terminal,
    /// Stdout is a pipe.
    StderrOnTerminal,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub(super) line: Vec<OsString>,
    pub(super) folder: PathBuf,
    env: BTreeMap<OsString, OsString>,
    user: Option<u32>,
    input: Input,
    streams: Streams,
}

impl Call {
    pub(super) fn new(
        program: OsString,
        folder: PathBuf,
        env: BTreeMap<OsString, OsString>,
        user: Option<u32>,
    ) -> Call {
        Call {
            line: vec![program],
            folder,
            env,
            user,
            input: Input::Null,
            streams: Streams::TwoPipes,
        }
    }

    pub fn arg(mut self, argument: impl Into<OsString>) -> Call {
        self.line.push(argument.into());
        self
    }

    /// Adds arguments, split at spaces.
    pub fn words(self, words: &str) -> Call {
        words.split_whitespace().fold(self, Call::arg)
    }

    /// Puts a command in front that runs this one, such as `prlimit`.
    pub fn behind(mut self, wrapper: &[&str]) -> Call {
        self.line.splice(..0, wrapper.iter().map(OsString::from));
        self
    }

    /// Undoes the ignoring of signals that tests inherit from `nohup` or a shell's `&`.
    pub fn interruptible(self) -> Call {
        self.behind(&["env", "--default-signal"])
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Call {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn without_env(mut self, name: &str) -> Call {
        self.env.remove(&OsString::from(name));
        self
    }

    pub fn stdin(self, input: Input) -> Call {
        Call { input, ..self }
    }

    pub fn streams(self, streams: Streams) -> Call {
        Call { streams, ..self }
    }

    /// The program's file. Given a bare name and a new PATH, `Command` forks the whole test
    /// process, which costs more than many of the commands do.
    fn program(&self) -> PathBuf {
        let name = PathBuf::from(&self.line[0]);
        let is_bare = name.components().count() == 1;
        let search = self.env.get(OsStr::new("PATH")).filter(|_| is_bare);
        let folders = search.into_iter().flat_map(std::env::split_paths);
        let mut files = folders.map(|folder| self.folder.join(folder).join(&name));
        files.find(|file| file.is_file()).unwrap_or(name)
    }

    /// Starts the command in a process group of its own.
    pub fn spawn(&self) -> Process {
        let mut command = Command::new(self.program());
        command.arg0(&self.line[0]);
        command.args(&self.line[1..]).current_dir(&self.folder);
        command.env_clear().envs(&self.env).process_group(0);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        let label = format!("{:?} in {}", self.line, self.folder.display());
        Process::start(command, &self.input, self.streams, label)
    }

    #[track_caller]
    pub fn run(&self) -> Finished {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> Finished {
        self.run().exited(code)
    }

    #[track_caller]
    pub fn succeeds(&self) -> Finished {
        self.exits(0)
    }
}
