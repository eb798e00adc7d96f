//! [`Core`], answered by the WebAssembly component.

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

/// One instance of the component. Threads take turns.
pub struct ComponentCore {
    exports: wit::Core,
    store: Mutex<Store<Imports>>,
}

impl ComponentCore {
    /// The component is our own code, so it runs without the checks that bound a plugin.
    pub(crate) fn engine() -> wasmtime::Result<Engine> {
        Engine::new(Config::new().native_unwind_info(cfg!(windows)))
    }

    /// Compiles the component afresh.
    pub fn compile() -> wasmtime::Result<Self> {
        Self::start(&Component::new(&Self::engine()?, CORE_COMPONENT)?)
    }

    pub(crate) fn start(component: &Component) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(component.engine());
        wit::Core::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        let mut store = Store::new(component.engine(), Imports::default());
        Ok(Self {
            exports: wit::Core::instantiate(&mut store, component, &linker)?,
            store: Mutex::new(store),
        })
    }

    /// No document can make the component trap, so a trap is a bug, as a panic in the linked crate is.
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
        let keys = self.exports.autocache_cache_keys();
        lift(self.call(|store| keys.call_digest(store, bytes)))
    }

    fn content(&self, source: &[u8]) -> ContentHash {
        let keys = self.exports.autocache_cache_keys();
        lift(self.call(|store| keys.call_content(store, source)))
    }

    fn listing(&self, names: &[Vec<u8>]) -> Digest {
        let keys = self.exports.autocache_cache_keys();
        lift(self.call(|store| keys.call_listing(store, names)))
    }

    fn fingerprint(
        &self,
        content: ContentHash,
        context: &[Part],
        dependencies: &[Dependency],
    ) -> Fingerprint {
        let keys = self.exports.autocache_cache_keys();
        let (context, dependencies) = (lower_all(context), lower_all(dependencies));
        lift(
            self.call(|store| {
                keys.call_fingerprint(store, &content.lower(), &context, &dependencies)
            }),
        )
    }

    fn key(&self, fingerprint: &Fingerprint) -> Key {
        let keys = self.exports.autocache_cache_keys();
        lift(self.call(|store| keys.call_key(store, &fingerprint.lower())))
    }

    fn select(&self, files: &dyn Files, lookup: &Lookup) -> Verdict {
        let records = self.exports.autocache_cache_records();
        let lookup = wit::records::Lookup {
            key: lookup.key.lower(),
            candidates: lookup.document.to_vec(),
            fences: lookup.fences.to_vec(),
            now: lookup.now,
            surroundings: pack(&(lookup.current, lookup.outputs)),
        };
        lift(self.call(|store| lend(store, files, |store| records.call_select(store, &lookup))))
    }

    fn candidates(&self, key: Key, document: &[u8]) -> Candidates {
        let records = self.exports.autocache_cache_records();
        lift(self.call(|store| records.call_candidates(store, &key.lower(), &document.to_vec())))
    }

    fn admit(&self, document: &[u8], record: &Record) -> Admitted {
        let records = self.exports.autocache_cache_records();
        lift(
            self.call(|store| {
                records.call_admit(store, &document.to_vec(), &record.clone().lower())
            }),
        )
    }

    fn without(&self, key: Key, document: &[u8], unwanted: &[RecordId]) -> Vec<u8> {
        let records = self.exports.autocache_cache_records();
        self.call(|store| {
            records.call_without(
                store,
                &key.lower(),
                &document.to_vec(),
                &lower_all(unwanted),
            )
        })
    }

    fn last_run(&self, step: &Step, record: Option<RecordId>) -> Vec<u8> {
        let records = self.exports.autocache_cache_records();
        self.call(|store| {
            records.call_last_run(store, &step.clone().lower(), record.lower().as_ref())
        })
    }

    fn explain(&self, step: &Step, last_run: &[u8], rejected: &[Rejection]) -> Vec<Reason> {
        let records = self.exports.autocache_cache_records();
        let (step, rejected) = (step.clone().lower(), lower_all(rejected));
        lift(self.call(|store| records.call_explain(store, &step, &last_run.to_vec(), &rejected)))
    }

    fn fence(
        &self,
        files: &dyn Files,
        paths: &[Path],
        kind: FenceKind,
        now: i64,
    ) -> Vec<FileFence> {
        let verification = self.exports.autocache_cache_verification();
        let fence =
            |store: &mut _| verification.call_fence(store, &lower_all(paths), kind.lower(), now);
        lift(self.call(|store| lend(store, files, fence)))
    }

    fn current(&self, files: &dyn Files, entries: &[&[FileFence]]) -> Vec<bool> {
        let verification = self.exports.autocache_cache_verification();
        let entries: Vec<_> = entries.iter().copied().map(lower_all).collect();
        self.call(|store| {
            lend(store, files, |store| {
                verification.call_current(store, &entries)
            })
        })
    }

    fn encode_verification(&self, owner: &Owner, entries: &[Entry]) -> Vec<u8> {
        let verification = self.exports.autocache_cache_verification();
        self.call(|store| {
            verification.call_encode(store, &owner.clone().lower(), &lower_all(entries))
        })
    }

    fn parse_verification(&self, owner: &Owner, document: &[u8]) -> Vec<Entry> {
        let verification = self.exports.autocache_cache_verification();
        lift(self.call(|store| {
            verification.call_parse(store, &owner.clone().lower(), &document.to_vec())
        }))
    }

    fn plan_gc(&self, usage: &Usage, limits: &Limits) -> GcPlan {
        let gc = self.exports.autocache_cache_gc();
        lift(self.call(|store| gc.call_plan(store, &usage.clone().lower(), limits.lower())))
    }
}
