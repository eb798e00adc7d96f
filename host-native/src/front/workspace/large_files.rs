//! Gives each large file a fence of its own, which every step shares.
//!
//! A step's fences come from its own last run. Without these, each new step would hash the compiler's libraries, and each crate
//! the same dependencies.

use autocache_core::base::{
    Access, Digest, Fields, FileResult, Files, Ignored, Kind, Links, Path, Stat,
};
use autocache_core::check::Reader;

use super::fences::Fences;
use crate::clock;
use crate::engine::Attempt;
use crate::store::Hint;

/// Hashing a smaller file costs little more than keeping its fence.
const LARGE: u64 = 512 << 10;

pub(crate) struct LargeFiles<'a>(pub &'a dyn Files, pub &'a Attempt<'a>);

impl LargeFiles<'_> {
    fn digest_large(&self, path: &Path, stat: &Stat, now: i64) -> FileResult<Digest> {
        let mut name = Fields::default();
        name.push(path)
            .push(stat.inode.unwrap_or_default().to_le_bytes());
        let fences = Fences::load(
            self.1.engine,
            name.digest("autocache 1 large file"),
            Hint::LargeFile,
        );
        let mut reader = Reader::new(self.0, &fences.document, now);
        let digest = reader.digests(&[(path, stat)]).remove(0);
        if let Some(learned) = reader.finish() {
            fences.save(&learned, self.1.reporter);
        }
        digest
    }
}

impl Files for LargeFiles<'_> {
    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        let now = clock::now();
        let stats = self.0.stat(paths, Links::Follow).into_iter();
        let large = Vec::from_iter(stats.map(|stat| stat.ok().filter(|stat| stat.size >= LARGE)));
        let small = paths.iter().zip(&large).filter(|(_, stat)| stat.is_none());
        let mut small = self
            .0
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
        self.0.stat(paths, links)
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.0.list(paths)
    }

    fn list_kinds(&self, folder: &Path) -> FileResult<Vec<(Vec<u8>, Kind)>> {
        self.0.list_kinds(folder)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.0.read_link(paths)
    }

    fn permits(&self, path: &Path, access: Access) -> bool {
        self.0.permits(path, access)
    }

    fn ignored(&self) -> Option<&Ignored> {
        self.0.ignored()
    }
}
