//! Tier 2: the document in the caller's tree.

use std::io::{self, Read};
use std::path::Path;

use crate::platform;
use crate::store::unique_name;

/// A larger document is neither written nor read.
const MAX_SIZE: u64 = 1 << 30;

/// Empty if it cannot be read. It takes no lock, since a document is only ever replaced whole.
pub(super) fn read(path: &Path) -> Vec<u8> {
    let read = || -> io::Result<Vec<u8>> {
        let (file, metadata) = platform::open_regular(path)?;
        let size = if metadata.len() > MAX_SIZE {
            0
        } else {
            metadata.len()
        };
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut bytes).map(|_| bytes)
    };
    read().unwrap_or_default()
}

/// False if it could not be written, as in a read-only tree or a folder that does not exist.
pub(super) fn write(path: &Path, bytes: &[u8]) -> bool {
    let temporary = path.with_file_name(unique_name());
    let written = bytes.len() as u64 <= MAX_SIZE
        && std::fs::write(&temporary, bytes)
            .and_then(|()| std::fs::rename(&temporary, path))
            .is_ok();
    if !written {
        // It may never have been made.
        let _ = std::fs::remove_file(temporary);
    }
    written
}
