//! Where a step runs, and how that place is kept out of a shared record.

use super::digest::{Digest, Fields};
use super::path::{FOLDER_MARKER, Path, ROOT_MARKER};
use super::search::Search;

/// The root and the current folder of a step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// Absolute, with no link in it.
    pub root: Path,
    /// Absolute, with no link in it.
    pub folder: Path,
    /// Other spellings of the root that the step can learn, as through a link in `$PWD`.
    pub root_aliases: Vec<Path>,
    /// Other spellings of the current folder.
    pub folder_aliases: Vec<Path>,
}

impl Location {
    /// Differs between any two places that a step could tell apart.
    pub fn id(&self) -> Digest {
        let mut fields = Fields::default();
        for path in [&self.root, &self.folder]
            .into_iter()
            .chain(&self.root_aliases)
            .chain(&self.folder_aliases)
        {
            fields.push(path);
        }
        Digest::from_bytes(fields.hash("autocache 1 place"))
    }

    /// The current folder relative to the root, or its marker.
    pub fn current(&self) -> Path {
        Path::new(self.folder.strip(&self.root).unwrap_or(FOLDER_MARKER))
    }

    /// Each spelling of this place with its marker, longest first.
    fn spellings(&self) -> Vec<(&Path, &'static [u8])> {
        let roots = [&self.root].into_iter().chain(&self.root_aliases);
        let mut all: Vec<_> = roots.map(|path| (path, ROOT_MARKER)).collect();
        if !self.folder.is_within(&self.root) {
            all.extend(
                [&self.folder]
                    .into_iter()
                    .chain(&self.folder_aliases)
                    .map(|path| (path, FOLDER_MARKER)),
            );
        }
        all.sort_by_key(|(path, _)| std::cmp::Reverse(path.as_bytes().len()));
        all
    }

    /// Turns a path as the user spelled it into one that names the same file in any checkout.
    pub fn locate(&self, spelled: &[u8]) -> Path {
        let spelled = Path::new(spelled);
        let mut parts = spelled.parts().filter(|part| *part != b".").peekable();
        if spelled.is_absolute() {
            let path = spelled.tidy();
            let marked = self.spellings().into_iter().find_map(|(spelling, marker)| {
                let anchor = if marker == ROOT_MARKER {
                    Path::default()
                } else {
                    Path::new(marker)
                };
                Some(anchor.join(path.strip(spelling)?))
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

    /// The absolute spelling of `path`.
    pub fn absolute(&self, path: &Path) -> Path {
        match path.strip(&Path::new(FOLDER_MARKER)) {
            Some(rest) => self.folder.join(rest),
            None if path.is_absolute() => path.clone(),
            None => self.root.join(path),
        }
    }

    /// Puts markers where a path in `argument` starts with this place, as in `-I/src/app/include`.
    pub fn mark(&self, argument: &[u8]) -> Vec<u8> {
        let spellings = self.spellings();
        let mut marked = Vec::with_capacity(argument.len());
        let mut at = 0;
        while at < argument.len() {
            let found = spellings.iter().find(|(spelling, _)| {
                let spelling = spelling.as_bytes();
                spelling != b"/"
                    && argument[at..]
                        .strip_prefix(spelling)
                        .is_some_and(ends_a_name)
                    && precedes_a_path(&argument[..at])
            });
            let (length, text) = found.map_or((1, &argument[at..=at]), |(path, marker)| {
                (path.as_bytes().len(), *marker)
            });
            marked.extend_from_slice(text);
            at += length;
        }
        marked
    }

    /// Starts a search for this place in one stream of bytes.
    pub fn search(&self) -> Search {
        let spellings = self
            .spellings()
            .into_iter()
            .map(|(path, _)| path)
            .chain(&self.folder_aliases);
        Search::new(spellings.flat_map(|path| written_forms(path.as_bytes())))
    }
}

/// How a tool may write an absolute path. Windows's `/C:/src/app` shows with either slash, doubled in a string literal, and any drive.
fn written_forms(path: &[u8]) -> Vec<Vec<u8>> {
    let [b'/', _, b':', rest @ ..] = path else {
        return vec![path.into()];
    };
    let parts: Vec<&[u8]> = rest.split(|&byte| byte == b'/').collect();
    ["/", r"\", r"\\"]
        .map(|slash| parts.join(slash.as_bytes()))
        .into()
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
