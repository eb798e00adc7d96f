//! Puts markers in a text in place of the checkout, the build folder and `HOME`, and takes them out again.

use std::cmp::Reverse;

use md5::{Digest as _, Md5};
use memchr::memmem;

use crate::base::{Condition, Digest, FOLDER_MARKER, Fields, Location, Path, ROOT_MARKER};
use crate::front::moved::{MovedFolders, with_stand_in};
use crate::tools::{
    COMPILE_COMMANDS, entries_for, has_bookkeeping, linted_sources, without_bookkeeping,
};
use crate::trace::Effects;

const HOME_MARKER: &[u8] = b"\0home";
/// For the name that was made up for a test of the compiler: in a text, and in a record's paths.
const NAME_MARKER: &[u8] = b"\0name";
/// For the MD5 hash of the rest of its line, which has other markers.
const HASH_MARKER: &[u8] = b"\0md5";
const NAME_IN_PATHS: &[u8] = b"<test>";

/// The default has no paths, and marks nothing.
#[derive(Debug, Clone, Default)]
pub struct Markers {
    /// The longest comes first.
    paths: Vec<(Path, &'static [u8])>,
    /// Those of a link.
    pub moved: MovedFolders,
    /// The sources whose entries are all that counts of `compile_commands.json`.
    linted: Vec<Path>,
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let mut replaced = text.to_vec();
    for at in memmem::rfind_iter(text, old) {
        replaced.splice(at..at + old.len(), new.iter().copied());
    }
    Some(replaced).filter(|replaced| replaced != text)
}

/// In hexadecimal digits.
pub(super) fn md5(text: &[u8]) -> Vec<u8> {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into())).into()
}

/// Whether no format would quote or escape it, and it is long enough to be told from other text.
pub(super) fn is_plain(path: &[u8]) -> bool {
    path.len() > 1 && path.iter().all(is_plain_byte)
}

pub(super) fn is_plain_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._-".contains(byte)
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-+~%".contains(byte) || !byte.is_ascii()
}

/// Whether a path can start after `before`: not inside another path, except after an option's letters, `file://` or a colour code.
fn can_start(before: &[u8]) -> bool {
    let start = before
        .iter()
        .rposition(|byte| !is_in_name(byte) && *byte != b'/');
    let (rest, word) = before.split_at(start.map_or(0, |at| at + 1));
    let is_colour_code = || {
        let code = rest.iter().rposition(|byte| !b"0123456789;".contains(byte));
        code.is_some_and(|at| rest[..=at].ends_with(b"\x1b["))
    };
    match word {
        [] => true,
        b"//" => rest.ends_with(b"file:"),
        [b'-', letters @ ..] => letters.iter().all(u8::is_ascii_alphabetic),
        [digits @ .., b'm' | b'K'] => digits.iter().all(u8::is_ascii_digit) && is_colour_code(),
        _ => false,
    }
}

fn can_end(after: &[u8]) -> bool {
    match after {
        // A full stop may end the sentence.
        [b'.', rest @ ..] => rest.first().is_none_or(u8::is_ascii_whitespace),
        _ => !after.first().is_some_and(is_in_name),
    }
}

impl Markers {
    /// A path that is not plain, or that the step may know by two names, gets no marker.
    pub fn new(location: &Location, home: Option<&[u8]>) -> Self {
        let has_one_name = location.root_aliases.is_empty() && location.folder_aliases.is_empty();
        let is_outside = !location.folder.is_within(&location.root);
        let home = home
            .map(Path::new)
            .filter(|home| home.is_absolute() && *home == home.tidy());
        let all = [
            has_one_name.then(|| (location.root.clone(), ROOT_MARKER)),
            (has_one_name && is_outside).then(|| (location.folder.clone(), FOLDER_MARKER)),
            (home.filter(|home| ![&location.root, &location.folder].contains(&home)))
                .map(|home| (home, HOME_MARKER)),
        ];
        let mut paths = Vec::from_iter(all.into_iter().flatten());
        paths.retain(|(path, _)| is_plain(path.as_bytes()));
        paths.sort_by_key(|(path, _)| Reverse(path.as_bytes().len()));
        Self {
            paths,
            ..Self::default()
        }
    }

    /// For a test of the compiler, whose `location` is its scratch folder, with the `name` that was made up for it.
    pub fn of_probe(location: &Location, name: Option<&[u8]>) -> Self {
        let mut markers = Self::new(location, None);
        (markers.paths).extend(name.map(|name| (Path::new(name), NAME_MARKER)));
        markers
    }

    pub fn of_link(moved: MovedFolders) -> Self {
        Self {
            moved,
            ..Self::default()
        }
    }

