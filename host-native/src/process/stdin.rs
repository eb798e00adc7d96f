//! `--stdin`: reads standard input whole, so that it can be keyed.

use std::io::{self, Cursor, Read, Seek, Write};

use autocache_core::base::Digest;
use tempfile::SpooledTempFile;

use crate::platform::Input;

/// More than this goes to a temporary file.
const IN_MEMORY: usize = 4 << 20;

/// Returns what to feed the step, and its digest. After an error there is no digest, and the step still gets every byte.
pub(crate) fn read_whole_stdin() -> (Input, io::Result<Digest>) {
    let mut spool = SpooledTempFile::new(IN_MEMORY);
    let (mut kept, mut pending) = (0, Vec::new());
    let mut hasher = blake3::Hasher::new();
    let mut read = || -> io::Result<()> {
        while io::stdin().take(128 << 10).read_to_end(&mut pending)? > 0 {
            hasher.update(&pending);
            spool.write_all(&pending)?;
            kept += pending.len() as u64;
            pending.clear();
        }
        Ok(())
    };
    let result = read().and(spool.rewind());
    let spooled = spool.take(kept).chain(Cursor::new(pending));
    match result {
        Ok(()) => (
            Input::Fed(Box::new(spooled)),
            Ok(Digest::from_bytes(hasher.finalize().into())),
        ),
        Err(error) => {
            let error = io::Error::new(
                error.kind(),
                format!("cannot keep standard input in the temporary folder: {error}"),
            );
            (Input::Fed(Box::new(spooled.chain(io::stdin()))), Err(error))
        }
    }
}
