//! Rewrites the result of a traced command so that another checkout can use it, or finds out why none can.

use std::collections::BTreeSet;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::derived::Derived;
use super::markers::{Markers, is_plain, is_plain_byte};
use crate::base::pattern::matches;
use crate::base::{Cause, Condition, Digest, Location, Path, ROOT_MARKER, Reason, Search, show};
use crate::record::{Blob, Made, Observation, OutputTree, State, Stream, TracedState};
use crate::tools::{
    fits_in_file, fits_in_printed, has_hashed_texts, is_compressed, is_log, sorted_paths,
};
use crate::trace::{Effects, PathUse};

/// A larger file is taken to be no text.
pub const LARGEST_TEXT: usize = 16 << 20;
/// The most bytes of outputs that are held in memory with their markers. Any further output that has a path ties the result.
const MOST_TEMPLATES: usize = 256 << 20;
/// Enough of a file to tell whether it is compressed, or has a NUL early on.
const START: usize = 1024;

/// Gives at most so many bytes from the start of the file at one of a record's paths.
pub type ReadStart<'a> = &'a dyn Fn(&Path, usize) -> Option<Vec<u8>>;

pub struct Relocation<'a> {
    markers: &'a Markers,
    location: &'a Location,
    read: ReadStart<'a>,
    /// The stored form of each output that has been looked at, by its real digest.
    stored: FxHashMap<Digest, Blob>,
    /// Those forms, where they differ.
    pub templates: Vec<(Digest, Vec<u8>)>,
    /// What the step printed has markers.
    has_printed_path: bool,
    /// Some part of the result other than a log has markers.
    has_moved: bool,
    binaries: BTreeSet<Digest>,
    /// The pieces of the checkout's name that have not been seen in the result, and those that have and that no input has had.
    unseen: Vec<&'a [u8]>,
    unexplained: Vec<&'a [u8]>,
    derived: Derived,
    uses: PathUse,
    /// Some input has markers.
    has_read_path: bool,
    binding: Option<Reason>,
}

/// A folder's name, and what a script could cut from either end of it, as in `app-1.2`.
fn pieces(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let cuts = memchr::memchr2_iter(b'-', b'_', name);
    let halves = cuts.flat_map(|at| [&name[..at], &name[at + 1..]]);
    let number = name
        .iter()
        .position(u8::is_ascii_digit)
        .map(|at| &name[at..]);
    [name]
        .into_iter()
        .chain(number.filter(|number| number.contains(&b'.')))
        .chain(halves)
        .filter(|piece| !piece.is_empty())
}

fn has_word(text: &[u8], word: &[u8]) -> bool {
    let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    memmem::find_iter(text, word)
        .any(|at| !is_letter(text[..at].last()) && !is_letter(text.get(at + word.len())))
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.len() <= LARGEST_TEXT && memchr::memchr(0, bytes).is_none()
}

impl<'a> Relocation<'a> {
    /// `arguments` are the step's own, which explain a word as its inputs do.
    pub fn new(
        markers: &'a Markers,
        location: &'a Location,
        arguments: &[Vec<u8>],
        uses: PathUse,
        read: ReadStart<'a>,
    ) -> Self {
        let is_outside = !location.folder.is_within(&location.root);
        let folders = [&location.root]
            .into_iter()
            .chain(is_outside.then_some(&location.folder));
        let given = Vec::from_iter(arguments.iter().map(|word| markers.mark(word))).join(&b' ');
        let mut unseen = Vec::from_iter(folders.flat_map(|folder| pieces(folder.name())));
        unseen.retain(|word| !has_word(&given, word));
        Self {
            markers,
            location,
            read,
            stored: FxHashMap::default(),
            templates: Vec::new(),
            has_printed_path: false,
            has_moved: false,
            binaries: BTreeSet::new(),
            unseen,
            unexplained: Vec::new(),
            derived: Derived::default(),
            uses,
            has_read_path: false,
            binding: None,
        }
    }

