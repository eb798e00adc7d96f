//! The store's folder: what marks it as ours, and how files get into it.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use autocache_core::base::STAGED_PREFIX;

use crate::error::{CacheError, Doing, Result, if_found};
use crate::platform;

const FORMAT_FILE: &str = "format";
const FORMAT: &str = "autocache store 1\n";
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# AutoCache keeps build results here. Backups can skip them.\n";

pub(crate) const BLOBS: &str = "blobs";
pub(super) const RECORDS: &str = "records";
pub(super) const STEPS: &str = "steps";
pub(super) const JOURNAL: &str = "journal";
pub(super) const LOCKS: &str = "locks";
pub(crate) const STEP_LOCKS: &str = "locks/steps";
pub(super) const CLAIMS: &str = "locks/claims";
pub(crate) const REMOTE: &str = "remote";
pub(super) const TEMPORARIES: &str = "tmp";

/// The most that a key's file or a hint may take. A record of two million inputs takes about 200 MB.
pub(crate) const MAX_DOCUMENT: u64 = 1 << 30;

/// Makes sure that `folder` is a store that this release can use, and returns its real path.
pub(super) fn adopt(folder: &Path) -> Result<PathBuf> {
    let format = fs::read(folder.join(FORMAT_FILE)).unwrap_or_default();
    if format != FORMAT.as_bytes() {
        mark(folder, &String::from_utf8_lossy(&format))?;
    }
    dunce::canonicalize(folder).doing("open", folder)
}

pub(crate) fn is_store(folder: &Path) -> bool {
    fs::read(folder.join(TAG_FILE)).is_ok_and(|tag| tag == TAG.as_bytes())
}

/// Marks `folder` as a store. The tag is written first, so when many processes do this at once, each finds the folder empty or
/// tagged.
fn mark(folder: &Path, format: &str) -> Result<()> {
    fs::create_dir_all(folder).doing("create the cache folder", folder)?;
    let mut names = names(folder).doing("list", folder)?;
    names.retain(|name| !name.starts_with(STAGED_PREFIX));
    let is_marked = is_store(folder) || format.starts_with(FORMAT.trim_end_matches("1\n"));
    if !(names.is_empty() || is_marked || is_laid_out(&names)) {
        return Err(CacheError::NotAStore(folder.into()));
    }
    let version = format.split_whitespace().last();
    if version.and_then(|version| version.parse::<u64>().ok()) > Some(1) {
        return Err(CacheError::NewerFormat(folder.into()));
    }
    let private = platform::permissions(|| folder.metadata(), 0o700);
    private
        .and_then(|private| fs::set_permissions(folder, private))
        .doing("set the mode of", folder)?;
    for (name, text) in [(TAG_FILE, TAG), (FORMAT_FILE, FORMAT)] {
        let path = folder.join(name);
        replace_file(&path, text.as_bytes()).doing("write", &path)?;
    }
    Ok(())
}

/// Whether `names` are a store's folders and nothing else. A cleaning tool that deletes or empties files leaves a store like
/// that, without its tag and format files.
fn is_laid_out(names: &[String]) -> bool {
    let required = [BLOBS, RECORDS, JOURNAL, LOCKS];
    let optional = [STEPS, REMOTE, TEMPORARIES, FORMAT_FILE, TAG_FILE];
    let is_ours = |name: &str| {
        required.contains(&name) || optional.contains(&name) || name.starts_with("index.db")
    };
    required
        .iter()
        .all(|ours| names.iter().any(|name| name == ours))
        && names.iter().all(|name| is_ours(name))
}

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
    let removed = fs::remove_file(path).or_else(|error| {
        if path.is_dir() {
            fs::remove_dir_all(path)
        } else {
            Err(error)
        }
    });
    if_found(removed).map(drop).doing("remove", path)
}

/// Calls `create`, and once more after making the folders between `store` and `path` if they were missing.
///
/// It never makes the store's own folder: one that the user has just deleted would come back without its tag.
pub(crate) fn with_parents<T>(
    store: &Path,
    path: &Path,
    mut create: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    if let Some(created) = if_found(create())? {
        return Ok(created);
    }
    let parents: Vec<&Path> = path
        .ancestors()
        .skip(1)
        .take_while(|parent| *parent != store)
        .collect();
    for parent in parents.into_iter().rev() {
        fs::create_dir(parent)
            .or_else(|error| if parent.is_dir() { Ok(()) } else { Err(error) })?;
    }
    create()
}

/// The prefix of the temporary names that the process `pid` makes.
fn staged_by(pid: u32) -> String {
    format!("{STAGED_PREFIX}{pid:x}-")
}

pub(super) fn unique_name() -> String {
    // The name includes the process id, because the random seed is only the time and a thread id, which two processes can share.
    staged_by(std::process::id()) + &format!("{:016x}", fastrand::u64(..))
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
        Self::at(store.join(TEMPORARIES).join(unique_name()))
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
    let temporary = Temporary::at(path.with_file_name(unique_name()));
    fs::write(temporary.path(), bytes)?;
    temporary.rename(path.parent().unwrap_or(path), path)
}

/// Removes what the process `pid` left staged in `folder`. A file that cannot be removed is harmless: scans skip it.
pub(super) fn remove_staged(folder: &Path, pid: u32) {
    for name in names(folder).unwrap_or_default() {
        if name.starts_with(&staged_by(pid)) {
            let _ = fs::remove_file(folder.join(name));
        }
    }
}

/// Replaces `path` in one step, so that a reader sees the old bytes or the new.
pub(crate) fn write(store: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let (temporary, mut file) = Temporary::create(store)?;
        file.write_all(bytes)?;
        drop(file);
        temporary.rename(store, path)
    };
    write().doing("write", path)
}
