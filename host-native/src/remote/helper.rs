//! Starts `autocache-remote` and talks to it: one line of JSON for each message, on its standard streams.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use autocache_core::base::{Key, Path, Reason};
use autocache_core::remote::Expiry;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::secrets;
use super::settings::Remote;
use crate::disk::core_path;
use crate::platform::{REMOTE_PROGRAM as PROGRAM, sibling_program};
use crate::store::{Maintenance, Store, StoreOptions};

/// The helper accepts jobs only from the same release.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the review of a remote record needs to know about the step or command that asked for it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Requester {
    /// The project to list the entry under. With `None`, the entry keeps the project that made it.
    pub project: Option<String>,
    pub outputs: Vec<Path>,
    pub store: Option<Path>,
}

/// The first message to the helper. The second has our secrets.
#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    OnStore {
        folder: Vec<u8>,
        options: StoreOptions,
        remote: Remote,
        task: Box<Task>,
    },
    /// Each of these writes a secret key to a new file.
    MakeSigningKey(Vec<u8>),
    MakeEncryptionKey(Vec<u8>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// The helper replies with [`Reply::Records`]. If we then send a record's id, it replies with [`Reply::Taken`] or
    /// [`Reply::Declined`].
    Fetch {
        key: Key,
        requester: Requester,
        /// How much of the timeout is already used.
        spent: Duration,
    },
    /// If we then send [`Missed`], the helper replies with [`Reply::Turn`], and holds the lease until we close its input.
    Lease {
        key: Key,
        /// How long it may wait for other machines.
        patience: Duration,
    },
    /// Sends the outbox, and answers nothing.
    Upload,
    /// Tries the remote out, and answers [`Reply::Works`].
    Check,
    Prune {
        expiry: Expiry,
        is_dry_run: bool,
    },
    Push {
        project: String,
    },
    Pull {
        requester: Requester,
        /// What the steps in this root call their project.
        own_project: String,
    },
}

/// Tells the helper that the step has no result, here or on the remote.
#[derive(Debug, Serialize, Deserialize)]
pub struct Missed {
    /// Whether an earlier run took long enough for the step to take the lease before it starts.
    pub is_slow: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Turn {
    AtOnce,
    /// Another machine held the lease, so its result may be on the remote now.
    AfterAnother,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// `length` bytes follow this message. They hold the records that passed review, in the format of a key's file.
    Records {
        length: u64,
        refused: Vec<Reason>,
        waited: Duration,
    },
    /// The record is in the store.
    Taken(Maintenance),
    /// The record could not be stored, but the remote itself has not failed.
    Declined(Reason),
    Progress {
        done: u64,
        total: u64,
    },
    /// The end of a push or a pull.
    Moved {
        entries: u64,
        /// How many entries the destination already had.
        present: u64,
        /// Why each remaining entry was not transferred.
        skipped: Vec<Reason>,
        /// How many of the entries that were sent need a signature, and have none.
        unsigned: u64,
        bytes: u64,
    },
    Pruned {
        objects: u64,
        freed: u64,
        left: u64,
    },
    Works,
    /// Nothing has been pushed for this project.
    NoBuild,
    Turn(Turn),
    /// The public key, or the id of an encryption key.
    KeyMade(String),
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

/// A running `autocache-remote`. Dropping this waits for it to exit, so that it is never mistaken for a process that a step left
/// behind.
#[derive(Debug)]
pub struct Helper {
    child: Child,
    answers: Option<BufReader<ChildStdout>>,
}

/// A command that starts the helper.
fn command() -> Command {
    let mut command = sibling_program(PROGRAM);
    command
        .args(["--serve", VERSION])
        .stdin(Stdio::piped())
        .stderr(Stdio::null());
    command
}

/// As [`command`], in a process group of its own.
fn apart() -> Command {
    #[allow(unused_mut)]
    let mut command = command();
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

impl Helper {
    pub fn start(job: &Job) -> Result<Self, String> {
        Self::spawn(command().stdout(Stdio::piped()), job)
    }

    fn spawn(command: &mut Command, job: &Job) -> Result<Self, String> {
        // The helper may outlive the process that keeps the secrets, so it gets a copy.
        let secrets = match job {
            Job::OnStore { .. } => secrets::all()?,
            Job::MakeSigningKey(_) | Job::MakeEncryptionKey(_) => Vec::new(),
        };
        let mut child = command.spawn().map_err(|error| {
            format!("cannot start {PROGRAM} ({error}); install it beside this program or on the PATH, from the release's archive or with `cargo install --path host-native/remote` in the source")
        })?;
        let answers = child.stdout.take().map(BufReader::new);
        let mut helper = Self { child, answers };
        helper.tell(job);
        helper.tell(&secrets);
        Ok(helper)
    }

    /// Starts a helper that outlives us. Nobody who reads our output waits for it, and no Ctrl-C reaches it.
    pub(super) fn detach(job: &Job) -> Result<(), String> {
        let helper = Self::spawn(apart().stdout(Stdio::null()), job)?;
        // A program that embeds the library would otherwise gather zombies.
        let reaper = std::thread::Builder::new().spawn(move || drop(helper));
        reaper.map(drop).map_err(|error| error.to_string())
    }

    /// Starts a helper that stops being our child, and that no Ctrl-C reaches. It lives on for a moment after its input closes.
    pub(super) fn start_apart(job: &Job) -> Result<Self, String> {
        Self::spawn(apart().stdout(Stdio::piped()), job)
    }

    /// For a helper from [`Self::start_apart`]: waits until it is no child of ours.
    pub(super) fn disown(&mut self) {
        // `wait` would close the input.
        let input = self.child.stdin.take();
        if cfg!(unix) {
            let _ = self.child.wait();
        }
        self.child.stdin = input;
    }

    /// Sends a message. If the helper has exited, the next call to `answer` reports that.
    pub(super) fn tell(&mut self, message: &impl Serialize) {
        let _ = self.child.stdin.as_mut().map(|stdin| send(stdin, message));
    }

    /// [`Reply::Failed`] comes as an error.
    pub fn answer(&mut self) -> Result<Reply, String> {
        match self.answers.as_mut().map(receive) {
            Some(Ok(Reply::Failed(why))) => Err(why),
            Some(Ok(reply)) => Ok(reply),
            Some(Err(error)) => Err(format!("{PROGRAM} failed: {error}")),
            None => Err(format!(
                "{PROGRAM} was started without a pipe for its answers"
            )),
        }
    }

    pub(super) fn bytes(&mut self, length: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        // If the read is cut short, the caller sees a damaged document.
        if let Some(answers) = &mut self.answers {
            let _ = answers.take(length).read_to_end(&mut bytes);
        }
        bytes
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // `wait` closes the helper's stdin. With its stdout closed too, the helper cannot block on us.
        self.answers = None;
        let _ = self.child.wait();
    }
}
