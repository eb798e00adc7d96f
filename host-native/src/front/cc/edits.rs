//! Keeps and uses the copies of headers that let a record outlive a harmless edit to one.

use std::process::Stdio;

use autocache_core::base::{Cause, Digest, Path};
use autocache_core::front::cc::{Headers, Invocation};
use autocache_core::lookup::Rejection;
use autocache_core::record::{Blob, Candidate, Record};

use super::compiler::question;
use crate::front::command::CommandStep;
use crate::platform;
use crate::store::Hint;

/// No copy is kept of a larger header.
const LARGEST_HEADER: u64 = 1 << 20;

pub(super) struct Edits<'a> {
    pub step: &'a CommandStep,
    pub invocation: Invocation<'a>,
}

impl Headers for Edits<'_> {
    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let real = self.invocation.real_path(path);
        platform::read_regular(&self.step.disk.resolve(real.as_ref().unwrap_or(path)))
    }

    fn earlier(&self, digest: Digest) -> Option<Vec<u8>> {
        self.step.engine.store().hints().get(digest, Hint::Header)
    }

    fn printed(&self, blob: Blob) -> Option<Vec<u8>> {
        self.step.engine.store().blobs().read(blob)
    }

    fn recall(&self, name: Digest) -> Option<Vec<u8>> {
        self.step
            .engine
            .store()
            .hints()
            .get(name, Hint::HeaderEdits)
    }

    fn keep(&self, name: Digest, comparison: &[u8]) {
        let hints = self.step.engine.store().hints();
        (self.step.reporter).unless_trouble(hints.set(name, Hint::HeaderEdits, comparison));
    }

    fn preprocess(&self, arguments: &[&[u8]]) -> Option<Vec<u8>> {
        let mut command = question(&self.step.launch, arguments.iter().copied());
        let output = command.stderr(Stdio::piped()).output().ok()?;
        (output.status.success() && output.stderr.is_empty()).then_some(output.stdout)
    }
}

impl Edits<'_> {
    /// Copies those of a record's headers that the store lacks.
    pub(super) fn keep_headers(&self, record: &Record) {
        let hints = self.step.engine.store().hints();
        for (path, digest) in self.invocation.headers_to_keep(record) {
            let is_small = || {
                (self.step.disk.resolve(path).metadata()).is_ok_and(|it| it.len() <= LARGEST_HEADER)
            };
            if !hints.path(digest, Hint::Header).exists()
                && is_small()
                && let Some(text) = self.read(path).filter(|text| Digest::of(text) == digest)
            {
                (self.step.reporter).unless_trouble(hints.set(digest, Hint::Header, &text));
            }
        }
    }

    /// One of the `rejected` among `stored`, made to apply to the headers as they are now.
    pub(super) fn revise(&self, stored: Vec<Candidate>, rejected: &[Rejection]) -> Option<Record> {
        stored.into_iter().find_map(|Candidate { id, record, .. }| {
            let reasons = rejected
                .iter()
                .find(|one| one.id == Some(id))?
                .reasons
                .iter();
            let changed = reasons.map(|it| it.is(Cause::FileChanged).then_some(&it.subject[..]));
            let changed: Vec<&str> = changed.collect::<Option<_>>()?;
            let revised = self.invocation.revise(record, &changed, self)?;
            self.keep_headers(&revised);
            Some(revised)
        })
    }
}
