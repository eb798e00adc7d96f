//! Caches the machine code compiled from WebAssembly in the store.
//!
//! Loaded machine code is trusted: altered code could escape the sandbox. So its key covers the
//! WebAssembly, the compiler and the processor, and it is checked against its digest before each load.

use std::hash::{Hash, Hasher};
use std::path::Path;

use autocache::CacheError;
use autocache::internal::{
    Build, Content, Disk, Engine, Identity, Keyed, NewEntry, Reporter, Watched, core_path,
};
use autocache_core::base::Digest;
use autocache_core::front::plugin;
use autocache_core::record::{Artifact, Labels, StepKind};
use wasmtime::component::Component;
use wasmtime::{Engine as Runtime, Module};

use crate::sandbox::Program;

const MODULE: &str = "module";
const COMPONENT: &str = "component";

/// Loads the machine code for the WebAssembly whose digest is `wasm`, or calls `build` and stores the
/// result. `step` is the step that needs the code.
pub(crate) fn load_or<E>(
    engine: &Engine,
    step: &Reporter,
    runtime: &Runtime,
    wasm: Digest,
    name: &str,
    build: impl FnOnce() -> Result<Program, E>,
) -> Result<Program, E> {
    let reporter = reporter_within(step, StepKind::CompiledPlugin, name.into());
    let save = |program: &Program, entry: &mut NewEntry| {
        let (form, code) = match program {
            Program::Module(module) => (MODULE, module.serialize()),
            Program::Component(component) => (COMPONENT, component.serialize()),
        };
        let code =
            code.map_err(|error| CacheError::Invalid(format!("cannot save {name}: {error:#}")))?;
        entry.add_artifacts(engine.store(), &[(form, Content::Bytes(&code))])
    };
    let front = Build {
        keyed: Keyed::new(engine, plugin::compiled(wasm, compiler(runtime))),
        files: None,
        load: &|artifacts| load(engine, step, runtime, artifacts.first()?),
        save: &save,
        build,
    };
    let report = engine.perform(&reporter, front);
    step.warn(report.warning);
    report.output
}

/// The reporter for an internal entry that `step` uses.
pub(crate) fn reporter_within(step: &Reporter, kind: StepKind, name: String) -> Reporter {
    let labels = Labels {
        name,
        kind: kind.entry_type().into(),
        ..step.identity.labels.clone()
    };
    Reporter::new(Identity::of_entry(kind, labels))
}

/// The digest of the large file at the absolute `path`, which is read only if its stat data has changed.
pub(crate) fn file_digest(
    engine: &Engine,
    reporter: &Reporter,
    path: &Path,
) -> Result<Digest, Box<dyn std::error::Error>> {
    let folder = engine.store().folder();
    let disk = Disk::new(folder.into(), folder.into())?;
    Ok(Watched::file(engine, reporter, &disk, core_path(path))?.1)
}

#[allow(unsafe_code)]
fn load(
    engine: &Engine,
    reporter: &Reporter,
    runtime: &Runtime,
    Artifact { name, blob, .. }: &Artifact,
) -> Option<Program> {
    let path = engine.store().blobs().path(blob.digest);
    if file_digest(engine, reporter, &path).ok()? != blob.digest {
        return None;
    }
    // SAFETY: the file has the digest that was recorded for what wasmtime gave us. The store
    // replaces a blob only by renaming an intact one over it, so the mapped bytes stay the same.
    let loaded = unsafe {
        match &name[..] {
            MODULE => Module::deserialize_file(runtime, path).map(Program::Module),
            _ => Component::deserialize_file(runtime, path).map(Program::Component),
        }
    };
    loaded.ok()
}

/// A digest of wasmtime's version, its settings and the processor's features.
fn compiler(runtime: &Runtime) -> Digest {
    struct Collect(Vec<u8>);
    impl Hasher for Collect {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            self.0.len() as u64
        }
    }
    let mut all = Collect(Vec::new());
    runtime.precompile_compatibility_hash().hash(&mut all);
    Digest::of(all.0)
}
