//! The store's folder: its parts, and how files get into them.

use std::fmt::Display;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use autocache_core::base::STAGED_PREFIX;

use super::foreign;
use crate::error::{Doing, Result, if_found};
use crate::platform;

pub(crate) const BLOBS: &str = "blobs";
pub(super) const RECORDS: &str = "records";
pub(super) const STEPS: &str = "steps";
pub(super) const INDEX: &str = "index.db";
pub(super) const JOURNAL: &str = "journal";
pub(super) const LOCKS: &str = "locks";
/// In `journal`.
pub(super) const LIVE: &str = "live";
/// In `locks`.
pub(super) const WRITE_LOCK: &str = "write";
pub(super) const COLLECT_LOCK: &str = "collect";
pub(super) const INDEX_LOCK: &str = "index";
pub(super) const METER: &str = "meter";
pub(crate) const REMOTE_LOCK: &str = "remote";
/// A remote's id follows it.
pub(crate) const UPLOAD_LOCK: &str = "upload-";
pub(super) const STEP_LOCKS: &str = "locks/steps";
pub(super) const CLAIMS: &str = "locks/claims";
pub(super) const PRELOAD: &str = "preload";
pub(crate) const REMOTE: &str = "remote";
/// In `remote`.
pub(crate) const INNER: &str = "inner";
/// In `remote`, in a store of release 0.2 or earlier.
pub(super) const TOOK_UNSIGNED: &str = "took-unsigned";
/// In the folder of each remote.
pub(crate) const OUTBOX: &str = "outbox";
/// On a network file system, the stores of the other machines.
pub(super) const MACHINES: &str = "machines";
pub(super) const TEMPORARIES: &str = "tmp";

/// The most that a key's file or a hint may take. A record of two million inputs takes about 200 MB.
pub(crate) const MAX_DOCUMENT: u64 = 1 << 30;

/// `area/ab/ab…`, for a name that starts with a hash in hex.
pub(super) fn sharded(store: &Path, area: &str, name: impl Display) -> PathBuf {
    let name = name.to_string();
    [store, area.as_ref(), name[..2].as_ref(), name.as_ref()]
        .into_iter()
        .collect()
}

pub(super) fn shard(store: &Path, area: &str, shard: u8) -> PathBuf {
    store.join(area).join(format!("{shard:02x}"))
}

/// The files in one shard.
pub(crate) struct Shard<T> {
    pub named: Vec<T>,
    /// The files whose names are not hashes that belong in this shard.
    pub strays: Vec<PathBuf>,
}

pub(crate) fn read_shard<T: FromStr>(store: &Path, area: &str, shard: u8) -> Result<Shard<T>> {
    let folder = self::shard(store, area, shard);
    let prefix = format!("{shard:02x}");
    let (mut named, mut strays) = (Vec::new(), Vec::new());
    for name in names(&folder).doing("list", &folder)? {
        match name.parse() {
            Ok(hash) if name.starts_with(&prefix) => named.push(hash),
            _ => strays.push(folder.join(name)),
        }
    }
    Ok(Shard { named, strays })
}

/// The names in `folder`, which may be missing.
pub(crate) fn names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = if_found(fs::read_dir(folder))?.into_iter().flatten();
    entries
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

pub(super) fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.symlink_metadata().and_then(|file| file.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

/// Removes whatever is at `path`, if anything is.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = platform::remove_file(path).or_else(|error| {
        if path.is_dir() {
            platform::remove_folder(path)
        } else {
            Err(error)
        }
    });
    if_found(removed).map(drop).doing("remove", path)
}

/// Removes what it can of `paths`, and returns the bytes freed. What stays is met again by the next sweep.
pub(super) fn discard(paths: impl IntoIterator<Item = PathBuf>) -> u64 {
    let discard = |path: PathBuf| {
        let size = path.symlink_metadata().ok()?.len();
        remove(&path).ok().map(|()| size)
    };
    paths.into_iter().filter_map(discard).sum()
}

/// What is in `folder`, as far as it can be listed.
pub(super) fn children(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map_while(io::Result::ok)
}

/// The room that `found` takes on the disk, with all that is in it.
pub(super) fn disk_usage(found: &fs::DirEntry) -> u64 {
    found.metadata().map_or(0, |metadata| {
        let inside = metadata
            .is_dir()
            .then(|| children(&found.path()))
            .into_iter()
            .flatten();
        platform::disk_usage(&metadata) + inside.map(|child| disk_usage(&child)).sum::<u64>()
    })
}

/// Removes the empty folders in `folder`, each of which takes a block or more.
pub(super) fn remove_empty_folders(folder: &Path) {
    for child in children(folder) {
        // It fails for anything else.
        let _ = fs::remove_dir(child.path());
    }
}

