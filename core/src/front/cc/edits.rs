//! Lets a record serve after an edit to a header that cannot have reached the object or the messages.
//!
//! A host keeps a copy of each of a project's headers, so the edit itself can be looked at. The header's layout has to be as it was, apart
//! from macros that nothing can name. The preprocessor then has to find nothing to say about the new text.

use memchr::memmem;
use rustc_hash::FxHashSet;

use super::arguments::{Language, Product};
use super::comparison::{Comparison, Mentions, may_embed_files};
use super::context::Invocation;
use super::inference::is_precompiled;
use super::layout::words;
use super::options;
use super::sharing::LINK_TIME;
use crate::base::{Digest, Path, file_name};
use crate::record::{Blob, Observation, Record, State, TracedState};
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

/// The words, other than numbers, that a predefined macro can give to `##`.
const PREDEFINED_WORDS: &str =
    "L LL U UL ULL F BF16 char short int long signed unsigned float double";

/// What a look at an edit needs from a host.
pub trait Headers {
    /// The bytes at a path of a record.
    fn read(&self, path: &Path) -> Option<Vec<u8>>;

    /// The copy that was kept of the header with this digest.
    fn earlier(&self, digest: Digest) -> Option<Vec<u8>>;

    /// The bytes of a blob of the record.
    fn printed(&self, blob: Blob) -> Option<Vec<u8>>;

    /// What was last given to [`Self::keep`] under this name, unless it has been lost.
    fn recall(&self, name: Digest) -> Option<Vec<u8>>;

    fn keep(&self, name: Digest, comparison: &[u8]);

    /// What the compiler prints on stdout with these arguments, if it succeeds and prints nothing else.
    fn preprocess(&self, arguments: &[&[u8]]) -> Option<Vec<u8>>;
}

struct Edit {
    name: Vec<u8>,
    /// Of the old text and the new.
    digests: [Digest; 2],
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
        let mut programs = (record.observations.iter())
            .filter(|one| one.state.digest().is_some() && digest_of_text(one).is_none());
        // Clang's debug information has a checksum of each file with code in it. gcc's compiler is a program of its own.
        let has_checksums = self.needs_map().is_some()
            && !programs.any(|one| kind_of(one.path.as_bytes()) == Some(Kind::Compiler));
        let observed = record.observations.iter();
        let mut digests = FxHashSet::from_iter(observed.filter_map(|one| one.state.digest()));
        let (mut edits, mut others) = (Vec::new(), Vec::new());
        for one in &mut record.observations {
            match digest_of_text(one) {
                Some(digest) if changed.contains(&&one.path.to_string()[..]) => {
                    let (name, new) = (one.path.name().into(), host.read(&one.path)?);
                    let now = Digest::of(&new);
                    // `#pragma once` may take two headers with the same bytes for one, and the record has no observation of that.
                    digests.insert(now).then_some(())?;
                    one.state = State::bytes(now);
                    let digests = [digest, now];
                    edits.push(Edit { name, digests, new });
                }
                Some(digest) => others.push((one.path.clone(), digest)),
                None => {}
            }
        }
        (edits.len() == changed.len()).then_some(())?;
        has_no_message_about(&record, &edits, host)?.then_some(())?;
        let id = Comparison::id(edits.iter().map(|edit| edit.digests), has_checksums);
        let kept = host.recall(id).and_then(|hint| Comparison::open(&hint));
        let searched = kept.as_ref().map(Comparison::files_searched);
        let mut comparison = kept.or_else(|| compare(&edits, has_checksums, host))?;
        let source = record.step.inputs.first().and_then(|it| it.state.digest());
        let mentions = (comparison.changes_macros())
            .then(|| self.mentions(&mut comparison, &edits, &others, source, host));
        if searched != Some(comparison.files_searched()) {
            host.keep(id, &comparison.seal());
        }
        comparison.is_alike.then_some(())?;
        let needs_no_look = match mentions {
            Some(mentions) => {
                let mentions = mentions.filter(|it| comparison.leaves_unnamed(it))?;
                !mentions.may_embed && comparison.differs_only_in_constants
            }
            None => false,
        };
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

    /// What the command line and all the code mention. `others` are the files that were not edited, with their digests.
    fn mentions(
        &self,
        comparison: &mut Comparison,
        edits: &[Edit],
        others: &[(Path, Digest)],
        source: Option<Digest>,
        host: &dyn Headers,
    ) -> Option<Mentions> {
        let mut all = Mentions::default();
        for text in self.compile.texts().chain([PREDEFINED_WORDS.as_bytes()]) {
            all.add(&comparison.in_argument(text));
        }
        for edit in edits {
            all.add(comparison.in_header(edit.digests[1], || Some(edit.new.clone()))?);
        }
        for &(ref path, digest) in others {
            let read = || host.read(path).filter(|text| Digest::of(text) == digest);
            match Some(digest) == source {
                // No other compile would ask about it.
                true => all.add(&comparison.in_code(&read()?)),
                false => all.add(comparison.in_header(digest, read)?),
            }
        }
        Some(all)
    }
}

/// Whether the compile printed nothing about the edited headers. A message quotes a line with its comments.
fn has_no_message_about(record: &Record, edits: &[Edit], host: &dyn Headers) -> Option<bool> {
    let blobs = [record.transcript.stdout, record.transcript.stderr].into_iter();
    let texts = blobs.flatten().map(|blob| host.printed(blob));
    let printed = texts.collect::<Option<Vec<_>>>()?.concat();
    // A message may know a header by the name of a link to it, or by one that a `#line` gives it.
    let has_other_name = |edit: &Edit| {
        let mut states = record.observations.iter().map(|one| &one.state);
        states.any(|it| matches!(it, State::Link(target) if file_name(target) == edit.name))
            || may_rename_itself(&edit.new)
    };
    let may_be_named =
        |edit: &Edit| memmem::find(&printed, &edit.name).is_some() || has_other_name(edit);
    Some(printed.is_empty() || !edits.iter().any(may_be_named))
}

/// Whether the first word after some `#` may be `line` or a number.
fn may_rename_itself(text: &[u8]) -> bool {
    let after = |at: usize| text[at + 1..].trim_ascii_start();
    let starts = memchr::memchr2_iter(b'#', b':', text);
    // `%:` is another spelling of `#`.
    let mut starts = starts.filter(|&at| text[at] == b'#' || text[..at].ends_with(b"%"));
    starts.any(|at| {
        let rest = after(at);
        rest.starts_with(b"li")
            || matches!(rest, [b'0'..=b'9' | b'/' | b'\\', ..] | [b'l', b'\\', ..])
    })
}

/// `None` if the host has no copy of one of the old headers.
fn compare(edits: &[Edit], has_checksums: bool, host: &dyn Headers) -> Option<Comparison> {
    let earlier = |edit: &Edit| {
        let [digest, _] = edit.digests;
        host.earlier(digest).filter(|it| Digest::of(it) == digest)
    };
    let old: Vec<Vec<u8>> = edits.iter().map(earlier).collect::<Option<_>>()?;
    let texts = (old.iter().zip(edits)).map(|(old, edit)| [&old[..], &edit.new[..]]);
    Some(Comparison::of(texts, has_checksums))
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
