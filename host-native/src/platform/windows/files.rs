//! Paths, modes and links.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use autocache_core::base::{Kind, Links, Stat};
use cap_fs_ext::MetadataExt;
use cap_std::fs::Dir;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_WRITE_ATTRIBUTES,
};

use crate::clock::nanos;

/// `C:\src\app` becomes `/C:/src/app`, so that `core` sees it as absolute.
pub(crate) fn path_to_bytes(path: &Path) -> Vec<u8> {
    let text = path.to_string_lossy().replace('\\', "/");
    match text.strip_prefix("//") {
        Some(share) => format!("/UNC/{share}"),
        None if path.is_absolute() => format!("/{text}"),
        None => text,
    }
    .into_bytes()
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    let text = String::from_utf8_lossy(bytes);
    let native = match (text.strip_prefix("/UNC/"), bytes) {
        (Some(share), _) => format!("//{share}"),
        (_, [b'/', _, b':']) => format!("{}/", &text[1..]),
        (_, [b'/', _, b':', ..]) => text[1..].into(),
        _ => text.into_owned(),
    };
    native.replace('/', "\\").into()
}

/// The current folder, with no link in it.
pub(crate) fn current_folder() -> io::Result<PathBuf> {
    dunce::canonicalize(".")
}

#[derive(Debug)]
pub(crate) struct Anchor(PathBuf);

/// Opens a file or a folder only to read its metadata.
fn inquire(path: &Path, links: Links) -> io::Result<File> {
    let keep = if links == Links::Keep {
        FILE_FLAG_OPEN_REPARSE_POINT
    } else {
        0
    };
    let opened = OpenOptions::new()
        .access_mode(0)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | keep)
        .open(path);
    // A glob pattern is an invalid file name here. Report it as missing, as Unix would.
    opened.map_err(|error| {
        if error.kind() == io::ErrorKind::InvalidFilename {
            io::ErrorKind::NotFound.into()
        } else {
            error
        }
    })
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    cap_std::fs::Metadata::from_file(file).map(|metadata| (metadata.dev(), metadata.ino()))
}

impl Anchor {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        path.metadata().map(|_| Self(path.into()))
    }

    pub(crate) fn open_under(&self, path: &[u8]) -> io::Result<Self> {
        Ok(Self(self.0.join(path_from_bytes(path))))
    }

    pub(crate) fn stat(&self, path: &[u8], links: Links) -> io::Result<Stat> {
        let file = inquire(&self.0.join(path_from_bytes(path)), links)?;
        let (metadata, (device, inode)) = (file.metadata()?, identity(&file)?);
        Ok(Stat {
            kind: match metadata.file_type() {
                kind if kind.is_symlink() => Kind::Link,
                kind if kind.is_dir() => Kind::Folder,
                _ => Kind::File,
            },
            mode: mode(&metadata),
            size: metadata.len(),
            mtime: nanos(metadata.modified()?),
            ctime: None,
            birth: metadata.created().ok().map(nanos),
            inode: Some(inode),
            device: Some(device),
            is_reliable: true,
        })
    }
}

pub(in crate::platform) fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// The modes that a Unix system with the usual mask would show.
pub(crate) fn mode(metadata: &Metadata) -> u32 {
    match (metadata.is_dir(), metadata.permissions().readonly()) {
        (true, _) => 0o755,
        (false, true) => 0o444,
        (false, false) => 0o644,
    }
}

/// `current`, read-only if `mode` has no write bit.
pub(crate) fn permissions(
    current: impl FnOnce() -> io::Result<Metadata>,
    mode: u32,
) -> io::Result<Permissions> {
    let mut permissions = current()?.permissions();
    permissions.set_readonly(mode & 0o222 == 0);
    Ok(permissions)
}

/// Whether two paths lead to one file.
pub(crate) fn same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| identity(&inquire(path, Links::Follow).ok()?).ok();
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// How many hard links an open file has.
pub(crate) fn link_count(file: &File) -> io::Result<u64> {
    Ok(cap_std::fs::Metadata::from_file(file)?.nlink())
}

/// Windows has separate links for files and folders, and a record does not say which it needs. So the restore fails, and the step
/// runs.
pub(crate) fn symlink(_target: &Path, _folder: &Dir, _name: &str) -> io::Result<()> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "symbolic links are not restored on Windows",
    ))
}

pub(crate) fn exchange(_one: (&Dir, &Path), _other: (&Dir, &Path)) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Children inherit no handle here, so closing is enough.
pub(crate) fn close_program(_file: File, _reopen: impl FnOnce() -> io::Result<File>) {}

/// Sets the modification time of a read-only file.
pub(crate) fn touch(_file: &File, path: &Path, time: SystemTime) -> io::Result<()> {
    OpenOptions::new()
        .access_mode(FILE_WRITE_ATTRIBUTES)
        .open(path)?
        .set_modified(time)
}

/// The room that a file takes, in clusters of the usual size.
pub(crate) fn disk_usage(metadata: &Metadata) -> u64 {
    metadata.len().next_multiple_of(4096)
}

/// The metadata of a listing does not count links here.
pub(crate) fn names_of(_metadata: &Metadata) -> u64 {
    1
}

/// A new file inherits its folder's access rules here.
pub(crate) fn give_to_folder_owner(_path: &Path) {}

pub(crate) fn is_ours(_path: &Path) -> bool {
    true
}

pub(crate) fn shuts_us_out(_path: &Path) -> bool {
    false
}

pub(crate) fn has_ended(_pid: u32) -> bool {
    false
}
