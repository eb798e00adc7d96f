//! The copy of the preloaded library that a build's programs load.
//!
//! Eviction and `clear` leave it alone, because a running build would find no further steps without it. Each release leaves one
//! small file.

use std::path::PathBuf;

use autocache_core::base::Digest;

use super::Store;
use super::layout::{self, PRELOAD};
use crate::error::Result;

impl Store {
    /// Returns the path of an intact copy of `library`, and writes that copy if there is none.
    pub(crate) fn keep_library(&self, library: &[u8]) -> Result<PathBuf> {
        let name = format!("{}.so", Digest::of(library));
        let path = self.folder().join(PRELOAD).join(name);
        if !layout::read(&path).is_ok_and(|kept| kept == library) {
            self.meter.add(library.len() as u64);
            layout::write(self.folder(), &path, library)?;
        }
        Ok(path)
    }
}
