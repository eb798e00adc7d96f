//! Machine code for WebAssembly, kept in the store.
//!
//! Loading it is as good as running it with no sandbox. So it is found only under a key that covers
//! the WebAssembly, the compiler and the processor, and is checked against its digest before each load.

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

use autocache::CacheError;
use autocache::internal::{Choices, Draft, Reporter, Store, now};
use autocache_core::digest::{Digest, Key};
use autocache_core::fingerprint::Step;
use autocache_core::plugin;
use autocache_core::record::{Artifact, Labels, Record};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use crate::fenced;
use crate::sandbox::Program;

const KIND: &str = "compiled-plugin";
const MODULE: &str = "module";
const COMPONENT: &str = "component";

/// The bytes after the magic number and the version are 1 in a component, and 0 in a module.
const LAYER: usize = 6;

pub(crate) fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Program> {
    match wasm.get(LAYER) {
        Some(1) => Component::from_binary(engine, wasm).map(Program::Component),
        _ => Module::from_binary(engine, wasm).map(Program::Module),
    }
}

/// The store, as a place for machine code.
pub(crate) struct Shelf<'a> {
    store: &'a Store,
    reporter: &'a Reporter,
    choices: Choices,
}

impl<'a> Shelf<'a> {
    pub fn new(store: &'a Store, reporter: &'a Reporter, choices: Choices) -> Self {
        Self {
            store,
            reporter,
            choices,
        }
    }

    /// The code for the WebAssembly with the digest `wasm`: as stored, or else from `compile`.
    pub fn load_or<E>(
        &self,
        engine: &Engine,
        wasm: Digest,
        name: &str,
        compile: impl FnOnce() -> Result<Program, E>,
    ) -> Result<Program, E> {
        let step = plugin::compiled(wasm, compiler(engine));
        let key = crate::step::key(self.store, &step);
        if let Some(program) = self.load(engine, key) {
            return Ok(program);
        }
        // The steps of a parallel build all want the same plugin at once.
        let _lock = self
            .reporter
            .unless_trouble(self.store.lock_step(key, self.choices.lock_wait));
        if let Some(program) = self.load(engine, key) {
            return Ok(program);
        }
        let started = Instant::now();
        let program = compile()?;
        match self.keep(key, step, name, &program, started.elapsed()) {
            Ok(()) | Err(CacheError::TooLarge { .. }) => {}
            Err(error) => drop(self.reporter.trouble(error)),
        }
        Ok(program)
    }

    #[allow(unsafe_code)]
    fn load(&self, engine: &Engine, key: Key) -> Option<Program> {
        let found = self.store.candidates(key).intact.into_iter().next()?;
        let Artifact { name, blob, .. } = found.record.artifacts.first()?;
        let path = self.store.blobs.path(blob.digest);
        if fenced::digest(self.store, &self.choices, self.reporter, &path) != Ok(blob.digest) {
            return None;
        }
        // SAFETY: the file has the digest that `keep` recorded for what wasmtime gave it. The store
        // replaces a blob only by renaming an intact one over it, so the mapped bytes stay the same.
        let loaded = unsafe {
            match &name[..] {
                MODULE => Module::deserialize_file(engine, path).map(Program::Module),
                _ => Component::deserialize_file(engine, path).map(Program::Component),
            }
        };
        let program = loaded.ok()?;
        let upkeep = self
            .reporter
            .unless_trouble(self.store.count_use(key, found.id));
        upkeep
            .into_iter()
            .for_each(|upkeep| self.reporter.owe(upkeep));
        Some(program)
    }

    fn keep(
        &self,
        key: Key,
        step: Step,
        name: &str,
        program: &Program,
        took: Duration,
    ) -> Result<(), CacheError> {
        let (form, code) = match program {
            Program::Module(module) => (MODULE, module.serialize()),
            Program::Component(component) => (COMPONENT, component.serialize()),
        };
        let code =
            code.map_err(|error| CacheError::Invalid(format!("cannot save {name}: {error:#}")))?;
        let staged = self.store.blobs.stage_bytes(&code, 0o600)?;
        let labels = Labels {
            name: name.into(),
            kind: KIND.into(),
            ..self.reporter.identity.labels.clone()
        };
        let mut record = Record::new(key, step, labels, now(), took.as_nanos() as u64);
        record.artifacts.push(Artifact {
            name: form.into(),
            blob: staged.blob,
            mode: 0o600,
        });
        let (_, upkeep) = self.store.commit(Draft {
            record,
            blobs: vec![staged],
        })?;
        self.reporter.owe(upkeep);
        Ok(())
    }
}

/// Covers wasmtime's version, the engine's settings and the processor's features.
fn compiler(engine: &Engine) -> Digest {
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
    engine.precompile_compatibility_hash().hash(&mut all);
    Digest::of(all.0)
}
