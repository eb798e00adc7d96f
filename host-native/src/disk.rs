//! Implements `core`'s `Files` trait on the real file system.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use autocache_core::base::{
    Digest, FOLDER_MARKER, FileError, FileResult, Files, Ignored, Kind, Links, Path, Stat,
};
use autocache_core::check::FileSystem;
use rayon::prelude::*;

use crate::error::{CacheError, Doing, Result, if_found};
use crate::{copy, platform};

/// Below these counts, starting threads costs more than it saves.
const THREADED_STATS: usize = 1500;
const THREADED_READS: usize = 200;
const STATS_PER_TASK: usize = 256;
/// With fewer consecutive paths in one folder than this, opening the folder costs more than it saves.
const MIN_RUN: usize = 8;
/// From this length on, a path may be too long for one system call.
const LONG_PATH: usize = 4000;

/// The file system, with paths relative to one root. Links may lead outside the root, as they can for the step.
#[derive(Debug, Clone)]
pub struct Disk {
    root: Arc<platform::Anchor>,
    root_path: PathBuf,
    folder: PathBuf,
    file_systems: Arc<FileSystems>,
    ignored: Option<Arc<Ignored>>,
    is_inner: bool,
    umask: Option<u32>,
}

/// The kind of file system on each device that was met, so that each costs one question. Threads read it without a lock.
///
/// Keep it for one step only: the next mount may take over a device's number.
#[derive(Debug, Default)]
pub struct FileSystems([OnceLock<(u64, FileSystem)>; 32]);

impl FileSystems {
    /// Sets [`Stat::is_reliable`] for the file at `path`.
    pub fn judge(&self, stat: Stat, path: impl FnOnce() -> PathBuf) -> Stat {
        let device = stat.device.unwrap_or_default();
        let mut known = self.0.iter().map_while(OnceLock::get);
        let known = known
            .find(|(known, _)| *known == device)
            .map(|&(_, kind)| kind);
        let kind = known.or_else(|| {
            let mut path = path();
            if stat.kind == Kind::Link {
                path.pop();
            }
            let kind = platform::file_system(&path, device).ok()?;
            self.0
                .iter()
                .find(|slot| slot.get_or_init(|| (device, kind)).0 == device);
            Some(kind)
        });
        Stat {
            is_reliable: kind.is_some_and(|kind| kind.vouches_for(&stat)),
            ..stat
        }
    }
}

/// Converts a native path to the form that `core` uses.
pub fn core_path(path: &std::path::Path) -> Path {
    Path::new(platform::path_to_bytes(path))
}

/// The reverse of [`core_path`].
pub fn native_path(path: &[u8]) -> PathBuf {
    platform::path_from_bytes(path)
}

/// An absolute path without the links in the part of it that exists.
#[cfg(feature = "command")]
pub(crate) fn without_links(path: &Path) -> Path {
    let real = |above: Path| {
        let real = dunce::canonicalize(native_path(above.as_bytes())).ok()?;
        Some(core_path(&real).join(path.strip(&above)?))
    };
    let mut ancestors = [path.clone()].into_iter().chain(path.ancestors());
    ancestors.find_map(real).unwrap_or_else(|| path.clone())
}

impl Disk {
    /// The same disk, for a step that makes its files under `umask`.
    pub fn under_umask(self, umask: u32) -> Self {
        Self {
            umask: Some(umask),
            ..self
        }
    }

    /// Paths that start with `FOLDER_MARKER` are relative to `folder`, the step's current folder.
    pub fn new(root: PathBuf, folder: PathBuf) -> Result<Self> {
        if folder.as_os_str().is_empty() {
            let why = "cannot find the current folder; it may have been deleted";
            return Err(CacheError::Invalid(why.into()));
        }
        Ok(Self {
            root: platform::Anchor::open(&root).doing("open", &root)?.into(),
            root_path: root,
            folder,
            file_systems: Arc::default(),
            ignored: None,
            is_inner: false,
            umask: None,
        })
    }

    #[cfg(feature = "command")]
    pub(crate) fn ignoring(self, ignored: Option<Ignored>) -> Self {
        Self {
            ignored: ignored.map(Arc::new),
            ..self
        }
    }

    /// For a step inside a traced one.
    #[cfg(feature = "command")]
    pub(crate) fn inside_step(self, is_inner: bool) -> Self {
        Self { is_inner, ..self }
    }

    /// While a step inside a traced one is looked up, it asks for each path by its whole name and trusts no folder's fence, so
    /// that the outer tracer sees all that a record depends on.
    fn is_in_plain_sight(&self) -> bool {
        self.is_inner && !platform::is_unseen()
    }

    /// Calls `call` with a native name for `path`.
    fn at<T>(
        &self,
        path: &Path,
        call: impl Fn(&std::path::Path) -> io::Result<T>,
    ) -> io::Result<T> {
        match self.is_in_plain_sight() {
            true => call(&self.resolve(path)),
            false => platform::by_short_name(&self.resolve(path), &call),
        }
    }

