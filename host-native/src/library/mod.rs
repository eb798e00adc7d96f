//! The library for compilers and build tools: a thin layer over the records and the store that `run` uses.

mod aie;
mod artifact;
mod blob_store;
mod cache;
mod fingerprint;
mod generated;
mod inputs;
mod modules;
mod project;
mod reports;
mod transpilation;
mod verification;

pub use aie::{AieBridge, InterfaceHashes};
pub use artifact::{ArtifactMetadata, ArtifactType};
pub use blob_store::BlobStore;
pub use cache::AutoCache;
pub use fingerprint::{
    CompilationTarget, Dependency, Fingerprint, ToolIdentity, TranspilationLang,
};
pub use generated::Generated;
pub use inputs::Inputs;
pub use modules::Built;
pub use project::AutoManCache;
pub use reports::{CacheStatistics, IntegrityReport};
pub use transpilation::{
    BytecodeCache, CPaths, CSource, CTranspilationCache, RustTranspilationCache,
};
pub use verification::{Sources, States, VerificationCache, VerifiedState};