    /// A search for what is left of the checkout's paths in the result. One with odd characters may be there in a quoted form.
    pub fn search(location: &Location, markers: &Markers) -> Search {
        let odd = [&location.root, &location.folder].map(Path::as_bytes);
        let starts = odd.into_iter().filter(|path| !is_plain(path));
        let starts = starts.filter_map(|path| path.split(|byte| !is_plain_byte(byte)).next());
        // tar leaves the first slash out, and a script may name a folder beside the checkout. Too much else is in `/tmp` and the like.
        let root = &location.root;
        let rests = [Some(root.clone()), root.parent()].into_iter().flatten();
        let rests = Vec::from_iter(rests.filter(|path| path.parts().count() > 1));
        let rests = rests.iter().map(|path| &path.as_bytes()[1..]);
        location
            .search()
            .and(&Search::new(starts.chain(rests).chain(markers.name())))
    }

    fn has_any_path(&self, text: &[u8]) -> bool {
        let mut search = Self::search(self.location, self.markers);
        search.feed(text);
        search.found() || self.markers.is_in(text)
    }

    fn bind(&mut self, subject: impl std::fmt::Display, why: &str) {
        self.binding
            .get_or_insert_with(|| Cause::NotShared.about(subject).because(why));
    }

    /// Returns a text of the result with markers.
    fn mark(&mut self, text: &[u8]) -> Vec<u8> {
        let marked = self.markers.mark(text);
        self.has_moved |= marked != text;
        // A marker has letters of its own.
        let rest = self.markers.erase(&marked);
        self.unexplained
            .extend(self.unseen.extract_if(.., |word| has_word(&rest, word)));
        match self.uses.hashes_contents {
            true => marked,
            false => self.derived.mark_hashes(marked),
        }
    }

    /// Puts markers in what the step printed.
    pub fn mark_printed(&mut self, turns: &mut [(Stream, Vec<u8>)]) {
        if turns.iter().all(|(_, text)| is_text(text)) {
            for (_, text) in turns {
                self.derived.fit(self.markers, fits_in_printed(text));
                let marked = self.mark(text);
                self.has_printed_path |= marked != *text;
                *text = marked;
            }
        }
    }

    /// Gives each text among the outputs the blob of its form with markers.
    pub fn mark_outputs(
        &mut self,
        Effects {
            observations,
            trees,
        }: &mut Effects,
    ) -> Result<(), Reason> {
        for (path, _) in trees.iter().flat_map(OutputTree::paths) {
            if has_hashed_texts(path.as_bytes())
                && let Some(text) = (self.read)(&path, LARGEST_TEXT)
            {
                self.derived.learn_hashes(self.markers, &text);
            }
        }
        for OutputTree { named, outputs, .. } in trees {
            for output in outputs {
                let path = named.join(&output.path);
                let name = path.as_bytes();
                self.unexplained.extend(
                    self.unseen
                        .extract_if(.., |word| !path.is_absolute() && has_word(name, word)),
                );
                if !self.uses.hashes_contents && !path.is_absolute() {
                    self.derived.note_name(name);
                }
                if let Made::File { blob, .. } = &mut output.made {
                    *blob = match self.stored.get(&blob.digest) {
                        Some(stored) => *stored,
                        None => self.mark_output(&path, *blob, observations)?,
                    };
                }
            }
        }
        Ok(())
    }

