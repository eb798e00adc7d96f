//! Gives each large file a fence of its own, which every step shares.
//!
//! A step's fences come from its own last run. Without these, each new step would hash the compiler's libraries, and each crate
//! the same dependencies.

use std::cell::Cell;

use autocache_core::base::{
    Access, Condition, Digest, Fields, FileResult, Files, Ignored, Kind, Links, Path, Stat,
};
use autocache_core::check::Reader;

use crate::clock;
use crate::engine::{Attempt, Fences};
use crate::store::Hint;

/// Hashing a smaller file costs little more than keeping its fence.
const LARGE: u64 = 512 << 10;

pub(crate) struct LargeFiles<'a> {
    files: &'a dyn Files,
    attempt: &'a Attempt<'a>,
    count: Cell<usize>,
}

impl<'a> LargeFiles<'a> {
    pub(crate) fn new(files: &'a dyn Files, attempt: &'a Attempt<'a>) -> Self {
        Self {
            files,
            attempt,
            count: Cell::new(0),
        }
    }

    /// How many files of any size it was asked to digest.
    pub(super) fn count(&self) -> usize {
        self.count.get()
    }

    fn digest_large(&self, path: &Path, stat: &Stat, now: i64) -> FileResult<Digest> {
        let mut name = Fields::default();
        name.push(path)
            .push(stat.inode.unwrap_or_default().to_le_bytes());
        let fences = Fences::load(
            self.attempt.engine,
            name.digest("autocache 1 large file"),
            Hint::LargeFile,
        );
        let mut reader = Reader::new(self.files, &fences.document, now);
        let digest = reader.digests(&[(path, stat)]).remove(0);
        if let Some(learned) = reader.finish() {
            fences.save(&learned, self.attempt.reporter);
        }
        digest
    }
}

impl Files for LargeFiles<'_> {
    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        let now = clock::now();
        let stats = self.files.stat(paths, Links::Follow);
        self.count
            .update(|count| count + stats.iter().flatten().count());
        let stats = stats.into_iter();
        let large = Vec::from_iter(stats.map(|stat| stat.ok().filter(|stat| stat.size >= LARGE)));
        let small = paths.iter().zip(&large).filter(|(_, stat)| stat.is_none());
        let mut small = self
            .files
            .digest(&Vec::from_iter(small.map(|(path, _)| *path)))
            .into_iter();
        let answers = paths
            .iter()
            .zip(large)
            .filter_map(|(path, stat)| match stat {
                Some(stat) => Some(self.digest_large(path, &stat, now)),
                None => small.next(),
            });
        answers.collect()
    }

    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        self.files.stat(paths, links)
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.files.list(paths)
    }

    fn list_kinds(&self, folder: &Path) -> FileResult<Vec<(Vec<u8>, Kind)>> {
        self.files.list_kinds(folder)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.files.read_link(paths)
    }

    fn permits(&self, path: &Path, access: Access) -> bool {
        self.files.permits(path, access)
    }

    fn answer(&self, condition: &Condition) -> Option<Digest> {
        self.files.answer(condition)
    }

    fn owner(&self, path: &Path) -> Option<(u32, u32)> {
        self.files.owner(path)
    }

    fn utc_offset(&self) -> i32 {
        self.files.utc_offset()
    }

    fn umask(&self) -> Option<u32> {
        self.files.umask()
    }

    fn ignored(&self) -> Option<&Ignored> {
        self.files.ignored()
    }
}
