//! Starts `autocache-remote` and talks to it: one line of JSON for each message, on its standard streams.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use autocache_core::base::{Key, Path, Reason};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::settings::Remote;
use crate::disk::core_path;
use crate::store::{Maintenance, Store, StoreOptions};

const PROGRAM: &str = "autocache-remote";
/// The two programs speak only to their own release.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the review of a record needs to know of the call that wants it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Requester {
    /// What the entry is listed under here. Without one, it keeps its maker's.
    pub project: Option<String>,
    pub outputs: Vec<Path>,
    pub store: Option<Path>,
}

/// The first message to the helper.
#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    OnStore {
        folder: Vec<u8>,
        options: StoreOptions,
        remote: Remote,
        task: Box<Task>,
    },
    /// Writes a secret key to this new file.
    MakeKey(Vec<u8>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// Answered by [`Reply::Records`], and, once we have sent the id of a record or none, by [`Reply::Taken`].
    Fetch {
        key: Key,
        requester: Requester,
        /// How much of the timeout is already used.
        spent: Duration,
    },
    /// Sends the outbox, and answers nothing.
    Upload,
    Push {
        project: String,
    },
    Pull(Requester),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// So many bytes follow the line: the records that passed review, as a key's document.
    Records {
        length: u64,
        refused: Vec<Reason>,
        waited: Duration,
    },
    /// The record is in the store.
    Taken(Maintenance),
    /// The record cannot be had, through no fault of the remote's.
    Declined(Reason),
    Progress {
        done: u64,
        total: u64,
    },
    /// The end of a push or a pull.
    Moved {
        entries: u64,
        /// Those that the other side had.
        present: u64,
        /// Why each of the others stayed behind.
        skipped: Vec<Reason>,
        bytes: u64,
    },
    /// Nothing has been pushed for this project.
    NoBuild,
    PublicKey(String),
    Failed(String),
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line).and_then(|()| to.flush())
}

pub fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    if from.read_until(b'\n', &mut line)? == 0 {
        return Err(io::Error::other("it ended without an answer"));
    }
    Ok(serde_json::from_slice(&line)?)
}

impl Job {
    pub fn new(store: &Store, remote: &Remote, task: Task) -> Self {
        Self::OnStore {
            folder: core_path(store.folder()).into_bytes(),
            options: store.options(),
            remote: remote.clone(),
            task: Box::new(task),
        }
    }
}

/// A running helper. Dropping it waits for its end, so that a step never takes it for a child of its own.
#[derive(Debug)]
pub struct Helper {
    child: Child,
    answers: Option<BufReader<ChildStdout>>,
}

/// The program in our own folder, or else the one on the PATH.
fn command() -> Command {
    let name = PathBuf::from(format!("{PROGRAM}{}", env::consts::EXE_SUFFIX));
    let beside = env::current_exe().map(|ours| ours.with_file_name(&name));
    let beside = beside.ok().filter(|beside| beside.is_file());
    let mut command = Command::new(beside.unwrap_or(name));
    command
        .args(["--serve", VERSION])
        .stdin(Stdio::piped())
        .stderr(Stdio::null());
    command
}

impl Helper {
    pub fn start(job: &Job) -> Result<Self, String> {
        Self::spawn(command().stdout(Stdio::piped()), job)
    }

    fn spawn(command: &mut Command, job: &Job) -> Result<Self, String> {
        let mut child = command.spawn().map_err(|error| {
            format!("cannot start {PROGRAM} ({error}); install it beside this program or on the PATH, from the release's archive or with `cargo install --path host-native/remote` in the source")
        })?;
        let answers = child.stdout.take().map(BufReader::new);
        let mut helper = Self { child, answers };
        helper.tell(job);
        Ok(helper)
    }

    /// Starts a helper that outlives us. Nobody who reads our output waits for it, and no Ctrl-C reaches it.
    pub(super) fn detach(job: &Job) -> Result<(), String> {
        let mut command = command();
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let helper = Self::spawn(command.stdout(Stdio::null()), job)?;
        // A program that embeds the library would otherwise gather zombies.
        let reaper = std::thread::Builder::new().spawn(move || drop(helper));
        reaper.map(drop).map_err(|error| error.to_string())
    }

    /// A helper that has ended shows in its next answer.
    pub(super) fn tell(&mut self, message: &impl Serialize) {
        let _ = self.child.stdin.as_mut().map(|stdin| send(stdin, message));
    }

    /// [`Reply::Failed`] comes as an error.
    pub fn answer(&mut self) -> Result<Reply, String> {
        match self.answers.as_mut().map(receive) {
            Some(Ok(Reply::Failed(why))) => Err(why),
            Some(Ok(reply)) => Ok(reply),
            Some(Err(error)) => Err(format!("{PROGRAM} failed: {error}")),
            None => Err(format!("{PROGRAM} gives no answers here")),
        }
    }

    pub(super) fn bytes(&mut self, length: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        // Short bytes read as a damaged document.
        if let Some(answers) = &mut self.answers {
            let _ = answers.take(length).read_to_end(&mut bytes);
        }
        bytes
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // With both its streams closed, it has nothing to wait for.
        self.answers = None;
        let _ = self.child.wait();
    }
}
