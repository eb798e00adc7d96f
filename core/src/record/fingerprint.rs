//! What is known before a step runs, and the key that it hashes to. `docs/format.md` specifies the encoding.

use serde::{Deserialize, Serialize};

use super::observation::Observation;
use crate::base::{ContentHash, Digest, Fields, InterfaceHash, Key, hash_as, sorted};

/// Goes up whenever a rule changes the meaning of a key.
pub const KEY_VERSION: u32 = 1;

const OUTPUT_OPTION: &str = "--out";

/// One labelled piece of a step's context. Records keep these, so that a miss can name the one that changed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    /// One of the names in [`label`].
    pub label: String,
    /// Tells parts of one label apart, as a variable's name does. Parts with none count by their order.
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}

/// The labels of key parts.
pub mod label {
    /// Which front end made the step. Its value keeps their keys apart.
    pub const FRONT_END: &str = "front-end";
    /// The name that the tool was called by, and the digest of its bytes.
    pub const TOOL: &str = "tool";
    /// A program's name, and where it is.
    pub const PROGRAM: &str = "path of";
    pub const TARGET: &str = "target";
    pub const OPT_LEVEL: &str = "opt-level";
    pub const ARGUMENT: &str = "argument";
    /// A variable's name, and a hash of its value.
    pub const VARIABLE: &str = "variable";
    /// The current folder relative to the root.
    pub const FOLDER: &str = "folder";
    /// The identity of the location, in a step that is not shared between checkouts.
    pub const PLACE: &str = "place";
    /// An `autocache` option that changes the meaning of the key, by its name on the command line.
    pub const OPTION: &str = "option";
    pub const UMASK: &str = "umask";
    /// The digest of standard input.
    pub const STDIN: &str = "stdin";
    /// A hash of text that the caller added.
    pub const EXTRA: &str = "extra";
    pub const MODULE: &str = "module";
    /// The kind of artifact.
    pub const TYPE: &str = "type";

    /// Whether parts with this label hold a raw hash, where the others hold text.
    pub fn holds_hash(label: &str) -> bool {
        matches!(label, TOOL | VARIABLE | PLACE | STDIN | EXTRA)
    }
}

impl Part {
    pub fn new(label: &str, value: impl AsRef<[u8]>) -> Self {
        Self::named(label, [], value)
    }

    pub fn named(label: &str, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self {
            label: label.into(),
            name: name.as_ref().into(),
            value: value.as_ref().into(),
        }
    }

    /// An `autocache` option, by its name on the command line.
    pub(crate) fn option(name: &str, value: impl AsRef<[u8]>) -> Self {
        Self::named(label::OPTION, name, value)
    }

    pub(crate) fn is_option(&self, name: &str) -> bool {
        self.label == label::OPTION && self.name == name.as_bytes()
    }

    pub(crate) fn argument(text: impl AsRef<[u8]>) -> Self {
        Self::new(label::ARGUMENT, text)
    }

    pub(crate) fn stdin(digest: Digest) -> Self {
        Self::new(label::STDIN, digest.as_bytes())
    }

    /// A path at or under which the user lets the step write.
    pub(crate) fn output(path: impl AsRef<[u8]>) -> Self {
        Self::option(OUTPUT_OPTION, path)
    }

    pub(crate) fn umask(umask: u32) -> Self {
        Self::new(label::UMASK, format!("{umask:03o}"))
    }

    /// A part that keeps only a hash of `value`, so that a secret never reaches the store.
    pub fn secret(label: &str, name: impl AsRef<[u8]>, value: &[u8]) -> Self {
        Self::named(label, name, hash_as("autocache 1 secret", value))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dependency {
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
    pub hash: DependencyHash,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DependencyHash {
    /// The key of the dependency's whole fingerprint, which covers its own dependencies in turn.
    Fingerprint(Key),
    /// Its interface alone, so that a changed body behind it changes nothing here.
    Interface(InterfaceHash),
}

impl ContentHash {
    /// The content of a step that has one source.
    pub fn of_source(source: impl AsRef<[u8]>) -> Self {
        Self::from_bytes(hash_as("autocache 1 content: source", source.as_ref()))
    }

    /// Uses an interface as content. That is right only for an artifact that no function body can affect, such as a header.
    pub fn of_interface_only(interface: InterfaceHash) -> Self {
        Self::from_bytes(hash_as(
            "autocache 1 content: interface",
            interface.as_bytes(),
        ))
    }

    #[doc(hidden)]
    pub fn of_inputs(inputs: &[Observation]) -> Self {
        let mut fields = Fields::default();
        for input in inputs {
            input.state.encode(fields.push(&input.path));
        }
        Self::from_bytes(fields.hash("autocache 1 content: inputs"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    pub content: ContentHash,
    pub context: Digest,
    pub dependencies: Digest,
}

impl Fingerprint {
    pub fn new(content: ContentHash, context: &[Part], dependencies: &[Dependency]) -> Self {
        Self {
            content,
            context: context_hash(context),
            dependencies: dependency_hash(dependencies),
        }
    }

    pub fn key(&self) -> Key {
        let mut fields = Fields::default();
        fields
            .push(self.content.as_bytes())
            .push(self.context.as_bytes())
            .push(self.dependencies.as_bytes());
        Key::from_bytes(fields.hash("autocache 1 key"))
    }
}

/// Hashes parts in the order given.
pub fn context_hash(parts: &[Part]) -> Digest {
    let mut fields = Fields::default();
    fields.push(KEY_VERSION.to_le_bytes());
    for part in parts {
        fields.push(&part.label).push(&part.name).push(&part.value);
    }
    fields.digest("autocache 1 context")
}

/// One node of the Merkle graph of dependencies, whatever order they were given in.
pub fn dependency_hash(dependencies: &[Dependency]) -> Digest {
    let mut sorted = sorted(dependencies);
    sorted.dedup();
    let mut fields = Fields::default();
    for dependency in sorted {
        fields.push(&dependency.name);
        match &dependency.hash {
            DependencyHash::Fingerprint(key) => fields.push("fingerprint").push(key.as_bytes()),
            DependencyHash::Interface(hash) => fields.push("interface").push(hash.as_bytes()),
        };
    }
    fields.digest("autocache 1 dependencies")
}

/// A fingerprint with the pieces that it is made from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub content: ContentHash,
    /// The declared inputs that `content` was made from, if it was.
    pub inputs: Vec<Observation>,
    pub context: Vec<Part>,
    pub dependencies: Vec<Dependency>,
}

impl Step {
    /// A step with no declared inputs or dependencies: what it reads is observed when it runs.
    pub fn of_context(context: Vec<Part>) -> Self {
        Self {
            content: ContentHash::of_inputs(&[]),
            inputs: Vec::new(),
            context,
            dependencies: Vec::new(),
        }
    }

    /// The first part with this label.
    pub fn part(&self, label: &str) -> Option<&Part> {
        self.context.iter().find(|part| part.label == label)
    }

    /// The path of each [`Part::output`].
    pub(crate) fn outputs(&self) -> impl Iterator<Item = &[u8]> {
        let parts = self.context.iter();
        parts.filter_map(|part| part.is_option(OUTPUT_OPTION).then_some(&part.value[..]))
    }

    pub fn key(&self) -> Key {
        Fingerprint::new(self.content, &self.context, &self.dependencies).key()
    }
}
