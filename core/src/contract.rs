//! The one trait through which hosts ask for decisions.

use crate::base::{ContentHash, Digest, Files, Key, Path, Reason, RecordId};
use crate::check::FenceKind;
use crate::gc::{self, GcPlan, LeastRecentlyUsed, Limits, Usage};
use crate::lookup::{self, Lookup, Rejection, Verdict};
use crate::record::{
    self, Admitted, Candidates, Dependency, Fingerprint, Part, Record, Step, candidates,
};
use crate::verification::{self, Entry, FileFence, Owner};

/// Plain data in and out, as in the WIT world. Every implementation gives identical bytes.
///
/// Decisions that only a host with processes needs, such as scanning declared inputs, are plain functions of this crate.
pub trait Core: Send + Sync {
    fn digest(&self, bytes: &[u8]) -> Digest;
    fn content(&self, source: &[u8]) -> ContentHash;
    fn fingerprint(
        &self,
        content: ContentHash,
        context: &[Part],
        dependencies: &[Dependency],
    ) -> Fingerprint;
    fn key(&self, fingerprint: &Fingerprint) -> Key;

    /// See [`record::listing`].
    fn listing(&self, names: &[Vec<u8>]) -> Digest;

    /// See [`lookup::select`].
    fn select(&self, files: &dyn Files, lookup: &Lookup) -> Verdict;
    /// See [`candidates::read`].
    fn candidates(&self, key: Key, document: &[u8]) -> Candidates;
    /// See [`candidates::admit`].
    fn admit(&self, document: &[u8], record: &Record) -> Admitted;
    /// See [`candidates::without`].
    fn without(&self, key: Key, document: &[u8], unwanted: &[RecordId]) -> Vec<u8>;

    /// See [`lookup::last_run`].
    fn last_run(&self, step: &Step, record: Option<RecordId>) -> Vec<u8>;
    /// See [`lookup::explain`].
    fn explain(&self, step: &Step, last_run: &[u8], rejected: &[Rejection]) -> Vec<Reason>;

    /// See [`verification::fence`].
    fn fence(&self, files: &dyn Files, paths: &[Path], kind: FenceKind, now: i64)
    -> Vec<FileFence>;
    /// See [`verification::current`].
    fn current(&self, files: &dyn Files, entries: &[&[FileFence]]) -> Vec<bool>;
    /// See [`verification::encode`].
    fn encode_verification(&self, owner: &Owner, entries: &[Entry]) -> Vec<u8>;
    /// See [`verification::parse`].
    fn parse_verification(&self, owner: &Owner, document: &[u8]) -> Vec<Entry>;

    /// [`gc::plan`] with the default policy.
    fn plan_gc(&self, usage: &Usage, limits: &Limits) -> GcPlan;
}

/// This crate, linked into the host.
#[derive(Debug, Clone, Copy, Default)]
pub struct Linked;

impl Core for Linked {
    fn digest(&self, bytes: &[u8]) -> Digest {
        Digest::of(bytes)
    }

    fn content(&self, source: &[u8]) -> ContentHash {
        ContentHash::of_source(source)
    }

    fn fingerprint(
        &self,
        content: ContentHash,
        context: &[Part],
        dependencies: &[Dependency],
    ) -> Fingerprint {
        Fingerprint::new(content, context, dependencies)
    }

    fn key(&self, fingerprint: &Fingerprint) -> Key {
        fingerprint.key()
    }

    fn listing(&self, names: &[Vec<u8>]) -> Digest {
        record::listing(names.to_vec())
    }

    fn select(&self, files: &dyn Files, lookup: &Lookup) -> Verdict {
        lookup::select(files, lookup)
    }

    fn candidates(&self, key: Key, document: &[u8]) -> Candidates {
        candidates::read(key, document)
    }

    fn admit(&self, document: &[u8], record: &Record) -> Admitted {
        candidates::admit(document, record)
    }

    fn without(&self, key: Key, document: &[u8], unwanted: &[RecordId]) -> Vec<u8> {
        candidates::without(key, document, unwanted)
    }

    fn last_run(&self, step: &Step, record: Option<RecordId>) -> Vec<u8> {
        lookup::last_run(step, record)
    }

    fn explain(&self, step: &Step, last_run: &[u8], rejected: &[Rejection]) -> Vec<Reason> {
        lookup::explain(step, last_run, rejected)
    }

    fn fence(
        &self,
        files: &dyn Files,
        paths: &[Path],
        kind: FenceKind,
        now: i64,
    ) -> Vec<FileFence> {
        verification::fence(files, paths, kind, now)
    }

    fn current(&self, files: &dyn Files, entries: &[&[FileFence]]) -> Vec<bool> {
        verification::current(files, entries)
    }

    fn encode_verification(&self, owner: &Owner, entries: &[Entry]) -> Vec<u8> {
        verification::encode(owner, entries)
    }

    fn parse_verification(&self, owner: &Owner, document: &[u8]) -> Vec<Entry> {
        verification::parse(owner, document)
    }

    fn plan_gc(&self, usage: &Usage, limits: &Limits) -> GcPlan {
        gc::plan(usage, limits, &LeastRecentlyUsed)
    }
}
