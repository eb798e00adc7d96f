//! Fingerprints from the hashes that a compiler's incremental engine already has.

use autocache_core::base::{ContentHash, InterfaceHash};

use super::{CompilationTarget, Dependency, Fingerprint};
use crate::error::CacheError;

/// What a compiler knows of its modules' interfaces.
pub trait InterfaceHashes {
    /// The names of the modules that `module` imports.
    fn imports(&self, module: &str) -> Vec<String>;

    /// A hash of everything in `module` that can reach a dependent's output, what it re-exports included.
    fn interface_hash(&self, module: &str) -> Option<InterfaceHash>;
}

/// Makes fingerprints that cover each dependency's interface instead of its whole source.
///
/// ```
/// use autocache::{AieBridge, CompilationTarget, ContentHash, InterfaceHash, ToolIdentity, TranspilationLang};
///
/// let target = CompilationTarget::transpilation(TranspilationLang::C, ToolIdentity::new("a2c", "1.0"));
/// let imports = [("std:io", InterfaceHash::from_bytes([7; 32]))];
/// let body = AieBridge::fingerprint_from_aie(ContentHash::of_source("fn main() {}"), &target, imports);
///
/// // A header shows no function body, so its own interface can serve as its content.
/// let interface = ContentHash::of_interface_only(InterfaceHash::from_bytes([9; 32]));
/// assert_ne!(AieBridge::fingerprint_from_aie(interface, &target, imports), body);
/// ```
///
/// Without that conversion an interface is not content:
///
/// ```compile_fail,E0308
/// # use autocache::*;
/// # let target = CompilationTarget::transpilation(TranspilationLang::C, ToolIdentity::new("a2c", "1.0"));
/// let interface = InterfaceHash::from_bytes([9; 32]);
/// AieBridge::fingerprint_from_aie(interface, &target, [("std:io", interface)]);
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct AieBridge;

impl AieBridge {
    /// The fingerprint of a module with this content, whose dependencies have these names and interfaces.
    pub fn fingerprint_from_aie(
        content: ContentHash,
        target: &CompilationTarget,
        interfaces: impl IntoIterator<Item = (impl Into<String>, InterfaceHash)>,
    ) -> Fingerprint {
        let dependencies: Vec<Dependency> = interfaces
            .into_iter()
            .map(|(name, hash)| Dependency::interface(name, hash))
            .collect();
        Fingerprint::from_content(content, target, &dependencies)
    }

    /// As [`Self::fingerprint_from_aie`], but asks `compiler` for the dependencies. An import with no interface hash is an error.
    pub fn fingerprint_module(
        compiler: &(impl InterfaceHashes + ?Sized),
        module: &str,
        content: ContentHash,
        target: &CompilationTarget,
    ) -> Result<Fingerprint, CacheError> {
        let interface = |import: String| match compiler.interface_hash(&import) {
            Some(hash) => Ok((import, hash)),
            None => Err(CacheError::Invalid(format!(
                "`{module}` imports `{import}`, which has no interface hash"
            ))),
        };
        let interfaces = compiler
            .imports(module)
            .into_iter()
            .map(interface)
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Self::fingerprint_from_aie(content, target, interfaces))
    }
}
