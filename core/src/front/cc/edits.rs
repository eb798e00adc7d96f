//! Lets a record serve after an edit to a header that cannot have reached the object or the messages.
//!
//! A host keeps a copy of each of a project's headers, so the edit itself can be looked at. The [`Layout`] has to be as it was, apart
//! from macros that nothing can name. The preprocessor then has to find nothing to say about the new text.

use memchr::memmem;
use rustc_hash::FxHashSet;

use super::arguments::{Language, Product};
use super::context::Invocation;
use super::inference::is_precompiled;
use super::layout::{Layout, Word, words};
use super::options;
use super::sharing::LINK_TIME;
use crate::base::{Digest, Path, file_name};
use crate::record::{Observation, Record, State, TracedState};
use crate::tools::{Kind, kind_of};

/// With these, comments or unused macros can reach the result.
const SEE_MORE: &[&str] = &[
    "-g3",
    "-ggdb3",
    "-gcodeview*",
    "-fdebug-macro",
    "-include-pch*",
    "-Weverything",
    "-Wdocumentation*",
    "-Werror=documentation*",
    "*implicit-fallthrough=1",
];

/// These take a file's bytes as they are.
const EMBED: [&str; 3] = [".incbin", ".include", "#embed"];
/// The words, other than numbers, that a predefined macro can give to `##`.
const PREDEFINED_WORDS: &str =
    "L LL U UL ULL F BF16 char short int long signed unsigned float double";
/// An edit that changes more macros than this is not looked into.
const MOST_MACROS: usize = 200;

/// What a look at an edit needs from a host.
pub trait Headers {
    /// The bytes at a path of a record.
    fn read(&self, path: &Path) -> Option<Vec<u8>>;

    /// The copy that was kept of the header with this digest.
    fn earlier(&self, digest: Digest) -> Option<Vec<u8>>;

    /// What the compiler prints on stdout with these arguments, if it succeeds and prints nothing else.
    fn preprocess(&self, arguments: &[&[u8]]) -> Option<Vec<u8>>;
}

struct Edit {
    name: Vec<u8>,
    old: Vec<u8>,
    new: Vec<u8>,
}

/// The digest of a file that only the compiler itself read.
fn digest_of_text(observation: &Observation) -> Option<Digest> {
    match observation.state {
        State::Traced(TracedState::Bytes(digest)) => Some(digest),
        _ => None,
    }
}

