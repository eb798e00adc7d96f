//! The capability through which `core` sees files.

use serde::{Deserialize, Serialize};

use super::condition::Condition;
use super::digest::Digest;
use super::ignored::Ignored;
use super::path::Path;
use super::reason::{Cause, Reason};

/// Read-only access to files. Each call answers its paths in order, and may use threads to do so.
pub trait Files {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>>;

    /// Each folder's names in any order, without `.` and `..`.
    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>>;

    /// A folder's names in any order, each with its kind. A host whose listings tell the kinds can do without the `stat`s.
    fn list_kinds(&self, folder: &Path) -> FileResult<Vec<(Vec<u8>, Kind)>> {
        let names = only(self.list(&[folder]))?;
        let paths = Vec::from_iter(names.iter().map(|name| folder.join(name)));
        let stats = self.stat(&Vec::from_iter(&paths), Links::Keep);
        // A name may go again at once in a busy folder.
        let there = names.into_iter().zip(stats);
        let there = there.filter(|(_, stat)| *stat != Err(FileError::Absent));
        there.map(|(name, stat)| Ok((name, stat?.kind))).collect()
    }

    /// Follows links. Anything but a regular file is an error, and must not block.
    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>>;

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>>;

    /// Whether the system would let the user do this. Only a traced step's records ask.
    fn permits(&self, _path: &Path, _access: Access) -> bool {
        true
    }

    /// The step's umask, if the host runs processes. Only a traced step's records ask.
    fn umask(&self) -> Option<u32> {
        None
    }

    /// The digest of a condition's present value, if the host knows it. Only a traced step's records ask.
    fn answer(&self, _condition: &Condition) -> Option<Digest> {
        None
    }

    /// The digest of a text file with markers for this checkout's paths, and without an installer's bookkeeping. Only a traced
    /// command's records ask.
    fn marked_digest(&self, _path: &Path) -> Option<Digest> {
        None
    }

    /// A reason for each variable that differs from the `seen` ones and that may matter. `inputs` are the record's files. Only a
    /// traced command's records ask.
    fn changed_variables(
        &self,
        _seen: &[u8],
        _inputs: &mut dyn Iterator<Item = (&Path, Digest)>,
    ) -> Vec<Reason> {
        vec![Cause::Damaged.reason()]
    }

    /// The ids of the user and the group that own what is at `path`. Only a traced step's records ask.
    fn owner(&self, _path: &Path) -> Option<(u32, u32)> {
        None
    }

    /// How many seconds local time is ahead of UTC. Only a traced step's records ask.
    fn utc_offset(&self) -> i32 {
        0
    }

    /// The paths that the step's settings make neither inputs nor outputs, if there are any.
    fn ignored(&self) -> Option<&Ignored> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    /// Run a file, or search a folder.
    Execute,
}

/// How many paths of a long list go in one call: enough for a host's threads, and few enough to reuse the memory.
pub(crate) const BATCH: usize = 4096;

/// As many links as Linux follows in one path.
pub(crate) const MAX_LINKS: usize = 40;

pub type FileResult<T> = Result<T, FileError>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    /// Nothing is at the path, or one of its parents is no folder.
    #[error("no such file or folder")]
    Absent,
    #[error("{0}")]
    Other(String),
}

/// What `stat` does when a path's last part is a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    Keep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A device, a FIFO or a socket.
    Special,
}

/// What a host knows of a file without reading it. Times are nanoseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub kind: Kind,
    /// The permission bits, `0o7777` at most.
    pub mode: u32,
    pub size: u64,
    pub mtime: i64,
    pub ctime: Option<i64>,
    /// When the file was made. It tells a new file from an old one whose inode it took over.
    pub birth: Option<i64>,
    pub inode: Option<u64>,
    pub device: Option<u64>,
    /// Whether the file system is sure to change this data when the bytes or names change. If not, there is no fence.
    pub is_reliable: bool,
}

impl Stat {
    pub(crate) fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    pub(crate) fn identity(&self) -> Option<(u64, u64)> {
        self.device.zip(self.inode)
    }

    /// False only when the two are known to be different files.
    pub(crate) fn may_be_same_file(&self, other: &Stat) -> bool {
        (self.kind, self.identity(), self.birth) == (other.kind, other.identity(), other.birth)
    }
}

/// Shorthands for a batch that is not yet a slice, and for the rare call that is not worth a batch.
impl dyn Files + '_ {
    pub(crate) fn stat_all<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a Path>,
        links: Links,
    ) -> Vec<FileResult<Stat>> {
        self.stat(&Vec::from_iter(paths), links)
    }

    pub(crate) fn is_ignored(&self, path: &Path) -> bool {
        self.ignored().is_some_and(|ignored| ignored.covers(path))
    }

    pub fn stat_one(&self, path: &Path, links: Links) -> FileResult<Stat> {
        only(self.stat(&[path], links))
    }

    pub fn list_one(&self, path: &Path) -> FileResult<Vec<Vec<u8>>> {
        only(self.list(&[path]))
    }

    pub fn digest_one(&self, path: &Path) -> FileResult<Digest> {
        only(self.digest(&[path]))
    }

    pub fn read_link_one(&self, path: &Path) -> FileResult<Vec<u8>> {
        only(self.read_link(&[path]))
    }
}

fn only<T>(mut answers: Vec<FileResult<T>>) -> FileResult<T> {
    answers
        .pop()
        .unwrap_or_else(|| Err(FileError::Other("the host gave no answer".into())))
}

/// Reads absence as `None`.
pub(crate) fn present<T>(answer: FileResult<T>) -> FileResult<Option<T>> {
    match answer {
        Err(FileError::Absent) => Ok(None),
        other => other.map(Some),
    }
}
