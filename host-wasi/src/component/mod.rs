//! An implementation of [`Core`] that calls the WebAssembly component.

mod convert;
mod imports;

use std::sync::Mutex;

use autocache_core::Core;
use autocache_core::base::{ContentHash, Digest, Files, Key, Path, Reason, RecordId};
use autocache_core::check::FenceKind;
use autocache_core::gc::{GcPlan, Limits, Usage};
use autocache_core::lookup::{Lookup, Rejection, Verdict};
use autocache_core::record::{Admitted, Candidates, Dependency, Fingerprint, Part, Record, Step};
use autocache_core::verification::{Entry, FileFence, Owner};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine, Store};

use self::convert::{Convert, lift, pack};
use self::imports::{Imports, lend};

mod wit {
    // The build script writes the call of `bindgen!`, since only it knows where the WIT is.
    include!(concat!(env!("OUT_DIR"), "/core.rs"));

    pub use self::autocache::cache::{files, types};
    pub use self::exports::autocache::cache::{gc, keys, records, verification};
}

/// The `core` world as a WebAssembly component, for hosts of your own.
pub static CORE_COMPONENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/core.wasm"));

pub(crate) const CORE_COMPONENT_DIGEST: &str = env!("CORE_COMPONENT_DIGEST");

/// One instance of the component. It serves one thread at a time.
pub struct ComponentCore {
    keys: wit::keys::Guest,
    records: wit::records::Guest,
    verification: wit::verification::Guest,
    gc: wit::gc::Guest,
    store: Mutex<Store<Imports>>,
}

impl ComponentCore {
    /// The component is our own code, so it runs without a plugin's time and memory limits.
    pub(crate) fn engine() -> wasmtime::Result<Engine> {
        Engine::new(Config::new().native_unwind_info(cfg!(windows)))
    }

    /// Compiles the component without using the cache.
    pub fn compile() -> wasmtime::Result<Self> {
        Self::start(&Component::new(&Self::engine()?, CORE_COMPONENT)?)
    }

    pub(crate) fn start(component: &Component) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(component.engine());
        wit::Core::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        let mut store = Store::new(component.engine(), Imports::default());
        let exports = wit::Core::instantiate(&mut store, component, &linker)?;
        Ok(Self {
            keys: exports.autocache_cache_keys().clone(),
            records: exports.autocache_cache_records().clone(),
            verification: exports.autocache_cache_verification().clone(),
            gc: exports.autocache_cache_gc().clone(),

            store: Mutex::new(store),
        })
    }

    /// Panics on a trap. No stored document can make the component trap, so a trap is a bug.
    fn call<T>(&self, call: impl FnOnce(&mut Store<Imports>) -> wasmtime::Result<T>) -> T {
        let mut store = self
            .store
            .lock()
            .expect("the core component has not trapped");
        call(&mut store).expect("the core component does not trap")
    }
}

fn lower_all<T: Convert + Clone>(values: &[T]) -> Vec<T::Wit> {
    values.to_vec().lower()
}

impl Core for ComponentCore {
    fn digest(&self, bytes: &[u8]) -> Digest {
        lift(self.call(|store| self.keys.call_digest(store, bytes)))
    }

    fn content(&self, source: &[u8]) -> ContentHash {
        lift(self.call(|store| self.keys.call_content(store, source)))
    }

    fn listing(&self, names: &[Vec<u8>]) -> Digest {
        lift(self.call(|store| self.keys.call_listing(store, names)))
    }

    fn fingerprint(
        &self,
        content: ContentHash,
        context: &[Part],
        dependencies: &[Dependency],
    ) -> Fingerprint {
        let (content, context) = (content.lower(), lower_all(context));
        let dependencies = lower_all(dependencies);
        lift(self.call(|store| {
            self.keys
                .call_fingerprint(store, &content, &context, &dependencies)
        }))
    }

    fn key(&self, fingerprint: &Fingerprint) -> Key {
        lift(self.call(|store| self.keys.call_key(store, &fingerprint.lower())))
    }

    fn select(&self, files: &dyn Files, lookup: &Lookup) -> Verdict {
        let lookup = wit::records::Lookup {
            key: lookup.key.lower(),
            candidates: lookup.document.to_vec(),
            fences: lookup.fences.to_vec(),
            now: lookup.now,
            surroundings: pack(&(lookup.current, lookup.outputs)),
        };
        let select = |store: &mut _| self.records.call_select(store, &lookup);
        lift(self.call(|store| lend(store, files, select)))
    }

    fn candidates(&self, key: Key, document: &[u8]) -> Candidates {
        let (key, document) = (key.lower(), document.to_vec());
        lift(self.call(|store| self.records.call_candidates(store, &key, &document)))
    }

    fn admit(&self, document: &[u8], record: &Record) -> Admitted {
        let (document, run) = (document.to_vec(), record.clone().lower());
        lift(self.call(|store| self.records.call_admit(store, &document, &run)))
    }

    fn without(&self, key: Key, document: &[u8], unwanted: &[RecordId]) -> Vec<u8> {
        let (key, document, unwanted) = (key.lower(), document.to_vec(), lower_all(unwanted));
        self.call(|store| self.records.call_without(store, &key, &document, &unwanted))
    }

    fn last_run(&self, step: &Step, record: Option<RecordId>) -> Vec<u8> {
        let (step, id) = (step.clone().lower(), record.lower());
        self.call(|store| self.records.call_last_run(store, &step, id.as_ref()))
    }

    fn explain(&self, step: &Step, last_run: &[u8], rejected: &[Rejection]) -> Vec<Reason> {
        let (step, last, rejected) = (step.clone().lower(), last_run.to_vec(), lower_all(rejected));
        lift(self.call(|store| self.records.call_explain(store, &step, &last, &rejected)))
    }

    fn fence(
        &self,
        files: &dyn Files,
        paths: &[Path],
        kind: FenceKind,
        now: i64,
    ) -> Vec<FileFence> {
        let (paths, kind) = (lower_all(paths), kind.lower());
        let fence = |store: &mut _| self.verification.call_fence(store, &paths, kind, now);
        lift(self.call(|store| lend(store, files, fence)))
    }

    fn current(&self, files: &dyn Files, entries: &[&[FileFence]]) -> Vec<bool> {
        let entries: Vec<_> = entries.iter().copied().map(lower_all).collect();
        let current = |store: &mut _| self.verification.call_current(store, &entries);
        self.call(|store| lend(store, files, current))
    }

    fn encode_verification(&self, owner: &Owner, entries: &[Entry]) -> Vec<u8> {
        let (owner, entries) = (owner.clone().lower(), lower_all(entries));
        self.call(|store| self.verification.call_encode(store, &owner, &entries))
    }

    fn parse_verification(&self, owner: &Owner, document: &[u8]) -> Vec<Entry> {
        let (owner, document) = (owner.clone().lower(), document.to_vec());
        lift(self.call(|store| self.verification.call_parse(store, &owner, &document)))
    }

    fn plan_gc(&self, usage: &Usage, limits: &Limits) -> GcPlan {
        let (usage, limits) = (usage.clone().lower(), limits.lower());
        lift(self.call(|store| self.gc.call_plan(store, &usage, limits)))
    }
}
