//! `autocache-core` behind the WIT's `core` world. The build script of `autocache-wasi` builds it.

#![cfg(target_arch = "wasm32")]

#[path = "../../src/component/convert.rs"]
mod convert;
mod page;

use autocache_core::base::{Digest, FileResult, Files, Links, Path, Stat};
use autocache_core::check::Snapshot;
use autocache_core::lookup::{Lookup, Verdict};
use autocache_core::record::CurrentConditions;
use autocache_core::verification::FileFence;
use autocache_core::{Core, Linked};

use convert::{Convert, lift, unpack};
use wit::{files, gc, keys, records, types, verification};

#[allow(unsafe_code, reason = "the generated bindings")]
mod wit {
    wit_bindgen::generate!({ path: "../../wit", world: "core" });

    pub use self::autocache::cache::{files, types};
    pub use self::exports::autocache::cache::{gc, keys, plugins, records, remote, verification};

    use super::Exports;
    export!(Exports);
}

struct Imports;

fn lower_paths(paths: &[&Path]) -> Vec<Vec<u8>> {
    paths.iter().map(|path| path.as_bytes().to_vec()).collect()
}

/// Traps unless the host answered every path, because the observation of an unanswered path would pass unchecked.
fn answers<T: Convert>(paths: &[&Path], answers: Vec<T::Wit>) -> Vec<T> {
    assert!(answers.len() == paths.len(), "the host answers every path");
    lift(answers)
}

impl Files for Imports {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        answers(paths, files::stat(&lower_paths(paths), links.lower()))
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        answers(paths, files::names(&lower_paths(paths)))
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        answers(paths, files::digest(&lower_paths(paths)))
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        answers(paths, files::read_link(&lower_paths(paths)))
    }
}

struct Exports;

impl keys::Guest for Exports {
    fn digest(bytes: Vec<u8>) -> Vec<u8> {
        Linked.digest(&bytes).lower()
    }

    fn content(source: Vec<u8>) -> Vec<u8> {
        Linked.content(&source).lower()
    }

    fn listing(names: Vec<Vec<u8>>) -> Vec<u8> {
        Linked.listing(&names).lower()
    }

    fn fingerprint(
        content: Vec<u8>,
        context: Vec<types::Part>,
        dependencies: Vec<types::Dependency>,
    ) -> keys::Levels {
        Linked
            .fingerprint(lift(content), &Vec::lift(context), &Vec::lift(dependencies))
            .lower()
    }

    fn key(fingerprint: keys::Levels) -> Vec<u8> {
        Linked.key(&lift(fingerprint)).lower()
    }
}

fn with_lookup(
    lookup: records::Lookup,
    select: impl FnOnce(&Lookup) -> Verdict,
) -> records::Verdict {
    let (current, outputs): (CurrentConditions, Vec<Snapshot>) =
        unpack(&lookup.surroundings).unwrap_or((CurrentConditions::NONE, Vec::new()));
    let lookup = Lookup {
        key: lift(lookup.key),
        document: &lookup.candidates,
        current,
        outputs: &outputs,
        fences: &lookup.fences,
        now: lookup.now,
    };
    select(&lookup).lower()
}

impl records::Guest for Exports {
    fn select(lookup: records::Lookup) -> records::Verdict {
        with_lookup(lookup, |lookup| Linked.select(&Imports, lookup))
    }

    fn candidates(key: Vec<u8>, candidates: Vec<u8>) -> records::Contents {
        Linked.candidates(lift(key), &candidates).lower()
    }

    fn admit(candidates: Vec<u8>, run: records::Run) -> records::Admitted {
        Linked.admit(&candidates, &lift(run)).lower()
    }

    fn without(key: Vec<u8>, candidates: Vec<u8>, unwanted: Vec<Vec<u8>>) -> Vec<u8> {
        Linked.without(lift(key), &candidates, &Vec::lift(unwanted))
    }

    fn last_run(step: types::Step, id: Option<Vec<u8>>) -> Vec<u8> {
        Linked.last_run(&lift(step), lift(id))
    }

    fn explain(
        step: types::Step,
        last_run: Vec<u8>,
        rejected: Vec<records::Rejection>,
    ) -> Vec<types::Reason> {
        Linked
            .explain(&lift(step), &last_run, &Vec::lift(rejected))
            .lower()
    }
}

impl verification::Guest for Exports {
    fn fence(
        paths: Vec<Vec<u8>>,
        kind: verification::FenceKind,
        now: i64,
    ) -> Vec<verification::FileFence> {
        Linked
            .fence(&Imports, &Vec::lift(paths), lift(kind), now)
            .lower()
    }

    fn current(entries: Vec<Vec<verification::FileFence>>) -> Vec<bool> {
        let entries: Vec<Vec<FileFence>> = lift(entries);
        let entries: Vec<_> = entries.iter().map(Vec::as_slice).collect();
        Linked.current(&Imports, &entries)
    }

    fn encode(owner: verification::Owner, entries: Vec<verification::Entry>) -> Vec<u8> {
        Linked.encode_verification(&lift(owner), &Vec::lift(entries))
    }

    fn parse(owner: verification::Owner, document: Vec<u8>) -> Vec<verification::Entry> {
        Linked.parse_verification(&lift(owner), &document).lower()
    }
}

impl gc::Guest for Exports {
    fn plan(usage: gc::Usage, limits: gc::Limits) -> gc::Eviction {
        Linked.plan_gc(&lift(usage), &lift(limits)).lower()
    }
}