pub(super) fn create_folder(path: &Path) -> io::Result<()> {
    match fs::create_dir(path) {
        Ok(()) => platform::give_to_folder_owner(path),
        Err(_) if path.is_dir() => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Calls `create`, and again after clearing its way: it makes the folders from `store` down to `path` if they are missing, and
/// sets aside what another user left.
pub(crate) fn with_parents<T>(
    store: &Path,
    path: &Path,
    mut create: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    /// A collector or the user may remove a folder again before it is used.
    const TRIES: usize = 4;
    let mut result = create();
    for _ in 0..TRIES {
        let cleared = match result.as_ref().map_err(io::Error::kind) {
            Err(io::ErrorKind::NotFound) => create_parents(store, path),
            Err(io::ErrorKind::PermissionDenied) if foreign::set_aside(store) => Ok(()),
            _ => break,
        };
        result = cleared.and_then(|()| create());
    }
    result
}

fn create_parents(store: &Path, path: &Path) -> io::Result<()> {
    if path
        .parent()
        .is_some_and(|folder| folder != store && create_folder(folder).is_ok())
    {
        return Ok(());
    }
    // The next process that opens the store marks it again.
    if fs::create_dir(store).is_ok() {
        fs::set_permissions(store, platform::permissions(|| store.metadata(), 0o700)?)?;
        platform::give_to_folder_owner(store);
    }
    let parents = Vec::from_iter(
        path.ancestors()
            .skip(1)
            .take_while(|parent| *parent != store),
    );
    parents.into_iter().rev().try_for_each(create_folder)
}

/// Opens a file that processes share and change in place, and creates it if it is missing.
pub(super) fn open_shared(store: &Path, path: &Path, options: &OpenOptions) -> io::Result<File> {
    with_parents(store, path, || {
        if let Some(file) = if_found(options.open(path))? {
            return Ok(file);
        }
        let file = options.clone().create(true).open(path)?;
        platform::give_to_folder_owner(path);
        Ok(file)
    })
}

/// The prefix of the temporary names that the process `pid` makes.
fn staged_by(pid: u32) -> String {
    format!("{STAGED_PREFIX}{pid:x}-")
}

pub(super) fn unique_name() -> String {
    // The name includes the process id, because the random seed is only the time and a thread id, which two processes can share.
    staged_by(std::process::id()) + &format!("{:016x}", fastrand::u64(..))
}

/// Ends the names in `tmp/`, to say where their process ids have a meaning.
static NAMESPACE: LazyLock<Option<String>> =
    LazyLock::new(|| platform::process_namespace().map(|id| format!("-{id:x}")));

/// Whether the process that made the temporary file `name` is known to have ended.
pub(super) fn is_abandoned(name: &str) -> bool {
    let owner = || {
        let name = name
            .strip_prefix(STAGED_PREFIX)?
            .strip_suffix(NAMESPACE.as_deref()?)?;
        u32::from_str_radix(name.split_once('-')?.0, 16).ok()
    };
    owner().is_some_and(platform::has_ended)
}

/// A path that is removed on drop, unless it was renamed.
#[derive(Debug)]
pub(super) struct Temporary {
    path: PathBuf,
    renamed: bool,
}

impl Temporary {
    fn at(path: PathBuf) -> Self {
        Self {
            path,
            renamed: false,
        }
    }

    /// A fresh name. Nothing is there yet.
    pub(super) fn reserve(store: &Path) -> Self {
        let name = unique_name() + NAMESPACE.as_deref().unwrap_or_default();
        Self::at(store.join(TEMPORARIES).join(name))
    }

    pub(super) fn create(store: &Path) -> io::Result<(Self, File)> {
        let temporary = Self::reserve(store);
        let file = with_parents(store, &temporary.path, || File::create_new(&temporary.path))?;
        Ok((temporary, file))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn rename(mut self, store: &Path, to: &Path) -> io::Result<()> {
        with_parents(store, to, || fs::rename(&self.path, to))?;
        self.renamed = true;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.renamed {
            // What is left is swept later.
            let _ = remove(&self.path);
        }
    }
}

/// Reads a file that is only ever replaced whole, so its size cannot change during the read.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (file, metadata) = platform::open_regular(path)?;
    if metadata.len() > MAX_DOCUMENT {
        return Err(io::Error::other("it is larger than the limit of 1 GiB"));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize)?;
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces `path` atomically through a temporary file next to it, so it works outside a store. It never creates a folder.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut temporary = Temporary::at(path.with_file_name(unique_name()));
    fs::write(temporary.path(), bytes)?;
    fs::rename(temporary.path(), path)?;
    temporary.renamed = true;
    Ok(())
}

/// Removes what the process `pid` left staged in `folder`. A file that cannot be removed is harmless: scans skip it.
pub(super) fn remove_staged(folder: &Path, pid: u32) {
    for name in names(folder).unwrap_or_default() {
        if name.starts_with(&staged_by(pid)) {
            let _ = platform::remove_file(&folder.join(name));
        }
    }
}

/// Replaces `path` in one step, so that a reader sees the old bytes or the new.
pub(crate) fn write(store: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let (temporary, mut file) = Temporary::create(store)?;
        file.write_all(bytes)?;
        drop(file);
        platform::give_to_folder_owner(temporary.path());
        temporary.rename(store, path)
    };
    write().doing("write", path)
}