    fn mark_output(
        &mut self,
        path: &Path,
        blob: Blob,
        inputs: &[Observation],
    ) -> Result<Blob, Reason> {
        let (read, disturbed) = (self.read, || Cause::OutputDisturbed.about(path));
        let start = read(path, START).ok_or_else(disturbed)?;
        let is_copy = || {
            inputs
                .iter()
                .any(|it| it.state.digest() == Some(blob.digest))
        };
        if (is_compressed(&start) || path.name().ends_with(b".br")) && !is_copy() {
            self.bind(
                path,
                "it is compressed, and so may hide the checkout's path",
            );
        }
        let text = match blob.size as usize {
            ..START => Some(start),
            ..=LARGEST_TEXT if is_text(&start) => read(path, LARGEST_TEXT),
            _ => None,
        };
        let mut stored = blob;
        if let Some(text) = text.filter(|text| is_text(text)) {
            (self.derived).note_order(self.markers, sorted_paths(path.as_bytes(), &text));
            let cut = (self.derived).fit(self.markers, fits_in_file(path.as_bytes(), &text));
            if !cut.is_empty() && self.has_any_path(&cut) {
                self.bind(
                    path,
                    "it cuts a long value that has the checkout's path into pieces",
                );
            }
            let marked = match is_log(path.as_bytes()) {
                true => self.markers.mark(&text),
                false => self.mark(&text),
            };
            let held: usize = self.templates.iter().map(|(_, it)| it.len()).sum();
            if marked != text && held < MOST_TEMPLATES {
                if Digest::of(&text) != blob.digest {
                    return Err(disturbed());
                }
                (stored.digest, stored.size) = (Digest::of(&marked), marked.len() as u64);
                self.templates.push((stored.digest, marked));
            }
        } else {
            self.binaries.insert(blob.digest);
        }
        self.stored.insert(blob.digest, stored);
        Ok(stored)
    }

    /// Observes each text that has one of the paths in its form with markers. A source in which the path is only text then
    /// differs in any other checkout. Call it once the result has its markers.
    pub fn mark_inputs(&mut self, observations: &mut [Observation]) {
        for Observation { path, state } in observations {
            let State::File { digest, mode } = *state else {
                continue;
            };
            let is_near = !path.is_absolute() || self.markers.paths().any(|it| path.is_within(it));
            let is_wanted = is_near
                || self.has_moved
                || !self.unexplained.is_empty()
                || self.derived.unexplained_hash().is_some();
            let start = (is_wanted && !matches(b"*.{so,so.*,node}", path.name()))
                .then(|| (self.read)(path, START));
            // The paths in a program that was installed elsewhere are its own.
            let start = start
                .flatten()
                .filter(|start| is_text(start) || !path.is_absolute());
            let whole = |start: Vec<u8>| match start.len() {
                ..START => Some(start),
                _ => (self.read)(path, LARGEST_TEXT + 1),
            };
            let Some(bytes) = start.and_then(whole) else {
                continue;
            };
            let has_path = self.markers.is_in(&bytes);
            self.has_read_path |= has_path;
            self.derived.explain_by(&bytes);
            if !self.unexplained.is_empty() {
                let rest = has_path.then(|| self.markers.erase(&self.markers.mark(&bytes)));
                self.unexplained
                    .retain(|word| !has_word(rest.as_ref().unwrap_or(&bytes), word));
            }
            let marked = (has_path
                && is_text(&bytes)
                && !self.markers.has_idle_part(path)
                && Digest::of(&bytes) == digest)
                .then(|| self.markers.digest_of_input(path, &bytes));
            match marked.flatten() {
                Some(digest) => *state = State::Traced(TracedState::Marked { digest, mode }),
                None if has_path && self.has_moved => {
                    self.bind(&*path, "it holds that checkout's path")
                }
                None => {}
            }
        }
    }

