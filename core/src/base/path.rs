//! Paths as `core` sees them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Replaces the root inside an argument. No real path or argument holds a NUL.
pub const ROOT_MARKER: &[u8] = b"\0root";
/// Replaces a current folder that lies outside the root, in an argument or at the start of a path.
pub const FOLDER_MARKER: &[u8] = b"\0folder";
/// These replace cargo's target folder, cargo's home and the Rust toolchain, in an argument or at the start of a path.
pub(crate) const RUST_MARKERS: [&str; 3] = ["\0target", "\0cargo home", "\0toolchain"];
/// Starts the name of a temporary file that a restore is about to rename. Scans skip such names.
pub const STAGED_PREFIX: &str = ".autocache-staged-";

/// Bytes with `/` between their parts.
///
/// A path that starts with `/` is absolute, and one that starts with [`FOLDER_MARKER`] is under
/// the current folder. Any other is relative to the root, which is itself the empty path.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Path(#[serde(with = "serde_bytes")] Vec<u8>);

impl Path {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it is in one of the folders that the system's packages fill.
    pub fn is_of_system(&self) -> bool {
        let top = self.parts().next().filter(|_| self.is_absolute());
        matches!(top, Some(b"usr" | b"etc" | b"bin" | b"lib" | b"lib64"))
    }

    pub fn is_absolute(&self) -> bool {
        self.0.starts_with(b"/")
    }

    /// Appends a relative path, which may be empty.
    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        let rest = rest.as_ref();
        let joined = self.is_empty() || rest.is_empty() || self.0.ends_with(b"/");
        let separator: &[u8] = if joined { b"" } else { b"/" };
        Self([&self.0, separator, rest].concat())
    }

    /// Appends each of `parts` except `.`.
    pub(crate) fn join_all<'a>(self, parts: impl Iterator<Item = &'a [u8]>) -> Self {
        let names = parts.filter(|part| *part != b".");
        names.fold(self, |path, name| path.join(name))
    }

    /// The same path without `.` parts, doubled slashes or a final slash.
    pub fn tidy(&self) -> Self {
        Self::new(if self.is_absolute() { "/" } else { "" }).join_all(self.parts())
    }

    /// The last part, which is empty for `/` and for the root.
    pub fn name(&self) -> &[u8] {
        self.parts().next_back().unwrap_or_default()
    }

    /// The path without its last part. That is the folder that holds it, unless the last part is `..`.
    pub fn parent(&self) -> Option<Self> {
        match memchr::memrchr(b'/', &self.0) {
            _ if self.is_empty() || self.0 == b"/" || self.0 == FOLDER_MARKER => None,
            Some(slash) => Some(Self::new(&self.0[..slash.max(1)])),
            None => Some(Self::default()),
        }
    }

    /// The parent, its parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0
            .split(|&byte| byte == b'/')
            .filter(|part| !part.is_empty())
    }

    /// What is left after `folder`, if this path as written is at or under it.
    pub fn strip(&self, folder: &Path) -> Option<&[u8]> {
        let rest = self.0.strip_prefix(folder.as_bytes())?;
        match rest {
            [] => Some(rest),
            _ if folder.is_empty() => {
                (!self.is_absolute() && !self.0.starts_with(FOLDER_MARKER)).then_some(rest)
            }
            _ if folder.0 == b"/" => Some(rest),
            _ => rest.strip_prefix(b"/"),
        }
    }

    pub fn is_within(&self, folder: &Path) -> bool {
        self.strip(folder)
            .is_some_and(|rest| !rest.split(|&byte| byte == b'/').any(|part| part == b".."))
    }

    /// Whether this is a relative path of plain names, so that joining it to a folder stays under that folder.
    pub fn is_plain(&self) -> bool {
        self.is_empty()
            || self
                .0
                .split(|&byte| byte == b'/')
                .all(|part| !matches!(part, b"" | b"." | b"..") && !part.contains(&0))
    }
}

impl AsRef<[u8]> for Path {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&show(if self.is_empty() { b"." } else { &self.0 }))
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

/// A path or an argument for display, with each marker shown in angle brackets, as `<root>` is.
pub fn show(bytes: &[u8]) -> String {
    let markers = ["\0root", "\0folder", "\0home"]
        .into_iter()
        .chain(RUST_MARKERS);
    let text = String::from_utf8_lossy(bytes).into_owned();
    markers
        .fold(text, |text, marker| {
            text.replace(marker, &format!("<{}>", &marker[1..]))
        })
        .replace('\0', "")
}

/// What follows the last slash of a path as it was typed.
pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    &path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..]
}
