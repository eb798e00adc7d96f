//! Guest paths: bytes with `/` between their parts and none at either end.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path};

pub(crate) type GuestPath = Vec<u8>;

pub(crate) fn join(folder: &[u8], name: &[u8]) -> GuestPath {
    if folder.is_empty() {
        name.to_vec()
    } else {
        [folder, b"/", name].concat()
    }
}

/// Splits a path into its folder and its name. Returns `None` for the guest's `/`.
pub(crate) fn split(path: &[u8]) -> Option<(&[u8], &[u8])> {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(at) => Some((&path[..at], &path[at + 1..])),
        None if path.is_empty() => None,
        None => Some((b"", path)),
    }
}

/// `path` relative to `folder`, if it is `folder` or is under it.
pub(crate) fn within<'p>(folder: &[u8], path: &'p [u8]) -> Option<&'p [u8]> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() {
        return Some(rest);
    }
    rest.strip_prefix(b"/")
}

/// Turns `named` into a guest path, starting at the guest's `/`. A `..` at `/` stays there.
pub(super) fn seen_from_top(named: &Path) -> GuestPath {
    let mut parts = Vec::new();
    for part in named.components() {
        match part {
            Component::Normal(name) => parts.push(from_real(name)),
            Component::ParentDir => drop(parts.pop()),
            Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
        }
    }
    parts.join(&b'/')
}

pub(crate) fn from_real(name: &OsStr) -> Vec<u8> {
    let swap = |&byte| {
        if byte == std::path::MAIN_SEPARATOR as u8 {
            b'/'
        } else {
            byte
        }
    };
    name.as_encoded_bytes().iter().map(swap).collect()
}

#[cfg(unix)]
pub(crate) fn to_real(path: &[u8]) -> io::Result<&Path> {
    Ok(Path::new(
        <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path),
    ))
}

#[cfg(not(unix))]
pub(crate) fn to_real(path: &[u8]) -> io::Result<&Path> {
    match std::str::from_utf8(path) {
        // These would split one of the guest's names in two, or name a drive or a stream.
        Ok(text) if !text.contains(['\\', ':']) => Ok(Path::new(text)),
        _ => Err(io::ErrorKind::InvalidFilename.into()),
    }
}