    /// The same for the command `words`, which may be a linter.
    pub fn for_command(self, words: &[Vec<u8>], location: &Location) -> Self {
        Self {
            linted: linted_sources(words, location),
            ..self
        }
    }

    pub(super) fn name(&self) -> Option<&[u8]> {
        let found = self.paths.iter().find(|(_, marker)| *marker == NAME_MARKER);
        found.map(|(name, _)| name.as_bytes())
    }

    /// An argument as a key has it.
    pub fn mark_argument(&self, word: &[u8]) -> Vec<u8> {
        self.mark(&with_stand_in(&self.moved, word))
    }

    /// `path` without a name that was made up for a test of the compiler.
    pub(super) fn in_record(&self, path: &Path) -> Path {
        let hidden = (self.name()).and_then(|name| replace(path.as_bytes(), name, NAME_IN_PATHS));
        hidden.map_or_else(|| path.clone(), Path::new)
    }

    /// Takes that name out of the paths of what a run did.
    pub fn hide_name(
        &self,
        Effects {
            observations,
            trees,
        }: &mut Effects,
    ) {
        let observed = observations.iter_mut().map(|seen| &mut seen.path);
        let paths = observed.chain(trees.iter_mut().map(|tree| &mut tree.named));
        (paths.filter(|_| self.name().is_some())).for_each(|path| *path = self.in_record(path));
    }

    /// This call's path for one of a record that has a stand-in.
    pub fn real_path(&self, path: &Path) -> Option<Path> {
        let named = (self.name()).and_then(|name| replace(path.as_bytes(), NAME_IN_PATHS, name));
        named
            .or_else(|| self.moved.reveal(path.as_bytes()))
            .map(Path::new)
    }

    /// Whether only a part of the input at `path` may count.
    pub(super) fn has_idle_part(&self, path: &Path) -> bool {
        has_bookkeeping(path) || self.is_database(path)
    }

    fn is_database(&self, path: &Path) -> bool {
        !self.linted.is_empty() && path.name() == COMPILE_COMMANDS
    }

    /// A hash of which markers have a path.
    fn digest(&self) -> Digest {
        let has = |marker| u8::from(self.paths.iter().any(|(_, own)| *own == marker));
        Digest::of([ROOT_MARKER, FOLDER_MARKER, HOME_MARKER].map(has))
    }

    /// The present value of a condition about these paths.
    pub fn answer(&self, condition: &Condition) -> Option<Digest> {
        match condition {
            Condition::PlainPaths => Some(self.digest()),
            Condition::PathLength { marker, range } => {
                let length = u32::try_from(self.render(marker).len()).ok()?;
                Some(Digest::of([u8::from(
                    (range.0..=range.1).contains(&length),
                )]))
            }
            Condition::PathWords(words) => Some(self.digest_of_names_with(words)),
            Condition::PathOrder(others) => Some(self.digest_of_order(&self.render(others))),
            _ => None,
        }
    }

    /// The paths of the checkout and of the build folder, each with a slash after it.
    pub(super) fn own_folders(&self) -> Vec<Vec<u8>> {
        let wanted = [ROOT_MARKER, FOLDER_MARKER].into_iter();
        let found = wanted.filter_map(|it| self.paths.iter().find(|(_, marker)| *marker == it));
        Vec::from_iter(found.map(|(path, _)| [path.as_bytes(), b"/"].concat()))
    }

    /// `others` has a path on each line.
    fn digest_of_order(&self, others: &[u8]) -> Digest {
        let mut fields = Fields::default();
        for own in self.own_folders() {
            for other in others.split(|&byte| byte == b'\n') {
                fields.push([own[..].cmp(other) as u8, u8::from(own.starts_with(other))]);
            }
        }
        fields.digest("autocache 1 order of paths")
    }

    /// A hash of the paths of the checkout and the build folder, in which all runs of names that have none of `words` are alike.
    fn digest_of_names_with(&self, words: &[u8]) -> Digest {
        let mut fields = Fields::default();
        for wanted in [ROOT_MARKER, FOLDER_MARKER] {
            let paths = self.paths.iter().filter(|(_, marker)| *marker == wanted);
            let mut names = Vec::from_iter(paths.flat_map(|(path, _)| path.parts()).map(|name| {
                let mut words = words.split(|&byte| byte == b'/');
                let has_word = words.any(|it| !it.is_empty() && memmem::find(name, it).is_some());
                if has_word { name } else { b"" }
            }));
            names.dedup_by(|later, earlier| later.is_empty() && earlier.is_empty());
            fields
                .push(names.join(&b'/'))
                .push([u8::from(names.is_empty())]);
        }
        fields.digest("autocache 1 words in paths")
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().map(|(path, _)| path)
    }

