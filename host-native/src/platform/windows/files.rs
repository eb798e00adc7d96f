//! Paths, modes and links.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use autocache_core::base::{Kind, Links, Stat};
use autocache_core::check::FileSystem;
use cap_fs_ext::MetadataExt;
use cap_std::fs::Dir;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_WRITE_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandleEx,
    GetVolumeInformationByHandleW,
};

use crate::clock::nanos;

/// `C:\src\app` becomes `/C:/src/app`, so that `core` sees it as absolute.
pub(crate) fn path_to_bytes(path: &Path) -> Vec<u8> {
    let text = path.to_string_lossy().replace('\\', "/");
    // A long path starts with `\\?\C:` or `\\?\UNC`. The standard library puts that prefix back where it is needed.
    match (text.strip_prefix("//?"), text.strip_prefix("//")) {
        (Some(long), _) => long.into(),
        (_, Some(share)) => format!("/UNC/{share}"),
        _ if path.is_absolute() => format!("/{text}"),
        _ => text,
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
    Ok(path_from_bytes(&path_to_bytes(
        &Path::new(".").canonicalize()?,
    )))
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

/// When the file's bytes or metadata last changed, in nanoseconds since 1970. Setting its mtime moves this too. FAT keeps none.
#[allow(unsafe_code)]
pub fn change_time(file: &impl AsRawHandle) -> Option<i64> {
    /// Windows counts in 100 ns from 1601.
    const UNIX_EPOCH: i64 = 116_444_736_000_000_000;
    let mut info = FILE_BASIC_INFO::default();
    let (address, size) = ((&raw mut info).cast(), size_of_val(&info) as u32);
    // SAFETY: the handle is open, and the buffer has the type and the size that this class of information needs.
    let succeeded =
        unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, address, size) }
            != 0;
    (succeeded && info.ChangeTime > 0).then(|| (info.ChangeTime - UNIX_EPOCH).saturating_mul(100))
}

/// The kind of file system that holds `path`.
#[allow(unsafe_code)]
pub(crate) fn file_system(path: &Path, _device: u64) -> io::Result<FileSystem> {
    let (file, mut name) = (inquire(path, Links::Follow)?, [0; 32]);
    let (handle, none, room) = (
        file.as_raw_handle(),
        std::ptr::null_mut(),
        name.len() as u32,
    );
    // SAFETY: the handle is open, and the only buffer has the length that is passed.
    if unsafe {
        GetVolumeInformationByHandleW(
            handle,
            none,
            0,
            none.cast(),
            none.cast(),
            none.cast(),
            name.as_mut_ptr(),
            room,
        )
    } == 0
    {
        return Err(io::Error::last_os_error());
    }
    // A mapped drive resolves to its share, which reports the server's file system.
    let is_remote = path_to_bytes(&path.canonicalize()?).starts_with(b"/UNC/");
    let name = String::from_utf16_lossy(&name);
    Ok(FileSystem::of_windows(
        name.trim_end_matches('\0'),
        is_remote,
    ))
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
            ctime: change_time(&file),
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

/// Blobs are read-only, and only NTFS under Windows 10 or later removes such a file as it is.
pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    std::fs::remove_file(path).or_else(|error| {
        let found = path.symlink_metadata().ok();
        let found = found
            .filter(|found| found.is_file() && found.permissions().readonly())
            .ok_or(error)?;
        std::fs::set_permissions(path, permissions(|| Ok(found), 0o644)?)?;
        std::fs::remove_file(path)
    })
}

pub(crate) fn remove_in(_folder: &Dir, folder_path: &Path, name: &str) -> io::Result<()> {
    remove_file(&folder_path.join(name))
}

/// Removes a folder with all that is in it. See [`remove_file`].
pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    std::fs::remove_dir_all(path).or_else(|_| {
        for entry in path.read_dir()? {
            let entry = entry?;
            match entry.file_type()?.is_dir() {
                true => remove_folder(&entry.path())?,
                false => remove_file(&entry.path())?,
            }
        }
        std::fs::remove_dir(path)
    })
}
