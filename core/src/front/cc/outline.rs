//! Lets a record serve after an edit to a header that cannot have reached the object or the messages.
//!
//! Two things have to be as they were. One is each file's [`Layout`], which covers what the preprocessor's text leaves out.
//! The other is that text, which covers a macro whose name is put together by pasting.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::arguments::{Language, Product};
use super::context::Invocation;
use super::dependency_file::Family;
use super::inference::is_precompiled;
use super::layout::{Layout, words};
use super::options;
use super::sharing::LINK_TIME;
use crate::base::{Digest, Fields, Path, envelope, file_name};
use crate::record::{Observation, Record, State, TracedState};

const OUTLINE: &str = "autocache 1 outline";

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

/// What an [`Outline`] needs from a host.
pub trait Preprocessor {
    /// The bytes at a path of a record.
    fn read(&self, path: &Path) -> Option<Vec<u8>>;

    /// What the compiler prints on stdout with these arguments, if it succeeds and prints nothing else.
    fn run(&self, arguments: &[&[u8]]) -> Option<Vec<u8>>;
}

/// What has to stay the same for one record to hold when its headers change. A host keeps it as a hint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// The positions of the source and the headers among the record's observations.
    files: Vec<usize>,
    /// Whether the object has a checksum of each file with code in it.
    has_checksums: bool,
    layouts: Digest,
    text: Digest,
}

impl Outline {
    /// The name under which a host keeps the outline of `record`.
    pub fn id(record: &Record) -> Digest {
        let mut fields = Fields::default();
        fields.push(record.key.as_bytes());
        for Observation { path, state } in &record.observations {
            state.encode(fields.push(path));
        }
        fields.digest(OUTLINE)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(OUTLINE, self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        envelope::open(OUTLINE, bytes)
    }

    /// The outline of a compile that has just run, if it can have one.
    pub fn of(
        invocation: &Invocation,
        family: Family,
        record: &Record,
        host: &dyn Preprocessor,
    ) -> Option<Self> {
        let compile = invocation.compile;
        let is_plain = (compile.language, compile.product) == (Language::Source, Product::Object)
            && [
                SEE_MORE,
                LINK_TIME,
                options::MODULES,
                options::SHAPE_PREPROCESSING,
            ]
            .iter()
            .all(|all| compile.find(all).is_none())
            && invocation.never_shared().is_none()
            && record.transcript.order.is_empty();
        let mut read = record
            .observations
            .iter()
            .filter(|one| one.state.digest().is_some());
        let has_precompiled = read.any(|one| one.path.parts().any(is_precompiled));
        if !is_plain || has_precompiled || !record.observations.iter().any(is_text) {
            return None;
        }
        let text = invocation.preprocess(host)?;
        let (text, mut names) = summarize(&text)?;
        names.insert(file_name(&compile.source));
        let observations = record.observations.iter().enumerate();
        let files = observations.filter(|(_, one)| is_text(one) && names.contains(one.path.name()));
        let (files, observed): (Vec<usize>, Vec<&Observation>) = files.unzip();
        let unchanged = |one: &&Observation| {
            host.read(&one.path)
                .filter(|bytes| one.state.digest() == Some(Digest::of(bytes)))
        };
        let texts: Vec<Vec<u8>> = observed.iter().map(unchanged).collect::<Option<_>>()?;
        let has_checksums = family == Family::Clang && invocation.needs_map().is_some();
        Some(Self {
            files,
            has_checksums,
            layouts: layouts(invocation, &texts, has_checksums),
            text,
        })
    }

    /// Makes `record` observe its headers as they are now, if the compiler would do the same with them.
    ///
    /// `changes` is how many of its observations no longer hold.
    pub fn revise(
        &self,
        invocation: &Invocation,
        mut record: Record,
        changes: usize,
        host: &dyn Preprocessor,
    ) -> Option<Record> {
        let mut digests = FxHashSet::from_iter(
            record
                .observations
                .iter()
                .filter_map(|one| one.state.digest()),
        );
        let (mut texts, mut changed) = (Vec::new(), 0);
        for &index in &self.files {
            let Observation { path, state } = record.observations.get_mut(index)?;
            let text = host.read(path)?;
            let digest = Digest::of(&text);
            if state.digest() != Some(digest) {
                // `#pragma once` may take two headers with the same bytes for one, and the record has no observation of that.
                digests.insert(digest).then_some(())?;
                (*state, changed) = (State::bytes(digest), changed + 1);
            }
            texts.push(text);
        }
        let holds = changed == changes
            && layouts(invocation, &texts, self.has_checksums) == self.layouts
            && summarize(&invocation.preprocess(host)?)?.0 == self.text;
        holds.then_some(record)
    }
}

impl Invocation<'_> {
    fn preprocess(&self, host: &dyn Preprocessor) -> Option<Vec<u8>> {
        // Clang would warn about each option that is for the assembler, and gcc passes over a `-Wno-` that it does not know.
        let ours = [&b"-E"[..], b"-Wno-unused-command-line-argument"];
        host.run(&Vec::from_iter(
            self.compile.preprocessor_arguments().chain(ours),
        ))
    }
}

/// Whether only the compiler itself read this file.
fn is_text(observation: &Observation) -> bool {
    matches!(observation.state, State::Traced(TracedState::Bytes(_)))
}

fn layouts(invocation: &Invocation, texts: &[Vec<u8>], has_checksums: bool) -> Digest {
    let mut used = FxHashSet::from_iter(invocation.compile.texts().flat_map(words));
    let layouts = Vec::from_iter(texts.iter().map(|text| Layout::new(text, &mut used)));
    let mut fields = Fields::default();
    for layout in layouts {
        layout.describe(&used, has_checksums, fields.push("file"));
    }
    fields.digest(OUTLINE)
}

/// A hash of the preprocessor's text without its line numbers, and the names of the headers that it entered.
///
/// `None` if the text shows another way for a header's bytes to count.
fn summarize(text: &[u8]) -> Option<(Digest, FxHashSet<&[u8]>)> {
    let (mut fields, mut names) = (Fields::default(), FxHashSet::default());
    if [".incbin", ".include", "#embed"]
        .iter()
        .any(|word| memchr::memmem::find(text, word.as_bytes()).is_some())
    {
        return None;
    }
    for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        match line {
            [] => {}
            [b'#', b' ', b'0'..=b'9', ..] => {
                let mut parts = line.rsplitn(3, |&byte| byte == b'"');
                let (flags, name) = (parts.next()?, file_name(parts.next()?));
                if flags.starts_with(b" 1") {
                    fields.push("enter").push(name);
                    names.insert(name);
                }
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
            _ => {
                fields.push(line);
            }
        }
    }
    Some((fields.digest(OUTLINE), names))
}
