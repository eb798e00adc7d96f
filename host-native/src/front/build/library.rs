//! The preloaded library's copy in the store.

use std::path::PathBuf;

use autocache_core::base::Digest;

use crate::error::{Doing, Result};
use crate::platform::finder;
use crate::store::{Hint, Store};

/// Returns the paths of the library and of `autocache` itself.
pub(crate) fn install(store: &Store) -> Result<[PathBuf; 2]> {
    let (hints, digest) = (store.hints(), Digest::of(finder::LIBRARY));
    if hints.get(digest, Hint::Library).as_deref() != Some(finder::LIBRARY) {
        hints.set(digest, Hint::Library, finder::LIBRARY)?;
    }
    let library = hints.path(digest, Hint::Library);
    Ok([
        finder::preloadable(&library).doing("load", &library)?,
        std::env::current_exe().doing("find", "autocache")?,
    ])
}