    /// Where each path is in `text` as whole components, in order.
    fn places(&self, text: &[u8]) -> Vec<(std::ops::Range<usize>, &'static [u8])> {
        let mut places = Vec::new();
        for (path, marker) in &self.paths {
            let ranges =
                memmem::find_iter(text, path.as_bytes()).map(|at| at..at + path.as_bytes().len());
            let whole = ranges.filter(|at| {
                *marker == NAME_MARKER || (can_start(&text[..at.start]) && can_end(&text[at.end..]))
            });
            places.extend(whole.map(|range| (range, *marker)));
        }
        places.sort_by_key(|(range, _)| range.start);
        places.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
        places
    }

    pub(super) fn is_in(&self, bytes: &[u8]) -> bool {
        !self.places(bytes).is_empty()
    }

    /// `text` has no NUL.
    pub fn mark(&self, text: &[u8]) -> Vec<u8> {
        let (mut marked, mut copied) = (Vec::with_capacity(text.len()), 0);
        for (range, marker) in self.places(text) {
            marked.extend_from_slice(&text[copied..range.start]);
            marked.extend_from_slice(marker);
            copied = range.end;
        }
        marked.extend_from_slice(&text[copied..]);
        marked
    }

    /// The markers that `text` would get, each with the length of its path.
    pub(super) fn markers_for(&self, text: &[u8]) -> Vec<(&'static [u8], usize)> {
        let places = self.places(text).into_iter();
        Vec::from_iter(places.map(|(range, marker)| (marker, range.len())))
    }

    /// What stands for the [`md5`] of one line of text that has markers.
    pub(super) fn mark_hash_of(marked: &[u8]) -> Vec<u8> {
        [HASH_MARKER, marked, b"\n"].concat()
    }

    /// The reverse of [`Self::mark`] and [`Self::mark_hash_of`], with these paths.
    pub fn render(&self, mut template: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(template.len());
        while let Some(start) = memmem::find(template, HASH_MARKER)
            && let (before, rest) = (&template[..start], &template[start + HASH_MARKER.len()..])
            && let Some(end) = memchr::memchr(b'\n', rest)
        {
            text.extend(self.render_paths(before));
            text.extend(md5(&self.render_paths(&rest[..end])));
            template = &rest[end + 1..];
        }
        text.extend(self.render_paths(template));
        text
    }

    fn render_paths(&self, template: &[u8]) -> Vec<u8> {
        let (mut text, mut copied) = (Vec::with_capacity(template.len()), 0);
        for at in memchr::memchr_iter(0, template) {
            let mut paths = self.paths.iter();
            if let Some((path, marker)) = paths.find(|(_, it)| template[at..].starts_with(it)) {
                text.extend_from_slice(&template[copied..at]);
                text.extend_from_slice(path.as_bytes());
                copied = at + marker.len();
            }
        }
        text.extend_from_slice(&template[copied..]);
        text
    }

    /// A template with a space in place of each marker.
    pub(super) fn erase(&self, template: &[u8]) -> Vec<u8> {
        let paths = self
            .paths
            .iter()
            .map(|(_, marker)| (Path::new(" "), *marker))
            .collect();
        Self {
            paths,
            ..Self::default()
        }
        .render(template)
    }

    /// What a record compares of the input at `path`, unless that is no text.
    pub fn digest_of_input(&self, path: &Path, bytes: &[u8]) -> Option<Digest> {
        let is_text = memchr::memchr(0, bytes).is_none();
        let entries = self
            .is_database(path)
            .then(|| entries_for(bytes, &self.linted))
            .flatten();
        is_text.then(|| {
            Digest::of(without_bookkeeping(
                path,
                self.mark(entries.as_deref().unwrap_or(bytes)),
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(root: &str) -> Markers {
        let location = Location {
            root: Path::new(root),
            folder: Path::new(root),
            root_aliases: Vec::new(),
            folder_aliases: Vec::new(),
        };
        Markers::new(&location, Some(b"/h"))
    }

    #[test]
    fn only_whole_paths_move() {
        for (text, moved) in [
            ("-I/h/app/inc '/h/app':/h/.local", "-I/b/inc '/b':/h/.local"),
            ("see file:///h/app/x in /h/app.", "see file:///b/x in /b."),
            ("\x1b[1;32m/h/app\x1b[0m", "\x1b[1;32m/b\x1b[0m"),
            (
                "/h/app2 /h/app.old /x/h/app a/h/app",
                "/h/app2 /h/app.old /x/h/app a/h/app",
            ),
        ] {
            assert_eq!(
                at("/b").render(&at("/h/app").mark(text.as_bytes())),
                moved.as_bytes()
            );
        }
        assert_ne!(at("/my app").digest(), at("/app").digest());
    }
}
