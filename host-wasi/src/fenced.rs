//! The digest of a large file, which is read only if its stat data has changed.

use std::path::Path;

use autocache::internal::{Choices, Disk, Fences, Note, Reporter, Store, core_path, now};
use autocache_core::digest::Digest;
use autocache_core::inputs::{self, Declared};
use autocache_core::observation::State;

/// The fence is kept under the absolute `path`, as any tool's is, so every step shares it.
pub(crate) fn digest(
    store: &Store,
    choices: &Choices,
    reporter: &Reporter,
    path: &Path,
) -> Result<Digest, String> {
    let disk = Disk::new(store.folder().into(), store.folder().into())
        .map_err(|error| error.to_string())?;
    let path = core_path(path);
    let fences = Fences::load(store, choices, Digest::of(&path), Note::InputFences);
    let declared = Declared {
        inputs: vec![path.clone()],
        ..Declared::default()
    };
    let scan = inputs::scan(&disk, &declared, &fences.document, now())
        .map_err(|error| error.to_string())?;
    fences.keep(scan.fences.as_deref(), reporter);
    match scan
        .observations
        .last()
        .map(|last| (&last.path, &last.state))
    {
        Some((found, &State::File { digest, .. })) if *found == path => Ok(digest),
        _ => Err("it is not a regular file".into()),
    }
}
