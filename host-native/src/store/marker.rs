//! What marks a folder as a store, and how a store that has lost its marks is told from a folder of the user's.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use autocache_core::base::STAGED_PREFIX;

use super::layout::{
    self, BLOBS, INDEX, JOURNAL, LOCKS, PRELOAD, RECORDS, REMOTE, STEPS, TEMPORARIES, names,
    replace_file,
};
use crate::error::{CacheError, Doing, Result};
use crate::platform;

const FORMAT_FILE: &str = "format";
const FORMAT: &str = "autocache store 1\n";
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# AutoCache keeps build results here. Backups can skip them.\n";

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
    create_folders(folder).doing("create the cache folder", folder)?;
    let mut names = names(folder).doing("list", folder)?;
    names.retain(|name| !name.starts_with(STAGED_PREFIX));
    let is_marked = is_store(folder) || format.starts_with(FORMAT.trim_end_matches("1\n"));
    if !(names.is_empty() || is_marked || is_laid_out(&names) || is_remnant(folder, &names)) {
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
        platform::give_to_folder_owner(&path);
    }
    Ok(())
}

fn create_folders(folder: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
    let missing = Vec::from_iter(folder.ancestors().take_while(is_missing));
    missing
        .into_iter()
        .rev()
        .try_for_each(layout::create_folder)
}

/// Whether `names` are a store's folders and nothing else. A cleaning tool that deletes or empties files leaves a store like
/// that, without its tag and format files.
fn is_laid_out(names: &[String]) -> bool {
    let required = [BLOBS, RECORDS, JOURNAL, LOCKS];
    let optional = [STEPS, PRELOAD, REMOTE, TEMPORARIES, FORMAT_FILE, TAG_FILE];
    let is_ours = |name: &str| {
        required.contains(&name) || optional.contains(&name) || name.starts_with(INDEX)
    };
    required
        .iter()
        .all(|ours| names.iter().any(|name| name == ours))
        && names.iter().all(|name| is_ours(name))
}

/// Whether `folder` holds only parts of a store, with only our own names in them. That is left when some parts are deleted, or
/// when all are while a step is running.
fn is_remnant(folder: &Path, parts: &[String]) -> bool {
    let has = |part| parts.iter().any(|name| name == part);
    // This is what the folder of a `BlobStore` holds, and a sweep would empty it.
    let is_blob_store = has(BLOBS)
        && parts
            .iter()
            .all(|name| name == BLOBS || name == TEMPORARIES);
    !is_blob_store && parts.iter().all(|name| is_part(&folder.join(name), name))
}

fn is_part(path: &Path, part: &str) -> bool {
    let is_hex = |name: &str, digits| {
        name.len() == digits && name.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let is_empty = || {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0)
    };
    match part {
        BLOBS | RECORDS | STEPS => holds_only(path, |shard| {
            let is_hashed = |name: &str| name.get(..64).is_some_and(|hash| is_hex(hash, 64));
            is_hex(shard, 2) && holds_only(&path.join(shard), is_hashed)
        }),
        JOURNAL => holds_only(path, |name| name == layout::LIVE || is_hex(name, 20)),
        LOCKS => holds_only(path, |name| {
            let locks = [
                layout::WRITE_LOCK,
                layout::COLLECT_LOCK,
                layout::INDEX_LOCK,
                layout::REMOTE_LOCK,
                layout::METER,
            ];
            let folders = [layout::STEP_LOCKS, layout::CLAIMS];
            locks.contains(&name)
                || folders.contains(&&*format!("{LOCKS}/{name}"))
                || name.starts_with(layout::UPLOAD_LOCK)
        }),
        PRELOAD => holds_only(path, |name| {
            name.strip_suffix(".so")
                .is_some_and(|hash| is_hex(hash, 64))
        }),
        REMOTE => holds_only(path, |name| {
            [layout::INNER, layout::TOOK_UNSIGNED].contains(&name) || is_hex(name, 16)
        }),
        TEMPORARIES => holds_only(path, |_| false),
        FORMAT_FILE | TAG_FILE => is_empty(),
        INDEX => is_empty() || has_our_schema(path),
        _ => matches!(part.strip_prefix(INDEX), Some("-wal" | "-shm")),
    }
}

fn holds_only(folder: &Path, is_ours: impl Fn(&str) -> bool) -> bool {
    names(folder).is_ok_and(|names| {
        names
            .iter()
            .all(|name| name.starts_with(STAGED_PREFIX) || is_ours(name))
    })
}

/// SQLite keeps the schema's text in the first pages.
fn has_our_schema(index: &Path) -> bool {
    let mut start = Vec::new();
    let read = |(file, _): (File, _)| file.take(128 << 10).read_to_end(&mut start);
    platform::open_regular(index).and_then(read).is_ok()
        && memchr::memmem::find(&start, b"CREATE INDEX unused_blobs").is_some()
}
