//! What a compile's record is checked against.

use std::path::PathBuf;

use autocache_core::compiler::{Invocation, Template};
use autocache_core::digest::Digest;
use autocache_core::files::{FileResult, Files, Links, Stat};
use autocache_core::path::Path;
use autocache_core::trace::Circumstance;

use crate::disk::Disk;
use crate::platform::tracer;

/// The disk, with this call's outputs in their roles, and its circumstances.
pub(super) struct Surroundings<'a> {
    pub disk: &'a Disk,
    pub invocation: Invocation<'a>,
}

impl Surroundings<'_> {
    pub(super) fn resolve(&self, path: &Path) -> PathBuf {
        self.disk
            .resolve(self.invocation.cast(path).as_ref().unwrap_or(path))
    }

    pub(super) fn circumstance(&self, which: Circumstance) -> Digest {
        match which {
            Circumstance::Display => self.invocation.display(),
            Circumstance::Tracer => Digest::of([u8::from(tracer::is_available())]),
            Circumstance::Names => self.invocation.names(),
        }
    }

    /// This call's dependency file, from a stored template.
    pub(super) fn dependency_file(&self, stored: &[u8]) -> Option<(PathBuf, Vec<u8>)> {
        let template = Template::from_bytes(stored)?;
        let text = template.render(
            self.invocation.place,
            self.invocation.compile.target().as_deref(),
        );
        Some((self.resolve(&template.path), text))
    }

    fn with_roles_cast<T>(&self, paths: &[&Path], call: impl FnOnce(&[&Path]) -> T) -> T {
        let cast: Vec<Option<Path>> = paths
            .iter()
            .map(|path| self.invocation.cast(path))
            .collect();
        call(
            &paths
                .iter()
                .zip(&cast)
                .map(|(path, cast)| cast.as_ref().unwrap_or(path))
                .collect::<Vec<_>>(),
        )
    }
}

impl Files for Surroundings<'_> {
    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        match paths.first().and_then(|path| Circumstance::at(path)) {
            Some(which) => vec![Ok(self.circumstance(which))],
            None => self.with_roles_cast(paths, |paths| self.disk.digest(paths)),
        }
    }

    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        self.with_roles_cast(paths, |paths| self.disk.stat(paths, links))
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.disk.list(paths)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.disk.read_link(paths)
    }
}
