//! The Rust library, as a compiler's author uses it.

mod examples;
mod generated;
mod keyed;
mod modules;
mod sharing;
mod verification;

use autocache::{
    ArtifactMetadata, ArtifactType, AutoCache, AutoManCache, CompilationTarget, Fingerprint,
    ToolIdentity, TranspilationLang,
};

use crate::harness::World;

fn cache(world: &World) -> AutoCache {
    AutoCache::new(world.store().path("")).unwrap()
}

fn project(world: &World, name: &str) -> AutoManCache {
    AutoManCache::with_cache(cache(world), name)
}

fn plain() -> ArtifactMetadata {
    ArtifactMetadata::new(ArtifactType::Bytecode)
}

fn target() -> CompilationTarget {
    CompilationTarget::transpilation(TranspilationLang::C, ToolIdentity::new("a2c", "1.0"))
        .with_flags(["-DX", "-UX"])
}

fn fingerprint(source: &str) -> Fingerprint {
    Fingerprint::compute(source, &target(), &[])
}

#[test]
fn every_type_can_be_shared_between_threads() {
    use autocache::*;
    fn shareable<T: Send + Sync>() {}
    shareable::<(
        AutoCache,
        AutoManCache,
        BlobStore,
        CTranspilationCache,
        RustTranspilationCache,
        BytecodeCache,
    )>();
    shareable::<(
        CacheError,
        Generated,
        Inputs,
        Fingerprint,
        ArtifactMetadata,
        CacheStatistics,
        IntegrityReport,
        VerificationCache<u8>,
    )>();
    let world = World::new();
    let shared = cache(&world);
    std::thread::scope(|scope| {
        scope
            .spawn(|| shared.put_bytes("key", "value", &plain()))
            .join()
    })
    .unwrap()
    .unwrap();
    assert!(shared.contains("key"));
}
