//! `autocache digest`: the digest of a file or a tree, with fences so that only what changed is read.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use autocache_core::base::{Digest, FileResult, Files, Links, Path, Stat};
use autocache_core::check::{Declared, inputs};
use autocache_core::record::State;

use crate::clock;
use crate::disk::{Disk, core_path};
use crate::error::{CacheError, Doing, Result};
use crate::store::{Hint, Index, Progress, Store};

/// Files are read in batches of this many, with a report of progress between them.
const BATCH: usize = 1024;

/// A file's BLAKE3, or a hash of a tree's names, modes, links and bytes that does not depend on where the tree is.
pub fn digest_path(
    path: &std::path::Path,
    store: Option<&Store>,
    progress: Progress,
) -> Result<Digest> {
    let real = dunce::canonicalize(path).doing("read", path)?;
    let root = if real.is_dir() {
        &real
    } else {
        real.parent().unwrap_or(&real)
    };
    let relative = |path: &std::path::Path| path.strip_prefix(root).ok().map(core_path);
    let declared = Declared {
        inputs: relative(&real).into_iter().collect(),
        store: store.and_then(|store| relative(store.folder())),
        ..Declared::default()
    };
    let files = Reporting {
        disk: Disk::new(root.into(), root.into())?,
        progress,
        done: AtomicU64::new(0),
    };
    let id = Digest::of([b"digest ", core_path(&real).as_bytes()].concat());
    let fences = store
        .and_then(|store| store.hints().get(id, Hint::InputFences))
        .unwrap_or_default();
    let scan = inputs::scan(&files, &declared, &fences, clock::now()).map_err(|error| {
        CacheError::Invalid(format!("cannot digest `{}`: {error}", path.display()))
    })?;
    if let (Some(store), Some(fences)) = (store, &scan.fences) {
        // If the hint cannot be written, the files are read again next time.
        let _ = store.hints().set(id, Hint::InputFences, fences);
        // Maintenance that fails comes due again.
        let _ = Index(store).maintain(store.report_growth());
    }
    Ok(match scan.observations.first().map(|first| &first.state) {
        Some(State::File { digest, .. }) if real != root => *digest,
        _ => Digest::from_bytes(*scan.content.as_bytes()),
    })
}

struct Reporting<'a> {
    disk: Disk,
    progress: Progress<'a>,
    done: AtomicU64,
}

impl Files for Reporting<'_> {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        self.disk.stat(paths, links)
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.disk.list(paths)
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        let total = self.done.load(Relaxed) + paths.len() as u64;
        let read = |batch: &[&Path]| {
            let done = self.done.fetch_add(batch.len() as u64, Relaxed);
            (self.progress)("reading", done, total);
            self.disk.digest(batch)
        };
        paths.chunks(BATCH).flat_map(read).collect()
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.disk.read_link(paths)
    }
}
