//! Converts cap-std's metadata to the core's [`Stat`].

use std::io;
use std::path::Path;

use autocache_core::base::{Kind, Stat};
use cap_fs_ext::MetadataExt;
use cap_std::fs::{Dir, File, FileType, Metadata};

pub(super) fn kind(kind: FileType) -> Kind {
    if kind.is_file() {
        Kind::File
    } else if kind.is_dir() {
        Kind::Folder
    } else if kind.is_symlink() {
        Kind::Link
    } else {
        Kind::Special
    }
}

/// What is at `name`. A link is not followed.
pub(super) fn at(folder: &Dir, name: &Path) -> io::Result<Stat> {
    let stat = of(&folder.symlink_metadata(name)?);
    let file = (cfg!(windows) && stat.kind == Kind::File).then(|| folder.open(name).ok());
    file.flatten().map_or(Ok(stat), |file| of_open(&file))
}

/// On Windows only an open file tells its ctime.
pub(super) fn of_open(file: &File) -> io::Result<Stat> {
    Ok(Stat {
        #[cfg(windows)]
        ctime: autocache::internal::change_time(file),
        ..of(&file.metadata()?)
    })
}

pub(super) fn of(found: &Metadata) -> Stat {
    let (mode, mtime, ctime) = mode_and_times(found);
    Stat {
        kind: kind(found.file_type()),
        mode,
        size: found.len(),
        mtime,
        ctime,
        birth: found.created().ok().and_then(|time| {
            let since = time.into_std().duration_since(std::time::UNIX_EPOCH).ok()?;
            since.as_nanos().try_into().ok()
        }),
        inode: Some(found.ino()),
        device: Some(found.dev()),
        is_reliable: true,
    }
}

#[cfg(unix)]
fn mode_and_times(found: &Metadata) -> (u32, i64, Option<i64>) {
    use cap_std::fs::MetadataExt as Unix;
    let time = |seconds: i64, nanoseconds| {
        seconds
            .saturating_mul(1_000_000_000)
            .saturating_add(nanoseconds)
    };
    let mtime = time(Unix::mtime(found), Unix::mtime_nsec(found));
    let ctime = time(Unix::ctime(found), Unix::ctime_nsec(found));
    (Unix::mode(found) & 0o7777, mtime, Some(ctime))
}

#[cfg(windows)]
fn mode_and_times(found: &Metadata) -> (u32, i64, Option<i64>) {
    let mode = if found.permissions().readonly() {
        0o444
    } else {
        0o644
    };
    let since = found
        .modified()
        .ok()
        .and_then(|time| time.into_std().duration_since(std::time::UNIX_EPOCH).ok());
    (mode, since.map_or(0, |since| since.as_nanos() as i64), None)
}