    /// Replaces what the step saw in the folders above the checkout with conditions that fit any other checkout. Tools search
    /// upward for their settings and packages, and such a search starts in the folder that holds the checkout.
    /// A program that is not in one of the folders of `PATH`, which are `search`, has a condition of its own.
    pub fn leave_ancestors(
        &mut self,
        effects: &mut Effects,
        search: &[Path],
    ) -> BTreeSet<Condition> {
        let observations = &mut effects.observations;
        let root = &self.location.root;
        let (parent, mut names) = (root.parent().unwrap_or_default(), BTreeSet::new());
        observations.retain(|seen| {
            !(parent.is_within(&seen.path) && seen.path.is_absolute() && seen.state.is_passage())
        });
        for Observation { path, state } in observations.iter().filter(|it| it.path.is_absolute()) {
            match state {
                State::Traced(TracedState::EntriesLike { starts, .. })
                    if parent.is_within(path) =>
                {
                    names.extend(starts.iter().map(|start| [start, &b"*"[..]].concat()))
                }
                State::Traced(TracedState::Entries { .. }) if parent.is_within(path) => self.bind(
                    path,
                    "the step listed that folder, which is above the checkout",
                ),
                _ if path.is_within(root) => {}
                State::Absent if path.parent().is_some_and(|it| search.contains(&it)) => {}
                _ => {
                    let rest = path.strip(&parent).map(Path::new).unwrap_or_default();
                    // The system's own folders are in `/`.
                    let is_sought = parent.parent().is_some()
                        || (rest.parts().count() == 1
                            && !state.is_passage()
                            && !matches!(state, State::Link(_)));
                    names.extend(rest.parts().next().filter(|_| is_sought).map(Vec::from));
                }
            }
        }
        // A condition is asked after the run, so it cannot stand for what the step found where it then wrote.
        for tree in &effects.trees {
            let written = self.location.absolute(&tree.named).tidy();
            let rest = written.strip(&parent).map(Path::new).unwrap_or_default();
            if rest.parts().next().is_some_and(|name| names.remove(name)) {
                self.bind(&written, "the step wrote there, beside the checkout");
            }
        }
        let above = |name| Condition::Above {
            anchor: ROOT_MARKER.into(),
            name,
        };
        names.into_iter().map(above).collect()
    }

    /// What a record with markers has to observe. `printed` are the digests of what the step printed.
    pub fn observations(&self, printed: impl Iterator<Item = Digest>) -> Vec<Observation> {
        let of_files = self.templates.iter().map(|(digest, _)| *digest);
        let all = Vec::from_iter(of_files.chain(printed.filter(|_| self.has_printed_path)));
        let plain = (!all.is_empty()).then_some(Condition::PlainPaths);
        let conditions =
            (plain.into_iter().chain(self.derived.conditions())).chain(self.uses.condition());
        let observe = |it: Condition| Some((self.markers.answer(&it)?, it));
        let observed =
            (conditions.filter_map(observe)).map(|(digest, it)| Observation::of(it, digest));
        let templates =
            (!all.is_empty()).then(|| Observation::without_path(TracedState::Templates(all)));
        observed.chain(templates).collect()
    }

    /// Why only this checkout may use the result. `of_inner_steps` is why only it may use that of a step inside this one, which
    /// can hide the path only in a binary file that is not among the `free` ones.
    pub fn binding(
        &self,
        of_inner_steps: Option<Reason>,
        free: &BTreeSet<Digest>,
    ) -> Option<Reason> {
        let by_name = self.unexplained.first().map(|word| {
            let why =
                "it is in the checkout's name and in the result, and in no file that the step read";
            Cause::NotShared.about(show(word)).because(why)
        });
        let by_hash = self.derived.unexplained_hash().map(|hash| {
            let why = "it is in the result and in no file that the step read, so it may be a hash of the checkout's path";
            Cause::NotShared.about(hash).because(why)
        });
        let by_encoder =
            (self.uses.encoder.as_ref()).filter(|_| self.has_moved || self.has_read_path);
        let by_encoder = by_encoder.map(|name| {
            let why = "it may have measured or encoded a text that has the checkout's path";
            Cause::NotShared.about(name).because(why)
        });
        (self.binding.clone())
            .or(self.uses.binding.clone())
            .or(by_name)
            .or(by_hash)
            .or(by_encoder)
            .or(of_inner_steps.filter(|_| !self.binaries.is_subset(free)))
    }
}
