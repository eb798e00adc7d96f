//! State about a remote that all processes on a store share, kept as small files in the store's `remote/` folder.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use autocache_core::base::{Digest, Fields};
use autocache_core::remote::variables;

use super::secrets;
use super::settings::Remote;
use crate::error::Result;
use crate::store::layout::{self, REMOTE};
use crate::store::{Access, Hint, Lock, Store};

/// How long steps skip a remote after it has failed.
const PAUSE: Duration = Duration::from_secs(60);
const LOCK_PATIENCE: Duration = Duration::from_millis(100);
/// A pause applies only to processes with the same values of these variables, since other credentials may work.
const CREDENTIALS: [&str; 8] = [
    variables::ENCRYPTION_KEY,
    variables::LOGIN,
    variables::TOKEN,
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    Remote::PROFILE_VARIABLES[0],
    Remote::PROFILE_VARIABLES[1],
];

/// Fetches and uploads are paused separately, since credentials may allow only reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Fetch,
    Upload,
}

/// One file of a remote's state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateFile<'a> {
    /// Why the remote is paused. The pause ends when this file is older than `PAUSE`.
    Paused(Direction),
    /// The failure of an upload, which no step has warned of yet.
    UnreportedFailure,
    /// The milliseconds that slow answers have cost lately.
    Slow,
    /// The remote's copy of this blob is wrong, so the next upload replaces it.
    Damaged(Digest),
    /// When this project last pushed or pulled, which is when its next build began.
    BuildStart(&'a str),
    /// Set when this machine writes the objects that say which key the remote is encrypted with.
    NoticeWritten,
    /// The digests of the latest shared sets that were fetched or made, newest first.
    RecentSets,
    /// What is wrong with this machine's encryption keys. It is empty if nothing is.
    KeyMismatch,
}

#[derive(Debug, Clone)]
pub struct RemoteState<'a> {
    pub store: &'a Store,
    pub remote: &'a Remote,
    id: String,
}

/// A short name for `text` and the values of `variables`.
fn name_for(text: &str, variables: &[&str]) -> String {
    let mut fields = Fields::default();
    fields.push(text);
    for name in variables {
        let value = secrets::variable(name).unwrap_or_default();
        fields.push(value);
    }
    let hash = Digest::from_bytes(fields.hash("autocache 1 remote"));
    format!("{hash:.16}")
}

impl<'a> RemoteState<'a> {
    pub fn new(store: &'a Store, remote: &'a Remote) -> Self {
        let id = match remote.url.starts_with("s3:") {
            true => name_for(&remote.url, &Remote::ENDPOINT_VARIABLES),
            false => name_for(&remote.url, &[]),
        };
        Self { store, remote, id }
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.store.folder().join(REMOTE).join(&self.id)
    }

    fn path(&self, file: StateFile) -> PathBuf {
        let credentials = || name_for(&self.id, &CREDENTIALS);
        self.folder().join(match file {
            StateFile::Paused(Direction::Fetch) => format!("paused-{}", credentials()),
            StateFile::Paused(Direction::Upload) => format!("uploads-paused-{}", credentials()),
            StateFile::KeyMismatch => format!("key-{}", credentials()),
            StateFile::UnreportedFailure => "untold".into(),
            StateFile::RecentSets => "sets".into(),
            StateFile::Slow => "slow".into(),
            StateFile::Damaged(digest) => format!("damaged-{digest}"),
            StateFile::BuildStart(project) => format!("build-{}", name_for(project, &[])),
            StateFile::NoticeWritten => "notice".into(),
        })
    }

    pub fn get(&self, file: StateFile) -> Option<String> {
        fs::read_to_string(self.path(file)).ok()
    }

    /// As [`Self::get`], if it was set within the length of a pause.
    pub fn recent(&self, file: StateFile) -> Option<String> {
        let age = self.path(file).metadata().ok()?.modified().ok()?.elapsed();
        self.get(file).filter(|_| age.is_ok_and(|age| age < PAUSE))
    }

    pub fn set(&self, file: StateFile, text: &str) -> Result<()> {
        layout::write(self.store.folder(), &self.path(file), text.as_bytes())
    }

    /// Removes `file`. If several processes try at once, it returns true in only one of them.
    pub fn clear(&self, file: StateFile) -> bool {
        fs::remove_file(self.path(file)).is_ok()
    }

    /// The store's copy of a set of observations that a remote's records refer to. It is not checked yet.
    pub fn shared_set(&self, digest: Digest) -> Option<Vec<u8>> {
        self.store.hints().get(digest, Hint::SharedSet)
    }

    pub fn keep_shared_set(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        self.store.hints().set(digest, Hint::SharedSet, bytes)
    }

    /// Pauses the remote. Returns false if another process has already paused it, and so has already warned.
    pub fn pause(&self, direction: Direction, why: &str) -> bool {
        let _lock = self
            .store
            .locks()
            .lock(layout::REMOTE_LOCK, Access::Exclusive, LOCK_PATIENCE);
        let is_first = self.recent(StateFile::Paused(direction)).is_none();
        if is_first {
            // A store that cannot be written is reported elsewhere.
            let _ = self.set(StateFile::Paused(direction), why);
            self.clear(StateFile::Slow);
        }
        is_first
    }

    /// Ends both pauses.
    pub fn resume(&self) {
        self.clear(StateFile::Paused(Direction::Fetch));
        self.clear(StateFile::Paused(Direction::Upload));
        self.clear(StateFile::UnreportedFailure);
        self.clear(StateFile::Slow);
    }

    /// Held by the one process that is sending the outbox.
    pub fn lock_uploads(&self, patience: Duration) -> Result<Lock> {
        let name = format!("{}{}", layout::UPLOAD_LOCK, self.id);
        self.store.locks().lock(&name, Access::Exclusive, patience)
    }
}