impl Invocation<'_> {
    fn can_outlive_edits(&self, record: &Record) -> bool {
        let compile = self.compile;
        let lists = [
            SEE_MORE,
            LINK_TIME,
            options::MODULES,
            options::SHAPE_PREPROCESSING,
        ];
        let mut read = (record.observations.iter()).filter(|one| one.state.digest().is_some());
        (compile.language, compile.product) == (Language::Source, Product::Object)
            && lists.iter().all(|all| compile.find(all).is_none())
            && self.never_shared().is_none()
            && record.transcript.order.is_empty()
            && !read.any(|one| one.path.parts().any(is_precompiled))
    }

    /// The project's headers that a host should have a copy of, for `record` to outlive an edit to one.
    pub fn headers_to_keep<'r>(&self, record: &'r Record) -> Vec<(&'r Path, Digest)> {
        let source = record.step.inputs.first().and_then(|it| it.state.digest());
        let all = (record.observations.iter()).filter(|one| !one.path.is_absolute());
        let all = all.filter_map(|one| Some((&one.path, digest_of_text(one)?)));
        match self.can_outlive_edits(record) {
            true => all.filter(|(_, digest)| Some(*digest) != source).collect(),
            false => Vec::new(),
        }
    }

    /// Makes `record` observe its headers as they are now, if the compiler would do the same with them.
    ///
    /// `changed` are the paths, as reasons show them, of all its observations that no longer hold.
    pub fn revise(
        &self,
        mut record: Record,
        changed: &[&str],
        host: &dyn Headers,
    ) -> Option<Record> {
        self.can_outlive_edits(&record).then_some(())?;
        let mut paths = record.observations.iter().map(|one| &one.path);
        let is_gcc = paths.any(|path| kind_of(path.as_bytes()) == Some(Kind::Compiler));
        // Clang's debug information has a checksum of each file with code in it.
        let has_checksums = !is_gcc && self.needs_map().is_some();
        let observed = record.observations.iter();
        let mut digests = FxHashSet::from_iter(observed.filter_map(|one| one.state.digest()));
        let (mut edits, mut others) = (Vec::new(), Vec::new());
        for one in &mut record.observations {
            match digest_of_text(one) {
                Some(digest) if changed.contains(&&one.path.to_string()[..]) => {
                    let old = host.earlier(digest).filter(|it| Digest::of(it) == digest)?;
                    let (name, new) = (one.path.name().into(), host.read(&one.path)?);
                    // `#pragma once` may take two headers with the same bytes for one, and the record has no observation of that.
                    digests.insert(Digest::of(&new)).then_some(())?;
                    one.state = State::bytes(Digest::of(&new));
                    edits.push(Edit { name, old, new });
                }
                Some(digest) => others.push((&one.path, digest)),
                None => {}
            }
        }
        (edits.len() == changed.len()).then_some(())?;
        let layouts = Vec::from_iter(
            edits
                .iter()
                .map(|it| [&it.old, &it.new].map(|text| Layout::new(text, &mut |_, _| {}))),
        );
        let macros = Vec::from_iter(
            layouts
                .iter()
                .flat_map(|[old, new]| old.macros_changed_in(new)),
        );
        let is_alike = |[old, new]: &[Layout; 2]| {
            old.digest(&macros, has_checksums) == new.digest(&macros, has_checksums)
        };
        (macros.len() <= MOST_MACROS && layouts.iter().all(is_alike)).then_some(())?;

        let unchanged = |(path, digest)| host.read(path).filter(|it| Digest::of(it) == digest);
        let others: Vec<Vec<u8>> = others.into_iter().map(unchanged).collect::<Option<_>>()?;
        let may_embed = self.leaves_unnamed(&macros, &edits, &others)?;
        let needs_no_look = !may_embed
            && layouts
                .iter()
                .all(|[old, new]| old.differs_only_in_constants(new));
        let is_quiet = || {
            // Clang would warn about each option that is for the assembler, and gcc passes over a `-Wno-` that it does not know.
            let ours = [&b"-E"[..], b"-Wno-unused-command-line-argument"];
            let text = host.preprocess(&Vec::from_iter(
                self.compile.preprocessor_arguments().chain(ours),
            ))?;
            let headers = headers_in(&text)?;
            Some(edits.iter().all(|edit| headers.contains(&edit.name[..])))
        };
        (needs_no_look || is_quiet()?).then_some(record)
    }

    /// `None` if the code may name one of `macros`, other than where an edited header defines it once. Otherwise it says whether the
    /// code may take a file's bytes as they are.
    fn leaves_unnamed(&self, macros: &[&[u8]], edits: &[Edit], others: &[Vec<u8>]) -> Option<bool> {
        if macros.is_empty() {
            return Some(true);
        }
        // A piece of a name can only have the name's letters, which rules most words out at once.
        let mut letters = [false; 256];
        (macros.iter().copied().flatten()).for_each(|&byte| letters[usize::from(byte)] = true);
        let (mut pieces, mut definitions, mut may_embed) = (FxHashSet::default(), 0, false);
        let mut note = |word: &[u8], role: Word| {
            may_embed |= role == Word::Token && word == b"embed";
            if word.iter().all(|&byte| letters[usize::from(byte)]) {
                match role {
                    Word::Defined => definitions += usize::from(macros.contains(&word)),
                    Word::Token if !pieces.contains(word) => _ = pieces.insert(word.to_vec()),
                    Word::Token | Word::Parameter => {}
                }
            }
        };
        let given = self
            .compile
            .texts()
            .map(|text| text.strip_prefix(b"-D").unwrap_or(text));
        let given = given.chain([PREDEFINED_WORDS.as_bytes()]).flat_map(words);
        given.for_each(|word| note(word, Word::Token));
        let mut defined_here = FxHashSet::default();
        for text in edits.iter().map(|edit| &edit.new) {
            let layout = Layout::new(text, &mut note);
            defined_here.extend(macros.iter().copied().filter(|name| layout.defines(name)));
        }
        for text in others {
            Layout::new(text, &mut note);
        }
        let texts = edits.iter().map(|edit| &edit.new).chain(others);
        may_embed |= texts
            .map(Vec::as_slice)
            .chain(self.compile.texts())
            .any(may_embed_files);
        // The compiler itself defines such names, or gives them a meaning.
        let is_reserved =
            |name: &&[u8]| name.starts_with(b"_") || !name.iter().any(u8::is_ascii_uppercase);
        let can_name = |name: &&[u8]| is_reserved(name) || can_be_pasted(name, &pieces);
        (definitions == defined_here.len() && !macros.iter().any(can_name)).then_some(may_embed)
    }
}

fn may_embed_files(text: &[u8]) -> bool {
    (EMBED.iter()).any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// Whether `name` is one of `pieces`, or `##` could put it together from those and from numbers.
fn can_be_pasted(name: &[u8], pieces: &FxHashSet<Vec<u8>>) -> bool {
    let is_piece = |piece: &[u8]| pieces.contains(piece) || piece.iter().all(u8::is_ascii_digit);
    let mut ends = vec![0];
    for end in 1..=name.len() {
        if ends.iter().any(|&start| is_piece(&name[start..end])) {
            ends.push(end);
        }
    }
    ends.last() == Some(&name.len())
}

/// The names of the headers that the preprocessor entered. `None` if its text shows another way for a header's bytes to count.
fn headers_in(text: &[u8]) -> Option<FxHashSet<&[u8]>> {
    if may_embed_files(text) {
        return None;
    }
    let mut names = FxHashSet::default();
    for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        match line {
            [b'#', b' ', b'0'..=b'9', ..] => {
                let mut parts = line.rsplitn(3, |&byte| byte == b'"');
                let (flags, name) = (parts.next()?, file_name(parts.next()?));
                names.extend(flags.starts_with(b" 1").then_some(name));
            }
            // The compiler proper may be told to give a warning that preprocessing does not.
            [b'#', ..]
                if matches!(
                    Vec::from_iter(words(line))[..],
                    [
                        b"pragma",
                        _,
                        b"diagnostic",
                        b"warning" | b"error" | b"fatal",
                        ..
                    ]
                ) =>
            {
                return None;
            }
            _ => {}
        }
    }
    Some(names)
}