    /// Opens a folder once for consecutive paths in it, so that each `stat` resolves only a name and threads do not contend for
    /// the root.
    fn stat_into(&self, paths: &[&Path], links: Links, stats: &mut [FileResult<Stat>]) {
        let mut stats = stats.iter_mut();
        for run in paths.chunk_by(|one, other| folder_of(one) == folder_of(other)) {
            let folder = folder_of(run[0]);
            let anchor = (run.len() >= MIN_RUN && !folder.is_empty() && !self.is_in_plain_sight())
                .then(|| self.root.open_under(&self.relative(folder)).ok())
                .flatten();
            for (named, stat) in run.iter().zip(&mut stats) {
                let path = named.as_bytes();
                let found = match &anchor {
                    Some(anchor) if path.len() > folder.len() => {
                        anchor.stat(&path[folder.len()..], links)
                    }
                    _ if path.len() >= LONG_PATH => self.at(named, |path| {
                        self.root.stat(&platform::path_to_bytes(path), links)
                    }),
                    _ => self.root.stat(&self.relative(path), links),
                };
                let judge = |found| self.file_systems.judge(found, || self.resolve(named));
                *stat = found.map(judge).map_err(file_error);
                if let Ok(stat) = stat {
                    stat.is_reliable &= !(self.is_in_plain_sight() && stat.kind == Kind::Folder);
                }
            }
        }
    }

    /// Converts `path` to what a system call needs when it starts from the open root.
    fn relative<'a>(&self, path: &'a [u8]) -> Cow<'a, [u8]> {
        match path {
            [] if !self.is_in_plain_sight() => Cow::Borrowed(b"."),
            _ if !path.starts_with(FOLDER_MARKER) && !self.is_in_plain_sight() => path.into(),
            _ => platform::path_to_bytes(&self.resolve(&Path::new(path))).into(),
        }
    }

    /// The absolute native path of `path`.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let (start, rest) = match path.as_bytes().strip_prefix(FOLDER_MARKER) {
            Some(rest) => (&self.folder, rest.strip_prefix(b"/").unwrap_or(rest)),
            None => (&self.root_path, path.as_bytes()),
        };
        if rest.is_empty() {
            start.clone()
        } else {
            start.join(native_path(rest))
        }
    }
}

/// The part of `path` up to and including its last slash.
fn folder_of(path: &Path) -> &[u8] {
    &path.as_bytes()[..memchr::memrchr(b'/', path.as_bytes()).map_or(0, |slash| slash + 1)]
}

fn file_error(error: io::Error) -> FileError {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FileError::Absent,
        _ => FileError::Other(error.to_string()),
    }
}

fn each<T: Send>(
    paths: &[&Path],
    threaded_from: usize,
    call: impl Fn(&Path) -> io::Result<T> + Sync,
) -> Vec<FileResult<T>> {
    let answer = |path: &&Path| call(path).map_err(file_error);
    if paths.len() >= threaded_from && copy::has_threads() {
        paths.par_iter().map(answer).collect()
    } else {
        paths.iter().map(answer).collect()
    }
}

impl Files for Disk {
    fn umask(&self) -> Option<u32> {
        self.umask
    }

    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        let mut stats = vec![Err(FileError::Absent); paths.len()];
        if paths.len() >= THREADED_STATS && copy::has_threads() {
            let tasks = paths
                .par_chunks(STATS_PER_TASK)
                .zip(stats.par_chunks_mut(STATS_PER_TASK));
            tasks.for_each(|(paths, stats)| self.stat_into(paths, links, stats));
        } else {
            self.stat_into(paths, links, &mut stats);
        }
        stats
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        each(paths, THREADED_READS, |path| {
            self.at(path, |path| std::fs::read_dir(path))?
                .map(|entry| Ok(entry?.file_name().into_encoded_bytes()))
                .collect()
        })
    }

    fn list_kinds(&self, folder: &Path) -> FileResult<Vec<(Vec<u8>, Kind)>> {
        let named = |entry: io::Result<std::fs::DirEntry>| {
            let entry = entry?;
            let kind = if_found(entry.file_type())?.map(|kind| match kind {
                _ if kind.is_file() => Kind::File,
                _ if kind.is_dir() => Kind::Folder,
                _ if kind.is_symlink() => Kind::Link,
                _ => Kind::Special,
            });
            Ok(kind.map(|kind| (entry.file_name().into_encoded_bytes(), kind)))
        };
        let entries = self.at(folder, |path| std::fs::read_dir(path));
        let all =
            entries.and_then(|all| all.map(named).filter_map(io::Result::transpose).collect());
        all.map_err(file_error)
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        each(paths, THREADED_READS, |path| self.at(path, copy::hash_file))
    }

    #[cfg(all(target_os = "linux", feature = "command"))]
    fn answer(&self, condition: &autocache_core::base::Condition) -> Option<Digest> {
        platform::machine::answer(condition).ok()
    }

    #[cfg(all(target_os = "linux", feature = "command"))]
    fn utc_offset(&self) -> i32 {
        platform::machine::utc_offset()
    }

    #[cfg(unix)]
    fn owner(&self, path: &Path) -> Option<(u32, u32)> {
        use std::os::unix::fs::MetadataExt;
        let found = self.at(path, std::path::Path::symlink_metadata).ok()?;
        Some((found.uid(), found.gid()))
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        each(paths, THREADED_STATS, |path| {
            self.at(path, std::path::Path::read_link)
                .map(|target| platform::path_to_bytes(&target))
        })
    }

    fn ignored(&self) -> Option<&Ignored> {
        self.ignored.as_deref()
    }

    #[cfg(target_os = "linux")]
    fn permits(&self, path: &Path, access: autocache_core::base::Access) -> bool {
        self.at(path, |path| Ok(platform::permits(path, access)))
            .unwrap_or(false)
    }
}
