//! What kind of thing an entry holds, and what is known about it.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use autocache_core::record::Record;

use crate::store::{Entry, Store};

/// The kind of an artifact.
///
/// ```
/// use autocache::ArtifactType;
///
/// let shader = ArtifactType::named("spirv");
/// assert_eq!(shader.name(), "spirv");
/// assert_eq!(ArtifactType::named("c"), ArtifactType::TranspiledC);
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArtifactType {
    /// C source, named `c`.
    TranspiledC,
    /// A C header, named `h`.
    TranspiledCHeader,
    /// Rust source, named `rust`.
    TranspiledRust,
    /// Bytecode, named `bytecode`.
    Bytecode,
    /// An object file, named `object`.
    CompiledObject,
    /// A kind of the caller's own. Kinds with the same name share their entries.
    Custom(String),
}

impl ArtifactType {
    /// The kind called `name`: a built-in one, or else a custom one.
    pub fn named(name: impl Into<String>) -> Self {
        let name = name.into();
        let built_in = [
            Self::TranspiledC,
            Self::TranspiledCHeader,
            Self::TranspiledRust,
            Self::Bytecode,
            Self::CompiledObject,
        ];
        built_in
            .into_iter()
            .find(|kind| kind.name() == name)
            .unwrap_or(Self::Custom(name))
    }

    /// The name that `autocache list --type` takes.
    pub fn name(&self) -> &str {
        match self {
            Self::TranspiledC => "c",
            Self::TranspiledCHeader => "h",
            Self::TranspiledRust => "rust",
            Self::Bytecode => "bytecode",
            Self::CompiledObject => "object",
            Self::Custom(name) => name,
        }
    }

    /// The kind's name as it is written in a module's key.
    pub(super) fn in_key(&self) -> &str {
        match self.name() {
            "c" => "C",
            "h" => "H",
            "rust" => "Rust",
            "bytecode" => "Bytecode",
            "object" => "Object",
            custom => custom,
        }
    }
}

impl fmt::Display for ArtifactType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What is known about an entry. The caller gives the type and three labels; the store fills in the rest.
///
/// ```
/// use autocache::{ArtifactMetadata, ArtifactType};
///
/// let metadata = ArtifactMetadata::new(ArtifactType::Bytecode).project("game").module("std:io");
/// assert_eq!(metadata.module_name, "std:io");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArtifactMetadata {
    /// The key that the entry was stored under.
    pub hash_key: String,
    /// The read-only file in the store. Unlike the path from [`AutoCache::get`](crate::AutoCache::get), it has not been checked.
    pub blob_path: PathBuf,
    /// The kind of artifact.
    pub artifact_type: ArtifactType,
    /// The size of that file in bytes.
    pub file_size: u64,
    /// When the entry was stored.
    pub created_at: SystemTime,
    /// When it was last stored or used.
    pub last_used_at: SystemTime,
    /// How often it was used.
    pub access_count: u64,
    /// The caller's hash of the source. For a module, its fingerprint's `content_hash` in hex.
    pub source_hash: String,
    /// The project that stored it: a label, and no part of a key.
    pub project_name: String,
    /// The module that it was built from.
    pub module_name: String,
}

impl ArtifactMetadata {
    /// Metadata with no labels yet.
    pub fn new(artifact_type: ArtifactType) -> Self {
        Self {
            hash_key: String::new(),
            blob_path: PathBuf::new(),
            artifact_type,
            file_size: 0,
            created_at: UNIX_EPOCH,
            last_used_at: UNIX_EPOCH,
            access_count: 0,
            source_hash: String::new(),
            project_name: String::new(),
            module_name: String::new(),
        }
    }

    /// Sets `project_name`.
    #[must_use]
    pub fn project(mut self, name: impl Into<String>) -> Self {
        self.project_name = name.into();
        self
    }

    /// Sets `module_name`.
    #[must_use]
    pub fn module(mut self, name: impl Into<String>) -> Self {
        self.module_name = name.into();
        self
    }

    /// Sets `source_hash`.
    #[must_use]
    pub fn source(mut self, hash: impl ToString) -> Self {
        self.source_hash = hash.to_string();
        self
    }

    pub(super) fn of(store: &Store, entry: Entry, record: &Record) -> Option<Self> {
        let blob = record.artifacts.first()?.blob;
        let time = |nanos: i64| UNIX_EPOCH + Duration::from_nanos(nanos.try_into().unwrap_or(0));
        Some(Self {
            hash_key: entry.labels.caller_key,
            blob_path: store.blobs().path(blob.digest),
            artifact_type: ArtifactType::named(entry.labels.kind),
            file_size: blob.size,
            created_at: time(entry.created),
            last_used_at: time(entry.last_used),
            access_count: entry.uses,
            source_hash: entry.labels.source,
            project_name: entry.labels.project,
            module_name: entry.labels.name,
        })
    }
}
