//! Where a step runs, and how those absolute paths are kept out of a shared record.

use serde::{Deserialize, Serialize};

use super::digest::{Digest, Fields};
use super::path::{FOLDER_MARKER, Path, ROOT_MARKER};
use super::search::Search;

/// The root and the current folder of a step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// Absolute, with no link in it.
    pub root: Path,
    /// Absolute, with no link in it.
    pub folder: Path,
    /// Other paths to the root that the step can learn, such as one through a link in `$PWD`.
    pub root_aliases: Vec<Path>,
    /// Other paths to the current folder.
    pub folder_aliases: Vec<Path>,
}

impl Location {
    /// A hash that differs between any two locations that a step could tell apart.
    pub fn id(&self) -> Digest {
        let mut fields = Fields::default();
        fields.push(&self.root).push(&self.folder);
        fields.push_all(self.root_aliases.iter().chain(&self.folder_aliases));
        fields.digest("autocache 1 place")
    }

    /// The current folder relative to the root, or its marker.
    pub fn current(&self) -> Path {
        Path::new(self.folder.strip(&self.root).unwrap_or(FOLDER_MARKER))
    }

    /// Each path to the root, and to a current folder outside it, with its marker. The longest comes first.
    fn marked_paths(&self) -> Vec<(&Path, &'static [u8])> {
        let roots = [&self.root].into_iter().chain(&self.root_aliases);
        let mut all: Vec<_> = roots.map(|path| (path, ROOT_MARKER)).collect();
        if !self.folder.is_within(&self.root) {
            let folders = [&self.folder].into_iter().chain(&self.folder_aliases);
            all.extend(folders.map(|path| (path, FOLDER_MARKER)));
        }
        all.sort_by_key(|(path, _)| std::cmp::Reverse(path.as_bytes().len()));
        all
    }

    /// Turns a path as the user wrote it into one that names the same file in any checkout.
    pub fn locate(&self, written: &[u8]) -> Path {
        let written = Path::new(written);
        let mut parts = written.parts().filter(|part| *part != b".").peekable();
        if written.is_absolute() {
            let path = written.tidy();
            let marked = self
                .marked_paths()
                .into_iter()
                .find_map(|(prefix, marker)| {
                    let anchor = if marker == ROOT_MARKER { b"" } else { marker };
                    Some(Path::new(anchor).join(path.strip(prefix)?))
                });
            return marked.unwrap_or(path);
        }
        // Only a leading `..` can be cancelled: the current folder has no link in it, but the rest may.
        let mut start = self.current();
        while let Some(parent) = start.parent()
            && parts.next_if(|part| *part == b"..").is_some()
        {
            start = parent;
        }
        start.join_all(parts)
    }

    /// The absolute form of `path`.
    pub fn absolute(&self, path: &Path) -> Path {
        match path.strip(&Path::new(FOLDER_MARKER)) {
            Some(rest) => self.folder.join(rest),
            None if path.is_absolute() => path.clone(),
            None => self.root.join(path),
        }
    }

    /// Replaces the root or the current folder with its marker wherever it starts a path in `argument`, as in `-I/src/app/include`.
    pub fn mark(&self, argument: &[u8]) -> Vec<u8> {
        let paths = self.marked_paths();
        if !is_on_a_drive(self.root.as_bytes()) {
            return mark_paths(argument, &paths);
        }
        paths.iter().fold(argument.into(), |text, (path, marker)| {
            mark_on_a_drive(&text, path, marker)
        })
    }

    /// Starts a search for this location's paths in one stream of bytes.
    pub fn search(&self) -> Search {
        let marked_paths = self
            .marked_paths()
            .into_iter()
            .map(|(path, _)| path)
            .chain(&self.folder_aliases);
        Search::new(marked_paths.flat_map(|path| written_forms(path.as_bytes())))
    }
}

/// Replaces each of `paths` with its marker wherever it starts a path in `text`. The first that fits applies.
pub(crate) fn mark_paths(text: &[u8], paths: &[(&Path, &[u8])]) -> Vec<u8> {
    let (mut marked, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in memchr::memchr_iter(b'/', text) {
        let found = paths.iter().find(|(path, _)| {
            let path = path.as_bytes();
            at >= copied
                && path != b"/"
                && text[at..].strip_prefix(path).is_some_and(ends_a_name)
                && precedes_a_path(&text[..at])
        });
        if let Some((path, marker)) = found {
            marked.extend_from_slice(&text[copied..at]);
            marked.extend_from_slice(marker);
            copied = at + path.as_bytes().len();
        }
    }
    marked.extend_from_slice(&text[copied..]);
    marked
}

/// Whether this is the form that Windows's `C:\src\app` has here, which is `/C:/src/app`.
fn is_on_a_drive(path: &[u8]) -> bool {
    matches!(path, [b'/', drive, b':', b'/', ..] if drive.is_ascii_alphabetic())
}

/// As [`mark_paths`], for one path on Windows, with either slash. The slash is kept, since a step can tell the two apart.
fn mark_on_a_drive(text: &[u8], path: &Path, marker: &[u8]) -> Vec<u8> {
    let mut text = text.to_vec();
    for slash in [b'/', b'\\'] {
        let written = path.as_bytes()[1..].iter();
        let written = Vec::from_iter(written.map(|&byte| if byte == b'/' { slash } else { byte }));
        while let Some(at) = memchr::memmem::find_iter(&text, &written).find(|&at| {
            let after = &text[at + written.len()..];
            precedes_a_path(&text[..at]) && (ends_a_name(after) || after.starts_with(b"\\"))
        }) {
            text.splice(at..at + written.len(), [&[slash], marker].concat());
        }
    }
    text
}

/// How a tool may write an absolute path. On Windows that is on any drive, with either slash, doubled in a string literal, all in one
/// case, and in UTF-16.
fn written_forms(path: &[u8]) -> Vec<Vec<u8>> {
    let rest = match path.strip_prefix(b"/UNC") {
        _ if is_on_a_drive(path) => &path[3..],
        Some(share @ [b'/', ..]) => share,
        _ => return vec![path.into()],
    };
    let rest = String::from_utf8_lossy(rest);
    let slashed = ["/", r"\", r"\\"].map(|slash| rest.replace('/', slash));
    let cased =
        (slashed.into_iter()).flat_map(|text| [text.to_lowercase(), text.to_uppercase(), text]);
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    cased
        .flat_map(|text| [wide(&text), text.into_bytes()])
        .collect()
}

fn is_delimiter(byte: &u8) -> bool {
    b" \t\n=:,;'\"<>|&()@".contains(byte)
}

fn ends_a_name(after: &[u8]) -> bool {
    after
        .first()
        .is_none_or(|byte| *byte == b'/' || is_delimiter(byte))
}

/// Whether a path can start after `before`: at the start of a word, or straight after an option's letters.
fn precedes_a_path(before: &[u8]) -> bool {
    match before.rsplit(is_delimiter).next() {
        None | Some([]) => true,
        Some([b'-', letters @ ..]) => letters.iter().all(u8::is_ascii_alphabetic),
        Some(_) => false,
    }
}
